package segmenter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/model"
)

// StabilityOffset is how far to either side of the threshold Meta measures stability.
const StabilityOffset = 1

// Segment returns one mask for each prompt, or three for a Multimask one, in order.
func (s *Segmenter) Segment(ctx context.Context, e *Embedding, prompts []model.Prompt) ([]amg.Mask, error) {
	if err := s.checkOwn(e); err != nil {
		return nil, err
	}
	if err := s.checkPrompts(prompts); err != nil {
		return nil, err
	}
	var found []engine.Mask
	filter := engine.Filter{StabilityOffset: StabilityOffset, MaxBytes: s.maskLimit(ctx)}
	err := s.pool.Decode(ctx, func(free *engine.Engine) (err error) {
		found, err = free.Decode(ctx, e.encoded, prompts, filter)
		return err
	})
	if err != nil {
		return nil, s.explainMaskLimit(ctx, err)
	}
	masks := make([]amg.Mask, len(found))
	for i := range found {
		masks[i].Mask = found[i]
	}
	return masks, nil
}

func (s *Segmenter) checkPrompts(prompts []model.Prompt) error {
	for i := range prompts {
		if err := s.checkPrompt(&prompts[i]); err != nil {
			return errkind.Invalid("prompt %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *Segmenter) checkPrompt(p *model.Prompt) error {
	if len(p.Points) > model.MaxPoints {
		return fmt.Errorf("it has %d points, over the limit of %d", len(p.Points), model.MaxPoints)
	}
	if b := p.Box; b != nil && (b.X1 < b.X0 || b.Y1 < b.Y0) {
		return fmt.Errorf("its box %v ends before it starts; give left, top, right, bottom", *b)
	}
	placed := slices.Concat(p.PointTokens(), p.BoxTokens())
	for _, token := range placed {
		if !(math.Abs(token.X) <= math.MaxInt32 && math.Abs(token.Y) <= math.MaxInt32) {
			return fmt.Errorf("(%g, %g) is no position in pixels", token.X, token.Y)
		}
	}
	if side := s.first.Model.Sizes().MaskSide(); p.Mask != nil && (len(p.Mask) != side*side || !engine.Finite(p.Mask)) {
		return fmt.Errorf("its logits must be %d x %d finite values; take them from a mask made with KeepLogits", side, side)
	}
	if len(placed) == 0 && p.Mask == nil {
		return errors.New("it is empty; give it points, a box or logits")
	}
	return nil
}

// SegmentAll searches an image that is no longer at hand, and so cannot be cropped.
func (s *Segmenter) SegmentAll(ctx context.Context, e *Embedding, options *amg.Options) ([]amg.Mask, error) {
	if options.CropLayers > 0 {
		return nil, errkind.Invalid("options: crop layers need the image itself, so use Run")
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if err := s.checkOwn(e); err != nil {
		return nil, err
	}
	search := amg.Search{Options: options, Pool: s.pool, Room: s.maskLimit(ctx)}
	masks, err := search.Run(ctx, e.encoded, nil)
	return masks, s.explainMaskLimit(ctx, err)
}

type maskLimitKey struct{}

// WithMaskLimit bounds the masks of Segment and SegmentAll, for a caller that shares the plan's memory among its calls.
func WithMaskLimit(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, maskLimitKey{}, bytes)
}

func (s *Segmenter) maskLimit(ctx context.Context) int64 {
	if limit, isCallers := ctx.Value(maskLimitKey{}).(int64); isCallers {
		return limit
	}
	return s.first.MaskLimit()
}

// explainMaskLimit turns the engine's error into one with a remedy, and leaves any other as it is.
func (s *Segmenter) explainMaskLimit(ctx context.Context, err error) error {
	if !errors.Is(err, engine.ErrMaskLimit) {
		return err
	}
	if limit, isCallers := ctx.Value(maskLimitKey{}).(int64); isCallers {
		return fmt.Errorf("%w: the masks take more than the limit of %d MiB; ask for fewer", errkind.ErrNoRoom, limit>>20)
	}
	return fmt.Errorf("%w: the image's masks take more than the %d MiB that there is room for; "+
		"allow more memory, or ask for fewer masks", errkind.ErrNoRoom, s.first.MaskLimit()>>20)
}
