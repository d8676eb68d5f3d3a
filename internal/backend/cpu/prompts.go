package cpu

import (
	"math"

	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/simd"
)

func tokens(op *graph.Tokens) host.Kernel {
	half := op.Frequencies.Cols
	return byRows(op.Out, func(b *host.Batch, item, top, rows int) {
		points, table, frequencies := b.Matrix(op.Points, item), b.Matrix(op.Table, 0), b.Matrix(op.Frequencies, 0).Data
		for row := top; row < top+rows; row++ {
			point, out := points.Row(row, 3), b.Matrix(op.Out, item).Row(row, 2*half)
			kind := int(point[2])
			copy(out, table.Row(kind, 2*half))
			if kind < op.FirstPlaced {
				continue
			}
			for i := range half {
				turns := float64(point[0])*float64(frequencies[i]) + float64(point[1])*float64(frequencies[half+i])
				sin, cos := math.Sincos(2 * math.Pi * turns)
				out[i] += float32(sin)
				out[half+i] += float32(cos)
			}
		}
	})
}

// maskLogits takes one row of the grid as a task. A cell's 16 pixels fill the lanes of a panel.
func maskLogits(op *graph.MaskLogits) host.Kernel {
	const pixels = simd.PanelWidth
	masks, channels, side := len(op.Filters), op.Features.Cols, 4*op.Grid
	return host.PerItem(op.Grid, channels*pixels+masks*pixels+masks*channels, func(b *host.Batch, item, row int, scratch []float32) {
		cell := scratch[:channels*pixels]
		logits := simd.Matrix{Data: scratch[len(cell):][:masks*pixels], Stride: pixels}
		filters := simd.Matrix{Data: scratch[len(cell)+len(logits.Data):], Stride: channels}
		for i, filter := range op.Filters {
			copy(filters.Row(i, channels), b.Matrix(filter, item).Data)
		}
		features, out := b.Matrix(op.Features, item), b.Matrix(op.Out, item)
		for col := range op.Grid {
			packed := simd.Pack(cell, features.From((row*op.Grid+col)*pixels, 0), pixels, channels)
			simd.MatMul(simd.Product{Rows: masks, Cols: pixels, Depth: channels, A: filters, B: packed, C: logits})
			for mask := range masks {
				nested := (*simd.Lanes)(logits.Row(mask, pixels))
				for y, first := range [4]int{0, 2, 8, 10} {
					line := out.From(mask, (4*row+y)*side+4*col).Data[:4]
					line[0], line[1], line[2], line[3] = nested[first], nested[first+1], nested[first+4], nested[first+5]
				}
			}
		}
	})
}
