// Package bench measures sambatch on the device at hand. Programs use it through `sambatch bench`.
package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/report"
	"github.com/sambatch/sambatch/internal/version"
)

// sweep is a request, with the options of the case at hand.
type sweep struct {
	report.Sweep
	Options sambatch.Options
}

func orDefault[T any](given []T, usual ...T) []T {
	if len(given) == 0 {
		return usual
	}
	return given
}

// Run measures on the given device. A case that does not fit is listed as skipped.
func Run(ctx context.Context, request report.Sweep, device sambatch.Device) (_ *report.Report, err error) {
	s := sweep{request, sambatch.Options{Threads: request.Threads}}
	if s.Options.Device = device.ID; device.ID == "cpu" {
		s.Models, s.Precisions, s.Batches = orDefault(s.Models, "vit_b"), orDefault(s.Precisions, "fp32", "int8"), orDefault(s.Batches, 1, 2)
	} else {
		s.Models, s.Batches = orDefault(s.Models, "vit_b", "vit_h"), orDefault(s.Batches, 1, 4, 8, 16)
		s.Precisions = orDefault(s.Precisions, []string{"fp16", "bf16"}[:1+min(device.Capability/80, 1)]...)
	}
	r := &report.Report{
		FormatVersion: report.FormatVersion, Date: time.Now().Format(time.DateOnly), Commit: version.Commit(),
		Device: device.Name, Processor: machine.Processor(), Threads: device.Threads, System: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if s.Options.Threads > 0 {
		r.Threads = s.Options.Threads
	}
	for _, model := range s.Models {
		if _, published := arch.Published[model]; published {
			model = "seeded:" + model
		}
		cases, err := s.model(ctx, model)
		if err != nil {
			return nil, err
		}
		r.Cases = append(r.Cases, cases...)
	}
	return r, measurePeak(ctx, device, r)
}

func (s sweep) model(ctx context.Context, model string) (cases []report.Case, err error) {
	exact, err := s.exactEmbedding(ctx, model)
	if err != nil && !errors.Is(err, sambatch.ErrNoRoom) {
		return nil, err
	}
	for _, s.Options.Precision = range s.Precisions {
		for _, s.Options.Attention = range orDefault(s.Attentions, "fused", "unfused") {
			for i, batch := range s.Batches {
				if s.Options.Batch = batch; i > 0 && s.Options.Attention == "unfused" {
					break
				}
				c := report.Case{Architecture: strings.TrimPrefix(model, "seeded:"), Weights: "checkpoint", Precision: s.Options.Precision, Attention: s.Options.Attention, Batch: batch}
				if c.Architecture != model {
					c.Weights = "seeded"
				}
				if err := s.measure(ctx, model, &c, exact); errors.Is(err, sambatch.ErrNoRoom) {
					c.Measured, c.Skipped = nil, err.Error()
				} else if err != nil {
					return nil, fmt.Errorf("%s: %w", c.Name(), err)
				}
				s.OnCase(c)
				cases = append(cases, c)
			}
		}
	}
	return cases, nil
}

func (s sweep) exactEmbedding(ctx context.Context, name string) ([]float32, error) {
	s.Options.Precision, s.Options.Attention, s.Options.Batch = "fp32", "fused", 1
	model, err := sambatch.Open(ctx, name, &s.Options)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	embedding, err := model.Embed(ctx, testPicture(model.Plan().InputSize))
	if err != nil {
		return nil, err
	}
	return embedding.Values(), nil
}

func distance(got, want []float32) *float64 {
	if want == nil {
		return nil
	}
	var difference, norm float64
	for i, value := range want {
		difference, norm = difference+math.Pow(float64(got[i]-value), 2), norm+math.Pow(float64(value), 2)
	}
	return new(math.Sqrt(difference / norm))
}

func spread(rates []float64) report.Rate {
	slices.Sort(rates)
	return report.Rate{Median: (rates[(len(rates)-1)/2] + rates[len(rates)/2]) / 2, Least: rates[0], Most: rates[len(rates)-1]}
}
