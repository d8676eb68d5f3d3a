package sambatch

import (
	"context"
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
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

// Embed encodes an upright image. Alpha is ignored.
func (m *Model) Embed(ctx context.Context, img image.Image) (*Embedding, error) {
	picture, err := m.resize(img)
	if err != nil {
		return nil, err
	}
	scenes, err := m.engine.Encode(ctx, []*imageio.Picture{picture}, false)
	if err != nil {
		return nil, err
	}
	return m.embedding(scenes[0], img.Bounds().Size())
}

func (m *Model) resize(img image.Image) (*imageio.Picture, error) {
	if img == nil || img.Bounds().Empty() {
		return nil, fmt.Errorf("%w image: it has no pixels", ErrInvalid)
	}
	return imageio.Resize(img, imageio.Fit(img.Bounds().Size(), m.plan.InputSize)), nil
}

func (m *Model) embedding(scene *engine.Scene, size image.Point) (*Embedding, error) {
	if scene == nil {
		return nil, m.engine.Explain(backend.ErrNotFinite)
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
