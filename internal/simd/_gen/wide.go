package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// wideMatMul emits an AVX-512 kernel for one tile. It sums in the order of the AVX2 kernels, and so gives the same bits.
func wideMatMul(rows, panels int) {
	function(fmt.Sprintf("tile%dx%dAVX512", rows, panels))
	run := Dereference(Param("run"))
	load := func(name string) reg.Register { return Load(run.Field(name), GP64()) }
	sums := make([]reg.VecVirtual, rows*panels)
	for i := range sums {
		sums[i] = ZMM()
		VPXORD(sums[i], sums[i], sums[i])
	}
	// One pointer serves three rows, or three panels, through scaled indexes.
	threes := func(first, stride reg.Register, count int) ([]reg.Register, func(int) Mem) {
		pointers := []reg.Register{first}
		for len(pointers)*3 < count {
			next := GP64()
			LEAQ(Mem{Base: pointers[len(pointers)-1], Index: stride, Scale: 2}, next)
			ADDQ(stride, next)
			pointers = append(pointers, next)
		}
		return pointers, func(i int) Mem {
			if i%3 == 0 {
				return at(pointers[i/3], 0)
			}
			return at(pointers[i/3], 0).Idx(stride, uint8(i%3))
		}
	}
	a, value := threes(load("a"), load("aStride"), rows)
	b, panel := threes(load("b"), load("bStep"), panels)
	countDown(load("depth"), 1, func() {
		weights := make([]reg.VecVirtual, panels)
		for i := range weights {
			weights[i] = ZMM()
			VMOVUPS(panel(i), weights[i])
		}
		for row := range rows {
			factor := ZMM()
			VBROADCASTSS(value(row), factor)
			for i, weight := range weights {
				VFMADD231PS(weight, factor, sums[row*panels+i])
			}
		}
		advance(4, a...)
		advance(panelBytes, b...)
	})
	for _, name := range []string{"base", "extra", "c"} {
		p, stride := load(name), load(name+"Stride")
		TESTQ(p, p)
		JE(LabelRef("after_" + name))
		for i, sum := range sums {
			if place := at(p, i%panels*panelBytes); name == "c" {
				VMOVUPS(sum, place)
			} else {
				VADDPS(place, sum, sum)
			}
			if i%panels == panels-1 {
				ADDQ(stride, p)
			}
		}
		Label("after_" + name)
	}
	finish()
}
