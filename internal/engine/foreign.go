package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/imageio"
)

// Foreign holds the parts of the model that another runtime computes. Those take no room in the arena.
type Foreign struct {
	Encode func(picture *imageio.Picture, levels [6]float32) ([]float32, error)
	// Decode takes one prompt as Meta's exported decoder does. It gives every mask token's result, or only the best one's.
	Decode func(embedding, coordinates, labels, mask []float32) (logits, scores []float32, err error)
}

func (e *Engine) encodeForeign(ctx context.Context, pictures []*imageio.Picture) ([]*Scene, error) {
	scenes := make([]*Scene, len(pictures))
	for i, picture := range pictures {
		embedding, err := e.Foreign.Encode(picture, levelsOf(picture))
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if Finite(embedding) {
			scenes[i] = &Scene{Embedding: embedding, Resized: picture.Size}
		}
	}
	return scenes, nil
}

func (d *decoding) decodeForeign(ctx context.Context, index int) error {
	prompt, scene, size := &d.prompts[index], d.scene, d.Config.MaskSide()*d.Config.MaskSide()
	points := prompt.Points
	// The export cannot take a prompt with no point at all.
	if prompt.padded() || len(points) == 0 {
		points = append(slices.Clip(points), Point{Kind: arch.PaddingToken})
	}
	var coordinates, labels []float32
	for _, p := range points {
		coordinates = append(coordinates, float32(p.X*float64(scene.Resized.X)/float64(scene.Size.X)), float32(p.Y*float64(scene.Resized.Y)/float64(scene.Size.Y)))
		labels = append(labels, float32(p.Kind-arch.BackgroundToken))
	}
	logits, scores, err := d.Foreign.Decode(scene.Embedding, coordinates, labels, prompt.Mask)
	first, count := prompt.shape().Masks()
	switch err = errors.Join(err, ctx.Err()); {
	case err != nil:
		return err
	case len(scores) < first+count || len(logits) != len(scores)*size:
		return errors.New("the ONNX decoder does not give the masks that are needed; export it for this input size, without --return-single-mask")
	case !Finite(scores) || !Finite(logits):
		return backend.ErrNotFinite
	}
	for rival, score := range scores[first:][:count] {
		if !d.passes(score) {
			continue
		}
		m, own := &Mask{Prompt: index, Score: score, rival: rival}, logits[(first+rival)*size:][:size:size]
		if m.RLE, m.Stability = d.projector.Project(own, d.filter.StabilityOffset); prompt.KeepLogits {
			m.Logits = own
		}
		d.keepIfStable(candidate{Mask: m})
	}
	return nil
}
