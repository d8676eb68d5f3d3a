package sambatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"iter"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/trace"
	"github.com/sambatch/sambatch/pipeline"
)

// Input is one image for [Model.Run]. With neither Prompts nor Auto, it is only embedded.
type Input struct {
	// Name comes back in the result. It defaults to Path.
	Name string
	// Path names a JPEG, PNG, WebP, TIFF, BMP or GIF file, which is turned upright by its EXIF orientation.
	Path string
	// Image, if set, stands in for Path. It must not change until its result has come.
	Image image.Image
	// Prompts asks for masks as [Model.Segment] does.
	Prompts []Prompt
	// Auto asks for masks as [Model.SegmentAll] does. They follow those of Prompts.
	Auto *AutoOptions
}

// Result is what became of one [Input].
type Result struct {
	Name string
	// Err is why this image failed. The fields below are then unset.
	Err error
	// Size is the upright image's width and height.
	Size      image.Point
	Embedding *Embedding
	Masks     []Mask
	// Resized is the picture that the encoder saw, which also makes a thumbnail.
	Resized image.Image
}

const partBatchLinger = 2 * time.Second

// Run takes images through loading, preprocessing, encoding and decoding, which overlap with each
// other and with the caller's loop. Results come in the order of the inputs, and on the CPU do not
// depend on the batch, the threads or that order.
//
// One image's trouble is its [Result.Err], and the run goes on. An error beside a result ends the run.
// Inputs is read ahead, on another goroutine. Leaving the loop early stops the work, and waits for it
// and for inputs to return.
func (m *Model) Run(ctx context.Context, inputs iter.Seq[Input]) iter.Seq2[Result, error] {
	jobs := func(yield func(*job) bool) {
		for input := range inputs {
			if !yield(&job{input: input}) {
				return
			}
		}
	}
	return func(yield func(Result, error) bool) {
		plan := m.plan.detail
		r, queueBytes := &run{Model: m, room: semaphore.NewWeighted(plan.DecodeBytes)}, int64(plan.InFlight)*plan.ItemBytes
		defer r.releaseSlots()
		for j, err := range pipeline.Run(ctx, jobs, plan.InFlight,
			pipeline.Stage[*job]{Workers: plan.Workers, Do: timed("loader", eachSound(load))},
			pipeline.Stage[*job]{Workers: plan.Workers, QueueBytes: queueBytes, Do: timed("preprocess", eachSound(r.preprocess))},
			pipeline.Stage[*job]{Workers: plan.Lanes, Batch: plan.Batch, Linger: partBatchLinger, QueueBytes: queueBytes, Do: timed("encoder", r.encode)},
			pipeline.Stage[*job]{QueueBytes: queueBytes, Do: timed("decoder", eachSound(r.decode))},
		) {
			if err != nil {
				yield(Result{}, err)
				return
			}
			if !yield(j.result(), nil) {
				return
			}
		}
	}
}

// run is what the stages of one call to Run share.
type run struct {
	*Model
	room *semaphore.Weighted // for full-size images
	// onDevice holds the jobs whose embeddings have a slot, for a run that stops early to give back.
	onDevice sync.Map
}

func (r *run) releaseSlots() {
	for j := range r.onDevice.Range {
		r.engine.Release(j.(*job).embedding.scene)
	}
}

// job is an image on its way through the stages, each of which drops what the later ones do not need.
type job struct {
	input     Input
	err       error
	file      *imageio.File
	size      image.Point
	picture   *imageio.Picture
	embedding *Embedding
	masks     []Mask
}

func (j *job) Bytes() int64 {
	var bytes int
	if j.input.Image != nil {
		bytes += 4 * j.input.Image.Bounds().Dx() * j.input.Image.Bounds().Dy()
	}
	if j.file != nil {
		bytes += len(j.file.Data)
	}
	if j.picture != nil {
		bytes += len(j.picture.Pix)
	}
	if j.embedding != nil {
		bytes += 4 * len(j.embedding.Values())
		if j.embedding.scene.OnDevice() {
			return math.MaxInt64 // slots are few, so it waits alone
		}
	}
	for _, m := range j.masks {
		bytes += 8*len(m.Counts) + 4*len(m.Logits)
	}
	return int64(bytes)
}

func (j *job) result() Result {
	name := cmp.Or(j.input.Name, j.input.Path)
	if j.err == nil {
		return Result{Name: name, Size: j.size, Embedding: j.embedding, Masks: j.masks, Resized: j.picture}
	}
	if named := new(fs.PathError); name == "" || errors.As(j.err, &named) && named.Path == name {
		return Result{Name: name, Err: j.err}
	}
	return Result{Name: name, Err: fmt.Errorf("%s: %w", name, j.err)}
}

func timed(stage string, do func(context.Context, []*job) error) func(context.Context, []*job) error {
	return func(ctx context.Context, jobs []*job) error {
		defer trace.From(ctx, trace.Stages).Since(time.Now(), stage, cmp.Or(jobs[0].input.Name, jobs[0].input.Path))
		return do(ctx, jobs)
	}
}

// eachSound makes a stage of a step that skips failed jobs.
func eachSound(step func(context.Context, *job) error) func(context.Context, []*job) error {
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

func load(_ context.Context, j *job) error {
	switch {
	case j.input.Image != nil:
	case j.input.Path == "":
		j.err = fmt.Errorf("%w input: it has neither Path nor Image", ErrInvalid)
	default:
		j.file, j.err = imageio.Load(j.input.Path)
	}
	return nil
}

// preprocess decodes as well as resizes, so that no full-size image ever waits in a queue.
func (r *run) preprocess(ctx context.Context, j *job) error {
	img, file := j.input.Image, j.file
	j.input.Image, j.file = nil, nil
	if file != nil {
		if j.err = r.plan.detail.Admit(file.NeedBytes); j.err != nil {
			return nil
		}
		bytes := min(file.NeedBytes, r.plan.detail.DecodeBytes)
		if err := r.room.Acquire(ctx, bytes); err != nil {
			return err
		}
		defer r.room.Release(bytes)
		img, j.err = file.Decode()
	}
	if j.err == nil {
		j.size = img.Bounds().Size()
		j.picture, j.err = r.resize(img)
	}
	return nil
}

func (r *run) encode(ctx context.Context, jobs []*job) error {
	var sound []*job
	var pictures []*imageio.Picture
	for _, j := range jobs {
		if j.err == nil {
			sound, pictures = append(sound, j), append(pictures, j.picture)
		}
	}
	if len(sound) == 0 {
		return nil
	}
	scenes, err := r.engine.Encode(ctx, pictures, r.options.DiscardEmbeddings)
	if err != nil {
		return err
	}
	for i, j := range sound {
		if j.embedding, j.err = r.embedding(scenes[i], j.size); scenes[i].OnDevice() {
			r.onDevice.Store(j, nil)
		}
	}
	return nil
}

func (r *run) decode(ctx context.Context, j *job) (err error) {
	if len(j.input.Prompts) > 0 {
		j.masks, err = r.Segment(ctx, j.embedding, j.input.Prompts...)
	}
	if j.input.Auto != nil && err == nil {
		var found []Mask
		found, err = r.SegmentAll(ctx, j.embedding, j.input.Auto)
		j.masks = append(j.masks, found...)
	}
	if r.options.DiscardEmbeddings {
		r.onDevice.Delete(j)
		r.engine.Release(j.embedding.scene)
		j.embedding = nil
	}
	if errors.Is(err, ErrInvalid) || errors.Is(err, backend.ErrNotFinite) {
		j.err, err = err, nil
	}
	return err
}
