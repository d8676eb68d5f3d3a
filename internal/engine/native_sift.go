package engine

import (
	"context"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
)

// This file is the path of automatic masks on a device that makes masks itself. All clicks are measured in one go, and
// only scores, stabilities and boxes come back. The masks that are then chosen are decoded again for their pixels,
// which costs less than keeping every mask's logits.

// sieveStep keeps the sizes of the chosen masks' batches few, since a device may record each size for replay.
const sieveStep = 8

// canSift reports whether the host needs no logits.
func (d *nativeDecoding) canSift() bool {
	shape := d.decoder.shape
	return d.filter.Choose != nil && d.filter.MinRegionArea == 0 && shape.OnGrid && shape.Multimask && !shape.Mask
}

func (d *nativeDecoding) sieveBatch() int { return min(d.decoder.Batch, backend.MaxSieveBatch) }

// sift decodes all prompts, which must be of one shape.
func (d *nativeDecoding) sift(ctx context.Context, device backend.Binariser) (err error) {
	if d.decoder.sieve == nil {
		if d.decoder.sieve, err = d.compileSieve(device); err != nil {
			return err
		}
	}
	var points []float32
	for i := range d.Prompts {
		points = d.appendTokens(points, &d.Prompts[i])
	}
	all, err := d.siftAll(ctx, points)
	if err != nil {
		return err
	}
	d.sifted, d.chosen = true, d.filter.Choose(d.stableMasks(all))
	byPrompt := map[int][]*Mask{}
	for i := range d.chosen {
		byPrompt[d.chosen[i].Prompt] = append(byPrompt[d.chosen[i].Prompt], &d.chosen[i])
	}
	for prompts := range slices.Chunk(slices.Sorted(maps.Keys(byPrompt)), d.sieveBatch()) {
		items, err := d.restoreLogits(ctx, prompts)
		if err != nil {
			return err
		}
		var candidates []candidate
		for i, prompt := range prompts {
			for _, m := range byPrompt[prompt] {
				candidates = append(candidates, candidate{m, d.logitsAt(items[i], m.index)})
			}
		}
		if err := d.cut(ctx, device, candidates, d.countCounts); err != nil {
			return err
		}
	}
	return nil
}

func (d *nativeDecoding) compileSieve(device backend.Binariser) (backend.Sieve, error) {
	g := d.decoder
	first, _ := g.shape.Masks()
	return device.CompileSieve(backend.Stages{
		Score: g.Body[:g.Scored], Upscale: g.Body[g.Scored:], Points: g.Points, Scores: g.Scores, Logits: g.Logits,
		FirstScore: first, At: d.at, Batch: d.sieveBatch(),
	})
}

// siftAll queues all batches at once, which is fastest. A server takes one at a time, so that clicks can come between.
func (d *nativeDecoding) siftAll(ctx context.Context, points []float32) (all backend.Sifted, err error) {
	if !d.engine.Serves() {
		return d.runSieve(ctx, points)
	}
	for batch := range slices.Chunk(points, d.sieveBatch()*d.decoder.Points.Values()) {
		if err := d.giveWay(ctx); err != nil {
			return all, err
		}
		some, err := d.runSieve(ctx, batch)
		if err != nil {
			return all, err
		}
		all.Scores = append(all.Scores, some.Scores...)
		all.Masks = append(all.Masks, some.Masks...)
	}
	return all, nil
}

func (d *nativeDecoding) runSieve(ctx context.Context, points []float32) (backend.Sifted, error) {
	sifted, err := d.decoder.sieve(ctx, d.projection(), points, d.leastOutput())
	if err == nil && !Finite(sifted.Scores) {
		err = backend.ErrNotFinite
	}
	return sifted, err
}

// leastOutput returns the least output of the decoder whose score passes. A device that compares outputs with it agrees
// with the host exactly, without computing a score.
func (d *Decoding) leastOutput() float32 {
	if d.filter.MinScore <= 0 {
		return float32(math.Inf(-1))
	}
	// Floats of one sign are in the order of their bits.
	const infinityBits = 0x7f800000
	passes := func(sign float32, bits int) bool {
		return d.scoreOf(sign*math.Float32frombits(uint32(bits))) > d.filter.MinScore
	}
	if passes(1, 0) {
		return -math.Float32frombits(uint32(sort.Search(infinityBits, func(bits int) bool { return !passes(-1, bits+1) })))
	}
	return math.Float32frombits(uint32(sort.Search(infinityBits, func(bits int) bool { return passes(1, bits) })))
}

// stableMasks returns those that pass both thresholds, in the order of their prompts.
func (d *nativeDecoding) stableMasks(all backend.Sifted) (masks []Mask) {
	first, count := d.decoder.shape.Masks()
	for i, measured := range all.Masks {
		m := Mask{Prompt: i / count, index: i % count, Stability: measured.Stability, Bounds: measured.Bounds}
		m.Score = d.scoreOf(all.Scores[m.Prompt*arch.MaskTokens+first+m.index])
		if d.passes(m.Score) && d.isStable(m.Stability) {
			d.heldBytes.Add(m.Bytes())
			masks = append(masks, m)
		}
	}
	return masks
}

// restoreLogits has the logits of up to a batch of prompts on the device, and returns each prompt's item.
func (d *nativeDecoding) restoreLogits(ctx context.Context, prompts []int) (items []int, err error) {
	if len(d.Prompts) <= d.sieveBatch() {
		return prompts, nil // the only batch is still there
	}
	if err := d.giveWay(ctx); err != nil {
		return nil, err
	}
	var points []float32
	for item := range min((len(prompts)+sieveStep-1)/sieveStep*sieveStep, d.sieveBatch()) {
		points = d.appendTokens(points, &d.Prompts[prompts[min(item, len(prompts)-1)]])
		items = append(items, item)
	}
	_, err = d.runSieve(ctx, points)
	return items, err
}

// countCounts is for a chosen mask, whose other memory has been counted already.
func (d *Decoding) countCounts(m *Mask) {
	m.Counts = slices.Clone(m.Counts) // without the spare capacity that building them left
	d.heldBytes.Add(m.Bytes() - maskOverhead)
}
