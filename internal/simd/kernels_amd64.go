//go:build !purego

package simd

// tileRun describes count tiles, each one panel wide, for the assembly: c = a·b + base + extra.
// Strides lead from row to row and steps from tile to tile, in bytes. A zero base or extra is absent.
//
// The addresses are plain integers because the kernel steps them past the end of their slices.
// That is safe while the slices are kept alive: they live on the heap or in the arena, and never move.
type tileRun struct {
	a, aStride, aStep             uintptr
	b, bStep                      uintptr
	c, cStride, cStep             uintptr
	base, baseStride, baseStep    uintptr
	extra, extraStride, extraStep uintptr
	depth, count                  int
}

//go:noescape
func tiles1AVX2(run *tileRun)

//go:noescape
func tiles2AVX2(run *tileRun)

//go:noescape
func tiles3AVX2(run *tileRun)

//go:noescape
func tiles4AVX2(run *tileRun)

//go:noescape
func tiles5AVX2(run *tileRun)

//go:noescape
func tiles6AVX2(run *tileRun)

//go:noescape
func addAVX2(dst, a, b *float32, vectors int)

//go:noescape
func geluAVX2(x *float32, vectors int)

//go:noescape
func layerNormAVX2(dst, src *float32, rows, vectors int, gain, offset *float32, perValue, epsilon float32)

//go:noescape
func panelBiasMaxAVX2(x *float32, outer *float32, groups int, inner *float32, rows int, peak *Lanes)

//go:noescape
func panelExp2AVX2(x *float32, rows int, shift *Lanes, sum *Lanes)

//go:noescape
func panelMaxAVX2(x *float32, rows int, peak *Lanes)

//go:noescape
func panelScaleAVX2(x *float32, rows int, factor *Lanes)

//go:noescape
func transposeStripAVX2(dst *float32, dstStride uintptr, src *float32, srcStride uintptr, blocks int)

//go:noescape
func filterAcrossAVX2(dst *uint8, src *uint8, firsts *int32, weights *int32, taps int, pairs int)

//go:noescape
func filterDownAVX2(dst *uint8, rows *[]uint8, weights *int32, taps int, blocks int)

// These two do one tile, and take bStep as the distance between its panels.
//
//go:noescape
func tile6x4AVX512(run *tileRun)

//go:noescape
func tile12x1AVX512(run *tileRun)

//go:noescape
func quantiseAVX2(dst *uint8, scale *float32, src *float32, limits *[2]float32)

//go:noescape
func int8TileAVX2(c *float32, stride uintptr, a *uint8, b *uint8, groups int)

//go:noescape
func int8TileVNNI(c *float32, stride uintptr, a *uint8, b *uint8, groups int)
