package cpu

import (
	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/simd"
)

// A strip of the input stays in the L1 cache while it meets a block of weights, which stays in L2.
// The input is read in place, so only the weights are packed, once, at start-up.
const (
	stripRows = 6
	// maxDepth fixes the order of the sums, so it must not depend on the batch or the threads.
	maxDepth     = 768
	weightValues = 96 << 10
	maxTaskRows  = 64 * stripRows
	minTaskRows  = 8 * stripRows
	// With this many tasks for each thread, the wait for the last one is short.
	tasksPerThread = 16
)

func evenBlock(total, limit, multiple int) int {
	return host.Blocks(host.Blocks(total, host.Blocks(total, limit)), multiple) * multiple
}

func linear(op *graph.Linear, threads int) host.Kernel {
	cols, depth := op.Out.Cols, op.In.Cols
	blockDepth := evenBlock(depth, maxDepth, 1)
	blockCols := evenBlock(cols, weightValues/blockDepth/simd.PanelWidth*simd.PanelWidth, simd.PanelWidth)
	colBlocks := host.Blocks(cols, blockCols)

	// Unless an operand repeats for each item, the batch is one tall matrix and reads the weights once.
	repeats := op.In.Shared || op.Residual != nil && op.Residual.Shared
	split := func(items int) (matrices, rows, blockRows int) {
		matrices, rows = 1, items*op.Out.Rows
		if repeats {
			matrices, rows = items, op.Out.Rows
		}
		wanted := matrices * rows * colBlocks / (threads * tasksPerThread)
		return matrices, rows, evenBlock(rows, min(max(wanted, minTaskRows), maxTaskRows), stripRows)
	}

	return host.Kernel{
		Tasks: func(items int) int {
			matrices, rows, blockRows := split(items)
			return matrices * host.Blocks(rows, blockRows) * colBlocks
		},
		Run: func(b *host.Batch, task int, _ []float32) {
			_, rows, blockRows := split(b.Items)
			rowBlocks := host.Blocks(rows, blockRows)
			item, top, left := task/colBlocks/rowBlocks, task/colBlocks%rowBlocks*blockRows, task%colBlocks*blockCols
			whole := simd.Product{
				Rows: min(blockRows, rows-top), Cols: min(blockCols, cols-left), Depth: depth,
				A:     b.Matrix(op.In, item).From(top, 0),
				B:     simd.Matrix{Data: b.Matrix(op.Weight, 0).Data[left*depth:], Stride: depth * simd.PanelWidth},
				Base:  simd.Matrix{Data: b.Matrix(op.Bias, 0).From(0, left).Data},
				Extra: b.Matrix(op.Residual, item).From(top, left),
				C:     b.Matrix(op.Out, item).From(top, left),
			}
			multiplyBlock(whole, blockDepth, op.Activation)
		},
	}
}

// multiplyBlock activates each strip as soon as it is complete, while it is still in the L1 cache.
func multiplyBlock(whole simd.Product, blockDepth int, activation graph.Activation) {
	for k := 0; k < whole.Depth; k += blockDepth {
		last := k+blockDepth >= whole.Depth
		for row := 0; row < whole.Rows; row += stripRows {
			strip := simd.Product{
				Rows: min(stripRows, whole.Rows-row), Cols: whole.Cols, Depth: min(blockDepth, whole.Depth-k),
				A: whole.A.From(row, k), B: whole.B.From(0, k*simd.PanelWidth), C: whole.C.From(row, 0), Base: whole.Base.From(row, 0),
			}
			if k > 0 {
				strip.Base = strip.C
			}
			if last {
				strip.Extra = whole.Extra.From(row, 0)
			}
			simd.MatMul(strip)
			if last && activation != graph.Identity {
				for i := range strip.Rows {
					activate(strip.C.Row(i, strip.Cols), activation)
				}
			}
		}
	}
}

func activate(values []float32, activation graph.Activation) {
	switch activation {
	case graph.GELU:
		simd.GELU(values)
	case graph.ReLU:
		simd.ReLU(values)
	case graph.Identity:
	}
}
