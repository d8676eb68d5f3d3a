package cpu

import (
	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/simd"
)

func int8Layout(weight *graph.Tensor) simd.Int8Layout {
	return simd.Int8Layout{Depth: weight.Cols, Group: graph.Int8Group(weight.Cols)}
}

// linearInt8 quantises a task's rows once, and then takes them past one block of the weights after another.
func linearInt8(op *graph.Linear) host.Kernel {
	const taskRows, weightBytes = 64, 128 << 10
	layout := int8Layout(op.Weight)
	cols, depth, stripValues := op.Out.Cols, op.In.Cols, layout.StripValues()
	// A block is whole tiles of AVX-512's widest kind, which load each row's levels once for four panels.
	const widestTile = 4 * simd.PanelWidth
	blockCols := evenBlock(cols, max(weightBytes/depth/widestTile, 1)*widestTile, widestTile)
	return host.PerItem(host.Blocks(op.Out.Rows, taskRows), taskRows/simd.StripRows*stripValues, func(b *host.Batch, item, task int, scratch []float32) {
		top, weight := task*taskRows, b.Bytes(op.Weight, 0)
		in, out, residual, bias := b.Matrix(op.In, item), b.Matrix(op.Out, item), b.Matrix(op.Residual, item), b.Matrix(op.Bias, 0).Data
		for left := 0; left < cols; left += blockCols {
			width := min(blockCols, cols-left)
			for row, strip := top, scratch; row < min(top+taskRows, op.Out.Rows); row, strip = row+simd.StripRows, strip[stripValues:] {
				if left == 0 {
					layout.Quantise(strip, in.From(row, 0))
				}
				sums := out.From(row, left)
				for i := range simd.StripRows {
					if copy(sums.Row(i, width), bias[left:]); op.Residual != nil {
						simd.Add(sums.Row(i, width), bias[left:], residual.From(row+i, left).Data)
					}
				}
				layout.AddProducts(sums, strip, weight, left, width)
				for i := range simd.StripRows {
					activate(sums.Row(i, width), op.Activation)
				}
			}
		}
	})
}
