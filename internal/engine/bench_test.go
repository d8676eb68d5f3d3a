package engine

import (
	"image"
	"runtime"
	"testing"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/seeded"
)

func start(tb testing.TB, c arch.Config, s Settings) *Engine {
	s.Threads = runtime.GOMAXPROCS(0)
	device := cpu.New(s.Threads)
	e, err := Start(tb.Context(), NewPlan(c, s, device.Workspace), device, seeded.Weights(1))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { e.Close() })
	return e
}

func BenchmarkEncodeViTB(b *testing.B) {
	e := start(b, arch.Published["vit_b"], Settings{Batch: 1, PromptBatch: 1})
	picture := imageio.Resize(image.NewGray(image.Rect(0, 0, 3, 2)), image.Pt(1024, 683))
	for b.Loop() {
		if _, err := e.Encode(b.Context(), []*imageio.Picture{picture}, false); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(e.EncoderFLOPs())*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
}

func BenchmarkDecode64Points(b *testing.B) {
	e := start(b, arch.Published["vit_b"], Settings{Batch: 1, PromptBatch: 4})
	// A small image, since seeded weights give speckle, whose runs would cost more than any real mask's.
	scene := &Scene{Embedding: make([]float32, 256*64*64), Size: image.Pt(150, 100), Resized: image.Pt(1024, 683)}
	prompts := make([]Prompt, 64)
	for i := range prompts {
		prompts[i] = Prompt{Points: []Point{{X: float64(i), Y: 9, Kind: arch.ForegroundToken}}, Multimask: true}
	}
	for b.Loop() {
		if _, err := e.Decode(b.Context(), scene, prompts, Filter{}); err != nil {
			b.Fatal(err)
		}
	}
}
