package sambatch

import (
	"context"
	"image"
	"iter"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/segmenter"
)

// Input is one image for [Model.Run]. With neither Prompts nor Auto, it is only embedded.
type Input struct {
	// Name comes back in the result. It defaults to Path.
	Name string
	// Path names a JPEG, PNG, WebP, TIFF, GIF or BMP file, or with libheif installed, an AVIF or HEIC one.
	Path string
	// Data, which is such a file's bytes, or else Image stands in for Path. It must not change until its result has come.
	Data  []byte
	Image image.Image
	// Page, from 1, picks a slice or time point of a TIFF, with all its channels. Zero takes the first.
	Page int
	// Prompts asks for masks as [Model.Segment] does.
	Prompts []Prompt
	// Auto asks for masks as [Model.SegmentAll] does. They follow those of Prompts.
	Auto *AutoOptions
	// Embedding, if set, is this image's from earlier, and spares it the encoder.
	Embedding *Embedding
	// Prepare, if set, may fill in the three fields above once the image is decoded. Its error, or its
	// panic, is the image's. Calls for different images may be concurrent.
	Prepare func(*Input, Decoded) error
}

// Decoded describes an image that is about to be encoded.
type Decoded struct {
	// Size is the upright image's.
	Size image.Point
	// Digest is a hash of the size, and of the pixels of [Result.Resized].
	Digest string
	// BandsLeftOut counts the file's bands that are neither among the three that were read nor alpha.
	// PagesLeftOut counts its pages or frames after the first.
	BandsLeftOut, PagesLeftOut int
}

// Result is what became of one [Input].
type Result struct {
	// Name is the input's.
	Name string
	// Err is why this image failed. The fields below are then unset.
	Err error
	// Size is the upright image's width and height.
	Size image.Point
	// Embedding is nil with [Options.DiscardEmbeddings] or [Options.TileSize].
	Embedding *Embedding
	// Masks holds those of the prompts, and then the automatic ones, of which Dropped counts the rejects.
	Masks   []Mask
	Dropped Dropped
	// Resized is the picture that the encoder saw, or an overview of a tiled image. It also makes a thumbnail.
	Resized image.Image
}

// Run takes images through loading, preprocessing, encoding and decoding, which overlap with each
// other and with the caller's loop. Results come in the order of the inputs, and on the CPU do not
// depend on the batch, the threads or that order.
//
// One image's trouble is its [Result.Err], and the run goes on. An error beside a result ends the run.
// Inputs is read ahead, on another goroutine. Leaving the loop early stops the work, and waits for it
// and for inputs to return.
func (m *Model) Run(ctx context.Context, inputs iter.Seq[Input]) iter.Seq2[Result, error] {
	converted := func(yield func(segmenter.Input) bool) {
		for input := range inputs {
			if !yield(input.inner()) {
				return
			}
		}
	}
	return func(yield func(Result, error) bool) {
		err := m.checkCall(ctx)
		if err == nil && inputs == nil {
			err = errkind.Invalid("inputs: the sequence is nil; give one such as slices.Values(inputs)")
		}
		if err != nil {
			yield(Result{}, err)
			return
		}
		for r, err := range m.loaded.Run(ctx, converted) {
			result := Result{
				Name: r.Name, Err: r.Err, Size: r.Size, Embedding: wrapEmbedding(r.Embedding),
				Masks: newMasks(r.Masks), Dropped: Dropped(r.Dropped), Resized: r.Resized,
			}
			if given, _ := r.Tag.(*Embedding); given != nil && r.Embedding != nil {
				result.Embedding = given
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

func (in Input) inner() segmenter.Input {
	inner := segmenter.Input{
		Name: in.Name, Path: in.Path, Data: in.Data, Image: in.Image, Page: in.Page,
		Prompts: innerPrompts(in.Prompts), Auto: in.Auto.inner(), Embedding: in.Embedding.inner(), Tag: in.Embedding,
	}
	if in.Prepare == nil {
		return inner
	}
	in.Data, in.Image = nil, nil // so that they are not held once they have been decoded
	inner.Prepare = func(prepared *segmenter.Input, decoded segmenter.Decoded) error {
		err := in.Prepare(&in, Decoded(decoded))
		*prepared = in.inner()
		return err
	}
	return inner
}
