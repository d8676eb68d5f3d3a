package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// With AVX2, six rows of a panel keep both multipliers busy and leave four registers for the operands.
// Package simd's tiles_amd64.go has the same numbers.
const (
	tileRows   = 6
	tallRows   = 12
	widePanels = 4
)

// operands says what each 32 bits of a product's operands hold. Its text is the field of the form's table.
type operands string

const (
	floats operands = "floats"
	pairs  operands = "pairs" // of int16
)

func (f *form) tiles(kind operands) {
	for rows := 1; rows <= tileRows && !f.onStack; rows++ {
		f.tile(kind, fmt.Sprintf("rows[%d]", rows), rows, 1)
	}
	if f.roomy {
		f.tile(kind, "tall", tallRows, 1)
		f.tile(kind, "wide", tileRows, widePanels)
	}
}

// strided addresses rows, or panels, that lie a stride apart. One pointer serves three, through scaled indexes.
type strided struct {
	pointers []reg.Register
	stride   reg.Register
}

func newStrided(first, stride reg.Register, count int) strided {
	s := strided{pointers(first), stride}
	for 3*len(s.pointers) < count {
		next := GP64()
		LEAQ(Mem{Base: s.pointers[len(s.pointers)-1], Index: stride, Scale: 2}, next)
		ADDQ(stride, next)
		s.pointers = append(s.pointers, next)
	}
	return s
}

func (s strided) at(i, offset int) Mem {
	if i%3 == 0 {
		return at(s.pointers[i/3], offset)
	}
	return at(s.pointers[i/3], offset).Idx(s.stride, uint8(i%3))
}

func runField(name string) Mem         { return addressOf(Param("run").Field(name)) }
func fromRun(name string) reg.Register { return Load(Param("run").Field(name), GP64()) }

// tile emits the kernel for a run of tiles of one shape. See tileRun for its contract.
func (f *form) tile(kind operands, shape string, rows, panels int) {
	f.kernel(string(kind)+"."+shape, "func(run tileRun)")
	sums := make([]value, rows*panels)
	eachSum := func(matrix string, visit func(sum value, place Mem)) {
		p, stride := fromRun(matrix), fromRun(matrix+"Stride")
		for i, sum := range sums {
			if i > 0 && i%panels == 0 {
				ADDQ(stride, p)
			}
			visit(sum, at(p, i%panels*panelBytes))
		}
	}
	ifPresent := func(matrix, purpose string, visit func(sum value, place Mem)) {
		CMPQ(runField(matrix), I8(0))
		JE(LabelRef(matrix + purpose))
		eachSum(matrix, visit)
		Label(matrix + purpose)
	}
	prefetch := func(_ value, place Mem) { PREFETCHT0(place) }
	accumulate := func(sum value, place Mem) { f.do(VADDPS, f.memory(place), sum, sum) }
	stepped := []string{"a", "b", "c", "base", "extra"}

	countDown(fromRun("count"), 1, func() {
		eachSum("c", prefetch)
		ifPresent("extra", "Fetched", prefetch)
		prefetchAhead()
		for i := range sums {
			sums[i] = f.zero()
		}
		f.multiply(kind, sums, panels)
		if kind == pairs {
			f.applyScales(sums, panels)
			stepped = append(stepped, "aScales", "bScales")
		}
		ifPresent("base", "Added", accumulate)
		ifPresent("extra", "Added", accumulate)
		eachSum("c", func(sum value, place Mem) { f.store(sum, f.memory(place)) })
		for _, name := range stepped {
			ADDQ(fromRun(name+"Step"), runField(name))
		}
	})
	finish()
}

func prefetchAhead() {
	p := fromRun("ahead")
	countDown(fromRun("aheadLines"), 1, func() {
		PREFETCHT1(at(p, 0))
		advance(panelBytes, p)
	})
	MOVQ(p, runField("ahead"))
}

func (f *form) multiply(kind operands, sums []value, panels int) {
	rows, depth := len(sums)/panels, fromRun("depth")
	a, b := newStrided(fromRun("a"), fromRun("aStride"), rows), newStrided(fromRun("b"), fromRun("bStride"), panels)
	unrolled := []int{4, 1}
	if f.roomy {
		unrolled = []int{2, 1}
	}
	for _, steps := range unrolled {
		countDown(depth, steps, func() {
			for k := range steps {
				columns := make([]value, panels)
				for i := range columns {
					columns[i] = f.load(f.memory(b.at(i, k*panelBytes)))
				}
				for row := range rows {
					f.addMultiples(kind, a.at(row, 4*k), columns, sums[row*panels:])
				}
			}
			advance(4*steps, a.pointers...)
			advance(steps*panelBytes, b.pointers...)
		})
	}
}

// applyScales turns integer sums into floats.
func (f *form) applyScales(sums []value, panels int) {
	ofRows, ofColumns := fromRun("aScales"), fromRun("bScales")
	columns := make([]value, panels)
	for i := range columns {
		columns[i] = f.load(f.row(ofColumns, i))
	}
	for row := range len(sums) / panels {
		scale := f.splat(at(ofRows, 4*row))
		for i, sum := range sums[row*panels:][:panels] {
			f.do(VCVTDQ2PS, sum, sum)
			f.do(VMULPS, columns[i], sum, sum)
			f.do(VMULPS, scale, sum, sum)
		}
	}
}
