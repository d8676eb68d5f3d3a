package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const group, int8Rows = 128, 4

// int8Tile emits the kernel that adds four rows' products with one panel to c. See package simd's int8.go for the layouts.
func int8Tile(name string, vnni bool) {
	function(name)
	c, stride, a, b, ones := argument("c"), argument("stride"), argument("a"), argument("b"), YMM()
	VPCMPEQW(ones, ones, ones)
	VPSRLW(Imm(15), ones, ones)
	countDown(argument("groups"), 1, func() {
		sums := vectors(2 * int8Rows)
		for i, sum := range sums {
			VMOVDQU(at(b, i%2*vectorBytes), sum)
		}
		scales, rowScales, steps := copyOf(b), copyOf(a), GP64()
		advance(2*panelBytes, b)
		advance(4*int8Rows, a)
		MOVQ(U32(group/8), steps)
		countDown(steps, 1, func() {
			// The registers hold three of the four vectors of weights.
			weights := []Op{YMM(), YMM(), YMM(), at(b, 3*vectorBytes)}
			for i, weight := range weights[:3] {
				VMOVDQU(at(b, i*vectorBytes), weight)
			}
			for row := range int8Rows {
				fours := vectors(2)
				for step, four := range fours {
					VPBROADCASTD(at(a, row*group+4*step), four)
				}
				for i, sum := range sums[2*row : 2*row+2] {
					if vnni {
						VPDPBUSD(weights[i], fours[0], sum)
						VPDPBUSD(weights[2+i], fours[1], sum)
						continue
					}
					first, second := YMM(), YMM()
					VPMADDUBSW(weights[i], fours[0], first)
					VPMADDUBSW(weights[2+i], fours[1], second)
					VPADDW(second, first, first)
					VPMADDWD(ones, first, first)
					VPADDD(first, sum, sum)
				}
			}
			advance(8, a)
			advance(2*panelBytes, b)
		})
		ADDQ(U32((int8Rows-1)*group), a)
		out := copyOf(c)
		for row := range int8Rows {
			scale := YMM()
			VBROADCASTSS(at(rowScales, 4*row), scale)
			for i, sum := range sums[2*row : 2*row+2] {
				VCVTDQ2PS(sum, sum)
				VMULPS(at(scales, panelBytes+i*vectorBytes), sum, sum)
				VFMADD213PS(at(out, i*vectorBytes), scale, sum)
				VMOVUPS(sum, at(out, i*vectorBytes))
			}
			ADDQ(stride, out)
		}
	})
	finish()
}

// quantise emits the kernel for one group of one row. It compares magnitudes as integers, among which NaN is the greatest.
func quantise() {
	function("quantiseAVX2")
	dst, src, mask, peak, value := argument("dst"), argument("src"), YMM(), YMM(), YMM()
	VPCMPEQD(mask, mask, mask)
	VPSRLD(Imm(1), mask, mask)
	VBROADCASTSS(at(argument("limits"), 0), peak)
	for i := range group / lanes {
		VPAND(at(src, i*vectorBytes), mask, value)
		VPMAXSD(value, peak, peak)
	}
	VPERM2I128(Imm(1), peak, peak, value)
	VPMAXSD(value, peak, peak)
	for _, order := range []uint64{0b01_00_11_10, 0b10_11_00_01} {
		VPSHUFD(Imm(order), peak, value)
		VPMAXSD(value, peak, peak)
	}
	factor, offset := YMM(), YMM()
	VBROADCASTSS(at(argument("limits"), 4), factor)
	VDIVPS(factor, peak, value)
	VMOVSS(value.AsX(), at(argument("scale"), 0))
	VDIVPS(peak, factor, factor)
	VPCMPEQB(offset, offset, offset)
	VPXOR(value, value, value)
	VPAVGB(value, offset, offset)
	for block := range group / 32 {
		parts := vectors(4)
		for i, part := range parts {
			VMULPS(at(src, (4*block+i)*vectorBytes), factor, part)
			VCVTPS2DQ(part, part)
		}
		for i := 0; i < 4; i += 2 {
			VPACKSSDW(parts[i+1], parts[i], parts[i])
			VPERMQ(Imm(0b11_01_10_00), parts[i], parts[i])
		}
		VPACKSSWB(parts[2], parts[0], value)
		VPERMQ(Imm(0b11_01_10_00), value, value)
		VPXOR(offset, value, value)
		VMOVDQU(value, at(dst, block*vectorBytes))
	}
	finish()
}
