package segmenter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
)

func (r *run) load(_ context.Context, j *job) error {
	reader := r.options.Reader
	reader.ByWindow, reader.Page = r.options.IsTiled(), j.input.Page
	if r.options.FastDecode && !reader.ByWindow {
		sizes := r.first.Model.Sizes()
		reader.EnoughSide, reader.OnShortSide = sizes.Input, sizes.Stretched
		if j.input.Auto != nil {
			reader.EnoughSide <<= min(max(j.input.Auto.CropLayers, 0), amg.MaxCropLayers)
		}
	}
	switch {
	case j.input.Page < 0 || j.input.Page > 1 && j.input.Image != nil:
		j.err = errkind.Invalid("input: it has no page %d; pages count from 1, in a Path or Data", j.input.Page)
		return nil
	case j.input.Image != nil:
	case j.input.Data != nil:
		j.file, j.err = reader.Inspect(j.input.Data)
	case j.input.Path != "":
		j.file, j.err = reader.Load(j.input.Path)
	default:
		j.err = errkind.Invalid("input: it has no Path, Data or Image")
		return nil
	}
	j.err = errkind.Mark(j.err, errkind.ErrBadImage)
	return nil
}

// preprocess decodes as well as resizes, so that no full-size image ever waits in a queue.
func (r *run) preprocess(ctx context.Context, j *job) error {
	return r.withRoomFor(ctx, j, func(given image.Image, file *imageio.File) error {
		var img *imageio.Image
		if file == nil {
			img, j.err = r.wrap(given)
		} else {
			img, j.err = file.Decode()
			j.err = errkind.Mark(j.err, errkind.ErrBadImage)
		}
		if j.err == nil {
			defer img.Release()
			j.err = r.prepare(j, img, file)
		}
		return nil
	})
}

// withRoomFor waits for the memory to decode a job's file, and then hands its pixels over to work. That gets no file
// for an image that came decoded.
func (r *run) withRoomFor(ctx context.Context, j *job, work func(given image.Image, file *imageio.File) error) error {
	given, file := j.input.Image, j.file
	j.input.Image, j.input.Data, j.file = nil, nil, nil
	if file == nil {
		return work(given, nil)
	}
	if err := r.first.Admit(file.NeedBytes); err != nil {
		j.err = file.SuggestTiles(err)
		return nil
	}
	bytes := min(file.NeedBytes, r.first.DecodeBytes)
	if err := r.room.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer r.room.Release(bytes)
	if r.first.Capped() && file.NeedBytes > bytes {
		if err := r.spareMemory.Acquire(ctx, 1); err != nil {
			return err
		}
		defer r.spareMemory.Release(1)
	}
	return work(given, file)
}

// callPrepare comes once the job has its size and its picture.
func (j *job) callPrepare(file *imageio.File) (err error) {
	if j.input.Prepare == nil {
		return nil
	}
	pixels := sha256.Sum256(j.picture.Pix)
	if j.picture.Values != nil {
		pixels = sha256.Sum256(backend.Bytes(j.picture.Values))
	}
	decoded := Decoded{Size: j.size, Digest: fmt.Sprintf("%dx%d-%x", j.size.X, j.size.Y, pixels[:12])}
	if file != nil {
		decoded.BandsLeftOut, decoded.PagesLeftOut = file.BandsLeftOut, file.PagesLeftOut
	}
	panicked := errkind.CallersCode("Prepare", func() { err = j.input.Prepare(&j.input, decoded) })
	return cmp.Or(panicked, err)
}

// prepare gets no file for an image that came decoded.
func (r *run) prepare(j *job, img *imageio.Image, file *imageio.File) (err error) {
	j.size = img.Size()
	if j.picture, err = r.wholePicture(img); err != nil {
		return err
	}
	if err := j.callPrepare(file); err != nil {
		return err
	}
	if err := r.takeEmbedding(j); err != nil {
		return err
	}
	if j.input.Auto == nil {
		return nil
	}
	if err := j.input.Auto.Validate(); err != nil {
		return err
	}
	j.crops = j.input.Auto.Crops(j.size)
	for i, c := range j.crops {
		if j.crops[i].Picture, err = r.picture(img, c.Bounds); err != nil {
			return err
		}
	}
	if len(j.crops) > 0 {
		return nil
	}
	prompts, err := j.input.Auto.Prompts(amg.Whole(j.size))
	if len(prompts) == 0 {
		j.input.Auto = nil
	}
	return err
}

// takeEmbedding accepts the input's own embedding, if it has one.
func (r *run) takeEmbedding(j *job) error {
	given := j.input.Embedding
	if given == nil {
		return nil
	}
	if err := r.checkOwn(given); err != nil {
		return err
	}
	if given.encoded.Size != j.size {
		return errkind.Invalid("embedding: it is of an image of %v, not %v", given.encoded.Size, j.size)
	}
	j.embedding = given
	return nil
}

func (r *run) wantsEncoding(j *job) bool {
	return j.err == nil && j.embedding == nil && (!r.options.DiscardEmbeddings || j.wantsMasks())
}

// encode passes over an image whose embedding nothing would use.
func (r *run) encode(ctx context.Context, jobs []*job) error {
	defer dropFloats(jobs)
	var wanting []*job
	var pictures []*imageio.Picture
	for _, j := range jobs {
		if r.wantsEncoding(j) {
			wanting, pictures = append(wanting, j), append(pictures, j.picture)
		}
	}
	if len(wanting) == 0 {
		return nil
	}
	encoded, err := r.pool.Encode(ctx, pictures, r.options.DiscardEmbeddings)
	if err != nil {
		return err
	}
	for i, j := range wanting {
		j.embedding, j.err = r.label(encoded[i], j.size)
		if encoded[i].OnDevice() {
			r.onDevice.Store(j, nil)
		}
	}
	return nil
}

// dropFloats leaves each picture its 8-bit form, which is all that a result has.
func dropFloats(jobs []*job) {
	for _, j := range jobs {
		if j.picture != nil {
			j.picture = &imageio.Picture{Pix: j.picture.Pix, Size: j.picture.Size}
		}
	}
}

func (r *run) decode(ctx context.Context, j *job) error {
	if j.embedding == nil {
		return nil
	}
	if err := r.spareMemory.Acquire(ctx, 1); err != nil {
		return err
	}
	err := r.segment(ctx, j)
	if err != nil {
		j.masks = nil
	}
	// Masks that are small enough for every image in flight to have as many need no share.
	j.holdsSpareMemory = amg.BytesOf(j.masks) > r.first.MaskLimit()/int64(2*r.first.InFlight)
	if !j.holdsSpareMemory {
		r.spareMemory.Release(1)
	}
	if r.options.DiscardEmbeddings {
		r.onDevice.Delete(j)
		r.pool.Release(j.embedding.encoded)
		j.embedding = nil
	}
	if isImagesOwn(err) {
		j.err, err = err, nil
	}
	return err
}

// isImagesOwn reports whether an error in making masks leaves the run able to go on.
func isImagesOwn(err error) bool {
	return errors.Is(err, errkind.ErrInvalid) || errors.Is(err, backend.ErrNotFinite) || errors.Is(err, errkind.ErrNoRoom)
}

func (r *run) segment(ctx context.Context, j *job) (err error) {
	if len(j.input.Prompts) > 0 {
		j.masks, err = r.Segment(ctx, j.embedding, j.input.Prompts)
	}
	if err != nil || j.input.Auto == nil {
		return err
	}
	search := amg.Search{Options: j.input.Auto, Pool: r.pool, Room: r.first.MaskLimit() - amg.BytesOf(j.masks)}
	found, err := search.Run(ctx, j.embedding.encoded, j.crops)
	j.masks = append(j.masks, found...)
	j.dropped, j.crops = search.Dropped, nil
	return r.explainMaskLimit(ctx, err)
}
