package tiles

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/model"
)

// Segment returns each prompt's masks, in order. Only the tiles that some prompt needs are encoded.
//
// Clicks do not say how large their object is. Where a tile cuts their mask off, they go on to one that holds all that
// has been seen of the object.
func (img *Image) Segment(ctx context.Context, prompts []model.Prompt, filter engine.Filter) ([]amg.Mask, error) {
	answers, extents := make([][]amg.Mask, len(prompts)), make([]image.Rectangle, len(prompts))
	waiting := map[Tile][]int{}
	for i := range prompts {
		extents[i] = img.grid.Extent(&prompts[i])
		t := img.grid.For(extents[i])
		waiting[t] = append(waiting[t], i)
	}
	for len(waiting) > 0 {
		var tasks []*task
		for _, t := range slices.SortedFunc(maps.Keys(waiting), inReadingOrder) {
			tasks = append(tasks, img.promptTask(t, prompts, waiting[t], filter))
		}
		img.expected += len(tasks)
		if err := img.run(ctx, tasks); err != nil {
			return nil, err
		}
		again := map[Tile][]int{}
		for _, t := range tasks {
			rest := t.masks
			for _, i := range waiting[t.Tile] {
				count := masksFor(&prompts[i])
				answers[i], rest = rest[:count], rest[count:]
				if seen := best(answers[i]).RLE.Bounds(); prompts[i].Box == nil && img.grid.Cuts(t.Tile, seen) {
					extents[i] = extents[i].Union(seen)
					next := img.grid.For(extents[i])
					again[next] = append(again[next], i)
					img.room.Add(amg.BytesOf(answers[i]))
				}
			}
		}
		waiting = again
	}
	for i, masks := range answers {
		for k := range masks {
			masks[k].Prompt = i
		}
	}
	return slices.Concat(answers...), nil
}

// Extent returns the pixels of the image that a prompt's box and points span, or the nearest one if they are outside.
func (g Grid) Extent(p *model.Prompt) (extent image.Rectangle) {
	pixel := func(position float64, length int) int {
		return int(min(max(math.Floor(position), 0), float64(length-1)))
	}
	for _, token := range slices.Concat(p.PointTokens(), p.BoxTokens()) {
		x, y := pixel(token.X, g.Image.X), pixel(token.Y, g.Image.Y)
		extent = extent.Union(image.Rect(x, y, x+1, y+1))
	}
	return extent
}

// inReadingOrder has neighbours follow each other, so that they can share what was read of the file.
func inReadingOrder(a, b Tile) int {
	return cmp.Or(a.Level-b.Level, a.Bounds.Min.Y-b.Bounds.Min.Y, a.Bounds.Min.X-b.Bounds.Min.X)
}

func masksFor(p *model.Prompt) int {
	if p.Multimask {
		return 3
	}
	return 1
}

func best(masks []amg.Mask) amg.Mask {
	return slices.MaxFunc(masks, func(a, b amg.Mask) int { return cmp.Compare(a.Score, b.Score) })
}

// Within returns a prompt in the tile's own coordinates.
func (t Tile) Within(p model.Prompt) model.Prompt {
	left, top := float64(t.Bounds.Min.X), float64(t.Bounds.Min.Y)
	p.Points = slices.Clone(p.Points)
	for i := range p.Points {
		p.Points[i].X -= left
		p.Points[i].Y -= top
	}
	if b := p.Box; b != nil {
		p.Box = &model.Box{X0: b.X0 - left, Y0: b.Y0 - top, X1: b.X1 - left, Y1: b.Y1 - top}
	}
	return p
}

// promptTask is for the chosen ones of all the image's prompts.
func (img *Image) promptTask(t Tile, all []model.Prompt, chosen []int, filter engine.Filter) *task {
	digest := sha256.New()
	for _, i := range chosen {
		fmt.Fprintln(digest, all[i].Points, all[i].Box, all[i].Multimask)
	}
	decode := func(ctx context.Context, embedding *engine.Embedding) (outcome, error) {
		prompts := make([]model.Prompt, len(chosen))
		for k, i := range chosen {
			prompts[k] = t.Within(all[i])
		}
		found, err := img.decodePrompts(ctx, embedding, prompts, filter)
		masks := make([]amg.Mask, len(found))
		for i, m := range found {
			m.RLE = m.PlacedAt(t.Bounds.Min, img.grid.Image)
			m.Counts = slices.Clone(m.Counts) // without spare capacity
			masks[i] = amg.Mask{Mask: m, Crop: t.Bounds}
		}
		return outcome{masks: masks}, err
	}
	return &task{Tile: t, key: fmt.Sprintf("%v %.12x", t.Bounds, digest.Sum(nil)), decode: decode}
}

// decodePrompts gives empty masks where there is no embedding.
func (img *Image) decodePrompts(
	ctx context.Context, embedding *engine.Embedding, prompts []model.Prompt, filter engine.Filter,
) (found []engine.Mask, err error) {
	if embedding == nil {
		for i := range prompts {
			found = append(found, slices.Repeat([]engine.Mask{{}}, masksFor(&prompts[i]))...)
		}
		return found, nil
	}
	filter.MaxBytes = max(img.room.Load(), 1)
	err = img.pool.Decode(ctx, func(free *engine.Engine) (err error) {
		found, err = free.Decode(ctx, embedding, prompts, filter)
		return err
	})
	return found, err
}
