package engine

import (
	"errors"
	"image"
	"math"
	"os"
	"testing"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/parity"
)

// odd has no size that a vector's width divides.
var odd = arch.Config{Patch: 16, Grid: 10, Width: 42, DecoderMLP: 50, Blocks: []arch.Block{
	{Window: 4, Heads: 3, HeadSize: 14, MLP: 100}, {Window: 10, Heads: 3, HeadSize: 14, MLP: 100}, {Window: 4, Heads: 3, HeadSize: 14, MLP: 100},
}}

func checkSeeded(t *testing.T, name string, c arch.Config, step int) {
	e := start(t, c, Settings{Batch: 2, PromptBatch: 1})
	var pictures []*imageio.Picture
	for _, photo := range parity.Photos {
		img := parity.Image(t, "testdata/"+photo)
		pictures = append(pictures, imageio.Resize(img, imageio.Fit(img.Bounds().Size(), c.InputSize())))
	}
	scenes, err := e.Encode(t.Context(), pictures, false)
	if err != nil {
		t.Fatal(err)
	}
	for i, photo := range parity.Photos {
		parity.CheckEmbedding(t, scenes[i].Embedding, name, photo, step, 1e-4)
	}
}

func TestOddSizesGiveMetasEmbeddings(t *testing.T) { checkSeeded(t, "odd", odd, 3) }

func TestFullSizesGiveMetasEmbeddings(t *testing.T) {
	for name, c := range arch.Published {
		t.Run(name, func(t *testing.T) {
			if testing.Short() || name != "vit_b" && os.Getenv("CI") == "" {
				t.Skip("slow: ViT-B runs without -short, and the others with CI=1")
			}
			checkSeeded(t, name, c, 127)
		})
	}
}

func TestNaNIsAnErrorAndNotAnEmptyMask(t *testing.T) {
	e := start(t, odd, Settings{Batch: 1, PromptBatch: 1})
	scene := &Scene{Embedding: make([]float32, 256*10*10), Size: image.Pt(9, 9), Resized: image.Pt(160, 160)}
	prompts := []Prompt{{Points: []Point{{Kind: arch.ForegroundToken}}}}
	scene.Embedding[77] = float32(math.NaN())
	if _, err := e.Decode(t.Context(), scene, prompts, Filter{MinScore: 0.5}); !errors.Is(err, backend.ErrNotFinite) {
		t.Fatalf("got %v", err)
	}
	scene.Embedding[77] = 0
	if masks, err := e.Decode(t.Context(), scene, prompts, Filter{}); err != nil || len(masks) != 1 {
		t.Fatalf("the next image got %d masks, %v", len(masks), err)
	}
}
