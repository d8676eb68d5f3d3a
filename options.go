package sambatch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/graph"
)

// ErrInvalid marks the error for options or a prompt that can never work.
var ErrInvalid = errors.New("invalid")

// Options configures a [Model]. The zero value of each field is its default.
type Options struct {
	// Batch is the number of images that are encoded together. Zero picks one for the device.
	Batch int
	// PromptBatch is the most prompts that are decoded together. Zero picks one for the device.
	PromptBatch int
	// Device is "auto" or the ID of one of [Devices].
	Device string
	// Precision is "auto" or "fp32".
	Precision string
	// Attention is "fused", or "unfused" for the plain form that serves as a baseline.
	Attention string
	// Threads is the number of CPU threads. Zero means all that the process may use.
	Threads int
	// OnDownload, if set, hears how many of a checkpoint's bytes have arrived.
	OnDownload func(done, total int64)
}

const (
	maxCount = 1 << 16
	// One image keeps every core busy, so a larger batch would only cost memory.
	cpuBatch = 1
	// A few prompts share each pass over the decoder's weights; more would leave the caches.
	cpuPromptBatch = 4
)

// resolve returns a checked copy, with each default that does not depend on the device filled in.
func (o *Options) resolve() (Options, error) {
	var r Options
	if o != nil {
		r = *o
	}
	err := errors.Join(
		checkCount("batch", r.Batch), checkCount("prompt batch", r.PromptBatch), checkCount("thread count", r.Threads),
		choose("device", &r.Device, "auto", "cpu"),
		choose("precision", &r.Precision, "auto", "fp32"),
		choose("attention", &r.Attention, "fused", "unfused"),
	)
	return r, err
}

func checkCount(name string, value int) error {
	if value < 0 || value > maxCount {
		return fmt.Errorf("%w %s %d: use 1 to %d", ErrInvalid, name, value, maxCount)
	}
	return nil
}

// choose replaces an empty value with the first choice.
func choose(name string, value *string, choices ...string) error {
	if *value = cmp.Or(*value, choices[0]); !slices.Contains(choices, *value) {
		return fmt.Errorf("%w %s %q: use %s", ErrInvalid, name, *value, strings.Join(choices, " or "))
	}
	return nil
}

// layout allocates nothing: the backend takes its memory when an engine starts on it.
func (o *Options) layout(c arch.Config, d Device) (*engine.Plan, backend.Backend) {
	settings := engine.Settings{
		Batch:       cmp.Or(o.Batch, cpuBatch),
		PromptBatch: cmp.Or(o.PromptBatch, cpuPromptBatch),
		Threads:     cmp.Or(o.Threads, d.Threads, 1),
	}
	if o.Attention == "unfused" {
		settings.Attention = graph.Unfused
	}
	device := cpu.New(settings.Threads)
	return engine.NewPlan(c, settings, device.Workspace), device
}
