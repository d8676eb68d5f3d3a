package segmenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/trace"
	"github.com/sambatch/sambatch/pipeline"
)

// Input is a sambatch.Input, which says what each field means.
type Input struct {
	Name, Path string
	Data       []byte
	Image      image.Image
	Page       int
	Prompts    []model.Prompt
	Auto       *amg.Options
	Embedding  *Embedding
	Prepare    func(*Input, Decoded) error
	// Tag comes back in the result of an image that did not fail.
	Tag any
}

// Decoded has the fields of sambatch.Decoded.
type Decoded struct {
	Size                       image.Point
	Digest                     string
	BandsLeftOut, PagesLeftOut int
}

// Result is a sambatch.Result.
type Result struct {
	Name      string
	Err       error
	Size      image.Point
	Embedding *Embedding
	Masks     []amg.Mask
	Dropped   amg.Dropped
	Resized   image.Image
	Tag       any
}

// partBatchLinger is how long a batch that is not full waits for more images.
const partBatchLinger = 2 * time.Second

// run is what the stages of one call to Run share.
type run struct {
	*Segmenter
	room *semaphore.Weighted // for full-size images
	// spareMemory is the right to use memory beyond the plan. Each decoder needs a share, and an image with very many
	// masks keeps its share until the caller has had them, so that such images cannot pile up.
	spareMemory *semaphore.Weighted
	// onDevice holds the jobs whose embeddings have a slot, for a run that stops early to give back.
	onDevice sync.Map
}

// Run takes images through the stages, and gives their results in order.
func (s *Segmenter) Run(ctx context.Context, inputs iter.Seq[Input]) iter.Seq2[Result, error] {
	jobs := func(yield func(*job) bool) {
		for input := range inputs {
			if !yield(&job{input: input}) {
				return
			}
		}
	}
	return func(yield func(Result, error) bool) {
		r := s.newRun()
		defer r.releaseSlots()
		for j, err := range pipeline.Run(ctx, jobs, s.first.InFlight, r.stages()...) {
			if err != nil {
				yield(Result{}, err)
				return
			}
			if !yield(j.result(), nil) {
				return
			}
			j.masks = nil
			if j.holdsSpareMemory {
				r.spareMemory.Release(1)
			}
		}
	}
}

func (s *Segmenter) newRun() *run {
	return &run{Segmenter: s, room: semaphore.NewWeighted(s.first.DecodeBytes), spareMemory: semaphore.NewWeighted(int64(s.workers(1)))}
}

// workers has some to spare, because results keep their order: without them a fast GPU would wait for a slow one.
func (s *Segmenter) workers(perDevice int) int { return perDevice*len(s.devices) + len(s.devices) - 1 }

func (r *run) stages() []pipeline.Stage[*job] {
	if r.options.IsTiled() {
		return r.tiledStages()
	}
	plan := r.first.Plan
	queueBytes := int64(plan.InFlight) * plan.ItemBytes
	return []pipeline.Stage[*job]{
		timed("loader", (*job).hasNotFailed, pipeline.Stage[*job]{Workers: plan.Workers, Do: skipFailed(r.load)}),
		timed("preprocess", (*job).hasNotFailed, pipeline.Stage[*job]{
			Workers: plan.Workers, QueueBytes: queueBytes, Do: skipFailed(r.preprocess),
		}),
		timed("encoder", r.wantsEncoding, pipeline.Stage[*job]{
			Workers: r.workers(plan.Lanes), Batch: plan.Batch, Linger: partBatchLinger, QueueBytes: queueBytes, Do: r.encode,
		}),
		timed("decoder", (*job).wantsMasks, pipeline.Stage[*job]{Workers: r.workers(1), QueueBytes: queueBytes, Do: skipFailed(r.decode)}),
	}
}

func (r *run) releaseSlots() {
	for j := range r.onDevice.Range {
		r.pool.Release(j.(*job).embedding.encoded)
	}
}

// timed traces the calls that have work to do, so that a stage that every image skips does not show.
func timed(name string, hasWork func(*job) bool, stage pipeline.Stage[*job]) pipeline.Stage[*job] {
	do := stage.Do
	stage.Bytes = (*job).bytes
	stage.Do = func(ctx context.Context, jobs []*job) error {
		if first := slices.IndexFunc(jobs, hasWork); first >= 0 {
			defer trace.From(ctx, trace.Stages).Since(time.Now(), name, jobs[first].name(), stage.Workers)
		}
		return do(ctx, jobs)
	}
	return stage
}

// skipFailed makes a stage that takes a step for each job that has not failed.
func skipFailed(step func(context.Context, *job) error) func(context.Context, []*job) error {
	return func(ctx context.Context, jobs []*job) error {
		for _, j := range jobs {
			if j.err != nil {
				continue
			}
			if err := step(ctx, j); err != nil {
				return err
			}
		}
		return nil
	}
}

// job is an image on its way through the stages, each of which drops what the later ones do not need.
type job struct {
	input     Input
	err       error
	file      *imageio.File
	size      image.Point
	picture   *imageio.Picture
	crops     []amg.Crop
	embedding *Embedding
	masks     []amg.Mask
	dropped   amg.Dropped

	holdsSpareMemory bool
}

func (j *job) name() string { return cmp.Or(j.input.Name, j.input.Path) }

func (j *job) hasNotFailed() bool { return j.err == nil }

func (j *job) wantsMasks() bool {
	return j.err == nil && (len(j.input.Prompts) > 0 || j.input.Auto != nil)
}

func (j *job) bytes() int64 {
	bytes := amg.BytesOf(j.masks)
	if j.file != nil {
		bytes += int64(len(j.file.Data))
	}
	if j.picture != nil {
		bytes += j.picture.Bytes()
	}
	for _, c := range j.crops {
		bytes += c.Picture.Bytes()
	}
	if j.embedding != nil {
		if j.embedding.encoded.OnDevice() {
			return math.MaxInt64 // slots are few, so it waits alone
		}
		bytes += j.embedding.encoded.Bytes()
	}
	return bytes
}

func (j *job) result() Result {
	if j.err == nil {
		return Result{
			Name: j.name(), Tag: j.input.Tag, Size: j.size, Resized: j.picture,
			Embedding: j.embedding, Masks: j.masks, Dropped: j.dropped,
		}
	}
	var named *fs.PathError
	if j.name() == "" || errors.As(j.err, &named) && named.Path == j.name() {
		return Result{Name: j.name(), Err: j.err}
	}
	return Result{Name: j.name(), Err: fmt.Errorf("%s: %w", j.name(), j.err)}
}
