//go:build !purego

package simd

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func int8Tile(tile func(c *float32, stride uintptr, a, b *uint8, groups int)) func(c Matrix, a, b []uint8) {
	return func(c Matrix, a, b []uint8) { tile(&c.Data[0], strideBytes(c), &a[0], &b[0], len(b)/panelBytes) }
}

// withAVX512 replaces the matrix products, which are nine tenths of the time.
func withAVX512(k kernels) []kernels {
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512VL {
		return nil
	}
	if k.name, k.matMul = "avx512", matMulAVX512; cpu.X86.HasAVX512VNNI {
		k.int8Tile = int8Tile(int8TileVNNI)
	}
	return []kernels{k}
}

// matMulAVX512 leaves the rows and columns that fill no tile to AVX2.
func matMulAVX512(p Product) {
	height, width := tileRows, 4*PanelWidth
	if p.Cols < width {
		height, width = 2*tileRows, PanelWidth
	}
	rows, cols := p.Rows/height*height, p.Cols/width*width
	for row := 0; row < rows; row += height {
		for col := 0; col < cols; col += width {
			run := p.tilesAt(row, col, 1)
			if run.bStep = strideBytes(p.B); width == PanelWidth {
				tile12x1AVX512(&run)
			} else {
				tile6x4AVX512(&run)
			}
		}
	}
	p.rest(rows, cols, matMulAVX2)
	runtime.KeepAlive(p)
}
