package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Minimax polynomials, lowest power first.
var (
	// 2^x on [-0.5, 0.5], within 1e-7 relative.
	exp2Terms = []float32{1, 0.693147004, 0.240222424, 0.0555073358, 0.00967151672, 0.00132647390}
	// log2 of the normal distribution's tail on [0, tailEnd]; the GELU made from it is within 2e-7.
	tailTerms = []float32{-1, -1.15112184, -0.459041522, -0.0530276573, 0.00782349881, -0.000689339761, 2.3861435e-05}
)

const (
	// Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
	rounder = 3<<22 + 127
	// Softmax weights stop here: far below rounding error, and far above the slow denormals.
	exp2Floor = -80
	tailEnd   = 6
)

func twice(value float32) uint64 { return uint64(math.Float32bits(value)) * (1<<32 + 1) }

// polynomial evaluates several vectors in step, so that their latencies overlap.
func polynomial(c *constants, terms []float32, xs []reg.VecVirtual) []reg.VecVirtual {
	sums := vectors(len(xs))
	for _, sum := range sums {
		VMOVUPS(c.of(terms[len(terms)-1]), sum)
	}
	for power := len(terms) - 2; power >= 0; power-- {
		term := YMM()
		VMOVUPS(c.of(terms[power]), term)
		for i, sum := range sums {
			VFMADD213PS(term, xs[i], sum)
		}
	}
	return sums
}

// exp2 consumes xs. It multiplies by the power of two, where adding exponents would lose a NaN.
func exp2(c *constants, xs []reg.VecVirtual) []reg.VecVirtual {
	powers := vectors(len(xs))
	for i, x := range xs {
		whole := YMM()
		VADDPS(c.of(rounder), x, powers[i])
		VSUBPS(c.of(rounder), powers[i], whole)
		VSUBPS(whole, x, x)
		VPSLLD(U8(23), powers[i], powers[i])
	}
	results := polynomial(c, exp2Terms, xs)
	for i, result := range results {
		VMULPS(powers[i], result, result)
	}
	return results
}

// gelu emits max(x, 0) - |x| * tail(|x|), which is the erf form.
func gelu() {
	c := newConstants("geluConstants", exp2Terms, tailTerms, []float32{rounder, tailEnd, 0})
	function("geluAVX2")
	c.load()
	x, count := argument("x"), argument("vectors")
	for _, step := range []int{3, 1} {
		countDown(count, step, func() {
			sizes := vectors(step)
			for i, size := range sizes {
				VXORPS(size, size, size)
				VSUBPS(at(x, i*vectorBytes), size, size)
				VMAXPS(at(x, i*vectorBytes), size, size)
				VMINPS(c.of(tailEnd), size, size)
			}
			for i, tail := range exp2(c, polynomial(c, tailTerms, sizes)) {
				// VMAXPS passes a NaN on from its memory operand.
				result := YMM()
				VXORPS(result, result, result)
				VMAXPS(at(x, i*vectorBytes), result, result)
				VFNMADD231PS(sizes[i], tail, result)
				VMOVUPS(result, at(x, i*vectorBytes))
			}
			advance(step*vectorBytes, x)
		})
	}
	finish()
}

func panelExp2() {
	c := newConstants("softmaxConstants", exp2Terms, []float32{rounder, exp2Floor})
	function("panelExp2AVX2")
	c.load()
	x, rows, shift, sum := argument("x"), argument("rows"), argument("shift"), argument("sum")
	sums := loadVectors(sum, 2)
	for _, step := range []int{2, 1} {
		countDown(rows, step, func() {
			values := loadVectors(x, 2*step)
			floor := YMM()
			VMOVUPS(c.of(exp2Floor), floor)
			for i, value := range values {
				VSUBPS(at(shift, i%2*vectorBytes), value, value)
				VMAXPS(value, floor, value)
			}
			results := exp2(c, values)
			storeVectors(x, results)
			for i, result := range results {
				VADDPS(result, sums[i%2], sums[i%2])
			}
			advance(step*panelBytes, x)
		})
	}
	storeVectors(sum, sums)
	finish()
}
