package segmenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/model/families"
	"github.com/sambatch/sambatch/internal/ort"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/report"
	"github.com/sambatch/sambatch/weights"
)

// Plan is one device's.
type Plan struct {
	*plan.Plan
	// WhyNoGPU says why the device "auto" became the CPU.
	WhyNoGPU string
}

// Encoder returns the encoder's name and its work for one image. Those of an exported one are unknown.
func (p Plan) Encoder() (name string, flops int64) {
	if !p.Parts.Encoder {
		return "ONNX", 0
	}
	return p.Model.String(), p.EncoderFLOPs()
}

func (o *Options) threadsOn(d backend.Device) int { return cmp.Or(o.Threads, d.Info().Threads, 1) }

// request needs only a description of the device.
func (o *Options) request(a model.Architecture, parts model.Parts, d backend.Device) plan.Request {
	precision := o.Devices.PrecisionOn(d)
	return plan.Request{
		Settings: plan.Settings{
			Model: a, Parts: parts, Device: d, Precision: precision, Attention: o.Attention,
			Batch: o.Batch, PromptBatch: o.PromptBatch, Threads: o.threadsOn(d),
		},
		MaxBytes:   o.ONNX.NativeBytes(o.MaxMemory, d.Traits().OwnMemory),
		ImageBytes: o.ImageBytes, OtherBytes: o.OtherBytes, CropLayers: o.CropLayers, Tiled: o.IsTiled(),
		KeepOnDevice: o.DiscardEmbeddings, Workload: o.Workload,
		Reported: report.BestBatch(d.Info().Name, d.Traits().UniqueName, report.Case{
			Architecture: a.String(), Precision: precision.String(), Attention: o.Attention.String(),
		}),
	}
}

// Estimate returns the plan that Open would follow on a device. One that does not fit comes with its error.
func Estimate(name string, d backend.Device, o Options) (Plan, error) {
	if err := d.Supports(o.Devices.PrecisionOn(d)); err != nil {
		return Plan{}, err
	}
	a, parts, err := Identify(name, o.ONNX)
	if err != nil {
		return Plan{}, err
	}
	if _, err := a.Preprocessor(o.Preprocess); err != nil {
		return Plan{}, err
	}
	chosen, err := plan.Choose(o.request(a, parts, d))
	return Plan{Plan: chosen}, err
}

// Identify finds a model's sizes, and which halves are ours to compute. It loads no weights of ours, and downloads nothing.
func Identify(name string, files ort.Files) (_ model.Architecture, _ model.Parts, err error) {
	if files.IsEmpty() {
		a, err := architectureOf(name, model.Whole)
		return a, model.Whole, err
	}
	// Only ONNX Runtime can tell an exported encoder's input size.
	files.Provider = "cpu"
	exported, err := ort.Open(ort.Options{Files: files, Threads: 1})
	if err != nil {
		return nil, model.Parts{}, err
	}
	defer func() { err = errors.Join(err, exported.Close()) }()
	parts := exported.NativeParts()
	if !parts.Encoder && !parts.Decoder {
		return exported.Architecture(), parts, nil
	}
	a, err := architectureOf(name, parts)
	if err != nil {
		return nil, parts, err
	}
	a, err = exported.Beside(name, a)
	return a, parts, err
}

func architectureOf(name string, parts model.Parts) (model.Architecture, error) {
	if published, known := families.InRepository(name); known {
		return published.Architecture, nil
	}
	if published, known := families.Named(strings.TrimPrefix(name, seededPrefix)); known {
		return published.Architecture, nil
	}
	if _, err := os.Stat(name); err != nil {
		return nil, fmt.Errorf("model %q: %w; an estimate needs %s or a checkpoint file", name, err, strings.Join(families.Names(), ", "))
	}
	path, err := weights.Locate(context.Background(), name, nil)
	if err != nil {
		return nil, err
	}
	checkpoint, err := weights.Open(path, parts)
	if err != nil {
		return nil, err
	}
	return checkpoint.Architecture(), checkpoint.Close()
}
