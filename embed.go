package sambatch

import (
	"context"
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/imageio"
)

// Embedding is an encoded image. It lives in main memory, and serves any model with the same weights.
type Embedding struct {
	scene       *engine.Scene
	grid        int
	fingerprint string
}

// Shape returns the dimensions of [Embedding.Values]: (1, 256, 64, 64) for Meta's models.
func (e *Embedding) Shape() []int { return []int{1, arch.EmbeddingWidth, e.grid, e.grid} }

// Values returns the embedding, channel by channel. It is not a copy.
func (e *Embedding) Values() []float32 { return e.scene.Embedding }

// ImageSize returns the width and height of the image, which its masks have too.
func (e *Embedding) ImageSize() image.Point { return e.scene.Size }

// NewEmbedding wraps values that this model gave for an image of the given size, such as a stored .npy file's.
// It cannot tell whether they came from other weights.
func (m *Model) NewEmbedding(values []float32, imageSize image.Point) (*Embedding, error) {
	grid := m.engine.Config.Grid
	if len(values) != arch.EmbeddingWidth*grid*grid || !engine.Finite(values) || imageSize.X < 1 || imageSize.Y < 1 {
		return nil, fmt.Errorf("%w embedding: it needs %d x %d x %d finite values, and a size", ErrInvalid, arch.EmbeddingWidth, grid, grid)
	}
	return m.embedding(&engine.Scene{Embedding: values, Resized: m.resizedSize(imageSize)}, imageSize)
}

// Embed encodes an upright image. Alpha is ignored, and samples of over 8 bits are scaled from the range in use.
// Calls that wait for the device together are encoded as one batch, of up to [Plan.Batch].
func (m *Model) Embed(ctx context.Context, img image.Image) (*Embedding, error) {
	wrapped, err := wrap(img)
	if err != nil {
		return nil, err
	}
	picture := m.firstPicture(wrapped)
	scenes, err := m.pool.Encode(ctx, []*imageio.Picture{picture}, false)
	if err != nil {
		return nil, err
	}
	return m.embedding(scenes[0], img.Bounds().Size())
}

func wrap(img image.Image) (*imageio.Image, error) {
	if img == nil || img.Bounds().Empty() {
		return nil, fmt.Errorf("%w image: it has no pixels", ErrInvalid)
	}
	return imageio.Wrap(img), nil
}

func (m *Model) resizedSize(size image.Point) image.Point {
	if m.options.Preprocess == "medsam" {
		return image.Pt(m.plan.InputSize, m.plan.InputSize)
	}
	return imageio.Fit(size, m.plan.InputSize)
}

// firstPicture is the whole image's. It comes before any crop's, since it may change the image's levels.
func (m *Model) firstPicture(img *imageio.Image) *imageio.Picture {
	if m.options.Preprocess == "micro-sam" {
		img.StretchChannels()
	}
	return m.picture(img, image.Rectangle{Max: img.Size()})
}

func (m *Model) picture(img *imageio.Image, part image.Rectangle) *imageio.Picture {
	picture := img.Resize(part, m.resizedSize(part.Size()))
	picture.UnitRange = m.options.Preprocess == "medsam"
	return picture
}

func (m *Model) embedding(scene *engine.Scene, size image.Point) (*Embedding, error) {
	if scene == nil {
		return nil, m.engine.Explain(ErrNotFinite)
	}
	scene.Size = size
	return &Embedding{scene, m.engine.Config.Grid, m.Fingerprint()}, nil
}

func (m *Model) sceneOf(e *Embedding) (*engine.Scene, error) {
	if e == nil || e.fingerprint != m.Fingerprint() {
		return nil, fmt.Errorf("%w embedding: these weights did not make it; embed the image with this model", ErrInvalid)
	}
	return e.scene, nil
}
