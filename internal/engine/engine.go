package engine

import (
	"context"
	"errors"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/budget"
	"github.com/sambatch/sambatch/internal/imageio"
)

var (
	// ErrClosed is the error of every call after Close.
	ErrClosed = errors.New("the model is closed")
	// ErrNotFinite is one image's error, and leaves the engine usable.
	ErrNotFinite = errors.New("the model's output is not finite; check the checkpoint for NaN or infinite weights")
)

// Engine is a model on a device. Its methods are safe for concurrent use.
type Engine struct {
	*Plan
	// Fingerprint identifies the weights' values, whatever file they came in.
	Fingerprint string

	device             backend.Backend
	encoding, decoding *semaphore.Weighted // who may use each region
	closed             bool                // changes only while both are held

	encoderPlaces backend.Places
	runEncoder    backend.Program
	decoders      map[arch.PromptShape]*compiledDecoder
}

// Start takes over the device, and loads the weights onto it.
func Start(ctx context.Context, plan *Plan, device backend.Backend, source Source) (_ *Engine, err error) {
	e := &Engine{
		Plan: plan, device: device,
		encoding: semaphore.NewWeighted(1), decoding: semaphore.NewWeighted(1),
		encoderPlaces: plan.places(plan.encoder, budget.Place(&plan.encoderGraph.Graph, plan.Batch)),
		decoders:      map[arch.PromptShape]*compiledDecoder{},
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, device.Close())
		}
	}()
	if err = device.Reserve(plan.Bytes()); err != nil {
		return nil, err
	}
	if e.Fingerprint, err = e.loadWeights(ctx, source); err != nil {
		return nil, err
	}
	if e.runEncoder, err = device.Compile(plan.encoderGraph.Ops(), e.encoderPlaces); err != nil {
		return nil, err
	}
	return e, nil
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

// Close waits for the calls in progress, and frees the device.
func (e *Engine) Close() error {
	for _, region := range []*semaphore.Weighted{e.encoding, e.decoding} {
		if err := region.Acquire(context.Background(), 1); err != nil {
			return err
		}
		defer region.Release(1)
	}
	if e.closed {
		return nil
	}
	e.closed = true
	return e.device.Close()
}

// Encode embeds up to Batch resized pictures. Each embedding is stored channel by channel,
// and is nil if it was not finite.
func (e *Engine) Encode(ctx context.Context, pictures []*imageio.Picture) ([][]float32, error) {
	if err := e.enter(ctx, e.encoding); err != nil {
		return nil, err
	}
	defer e.encoding.Release(1)

	g, at := &e.encoderGraph, e.encoderPlaces
	for item, picture := range pictures {
		size := []int32{int32(picture.Size.X), int32(picture.Size.Y)}
		err := errors.Join(e.device.Write(at.Offset(g.size, item), backend.Bytes(size)), e.device.Write(at.Offset(g.pixels, item), picture.Pix))
		if err != nil {
			return nil, err
		}
	}
	if err := e.runEncoder(ctx, len(pictures)); err != nil {
		return nil, err
	}
	embeddings := make([][]float32, len(pictures))
	for item := range embeddings {
		values := make([]float32, g.embedding.Values())
		if err := e.device.Read(backend.Bytes(values), at.Offset(g.embedding, item)); err != nil {
			return nil, err
		}
		if Finite(values) {
			embeddings[item] = values
		}
	}
	return embeddings, nil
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
