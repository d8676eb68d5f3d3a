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
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/model/sam1"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// odd has no size that a vector's width divides.
var odd = sam1.Model{DecoderMLP: 50, ViT: arch.ViT{Patch: 16, Grid: 10, Width: 42, Blocks: []arch.Block{
	{Window: 4, Heads: 3, HeadSize: 14, MLP: 100}, {Window: 10, Heads: 3, HeadSize: 14, MLP: 100}, {Window: 4, Heads: 3, HeadSize: 14, MLP: 100},
}}}

func checkSeeded(t *testing.T, name string, c model.Architecture, step int) {
	e := start(t, c, plan.Settings{Batch: 2, PromptBatch: 1, Threads: 64}) // fewer threads would take one image at a time
	var pictures []*imageio.Picture
	for _, photo := range parity.Photos {
		img := parity.Image(t, "testdata/"+photo)
		pictures = append(pictures, imageio.Resize(img, imageio.Fit(img.Bounds().Size(), c.Sizes().Input)))
	}
	embeddings, err := e.Encode(t.Context(), pictures, false)
	if err != nil {
		t.Fatal(err)
	}
	for i, photo := range parity.Photos {
		parity.CheckEmbedding(t, embeddings[i].Maps[0], name, photo, step, 1e-4)
	}
}

func TestOddSizesGiveMetasEmbeddings(t *testing.T) { checkSeeded(t, "odd", odd, 3) }

func TestFullSizesGiveMetasEmbeddings(t *testing.T) {
	for _, p := range (sam1.Family{}).Published() {
		name, c := p.Name, p.Architecture
		t.Run(name, func(t *testing.T) {
			needs := map[string]string{"vit_l": "CI", "vit_h": "VIT_H"}[name]
			if testing.Short() || needs != "" && os.Getenv(needs) == "" {
				t.Skip("slow: ViT-B runs without -short, ViT-L with CI=1, and ViT-H with VIT_H=1")
			}
			checkSeeded(t, name, c, 127)
		})
	}
}

func TestNaNIsAnErrorAndNotAnEmptyMask(t *testing.T) {
	e := start(t, odd, plan.Settings{Batch: 1, PromptBatch: 1})
	embedding := &Embedding{Maps: [][]float32{make([]float32, 256*10*10)}, Size: image.Pt(9, 9), Resized: image.Pt(160, 160)}
	prompts := []model.Prompt{{Points: []model.Point{{}}}}
	embedding.Maps[0][77] = float32(math.NaN())
	if _, err := e.Decode(t.Context(), embedding, prompts, Filter{MinScore: 0.5}); !errors.Is(err, backend.ErrNotFinite) {
		t.Fatalf("got %v", err)
	}
	embedding.Maps[0][77] = 0
	if masks, err := e.Decode(t.Context(), embedding, prompts, Filter{}); err != nil || len(masks) != 1 {
		t.Fatalf("the next image got %d masks, %v", len(masks), err)
	}
}
