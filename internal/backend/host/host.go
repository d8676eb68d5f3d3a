// Package host holds what backends and kernels in main memory share: the arena, and views of tensors in it.
package host

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/simd"
)

// Arena implements a backend's memory methods.
type Arena struct{ bytes []byte }

// Reserve implements backend.Backend.
func (a *Arena) Reserve(bytes int64) (err error) {
	if a.bytes, err = allocate(int(bytes)); err != nil {
		return fmt.Errorf("%w %d MiB: %w", backend.ErrOutOfMemory, bytes>>20, err)
	}
	return nil
}

// Claim makes the system hand over every page from an offset on, so that any shortage shows now and not mid-run.
func (a *Arena) Claim(from int64) {
	for i := int(from); i < len(a.bytes); i += os.Getpagesize() {
		a.bytes[i] = 0
	}
}

// Write implements backend.Backend.
func (a *Arena) Write(offset int64, data []byte) error {
	copy(a.bytes[offset:][:len(data)], data)
	return nil
}

// Read implements backend.Backend.
func (a *Arena) Read(data []byte, offset int64) error {
	copy(data, a.bytes[offset:][:len(data)])
	return nil
}

// Copy implements backend.Backend.
func (a *Arena) Copy(to, from, bytes int64) error { return a.Write(to, a.bytes[from:][:bytes]) }

// Close implements backend.Backend.
func (a *Arena) Close() error {
	bytes := a.bytes
	if bytes == nil {
		return nil
	}
	a.bytes = nil
	return release(bytes)
}

// Floats returns the given bytes of the arena as numbers.
func (a *Arena) Floats(offset, bytes int64) []float32 { return cast[float32](a.bytes[offset:][:bytes]) }

func cast[T float32 | int32](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/4)
}

// Batch finds the tensors of a running program.
type Batch struct {
	Arena  *Arena
	Places backend.Places
	Items  int
}

// Bytes returns t's memory from the given item to the end of the batch.
func (b *Batch) Bytes(t *graph.Tensor, item int) []byte {
	return b.Arena.bytes[b.Places.Offset(t, item):][:t.Bytes(b.Items-item)]
}

// Ints is Bytes for an Int32 tensor.
func (b *Batch) Ints(t *graph.Tensor, item int) []int32 { return cast[int32](b.Bytes(t, item)) }

// Matrix is Bytes for a Float32 tensor. A nil tensor gives an absent matrix.
func (b *Batch) Matrix(t *graph.Tensor, item int) simd.Matrix {
	if t == nil {
		return simd.Matrix{}
	}
	return simd.Matrix{Data: cast[float32](b.Bytes(t, item)), Stride: t.Cols}
}

// Kernel is an operation cut into tasks that can run in any order, on any thread.
type Kernel struct {
	// Scratch is the number of values that a task needs for itself. They start with any content.
	Scratch int
	Tasks   func(items int) int
	Run     func(b *Batch, task int, scratch []float32)
}

// PerItem returns a kernel with the same number of tasks for each item.
func PerItem(tasks, scratch int, run func(b *Batch, item, task int, scratch []float32)) Kernel {
	return Kernel{
		Scratch: scratch,
		Tasks:   func(items int) int { return items * tasks },
		Run:     func(b *Batch, task int, scratch []float32) { run(b, task/tasks, task%tasks, scratch) },
	}
}

// Blocks returns how many blocks of the given size cover total.
func Blocks(total, size int) int { return (total + size - 1) / size }
