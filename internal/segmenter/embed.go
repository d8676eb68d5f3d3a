package segmenter

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
)

// Embedding is an engine's, and knows which weights made it.
type Embedding struct {
	encoded     *engine.Embedding
	shapes      []model.Map
	fingerprint string
}

// Contents returns nothing for a nil or zero Embedding.
func (e *Embedding) Contents() (*engine.Embedding, []model.Map) {
	if e == nil {
		return nil, nil
	}
	return e.encoded, e.shapes
}

// NewEmbedding wraps the values of each of the model's maps.
func (s *Segmenter) NewEmbedding(byName map[string][]float32, imageSize image.Point) (*Embedding, error) {
	shapes := s.first.Model.Sizes().Maps
	if len(byName) != len(shapes) {
		return nil, errkind.Invalid("embedding: the number of maps is %d for %v, not %d; give EmbeddingFromMaps what Maps gave",
			len(shapes), s.first.Model, len(byName))
	}
	var maps [][]float32
	for _, shape := range shapes {
		values := byName[shape.Name]
		if len(values) != shape.Values() || !engine.Finite(values) || imageSize.X < 1 || imageSize.Y < 1 {
			return nil, errkind.Invalid("embedding: %s needs %d x %d x %d finite values, and a size",
				cmp.Or(shape.Name, "it"), shape.Channels, shape.Side, shape.Side)
		}
		maps = append(maps, values)
	}
	if err := s.checkPixels(imageSize); err != nil {
		return nil, errkind.Invalid("embedding: %w", err)
	}
	return s.label(&engine.Embedding{Maps: maps, Resized: s.preprocessor.Size(imageSize)}, imageSize)
}

// Embed encodes a caller's image.
func (s *Segmenter) Embed(ctx context.Context, img image.Image) (*Embedding, error) {
	wrapped, err := s.wrap(img)
	if err != nil {
		return nil, err
	}
	picture, err := s.wholePicture(wrapped)
	if err != nil {
		return nil, err
	}
	encoded, err := s.pool.Encode(ctx, []*imageio.Picture{picture}, false)
	if err != nil {
		return nil, err
	}
	return s.label(encoded[0], wrapped.Size())
}

// label takes nil for an embedding that was not finite.
func (s *Segmenter) label(encoded *engine.Embedding, size image.Point) (*Embedding, error) {
	if encoded == nil {
		return nil, s.first.Explain(backend.ErrNotFinite)
	}
	encoded.Size = size
	return &Embedding{encoded, s.first.Model.Sizes().Maps, s.first.Fingerprint}, nil
}

func (s *Segmenter) checkOwn(e *Embedding) error {
	if e == nil || e.encoded == nil || e.fingerprint != s.first.Fingerprint {
		return errkind.Invalid("embedding: these weights did not make it; embed the image with this model")
	}
	return nil
}

// checkPixels refuses a positive size that is over MaxPixels, or has a side that the resizing filters cannot index.
func (s *Segmenter) checkPixels(size image.Point) error {
	if limit := cmp.Or(s.options.Reader.MaxPixels, imageio.MaxPixels); int64(size.X) > limit/int64(size.Y) {
		return fmt.Errorf("the image has %d x %d pixels, over the limit of %d; shrink it, or raise MaxPixels", size.X, size.Y, limit)
	}
	if side := max(size.X, size.Y); side > math.MaxInt32 {
		return fmt.Errorf("the image has a side of %d pixels, over the limit of %d; shrink it", side, math.MaxInt32)
	}
	return nil
}

// wrap checks a caller's image against the limits before it reads any pixel.
func (s *Segmenter) wrap(img image.Image) (wrapped *imageio.Image, err error) {
	var bounds image.Rectangle
	if img != nil {
		if err := readingImage(func() { bounds = img.Bounds() }); err != nil {
			return nil, err
		}
	}
	size := bounds.Size()
	if bounds.Empty() || size.X < 1 || size.Y < 1 {
		return nil, errkind.Invalid("image: it has no pixels")
	}
	if err := s.checkPixels(size); err != nil {
		return nil, errkind.Mark(err, errkind.ErrBadImage)
	}
	// The pixels are the caller's, but resizing needs rows and filters, which count in a very long image.
	const bytesAlongSide = 64
	if err := s.first.Admit(bytesAlongSide * (int64(size.X) + int64(size.Y))); err != nil {
		return nil, err
	}
	var bandErr error
	err = readingImage(func() {
		wrapped = imageio.Wrap(img)
		bandErr = wrapped.Recolour(s.options.Reader.Colours)
	})
	return wrapped, cmp.Or(err, errkind.Mark(bandErr, errkind.ErrBadImage))
}

// readingImage runs work that may call the methods of a caller's image, or index its pixels.
func readingImage(work func()) error {
	if err := errkind.CallersCode("reading the image", work); err != nil {
		return fmt.Errorf("%w; give an image that is not nil, and has every pixel inside its bounds", err)
	}
	return nil
}

// wholePicture comes before any crop's, since it may change the image's levels.
func (s *Segmenter) wholePicture(img *imageio.Image) (*imageio.Picture, error) {
	if err := readingImage(func() { s.preprocessor.Adjust(img) }); err != nil {
		return nil, err
	}
	return s.picture(img, image.Rectangle{Max: img.Size()})
}

func (s *Segmenter) picture(img *imageio.Image, part image.Rectangle) (picture *imageio.Picture, err error) {
	err = readingImage(func() { picture = s.preprocessor.Picture(img, part) })
	return picture, err
}
