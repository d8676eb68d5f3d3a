package sambatch

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/weights"
)

// Plan says how a model runs on a device.
type Plan struct {
	// Architecture is "vit_b", "vit_l" or "vit_h", or describes another size.
	Architecture string
	// InputSize is the length, in pixels, to which an image's long side is resized.
	InputSize int
	Device    Device
	// WhyNoGPU says why the device "auto" became the CPU.
	WhyNoGPU  string
	Precision string
	Batch     int
	Threads   int
	// PlannedBytes is the memory that the model takes on the device: weights, activations and workspace.
	PlannedBytes int64
	// WeightBytes is the weights' share of it.
	WeightBytes int64
	// FLOPsPerImage counts the encoder's matrix products, a multiply-add as two.
	FLOPsPerImage int64
}

func describe(p *engine.Plan, d Device) Plan {
	return Plan{
		Architecture: p.Config.String(), InputSize: p.Config.InputSize(),
		Device: d, Precision: p.Precision.String(), Batch: p.Batch, Threads: p.Threads,
		PlannedBytes: p.Bytes(), WeightBytes: p.WeightBytes(), FLOPsPerImage: p.EncoderFLOPs(),
	}
}

func (p Plan) mustFit(d Device) error {
	if d.FreeBytes > 0 && p.PlannedBytes > d.FreeBytes {
		return fmt.Errorf("%s at batch %d needs %d MiB, and %d MiB is free; use a smaller batch or model",
			p.Architecture, p.Batch, p.PlannedBytes>>20, d.FreeBytes>>20)
	}
	return nil
}

// Estimate returns the plan that [Open] would follow on d, and loads and downloads nothing.
// The model is "vit_b", "vit_l", "vit_h" or the path of a checkpoint.
func Estimate(model string, d Device, opts *Options) (Plan, error) {
	choices, err := opts.resolve()
	if err != nil {
		return Plan{}, err
	}
	choices.Device = cmp.Or(d.ID, "cpu")
	if _, err := choices.resolve(); err != nil {
		return Plan{}, err
	}
	config, err := architectureOf(model)
	if err != nil {
		return Plan{}, err
	}
	return describe(choices.layout(config, d), d), nil
}

func architectureOf(model string) (arch.Config, error) {
	if config, published := arch.Published[model]; published {
		return config, nil
	}
	if _, err := os.Stat(model); err != nil {
		return arch.Config{}, fmt.Errorf("model %q: %w; an estimate needs vit_b, vit_l, vit_h or a checkpoint file", model, err)
	}
	path, err := weights.Locate(context.Background(), model, nil)
	if err != nil {
		return arch.Config{}, err
	}
	checkpoint, err := weights.Open(path)
	if err != nil {
		return arch.Config{}, err
	}
	return checkpoint.Config(), checkpoint.Close()
}
