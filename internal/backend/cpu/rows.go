package cpu

import (
	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/simd"
)

// taskValues is enough output to outweigh claiming a task, and still fits the L2 cache.
const taskValues = 32 << 10

// byRows returns a kernel whose tasks each compute some rows of out.
func byRows(out *graph.Tensor, run func(b *host.Batch, item, top, rows int)) host.Kernel {
	rows := host.Blocks(host.Blocks(taskValues, out.Cols), simd.PanelWidth) * simd.PanelWidth
	return host.PerItem(host.Blocks(out.Rows, rows), 0, func(b *host.Batch, item, task int, _ []float32) {
		run(b, item, task*rows, min(rows, out.Rows-task*rows))
	})
}

func layerNorm(op *graph.LayerNorm) host.Kernel {
	return byRows(op.Out, func(b *host.Batch, item, top, rows int) {
		in, out := b.Matrix(op.In, item).Row(top, rows*op.In.Cols), b.Matrix(op.Out, item).Row(top, rows*op.In.Cols)
		simd.LayerNorm(out, in, b.Matrix(op.Gain, 0).Data, b.Matrix(op.Offset, 0).Data, op.Epsilon)
		activate(out, op.Activation)
	})
}

func add(op *graph.Add) host.Kernel {
	cols := op.Out.Cols
	return byRows(op.Out, func(b *host.Batch, item, top, rows int) {
		left, right, out := b.Matrix(op.A, item), b.Matrix(op.B, item), b.Matrix(op.Out, item)
		for row := top; row < top+rows; row++ {
			simd.Add(out.Row(row, cols), left.Row(row, cols), right.Row(row%op.B.Rows, cols))
		}
	})
}

func gather(op *graph.Gather) host.Kernel {
	return byRows(op.Out, func(b *host.Batch, item, _, _ int) {
		copy(b.Matrix(op.Out, item).Data, b.Matrix(op.In, item).Row(op.Row, op.In.Cols))
	})
}

func transpose(op *graph.Transpose) host.Kernel {
	return byRows(op.Out, func(b *host.Batch, item, top, rows int) {
		simd.Transpose(b.Matrix(op.Out, item).From(top, 0), b.Matrix(op.In, item).From(0, top), op.In.Rows, rows)
	})
}
