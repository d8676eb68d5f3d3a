// Package segmenter is a model on its devices, from images and prompts to embeddings and masks.
// Package sambatch is its public face.
package segmenter

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/ort"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/tiles"
)

// Options are sambatch.Options, once they have been checked.
type Options struct {
	Devices                           devices.Choice
	Batch, PromptBatch, Threads       int
	Attention                         graph.AttentionForm
	Preprocess                        string
	Reader                            imageio.Reader
	FastDecode, DiscardEmbeddings     bool
	MaxMemory, ImageBytes, OtherBytes int64
	CropLayers                        int
	Tiles                             tiles.Layout
	Workload                          *plan.Workload
	ONNX                              ort.Files

	Log func(level slog.Level, message string, args ...any)
	// Locate finds or downloads a checkpoint.
	Locate func(ctx context.Context, name string) (path string, err error)
}

// IsTiled reports whether Run cuts images into tiles.
func (o *Options) IsTiled() bool { return o.Tiles.Size > 0 }

// Segmenter is safe for concurrent use.
type Segmenter struct {
	options Options
	// devices has the largest batch first. Work goes through the pool.
	devices []*device
	pool    *engine.Pool
	// first answers for all devices in what they share.
	first        *engine.Engine
	preprocessor model.Preprocessor
	whyNoGPU     string

	exported      *ort.Models
	closeExported sync.Once
}

// Engine returns the first device's.
func (s *Segmenter) Engine() *engine.Engine { return s.first }

// Plans returns each device's.
func (s *Segmenter) Plans() (plans []Plan) {
	for _, d := range s.devices {
		plans = append(plans, Plan{d.engine.Plan, s.whyNoGPU})
	}
	return plans
}

// PeakBytes measures what the plans predict.
func (s *Segmenter) PeakBytes() (bytes int64) {
	for _, d := range s.devices {
		bytes += d.PeakBytes()
	}
	return bytes
}

// Close waits for the work that the devices have begun. Closing twice does no harm.
func (s *Segmenter) Close() error {
	err := s.pool.Close()
	if s.exported != nil {
		s.closeExported.Do(func() { err = errors.Join(err, s.exported.Close()) })
	}
	return err
}
