package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func add() {
	function("addAVX2")
	dst, a, b := argument("dst"), argument("a"), argument("b")
	countDown(argument("vectors"), 1, func() {
		value := loadVectors(a, 1)[0]
		VADDPS(at(b, 0), value, value)
		VMOVUPS(value, at(dst, 0))
		advance(vectorBytes, dst, a, b)
	})
	finish()
}

// layerNorm takes the variance about the mean, in a second pass: trained activations have large offsets.
func layerNorm() {
	c := newConstants("normConstants", []float32{1})
	function("layerNormAVX2")
	c.load()
	dst, src, width := argument("dst"), argument("src"), argument("vectors")
	broadcast := func(name string) reg.VecVirtual {
		v := YMM()
		Load(Param(name), v.AsX())
		return v
	}
	perValue, epsilon := broadcast("perValue"), broadcast("epsilon")
	VBROADCASTSS(perValue.AsX(), perValue)
	VBROADCASTSS(epsilon.AsX(), epsilon)

	countDown(argument("rows"), 1, func() {
		mean := sumRow(src, width, func(value Mem, sum reg.VecVirtual) { VADDPS(value, sum, sum) })
		VMULPS(perValue, mean, mean)
		variance := sumRow(src, width, func(value Mem, sum reg.VecVirtual) {
			difference := YMM()
			VSUBPS(value, mean, difference)
			VFMADD231PS(difference, difference, sum)
		})
		VFMADD213PS(epsilon, perValue, variance)
		VSQRTPS(variance, variance)
		scale := YMM()
		VMOVUPS(c.of(1), scale)
		VDIVPS(variance, scale, scale)

		gain, offset := argument("gain"), argument("offset")
		countDown(copyOf(width), 1, func() {
			value, shifted := loadVectors(src, 1)[0], loadVectors(offset, 1)[0]
			VSUBPS(mean, value, value)
			VMULPS(scale, value, value)
			VFMADD231PS(at(gain, 0), value, shifted)
			VMOVUPS(shifted, at(dst, 0))
			advance(vectorBytes, dst, src, gain, offset)
		})
	})
	finish()
}

// sumRow folds a row with accumulate, and returns the total in every lane.
func sumRow(row, width reg.Register, accumulate func(value Mem, sum reg.VecVirtual)) reg.VecVirtual {
	sums := vectors(4)
	for _, sum := range sums {
		VXORPS(sum, sum, sum)
	}
	p, count := copyOf(row), copyOf(width)
	for _, step := range []int{len(sums), 1} {
		countDown(count, step, func() {
			for i := range step {
				accumulate(at(p, i*vectorBytes), sums[i])
			}
			advance(step*vectorBytes, p)
		})
	}
	total, other := sums[0], YMM()
	VADDPS(sums[1], total, total)
	VADDPS(sums[3], sums[2], other)
	VADDPS(other, total, total)
	VPERM2F128(U8(1), total, total, other)
	VADDPS(other, total, total)
	for _, swap := range []U8{0x4e, 0xb1} {
		VPERMILPS(swap, total, other)
		VADDPS(other, total, total)
	}
	return total
}
