package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// form is an instruction set that kernels are written out for. A kernel is described once, on values of 16 lanes. A
// value is one AVX-512 register or two of AVX2, so every form does the same sums in the same order, and only this file
// knows their instructions apart.
type form struct {
	name string
	// parts is the number of registers in a value.
	parts int
	// roomy says that there is room for 32 values, and so for larger tiles.
	roomy bool
	vnni  bool
	// onStack keeps every value in memory. That gives AVX2 the room to rehearse the larger tiles, for tests.
	onStack bool

	constants constants
	entries   []string
}

var (
	avx2      = &form{name: "AVX2", parts: 2}
	avx512    = &form{name: "AVX512", parts: 1, roomy: true}
	vnni      = &form{name: "VNNI", parts: 1, roomy: true, vnni: true}
	rehearsal = &form{name: "Rehearsal", parts: 2, roomy: true, onStack: true}
)

// valueLanes is the number of lanes in a value.
const valueLanes = 16

// value has an operand for each part, or one that serves all parts.
type value []Op

func (v value) part(i int) Op { return v[i%len(v)] }

type instruction = func(...Op)

// kernel starts a function, and enters it in the form's table under the given field.
func (f *form) kernel(field, signature string) {
	name := strings.NewReplacer(".", "_", "[", "", "]", "").Replace(field) + f.name
	f.entries = append(f.entries, fmt.Sprintf("k.%s = %s", field, name))
	if f.onStack {
		TEXT(name, 0, signature) // its frame is too large to do without a check of the stack
	} else {
		TEXT(name, NOSPLIT, signature)
	}
	f.constants = loadConstants()
}

func (f *form) register() Op {
	switch {
	case f.onStack:
		return AllocLocal(vectorBytes)
	case f.parts == 1:
		return ZMM()
	}
	return YMM()
}

// fresh returns a value with any content.
func (f *form) fresh() value {
	v := make(value, f.parts)
	for i := range v {
		v[i] = f.register()
	}
	return v
}

// memory returns the value that lies at an address.
func (f *form) memory(address Mem) value {
	v := make(value, f.parts)
	for i := range v {
		v[i] = address.Offset(i * vectorBytes)
	}
	return v
}

// row returns a row of the panel that p points to.
func (f *form) row(p reg.Register, row int) value { return f.memory(at(p, row*panelBytes)) }

func (f *form) constant(number float32) value { return value{f.constants.of(number)} }
func (f *form) bits(bits uint32) value        { return value{f.constants.bits(bits)} }
func immediate(number uint8) value            { return value{U8(number)} }

func addressOf(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	check(err)
	return resolved.Addr
}

// given returns an argument of type Lanes, and returned such a result.
func (f *form) given(name string) value  { return f.inFrame(Param(name)) }
func (f *form) returned(index int) value { return f.inFrame(ReturnIndex(index)) }

func (f *form) inFrame(array gotypes.Component) value {
	v := make(value, f.parts)
	for i := range v {
		v[i] = addressOf(array.Index(i * lanes))
	}
	return v
}

// do emits an instruction for each part. As in Go's assembler, the result is the last operand.
func (f *form) do(op instruction, operands ...value) {
	parts := 0
	for _, v := range operands {
		parts = max(parts, len(v))
	}
	for i := range parts {
		own := make([]Op, len(operands))
		for j, v := range operands {
			own[j] = v.part(i)
		}
		f.emit(op, own...)
	}
}

// emit is for one part.
func (f *form) emit(op instruction, operands ...Op) {
	if !f.onStack {
		op(operands...)
		return
	}
	registers := make([]Op, len(operands))
	for i, operand := range operands {
		registers[i] = YMM()
		VMOVUPS(operand, registers[i])
	}
	op(registers...)
	VMOVUPS(registers[len(operands)-1], operands[len(operands)-1])
}

// get is do with a fresh value for the result. If all operands have one part for all, so has the result.
func (f *form) get(op instruction, operands ...value) value {
	result := value{f.register()}
	for _, v := range operands {
		if len(v) > len(result) {
			result = f.fresh()
		}
	}
	f.do(op, append(operands, result)...)
	return result
}

// load returns a copy whose parts can change apart.
func (f *form) load(from value) value {
	v := f.fresh()
	f.store(from, v)
	return v
}

func (f *form) store(from, to value) { f.do(VMOVUPS, from, to) }

// splat returns the 32 bits at an address in every lane.
func (f *form) splat(address Mem) value {
	v := value{f.register()}
	if !f.onStack {
		VBROADCASTSS(address, v[0])
		return v
	}
	through := YMM()
	VBROADCASTSS(address, through)
	VMOVUPS(through, v[0])
	return v
}

// splatCount returns an integer as a float in every lane.
func (f *form) splatCount(count reg.Register) value {
	place := AllocLocal(8)
	MOVQ(count, place)
	return f.get(VCVTDQ2PS, f.splat(place))
}

// storeFirst stores a value's first lane.
func storeFirst(v value, address Mem) { VMOVSS(v[0].(reg.VecVirtual).AsX(), address) }

// fold combines all lanes by op, and returns the result in every lane.
func (f *form) fold(op instruction, v value) value {
	const swapHalves, swapNeighbours = 0x4e, 0xb1
	total, other := f.register(), f.register()
	if f.parts == 1 {
		VSHUFF32X4(U8(swapHalves), v[0], v[0], other)
		op(other, v[0], total)
		VSHUFF32X4(U8(swapNeighbours), total, total, other)
	} else {
		op(v[1], v[0], total)
		VPERM2F128(U8(1), total, total, other)
	}
	op(other, total, total)
	for _, swap := range []U8{swapHalves, swapNeighbours} {
		VPERMILPS(swap, total, other)
		op(other, total, total)
	}
	return value{total}
}

// storeInt16 stores 16 integers in 32 bytes.
func (f *form) storeInt16(v value, address Mem) {
	if f.parts == 1 {
		VPMOVSDW(v[0], address)
		return
	}
	VMOVDQU(packInOrder(v), address)
}

// toBytes returns 16 integers, each plus 128, in 16 bytes.
func (f *form) toBytes(v value) Op {
	bytes := XMM()
	if f.parts == 1 {
		VPMOVSDB(v[0], bytes)
	} else {
		words := packInOrder(v)
		VEXTRACTI128(U8(1), words, bytes)
		VPACKSSWB(bytes, words.AsX(), bytes)
	}
	VXORPS(f.constants.bits(0x80808080), bytes, bytes)
	return bytes
}

func packInOrder(v value) reg.VecVirtual {
	words := YMM()
	VPACKSSDW(v[1], v[0], words)
	VPERMQ(U8(0b11_01_10_00), words, words)
	return words
}

// addMultiples adds each column, times the 32 bits at an address, to its sum. AVX-512 can spread those bits within
// the multiplication, which saves an instruction where only one column needs them.
func (f *form) addMultiples(kind operands, address Mem, columns, sums []value) {
	spreads := f.parts == 1 && len(columns) == 1
	switch {
	case spreads && kind == floats:
		VFMADD231PS_BCST(address, columns[0][0], sums[0][0])
		return
	case spreads && f.vnni:
		VPDPWSSD_BCST(address, columns[0][0], sums[0][0])
		return
	}
	factor := f.splat(address)
	for i, column := range columns {
		if kind == pairs {
			f.addPairProducts(column, factor, sums[i])
		} else {
			f.do(VFMADD231PS, column, factor, sums[i])
		}
	}
}

// addPairProducts adds to each lane the products of its two int16 in a and b.
func (f *form) addPairProducts(a, b, sum value) {
	if f.vnni {
		f.do(VPDPWSSD, a, b, sum)
		return
	}
	product := f.register()
	for i := range sum {
		f.emit(VPMADDWD, a.part(i), b.part(i), product)
		f.emit(VPADDD, product, sum[i], sum[i])
	}
}

// addByteProducts adds to each lane the products of eight signed weights with eight unsigned levels.
// Without VNNI, four products meet in 16 bits on the way, for which the weights' scale leaves room.
func (f *form) addByteProducts(weights, levels [2]value, ones, sum value) {
	if f.vnni {
		f.do(VPDPBUSD, weights[0], levels[0], sum)
		f.do(VPDPBUSD, weights[1], levels[1], sum)
		return
	}
	first, second := f.register(), f.register()
	for i := range sum {
		f.emit(VPMADDUBSW, weights[0].part(i), levels[0].part(i), first)
		f.emit(VPMADDUBSW, weights[1].part(i), levels[1].part(i), second)
		f.emit(VPADDW, second, first, first)
		f.emit(VPMADDWD, ones.part(i), first, first)
		f.emit(VPADDD, first, sum[i], sum[i])
	}
}

// zero returns a fresh value of zeros.
func (f *form) zero() value {
	v := f.fresh()
	f.do(VXORPS, v, v, v)
	return v
}

// eachRow visits as many rows as count has values for, up to most at a time, and moves the pointers on past them.
func eachRow(count reg.Register, most int, pointers []reg.Register, visit func(rows int)) {
	steps := []int{most, 1}
	if most == 1 {
		steps = steps[1:]
	}
	for _, rows := range steps {
		countDown(count, rows*valueLanes, func() {
			visit(rows)
			advance(rows*panelBytes, pointers...)
		})
	}
}

func pointers(each ...reg.Register) []reg.Register { return each }

// sumRows adds up what accumulate makes of count values from p on, lane by lane. Two sums hide the additions' latency.
func (f *form) sumRows(p, count reg.Register, accumulate func(row, sum value)) value {
	sums, p := [2]value{f.zero(), f.zero()}, copyOf(p)
	eachRow(copyOf(count), 2, pointers(p), func(rows int) {
		for i := range rows {
			accumulate(f.row(p, i), sums[i])
		}
	})
	return f.get(VADDPS, sums[1], sums[0])
}

// spill returns a copy on the stack, for a loop that needs all of the registers. The copy is aligned, since a value
// that straddled two cache lines would be read at half the rate.
func (f *form) spill(v value) value {
	place := GP64()
	LEAQ(AllocLocal(2*panelBytes).Offset(panelBytes-1), place)
	ANDQ(I8(-panelBytes), place)
	f.store(f.load(v), f.row(place, 0))
	return f.row(place, 0)
}
