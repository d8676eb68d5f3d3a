// Package backend defines what a device must do to run a graph. It knows no model.
package backend

import (
	"context"
	"unsafe"

	"github.com/sambatch/sambatch/internal/graph"
)

// Backend runs operations in one arena, which it addresses by byte offsets.
// Between Reserve and Close, calls that touch different parts of the arena may be concurrent.
type Backend interface {
	// Workspace returns the scratch bytes that ops need besides their tensors.
	Workspace(ops []graph.Op) int64
	// Reserve allocates the arena. It is called once, and nothing is allocated on the device after it.
	Reserve(bytes int64) error
	// SetWeight stores a weight's row-major values, in whatever order the backend's kernels want.
	SetWeight(t *graph.Tensor, offset int64, values []float32) error
	Write(offset int64, data []byte) error
	Read(data []byte, offset int64) error
	Compile(ops []graph.Op, at Places) (Program, error)
	Close() error
}

// Program runs compiled operations on the first items of a batch.
type Program func(ctx context.Context, items int) error

// Places says where a graph's memory lies in the arena.
type Places struct {
	Weights   map[string]int64
	Buffers   map[*graph.Tensor]int64
	Workspace int64
}

// Offset returns where one item's part of t starts.
func (p Places) Offset(t *graph.Tensor, item int) int64 {
	t = t.Storage()
	switch {
	case t.Recipe != nil:
		return p.Weights[t.Name]
	case t.Shared:
		return p.Buffers[t]
	default:
		return p.Buffers[t] + t.Bytes(item)
	}
}

// Bytes returns the memory of values, for Read and Write.
func Bytes[T float32 | int32](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}
