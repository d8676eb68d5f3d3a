package tiles

import (
	"context"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/model"
)

// Search finds every object, once and whole. Each tile of each level gets the options' grid of clicks.
//
// A coarser level's grid is wider, and could miss a thin object that the finer tiles have all cut. So they hand on a
// click for each object that they cut.
func (img *Image) Search(ctx context.Context, options *amg.Options) ([]amg.Mask, amg.Dropped, error) {
	levels := img.grid.Levels()
	img.expected += len(slices.Concat(levels...))
	whole := amg.Search{Options: options, Pool: img.pool}
	var handedOn []model.Point
	for _, level := range levels {
		tasks, err := img.searchTasks(level, options, handedOn)
		if err != nil {
			return nil, amg.Dropped{}, err
		}
		img.expected -= len(level) - len(tasks)
		if err := img.run(ctx, tasks); err != nil {
			return nil, amg.Dropped{}, err
		}
		handedOn = nil
		for _, t := range tasks {
			whole.Add(t.masks, t.dropped)
			handedOn = append(handedOn, t.handedOn...)
		}
	}
	masks := whole.JoinTiles()
	return masks, whole.Dropped, nil
}

// searchTasks leaves out the tiles that get no click.
func (img *Image) searchTasks(level []Tile, options *amg.Options, handedOn []model.Point) (tasks []*task, _ error) {
	for _, t := range level {
		crop := amg.Crop{Bounds: t.Bounds, Tile: img.grid.rulesFor(t, handedOn)}
		clicks, err := options.Prompts(crop)
		if err != nil {
			return nil, err
		}
		if len(clicks) == 0 {
			continue
		}
		decode := func(ctx context.Context, embedding *engine.Embedding) (outcome, error) {
			if embedding == nil {
				return outcome{}, nil
			}
			search := amg.Search{Options: options, Pool: img.pool, Room: img.room.Load()}
			masks, err := search.InTile(ctx, embedding, crop, img.grid.Image)
			return outcome{masks, search.Dropped, search.HandedOn}, err
		}
		tasks = append(tasks, &task{Tile: t, key: t.Bounds.String(), decode: decode})
	}
	return tasks, nil
}

func (g Grid) rulesFor(t Tile, handedOn []model.Point) *amg.TileRules {
	rules := &amg.TileRules{
		Keeps:   func(object image.Rectangle) bool { return g.answersFor(t, object) },
		HandsOn: func(object image.Rectangle) bool { return g.Cuts(t, object) && g.maySpanSeam(t.Level, object) },
	}
	for _, click := range handedOn {
		if image.Pt(int(click.X), int(click.Y)).In(t.Bounds) {
			rules.Clicks = append(rules.Clicks, click)
		}
	}
	return rules
}
