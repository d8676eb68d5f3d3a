package sambatch

import (
	"context"
	"fmt"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/mask"
)

// AutoOptions configures automatic masks, as the arguments of the same names do in Meta's
// SamAutomaticMaskGenerator. Start from [DefaultAutoOptions]: a zero here means zero.
type AutoOptions struct {
	// PointsPerSide is the side of the grid of clicks, from 1 to 256.
	PointsPerSide int
	// PredIoUThresh drops masks whose predicted IoU is not over it. Zero keeps all.
	PredIoUThresh float64
	// StabilityScoreThresh drops masks that are less stable. Zero keeps all.
	StabilityScoreThresh float64
	// StabilityScoreOffset is how far the logits' threshold moves to measure stability.
	StabilityScoreOffset float64
	// BoxNMSThresh drops a mask whose box has more than this IoU with a better mask's.
	BoxNMSThresh float64
}

// DefaultAutoOptions returns Meta's defaults.
func DefaultAutoOptions() *AutoOptions {
	return &AutoOptions{
		PointsPerSide: 32, PredIoUThresh: 0.88, BoxNMSThresh: 0.7,
		StabilityScoreThresh: 0.95, StabilityScoreOffset: defaultStabilityOffset,
	}
}

// Validate returns the error that [Model.SegmentAll] would give for these options.
func (o *AutoOptions) Validate() error {
	for _, field := range []struct {
		name               string
		value, least, most float64
	}{
		{"points per side", float64(o.PointsPerSide), 1, 256},
		{"predicted IoU threshold", o.PredIoUThresh, 0, 1},
		{"stability score threshold", o.StabilityScoreThresh, 0, 1},
		{"stability score offset", o.StabilityScoreOffset, 0, math.MaxInt16},
		{"box NMS threshold", o.BoxNMSThresh, 0, 1},
	} {
		if !(field.value >= field.least && field.value <= field.most) {
			return fmt.Errorf("%w %s %g: use %g to %g", ErrInvalid, field.name, field.value, field.least, field.most)
		}
	}
	return nil
}

// SegmentAll finds every object, by clicking on a grid. The masks come best first. Nil options mean the defaults.
func (m *Model) SegmentAll(ctx context.Context, e *Embedding, opts *AutoOptions) ([]Mask, error) {
	if opts == nil {
		opts = DefaultAutoOptions()
	}
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	scene, err := m.sceneOf(e)
	if err != nil {
		return nil, err
	}
	prompts := gridPrompts(opts.PointsPerSide, scene.Size)
	found, err := m.engine.Decode(ctx, scene, prompts, engine.Filter{
		MinScore: float32(opts.PredIoUThresh), MinStability: float32(opts.StabilityScoreThresh),
		StabilityOffset: float32(opts.StabilityScoreOffset), Provisional: true,
	})
	if err != nil {
		return nil, err
	}
	found = mask.Suppress(found, opts.BoxNMSThresh, func(m engine.Mask) (image.Rectangle, float32) { return m.Bounds, m.Score })
	if err := m.engine.Complete(ctx, scene, prompts, found); err != nil {
		return nil, err
	}
	var masks []Mask
	for _, kept := range found {
		click, result := prompts[kept.Prompt].Points[0], newMask(kept)
		result.Point = &Point{X: click.X, Y: click.Y}
		masks = append(masks, result)
	}
	return masks, nil
}

func gridPrompts(side int, size image.Point) []engine.Prompt {
	centre := func(cell, length int) float64 { return (float64(cell) + 0.5) / float64(side) * float64(length) }
	prompts := make([]engine.Prompt, side*side)
	for i := range prompts {
		click := engine.Point{X: centre(i%side, size.X), Y: centre(i/side, size.Y), Kind: arch.ForegroundToken}
		prompts[i] = engine.Prompt{Points: []engine.Point{click}, Multimask: true}
	}
	return prompts
}
