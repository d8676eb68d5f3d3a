package reviewpage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/review"
	"github.com/sambatch/sambatch/internal/segmenter"
	"github.com/sambatch/sambatch/internal/tiles"
)

// errNeedsEncoding lets the page say that it will have to wait, before it asks again.
var errNeedsEncoding = errors.New("the image has no embedding yet")

// decoder turns prompts into one image's masks.
type decoder struct {
	*Page
	source    review.Source
	mayEncode bool
}

// masksFor returns a prompt's mask, or with Multimask its three, tidied as the run's were.
func (d decoder) masksFor(ctx context.Context, prompt sambatch.Prompt) (masks []sambatch.Mask, err error) {
	decode := d.decodeWhole
	if d.isTiled() {
		decode = d.decodeInTile
	}
	if masks, err = decode(ctx, prompt); err != nil {
		return nil, err
	}
	cleanup := d.settings.Cleanup
	cleanup.ClipToBox = cleanup.ClipToBox && !reachesBeyondBox(prompt)
	return cleanup.Apply(masks, []sambatch.Prompt{prompt})
}

// reachesBeyondBox reports whether a click says that the object goes on outside its box.
func reachesBeyondBox(prompt sambatch.Prompt) bool {
	box := prompt.Box
	return box != nil && slices.ContainsFunc(prompt.Points, func(p sambatch.Point) bool {
		return !p.Background && (p.X < box.X0 || p.X > box.X1 || p.Y < box.Y0 || p.Y > box.Y1)
	})
}

func (d decoder) decodeWhole(ctx context.Context, prompt sambatch.Prompt) ([]sambatch.Mask, error) {
	embedding, err := d.wholeEmbedding(ctx)
	if err != nil {
		return nil, err
	}
	return d.server.Click(ctx, embedding, prompt)
}

// embedding keeps callers who may not encode apart from those who may, since the cache has all share one attempt.
func (d decoder) embedding(
	ctx context.Context, key string, read func() (*sambatch.Embedding, error), encode func(context.Context) (*sambatch.Embedding, error),
) (*sambatch.Embedding, error) {
	if _, isBusy := d.encoding.Load(key); isBusy && !d.mayEncode {
		return nil, errNeedsEncoding
	}
	for {
		embedding, err := d.server.Embedding(ctx, key, func(ctx context.Context) (*sambatch.Embedding, error) {
			if stored, err := read(); stored != nil || err != nil {
				return stored, err
			}
			if !d.mayEncode {
				return nil, errNeedsEncoding
			}
			d.encoding.Store(key, true)
			defer d.encoding.Delete(key)
			return encode(ctx)
		})
		if !d.mayEncode || !errors.Is(err, errNeedsEncoding) {
			return embedding, err
		}
	}
}

func (d decoder) wholeEmbedding(ctx context.Context) (*sambatch.Embedding, error) {
	return d.embedding(ctx, keyOf(d.source), d.storedEmbedding, func(ctx context.Context) (*sambatch.Embedding, error) {
		return d.encodeWhole(ctx, d.source)
	})
}

// storedEmbedding returns nil unless the folder has every map, as it was written.
func (d decoder) storedEmbedding() (*sambatch.Embedding, error) {
	maps := d.folder.Embedding(d.source.Name)
	if len(maps) != len(d.plan().Model.Sizes().Maps) {
		return nil, nil
	}
	return d.server.Model().EmbeddingFromMaps(maps, d.source.Size)
}

// decodeInTile picks tiles as a run does: clicks whose mask is cut off go on to a tile that holds what has been seen.
func (d decoder) decodeInTile(ctx context.Context, prompt sambatch.Prompt) ([]sambatch.Mask, error) {
	grid, inner := tiles.Grid{Layout: d.settings.Tiles, Image: d.source.Size}, innerPrompt(prompt)
	for extent := grid.Extent(&inner); ; {
		tile := grid.For(extent)
		embedding, err := d.tileEmbedding(ctx, tile)
		if err != nil {
			return nil, err
		}
		masks, err := d.server.Click(ctx, embedding, outerPrompt(tile.Within(inner)))
		if err != nil {
			return nil, err
		}
		for i, m := range masks {
			placed := output.RLEOf(m).PlacedAt(tile.Bounds.Min, grid.Image)
			masks[i].Width, masks[i].Height, masks[i].Counts, masks[i].Crop = placed.Width, placed.Height, placed.Counts, tile.Bounds
		}
		seen := slices.MaxFunc(masks, byScore).Bounds()
		if prompt.Box != nil || !grid.Cuts(tile, seen) {
			return masks, nil
		}
		extent = extent.Union(seen)
	}
}

func (d decoder) tileEmbedding(ctx context.Context, tile tiles.Tile) (*sambatch.Embedding, error) {
	neverStored := func() (*sambatch.Embedding, error) { return nil, nil }
	return d.embedding(ctx, fmt.Sprint(keyOf(d.source), tile.Bounds), neverStored, func(ctx context.Context) (*sambatch.Embedding, error) {
		served := d.server.Model()
		var window *imageio.Image
		err := d.withWindows(ctx, d.source, func(windows imageio.Windows) (err error) {
			window, err = windows.Read(ctx, tile.Bounds, d.plan().WindowSide())
			return err
		})
		if err != nil {
			return nil, err
		}
		if window == nil {
			return nil, refuse("this part of %s holds only nodata", d.source.Name)
		}
		defer window.Release()
		byName, err := segmenter.EncodeWindow(ctx, served, window)
		if err != nil {
			return nil, err
		}
		var maps []sambatch.FeatureMap
		for name, values := range byName {
			maps = append(maps, sambatch.FeatureMap{Name: name, Values: values})
		}
		return served.EmbeddingFromMaps(maps, tile.Bounds.Size())
	})
}

func byScore(a, b sambatch.Mask) int { return cmp.Compare(a.PredictedIoU, b.PredictedIoU) }

func innerPrompt(prompt sambatch.Prompt) model.Prompt {
	inner := model.Prompt{Box: (*model.Box)(prompt.Box), Multimask: prompt.Multimask}
	for _, point := range prompt.Points {
		inner.Points = append(inner.Points, model.Point(point))
	}
	return inner
}

func outerPrompt(inner model.Prompt) sambatch.Prompt {
	prompt := sambatch.Prompt{Box: (*sambatch.Box)(inner.Box), Multimask: inner.Multimask}
	for _, point := range inner.Points {
		prompt.Points = append(prompt.Points, sambatch.Point(point))
	}
	return prompt
}
