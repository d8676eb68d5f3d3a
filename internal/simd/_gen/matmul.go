package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Six rows of two vectors keep both FMA pipes busy and leave four registers for the operands.
const (
	tileRows = 6
	unroll   = 4
)

// matMul emits the kernel for a run of tiles of the given height. See tileRun for its contract.
func matMul(rows int) {
	function(fmt.Sprintf("tiles%dAVX2", rows))
	run := Dereference(Param("run"))
	field := func(name string) Mem {
		resolved, err := run.Field(name).Resolve()
		if err != nil {
			panic(err)
		}
		return resolved.Addr
	}
	load := func(name string) reg.Register { return Load(run.Field(name), GP64()) }
	eachRow := func(name string, visit func(row int, p reg.Register)) {
		p := load(name)
		for row := range rows {
			visit(row, p)
			if row+1 < rows {
				ADDQ(field(name+"Stride"), p)
			}
		}
	}
	ifPresent := func(name, label string, body func()) {
		CMPQ(field(name), I8(0))
		JE(LabelRef(label))
		body()
		Label(label)
	}
	prefetch := func(_ int, p reg.Register) { PREFETCHT0(at(p, 0)) }
	sums := vectors(2 * rows)
	accumulate := func(row int, p reg.Register) {
		VADDPS(at(p, 0), sums[2*row], sums[2*row])
		VADDPS(at(p, vectorBytes), sums[2*row+1], sums[2*row+1])
	}

	countDown(load("count"), 1, func() {
		eachRow("c", prefetch)
		ifPresent("extra", "prefetched", func() { eachRow("extra", prefetch) })
		for _, sum := range sums {
			VXORPS(sum, sum, sum)
		}
		multiply(sums, load("a"), load("aStride"), load("b"), load("depth"))
		ifPresent("base", "based", func() { eachRow("base", accumulate) })
		ifPresent("extra", "summed", func() { eachRow("extra", accumulate) })
		eachRow("c", func(row int, p reg.Register) { storeVectors(p, sums[2*row:2*row+2]) })
		for _, name := range []string{"a", "b", "c", "base", "extra"} {
			ADDQ(load(name+"Step"), field(name))
		}
	})
	finish()
}

func multiply(sums []reg.VecVirtual, upper, stride, b, depth reg.Register) {
	rows := len(sums) / 2
	halves := []reg.Register{upper}
	if rows > 3 {
		lower := GP64()
		LEAQ(Mem{Base: upper, Index: stride, Scale: 2}, lower)
		ADDQ(stride, lower)
		halves = append(halves, lower)
	}
	for _, steps := range []int{unroll, 1} {
		countDown(depth, steps, func() {
			for k := range steps {
				left, right := YMM(), YMM()
				VMOVUPS(at(b, k*panelBytes), left)
				VMOVUPS(at(b, k*panelBytes+vectorBytes), right)
				for row := range rows {
					source := at(halves[row/3], 4*k)
					if row%3 > 0 {
						source = source.Idx(stride, uint8(row%3))
					}
					value := YMM()
					VBROADCASTSS(source, value)
					VFMADD231PS(left, value, sums[2*row])
					VFMADD231PS(right, value, sums[2*row+1])
				}
			}
			advance(4*steps, halves...)
			advance(steps*panelBytes, b)
		})
	}
}

// transpose emits a kernel that turns a strip of 8 rows, block after block, into 8 columns.
func transpose() {
	function("transposeStripAVX2")
	dst, dstStride := argument("dst"), argument("dstStride")
	src, srcStride := argument("src"), argument("srcStride")
	countDown(argument("blocks"), 1, func() {
		for half := range 2 {
			// Loading rows i and i+4 into one vector leaves only in-lane shuffles to do.
			rows := vectors(4)
			p := copyOf(src)
			for i, row := range rows {
				VMOVUPS(at(p, 16*half), row.AsX())
				VINSERTF128(U8(1), at(p, 16*half).Idx(srcStride, 4), row, row)
				if i < 3 {
					ADDQ(srcStride, p)
				}
			}
			for _, unpack := range []func(a, b, out Op){
				func(a, b, out Op) { VUNPCKLPS(a, b, out) },
				func(a, b, out Op) { VUNPCKHPS(a, b, out) },
			} {
				top, bottom := YMM(), YMM()
				unpack(rows[1], rows[0], top)
				unpack(rows[3], rows[2], bottom)
				for _, pick := range []U8{0x44, 0xee} {
					column := YMM()
					VSHUFPS(pick, bottom, top, column)
					VMOVUPS(column, at(dst, 0))
					ADDQ(dstStride, dst)
				}
			}
		}
		advance(vectorBytes, src)
	})
	finish()
}
