package tiles

import (
	"context"
	"image"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/engine"
)

// Search finds every object, once and whole. Each tile of each level gets the options' grid of clicks.
func (img *Image) Search(ctx context.Context, options *amg.Options) ([]amg.Mask, amg.Dropped, error) {
	var tasks []*task
	for _, t := range img.grid.All() {
		clicks, err := options.Prompts(amg.Crop{Bounds: t.Bounds})
		if err != nil {
			return nil, amg.Dropped{}, err
		}
		if len(clicks) > 0 {
			tasks = append(tasks, img.searchTask(t, options))
		}
	}
	if err := img.run(ctx, tasks); err != nil {
		return nil, amg.Dropped{}, err
	}
	whole := amg.Search{Options: options, Pool: img.pool}
	for _, t := range tasks {
		whole.Add(t.masks, t.dropped)
		t.masks = nil
	}
	masks := whole.JoinTiles()
	return masks, whole.Dropped, nil
}

func (img *Image) searchTask(t Tile, options *amg.Options) *task {
	decode := func(ctx context.Context, embedding *engine.Embedding) (outcome, error) {
		if embedding == nil {
			return outcome{}, nil
		}
		search := amg.Search{Options: options, Pool: img.pool, Room: img.room.Load()}
		crop := amg.Crop{Bounds: t.Bounds, Keeps: func(object image.Rectangle) bool { return img.grid.answersFor(t, object) }}
		masks, err := search.InTile(ctx, embedding, crop, img.grid.Image)
		return outcome{masks, search.Dropped}, err
	}
	return &task{Tile: t, key: t.Bounds.String(), decode: decode}
}
