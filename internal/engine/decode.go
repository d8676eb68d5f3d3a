package engine

import (
	"cmp"
	"context"
	"errors"
	"image"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/panics"
)

// Mask is one of a prompt's answers.
type Mask struct {
	mask.RLE
	Bounds           image.Rectangle
	Prompt           int
	Score, Stability float32
	Logits           []float32

	index  int    // among its prompt's masks
	packed string // the counts while the mask awaits Filter.Choose, if there was room
}

const (
	// maskOverhead is the memory that a mask takes beside its counts and logits, in all the lists that it passes through.
	maskOverhead = 512
	// Each prompt has its points and a place for its answers, and each row and column of the image has a mask.Sample.
	promptOverhead, sampleBytes = 128, 16
)

// Bytes returns the memory that the mask holds.
func (m *Mask) Bytes() int64 { return maskOverhead + 8*int64(cap(m.Counts)) + 4*int64(len(m.Logits)) }

// ErrMaskLimit is the error of a call whose masks would take more memory than it was allowed. The engine stays usable.
var ErrMaskLimit = errors.New("the masks are over their limit")

// Filter says which masks are wanted. A threshold of zero lets everything through.
type Filter struct {
	// A score must be over MinScore, and a stability at least MinStability.
	MinScore, MinStability float32
	StabilityOffset        float32
	// MinRegionArea is for a family that removes small regions from the logits.
	MinRegionArea int64
	// Choose, if set, picks the masks to return from all that pass. It sees them without their counts, since most will be
	// dropped. It is called once, and must not call the engine.
	Choose func([]Mask) []Mask
	// Dropped, if set, counts the masks that each threshold removes.
	Dropped *Dropped
	// MaxBytes, if set, bounds the memory of the masks that pass. More end the call with ErrMaskLimit.
	MaxBytes int64

	// only, if set, has the index of the one mask that is wanted of each prompt.
	only []int
}

// Dropped counts masks.
type Dropped struct{ ByScore, ByStability atomic.Int64 }

// Decoding is one call of Decode. A Decoder reads its prompts, and gives it their masks.
type Decoding struct {
	Model     model.Architecture
	Embedding *Embedding
	Prompts   []model.Prompt

	engine    *Engine
	lender    lender // nil if the call never gives way
	filter    Filter
	rules     model.MaskRules
	projector *mask.Projector
	// Projections run on the host while the device decodes the next batch.
	projections errgroup.Group
	spareLogits sync.Pool
	packedRoom  atomic.Int64 // for the counts of masks that await Filter.Choose
	heldBytes   atomic.Int64 // counted against Filter.MaxBytes
	decoded     atomic.Int64 // prompts, for the progress
	answers     [][arch.MaskTokens]*Mask
	// sifted says that the Decoder has called Filter.Choose itself. It has then left the masks in chosen.
	sifted bool
	chosen []Mask
}

// Decode returns the masks that pass the filter, in the order of their prompts or else in that of Filter.Choose.
func (e *Engine) Decode(ctx context.Context, embedding *Embedding, prompts []model.Prompt, filter Filter) ([]Mask, error) {
	d, err := e.runDecoder(ctx, embedding, prompts, filter)
	if err != nil {
		return nil, err
	}
	if d.sifted {
		return d.chosen, nil
	}
	var masks []Mask
	for _, answers := range d.answers {
		for _, answer := range answers {
			if answer != nil {
				masks = append(masks, *answer)
			}
		}
	}
	if filter.Choose == nil {
		return masks, nil
	}
	masks = filter.Choose(masks)
	if err := e.complete(ctx, embedding, prompts, masks, filter); err != nil {
		return nil, err
	}
	return masks, nil
}

func (e *Engine) runDecoder(ctx context.Context, embedding *Embedding, prompts []model.Prompt, filter Filter) (*Decoding, error) {
	if err := e.enter(ctx, e.decoding); err != nil {
		return nil, err
	}
	defer e.decoding.Release(1)

	filter.Dropped = cmp.Or(filter.Dropped, &Dropped{})
	d := &Decoding{Model: e.Model, Embedding: embedding, Prompts: prompts, engine: e, filter: filter, rules: e.Model.MaskRules()}
	if !backend.IsUrgent(ctx) {
		d.lender = e.lender
	}
	d.heldBytes.Add(promptOverhead*int64(len(prompts)) + sampleBytes*(int64(embedding.Size.X)+int64(embedding.Size.Y)))
	if err := d.CheckLimit(); err != nil {
		return nil, err
	}
	side := e.Model.Sizes().MaskSide()
	d.projector = newProjector(e.Model, embedding)
	d.projections.SetLimit(2 * e.Threads)
	d.spareLogits.New = func() any { return new(make([]float32, side*side)) }
	d.packedRoom.Store(e.MaskBytes)
	d.answers = make([][arch.MaskTokens]*Mask, len(prompts))

	err := panics.Catch("the decoder", func() error { return e.Runner.Decode(ctx, d) })
	if err := cmp.Or(err, d.projections.Wait(), d.CheckLimit()); err != nil {
		return nil, e.Explain(err)
	}
	return d, nil
}

func newProjector(a model.Architecture, embedding *Embedding) *mask.Projector {
	sizes, through := a.Sizes(), a.MaskRules().ResizeThrough
	return mask.NewProjector(sizes.MaskSide(), through, embedding.Resized.Mul(through).Div(sizes.Input), embedding.Size)
}

// CheckLimit is for a Decoder to call after each batch.
func (d *Decoding) CheckLimit() error {
	if d.filter.MaxBytes > 0 && d.heldBytes.Load() > d.filter.MaxBytes {
		return ErrMaskLimit
	}
	return nil
}

// Add takes one of a prompt's masks from a Decoder that has its logits in main memory. It may keep them.
func (d *Decoding) Add(prompt, index int, score float32, logits []float32) error {
	if !d.wants(prompt, index) || !d.passes(score) {
		return nil
	}
	m := &Mask{Prompt: prompt, Score: score, index: index}
	if d.Prompts[prompt].KeepLogits {
		m.Logits = logits
	}
	return d.binarise(m, logits)
}

// scoreOf turns the decoder's output into a score. A larger output never gives a smaller score.
func (d *Decoding) scoreOf(output float32) float32 {
	if d.rules.Score == nil {
		return output
	}
	return d.rules.Score(output)
}

func (d *Decoding) wants(prompt, index int) bool {
	return d.filter.only == nil || d.filter.only[prompt] == index
}

func (d *Decoding) passes(score float32) bool {
	if d.filter.MinScore > 0 && score <= d.filter.MinScore {
		d.filter.Dropped.ByScore.Add(1)
		return false
	}
	return true
}

// binarise enlarges logits to the image, and keeps the pixels that are over zero.
func (d *Decoding) binarise(m *Mask, logits []float32) error {
	if !Finite(logits) {
		return backend.ErrNotFinite
	}
	if d.filter.MinRegionArea > 0 {
		d.rules.RemoveSmallRegions(logits, d.Model.Sizes().MaskSide(), d.filter.MinRegionArea)
	}
	m.RLE, m.Stability = d.projector.ProjectIfStable(logits, d.filter.StabilityOffset, d.filter.MinStability)
	if d.isStable(m.Stability) {
		d.keep(m)
	}
	return nil
}

func (d *Decoding) isStable(stability float32) bool {
	if stability < d.filter.MinStability {
		d.filter.Dropped.ByStability.Add(1)
		return false
	}
	return true
}

func (d *Decoding) keep(m *Mask) {
	m.Bounds = m.RLE.Bounds()
	if d.filter.Choose != nil {
		packed := m.String()
		if d.packedRoom.Add(-int64(len(packed))) >= 0 {
			m.packed = packed
		}
		m.Counts = nil
	}
	m.Counts = slices.Clone(m.Counts) // without the spare capacity that building them left
	d.heldBytes.Add(m.Bytes())
	d.answers[m.Prompt][m.index] = m
}

// complete gives the chosen masks their counts. Those that there was no room to keep are decoded again.
// It stops with ErrMaskLimit once the masks take more than the filter's MaxBytes.
func (e *Engine) complete(ctx context.Context, embedding *Embedding, prompts []model.Prompt, masks []Mask, filter Filter) error {
	var heldBytes int64
	keep := func(m *Mask, counts mask.RLE) error {
		m.RLE, m.packed = counts, ""
		heldBytes += m.Bytes()
		if filter.MaxBytes > 0 && heldBytes > filter.MaxBytes {
			return ErrMaskLimit
		}
		return nil
	}
	var lacking []*Mask
	for i := range masks {
		counts, whole := mask.Parse(masks[i].packed, embedding.Size.X, embedding.Size.Y)
		if !whole {
			lacking = append(lacking, &masks[i])
			continue
		}
		counts.Counts = slices.Clone(counts.Counts) // without the spare capacity that parsing left
		if err := keep(&masks[i], counts); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(lacking, e.PromptBatch) {
		again, only := make([]model.Prompt, len(batch)), make([]int, len(batch))
		for i, m := range batch {
			again[i], only[i] = prompts[m.Prompt], m.index
		}
		found, err := e.Decode(ctx, embedding, again, Filter{MinRegionArea: filter.MinRegionArea, MaxBytes: filter.MaxBytes, only: only})
		if err != nil {
			return err
		}
		for _, m := range found {
			if err := keep(batch[m.Prompt], m.RLE); err != nil {
				return err
			}
		}
	}
	return nil
}
