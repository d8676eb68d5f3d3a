package segmenter

import (
	"cmp"
	"context"
	"errors"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/tiles"
	"github.com/sambatch/sambatch/pipeline"
)

// tiledStages keeps an image in one stage for as long as its pixels are needed. There its tiles are read, encoded and
// decoded, several at a time.
func (r *run) tiledStages() []pipeline.Stage[*job] {
	plan := r.first.Plan
	crew := tiles.NewCrew(r.options.Tiles, r.pool, r.preprocessor)
	segment := func(ctx context.Context, j *job) error {
		return r.withRoomFor(ctx, j, func(given image.Image, file *imageio.File) error {
			return r.segmentTiled(ctx, crew, j, given, file)
		})
	}
	return []pipeline.Stage[*job]{
		timed("loader", (*job).hasNotFailed, pipeline.Stage[*job]{Workers: plan.Workers, Do: skipFailed(r.load)}),
		{Workers: plan.Workers, Bytes: (*job).bytes, QueueBytes: int64(plan.InFlight) * plan.ItemBytes, Do: skipFailed(segment)},
	}
}

// segmentTiled returns only an error that ends the run.
func (r *run) segmentTiled(ctx context.Context, crew *tiles.Crew, j *job, given image.Image, file *imageio.File) error {
	windows, err := r.openWindows(ctx, given, file)
	if err != nil {
		j.err = err
		return ctx.Err()
	}
	defer windows.Close()
	if j.err = r.prepareTiled(ctx, j, windows, file); j.err != nil {
		return ctx.Err()
	}

	img := crew.Begin(ctx, j.name(), windows)
	j.masks, err = img.Segment(ctx, j.input.Prompts, engine.Filter{StabilityOffset: StabilityOffset})
	if err == nil && j.input.Auto != nil {
		var found []amg.Mask
		found, j.dropped, err = img.Search(ctx, j.input.Auto)
		j.masks = append(j.masks, found...)
	}
	j.input.Prompts = nil
	if err = r.explainMaskLimit(ctx, err); isImagesOwn(err) || errors.Is(err, errkind.ErrBadImage) || errors.Is(err, tiles.ErrStore) {
		j.masks, j.err, err = nil, err, nil
	}
	return err
}

func (r *run) openWindows(ctx context.Context, given image.Image, file *imageio.File) (windows imageio.Windows, err error) {
	if file != nil {
		windows, err = file.Windows(ctx)
		return windows, errkind.Mark(err, errkind.ErrBadImage)
	}
	img, err := r.wrap(given)
	if err != nil {
		return nil, err
	}
	const bytesPerPixel = 3
	if err := r.first.Admit(bytesPerPixel * int64(img.Size().X) * int64(img.Size().Y)); err != nil {
		return nil, err
	}
	err = readingImage(func() { windows = img.Windows() })
	return windows, err
}

func (r *run) prepareTiled(ctx context.Context, j *job, windows imageio.Windows, file *imageio.File) (err error) {
	j.size = windows.Size()
	if j.picture, err = windows.Overview(ctx, imageio.Fit(j.size, r.first.Model.Sizes().Input)); err != nil {
		return errkind.Mark(err, errkind.ErrBadImage)
	}
	if err := j.callPrepare(file); err != nil {
		return err
	}
	usesLogits := func(p model.Prompt) bool { return p.Mask != nil || p.KeepLogits }
	switch auto := j.input.Auto; {
	case j.input.Embedding != nil:
		return errkind.Invalid("embedding: a tiled image has none; leave out Input.Embedding, or Options.TileSize")
	case slices.ContainsFunc(j.input.Prompts, usesLogits):
		return errkind.Invalid("prompt: logits belong to one embedding, and a tiled image has many; leave out Logits and KeepLogits")
	case auto != nil && auto.CropLayers > 0:
		return errkind.Invalid("options: tiles take the place of crop layers; use one or the other")
	case auto != nil:
		err = auto.Validate()
	}
	return cmp.Or(err, r.checkPrompts(j.input.Prompts))
}
