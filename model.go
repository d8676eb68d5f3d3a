package sambatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/ort"
	"github.com/sambatch/sambatch/internal/planner"
	"github.com/sambatch/sambatch/internal/seeded"
	"github.com/sambatch/sambatch/weights"
)

// ErrClosed is the error of a call on a closed [Model].
var ErrClosed = engine.ErrClosed

// Model is SAM, loaded onto a device. It is safe for concurrent use.
type Model struct {
	engine    *engine.Engine
	plan      Plan
	options   Options
	device    opened
	onnx      *ort.Models
	closeONNX sync.Once
}

const seededPrefix = "seeded:"

// Open loads a model: "vit_b", "vit_l" or "vit_h", OWNER/NAME on Hugging Face, or the path of a
// .pth or safetensors checkpoint. A model from Hugging Face is downloaded once, into the standard
// hub cache. "seeded:vit_b" and the like have made-up weights, for measuring speed and memory.
//
// Nil options mean the defaults. The model holds its memory until [Model.Close].
func Open(ctx context.Context, model string, opts *Options) (*Model, error) {
	choices, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	// The device comes first, so that a missing GPU costs no download.
	m := &Model{options: choices}
	if m.device, err = choices.openDevice(ctx); err != nil {
		return nil, err
	}
	if err := m.load(ctx, model); err != nil {
		return nil, errors.Join(err, m.device.backend.Close())
	}
	return m, nil
}

func (m *Model) load(ctx context.Context, model string) (err error) {
	if m.options.ONNX.Encoder+m.options.ONNX.Decoder != "" {
		return m.loadONNX(ctx, model)
	}
	name, isSeeded := strings.CutPrefix(model, seededPrefix)
	if config, published := arch.Published[name]; published {
		// Nor does a batch that cannot fit.
		if _, err := planner.Choose(m.options.request(config, m.device.Device)); err != nil {
			return err
		}
		if isSeeded {
			return m.start(ctx, config, seeded.Weights(1), func([]*graph.Tensor) error { return nil })
		}
	}
	path, err := weights.Locate(ctx, model, m.options.OnDownload)
	if err != nil {
		return err
	}
	checkpoint, err := weights.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, checkpoint.Close()) }()
	return m.start(ctx, checkpoint.Config(), checkpoint, checkpoint.Check)
}

// start shrinks the plan for as long as the arena cannot be had, since another process may have taken memory meanwhile.
func (m *Model) start(ctx context.Context, config arch.Config, source engine.Source, check func([]*graph.Tensor) error) error {
	request := m.options.request(config, m.device.Device)
	if m.onnx != nil {
		request.Foreign = m.onnx.Foreign()
	}
	plan, err := planner.Choose(request)
	if err == nil {
		err = check(plan.Weights)
	}
	if err != nil {
		return err
	}
	for smaller := true; smaller; plan, smaller = plan.Halve() {
		if m.engine, err = engine.Start(ctx, plan.Plan, m.device.backend, source); !errors.Is(err, backend.ErrOutOfMemory) {
			m.plan = describe(plan, m.device.Device)
			m.plan.WhyNoGPU = m.device.whyNoGPU
			return err
		}
	}
	if now, measureErr := m.device.measure(); measureErr == nil {
		if _, noRoom := planner.Choose(m.options.request(config, now)); noRoom != nil {
			return noRoom
		}
	}
	return fmt.Errorf("%w: %w; stop other programs, or use a smaller batch or model", ErrNoRoom, err)
}

// Plan returns how the model runs.
func (m *Model) Plan() Plan { return m.plan }

// PeakBytes measures what [Plan.PlannedBytes] predicts, or returns 0 where the system does not say. On the CPU
// it is the process's peak resident size. On a GPU it is how far free memory has fallen, whoever took it.
func (m *Model) PeakBytes() int64 {
	if !m.device.isGPU() {
		return machine.PeakResidentBytes()
	}
	now, err := m.device.measure()
	if err != nil {
		return 0
	}
	return max(m.device.FreeBytes-now.FreeBytes, 0)
}

// Fingerprint identifies the model's weights. The same values give the same fingerprint in any file format.
func (m *Model) Fingerprint() string { return m.engine.Fingerprint }

// Close waits for the work in progress, and frees the model's memory. Closing twice does no harm.
func (m *Model) Close() error {
	err := m.engine.Close()
	if m.onnx != nil {
		m.closeONNX.Do(func() { err = errors.Join(err, m.onnx.Close()) })
	}
	return err
}
