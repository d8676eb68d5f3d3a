package sambatch

import (
	"context"
	"errors"

	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/weights"
)

// ErrClosed is the error of a call on a closed [Model].
var ErrClosed = engine.ErrClosed

// Model is SAM, loaded onto a device. It is safe for concurrent use.
type Model struct {
	engine             *engine.Engine
	plan               Plan
	discardsEmbeddings bool
}

// Open loads a model: "vit_b", "vit_l" or "vit_h", OWNER/NAME on Hugging Face, or the path of a
// .pth or safetensors checkpoint. A model from Hugging Face is downloaded once, into the standard
// hub cache. Nil options mean the defaults. The model holds its memory until [Model.Close].
func Open(ctx context.Context, model string, opts *Options) (_ *Model, err error) {
	choices, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	// The device comes first, so that a missing GPU costs no download.
	device, err := choices.openDevice(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, device.backend.Close())
		}
	}()
	path, err := weights.Locate(ctx, model, choices.OnDownload)
	if err != nil {
		return nil, err
	}
	checkpoint, err := weights.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, checkpoint.Close()) }()

	layout := choices.layout(checkpoint.Config(), device.Device)
	if err := checkpoint.Check(layout.Weights); err != nil {
		return nil, err
	}
	plan := describe(layout, device.Device)
	plan.WhyNoGPU = device.whyNoGPU
	if err := plan.mustFit(device.Device); err != nil {
		return nil, err
	}
	started, err := engine.Start(ctx, layout, device.backend, checkpoint)
	if err != nil {
		return nil, err
	}
	return &Model{started, plan, choices.DiscardEmbeddings}, nil
}

// Plan returns how the model runs.
func (m *Model) Plan() Plan { return m.plan }

// Fingerprint identifies the model's weights. The same values give the same fingerprint in any file format.
func (m *Model) Fingerprint() string { return m.engine.Fingerprint }

// Close waits for the work in progress, and frees the model's memory. Closing twice does no harm.
func (m *Model) Close() error { return m.engine.Close() }
