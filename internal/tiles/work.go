package tiles

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/panics"
	"github.com/sambatch/sambatch/internal/trace"
)

// Crew takes the tiles of any number of images through a pool, with no more in flight than the plan has room for.
// The pool batches the tiles that wait together, and shares them among its devices.
type Crew struct {
	Layout
	pool         *engine.Pool
	preprocessor model.Preprocessor
	// An image holds a place for each tile that it may have in flight. So small images fill a batch together, and a
	// large one, with its many masks, goes alone.
	places, readers *semaphore.Weighted
}

// NewCrew follows the plan of the pool's first device.
func NewCrew(layout Layout, pool *engine.Pool, preprocessor model.Preprocessor) *Crew {
	plan := pool.First()
	return &Crew{layout, pool, preprocessor, semaphore.NewWeighted(int64(plan.InFlight)), semaphore.NewWeighted(int64(plan.Workers))}
}

// Image is one image's turn with a crew.
type Image struct {
	*Crew
	name    string
	windows imageio.Windows
	grid    Grid
	store   Store
	// room is the memory that further masks may take.
	room atomic.Int64
	// These count tiles, for the progress.
	expected int
	finished atomic.Int64
}

// Begin starts on an image. If the context has a Store for its name, that holds the tiles that are finished.
func (c *Crew) Begin(ctx context.Context, name string, windows imageio.Windows) *Image {
	img := &Image{Crew: c, name: name, windows: windows, grid: Grid{c.Layout, windows.Size()}, store: storeFor(ctx, name)}
	img.room.Store(c.pool.First().MaskLimit())
	return img
}

// task is the work on one tile.
type task struct {
	Tile
	// key tells it from any other work on the image.
	key string
	// decode gets no embedding for a tile that holds only nodata.
	decode func(context.Context, *engine.Embedding) (outcome, error)
	outcome
}

// outcome is what a tile gives. Its masks are in the whole image's coordinates.
type outcome struct {
	masks    []amg.Mask
	dropped  amg.Dropped
	handedOn []model.Point
}

// run gives each task its outcome, from the store if that has it.
func (img *Image) run(ctx context.Context, tasks []*task) error {
	places := min(len(tasks), img.pool.First().InFlight)
	if err := img.places.Acquire(ctx, int64(places)); err != nil {
		return err
	}
	defer img.places.Release(int64(places))

	finish := func(t *task) error {
		trace.Report(ctx, "tiles", int(img.finished.Add(1)), img.expected)
		if img.room.Add(-amg.BytesOf(t.masks)) < 0 {
			return engine.ErrMaskLimit
		}
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(places)
	var err error // it starts no further tile, and lets those in flight finish
	for _, t := range tasks {
		var isStored bool
		if isStored, err = img.restore(t); isStored {
			err = finish(t)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		if isStored {
			continue
		}
		group.Go(func() error {
			if err := panics.Catch("a tile", func() error { return img.compute(ctx, t, places) }); err != nil {
				return err
			}
			return cmp.Or(img.save(t), finish(t))
		})
	}
	return cmp.Or(group.Wait(), err)
}

// compute takes a tile through the stages. So many tiles may be in flight with it.
func (img *Image) compute(ctx context.Context, t *task, inFlight int) error {
	began := time.Now()
	endStage := func(stage string) {
		trace.From(ctx, trace.Stages).Since(began, stage, img.name, inFlight)
		began = time.Now()
	}
	picture, err := img.picture(ctx, t.Tile)
	if err != nil {
		return err
	}
	endStage("preprocess")

	var embedding *engine.Embedding
	if picture != nil {
		if embedding, err = img.encode(ctx, picture); err != nil {
			return err
		}
		defer img.pool.Release(embedding)
		embedding.Size = t.Bounds.Size()
		endStage("encoder")
	}
	t.outcome, err = t.decode(ctx, embedding)
	endStage("decoder")
	return err
}

// picture returns nil for a tile that holds only nodata.
func (img *Image) picture(ctx context.Context, t Tile) (*imageio.Picture, error) {
	if err := img.readers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer img.readers.Release(1)
	window, err := img.windows.Read(ctx, t.Bounds, img.pool.First().WindowSide())
	if err != nil || window == nil {
		return nil, cmp.Or(ctx.Err(), errkind.Mark(err, errkind.ErrBadImage))
	}
	defer window.Release()
	img.preprocessor.Adjust(window)
	return img.preprocessor.Picture(window, t.Bounds.Sub(t.Bounds.Min)), nil
}

func (img *Image) encode(ctx context.Context, picture *imageio.Picture) (*engine.Embedding, error) {
	first := img.pool.First()
	embeddings, err := img.pool.Encode(ctx, []*imageio.Picture{picture}, first.Request.KeepOnDevice)
	if err != nil {
		return nil, err
	}
	if embeddings[0] == nil {
		return nil, first.Explain(backend.ErrNotFinite)
	}
	return embeddings[0], nil
}
