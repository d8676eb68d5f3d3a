// Package engine runs a model on a device, in an arena that is planned beforehand, and knows neither of them.
// A Pool shares the work among several such engines.
package engine

import (
	"context"
	"errors"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/panics"
	"github.com/sambatch/sambatch/internal/plan"
)

// ErrClosed is the error of every call after Close.
var ErrClosed = errors.New("the model is closed")

// Engine is a model on a device. Its methods are safe for concurrent use.
type Engine struct {
	*plan.Plan
	// Runner may be replaced before the engine is first used.
	Runner Runner
	// Fingerprint identifies the weights' values, whatever file they came in.
	Fingerprint string

	native             *native
	lender             lender              // nil outside a pool
	encoding, decoding *semaphore.Weighted // who may use the lanes, and the decoder's region
	closed             bool                // changes only while both are wholly held
}

// Start loads the weights onto the backend. If it succeeds, closing the backend is up to the engine.
func Start(ctx context.Context, p *plan.Plan, device backend.Backend, source Source) (*Engine, error) {
	if err := device.Reserve(p.Bytes()); err != nil {
		return nil, err
	}
	fingerprint, err := loadWeights(ctx, p.Arena, device, source)
	if err != nil {
		return nil, err
	}
	runner, err := newNative(p.Arena, device)
	if err != nil {
		return nil, err
	}
	return &Engine{
		Plan: p, Runner: runner, Fingerprint: fingerprint, native: runner,
		encoding: semaphore.NewWeighted(int64(p.Lanes)), decoding: semaphore.NewWeighted(1),
	}, nil
}

func (e *Engine) enter(ctx context.Context, region *semaphore.Weighted) error {
	if err := region.Acquire(ctx, 1); err != nil {
		return err
	}
	if e.closed {
		region.Release(1)
		return ErrClosed
	}
	return nil
}

// Encode embeds up to Batch pictures. An embedding is nil if it was not finite, and its Size is the caller's to set.
// With onDevice, embeddings stay there as long as slots are free, and each such one needs Release.
func (e *Engine) Encode(ctx context.Context, pictures []*imageio.Picture, onDevice bool) ([]*Embedding, error) {
	if err := e.enter(ctx, e.encoding); err != nil {
		return nil, err
	}
	defer e.encoding.Release(1)
	return e.Runner.Encode(ctx, pictures, onDevice)
}

// Release frees the slots of those embeddings that have one. They cannot be decoded afterwards.
func (e *Engine) Release(embeddings ...*Embedding) { e.native.release(embeddings...) }

// FreeSlots counts those that no embedding holds.
func (e *Engine) FreeSlots() int { return len(e.native.slots) }

// Close waits for the calls in progress, and frees the device.
func (e *Engine) Close() error {
	ctx := context.Background()
	if err := errors.Join(e.encoding.Acquire(ctx, int64(e.Lanes)), e.decoding.Acquire(ctx, 1)); err != nil {
		return err
	}
	defer e.encoding.Release(int64(e.Lanes))
	defer e.decoding.Release(1)
	if e.closed {
		return nil
	}
	e.closed = true
	return e.native.device.Close()
}

// spawn runs work on a goroutine of the group, where a panic would otherwise end the whole program.
func spawn(group *errgroup.Group, name string, work func() error) {
	group.Go(func() error { return panics.Catch(name, work) })
}

// Explain adds the remedy to backend.ErrNotFinite.
func (e *Engine) Explain(err error) error {
	switch {
	case !errors.Is(err, backend.ErrNotFinite):
		return err
	case e.Precision == graph.Float16, e.Precision == graph.Int8 && e.Device.Traits().OwnMemory:
		return fmt.Errorf("%w in fp16, which ends at 65504; use precision bf16, or fp32 on a GPU without that", err)
	}
	return fmt.Errorf("%w; check the checkpoint for NaN or infinite weights", err)
}

// Finite reports whether values holds no NaN and no infinity.
func Finite(values []float32) bool {
	const exponent = 0xff << 23
	for _, value := range values {
		if math.Float32bits(value)&exponent == exponent {
			return false
		}
	}
	return true
}
