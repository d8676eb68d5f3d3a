package ptxsim

import (
	"strings"
	"sync"
)

// operation works on every lane at once. Lanes that are not running may hold anything, so it never fails.
type operation struct {
	sources int
	apply   func(out *lanes, in *[4]*lanes)
}

// table is keyed by whole opcodes, so that an unknown modifier is an unknown instruction.
type table map[string]operation

var operations = sync.OnceValue(func() table {
	t := table{}
	addIntegers[uint16, int16](t, "16")
	addIntegers[uint32, int32](t, "32")
	addIntegers[uint64, int64](t, "64")
	t.addBitFields()
	t.addPredicates()
	t.addFloats()
	t.addConversions()
	return t
})

// add files one operation under each of the opcodes, which spaces separate.
func (t table) add(opcodes string, op operation) {
	for opcode := range strings.FieldsSeq(opcodes) {
		t[opcode] = op
	}
}

func unary(f func(a uint64) uint64) operation {
	return operation{1, func(out *lanes, in *[4]*lanes) {
		for i, a := range in[0] {
			out[i] = f(a)
		}
	}}
}

func binaryOp(f func(a, b uint64) uint64) operation {
	return operation{2, func(out *lanes, in *[4]*lanes) {
		a, b := in[0], in[1]
		for i := range out {
			out[i] = f(a[i], b[i])
		}
	}}
}

func ternary(f func(a, b, c uint64) uint64) operation {
	return operation{3, func(out *lanes, in *[4]*lanes) {
		a, b, c := in[0], in[1], in[2]
		for i := range out {
			out[i] = f(a[i], b[i], c[i])
		}
	}}
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func (t table) addPredicates() {
	t.add("mov.pred", unary(func(a uint64) uint64 { return a & 1 }))
	t.add("not.pred", unary(func(a uint64) uint64 { return ^a & 1 }))
	t.add("and.pred", binaryOp(func(a, b uint64) uint64 { return a & b & 1 }))
	t.add("or.pred", binaryOp(func(a, b uint64) uint64 { return (a | b) & 1 }))
	t.add("xor.pred", binaryOp(func(a, b uint64) uint64 { return (a ^ b) & 1 }))
}

func (d *decoding) arithmetic() bool {
	if half := map[string]int{"mov.b32": 16, "mov.b64": 32}[d.opcode]; half > 0 && strings.Contains(d.statement, "{") {
		d.moveHalves(half)
		return true
	}
	op, known := operations()[d.opcode]
	if !known {
		return false
	}
	out, sources := d.destination(), [4]int{}
	for i := range op.sources {
		sources[i] = d.source()
	}
	d.compute(op, out, sources)
	return true
}

func (d *decoding) compute(op operation, out int, sources [4]int) {
	d.in.run = func(w *warp, mask uint32) {
		r := w.registers
		w.operands = [4]*lanes{&r[sources[0]], &r[sources[1]], &r[sources[2]], &r[sources[3]]}
		if mask == allLanes {
			op.apply(&r[out], &w.operands)
			return
		}
		op.apply(&w.scratch, &w.operands)
		eachLane(mask, func(lane int) { r[out][lane] = w.scratch[lane] })
	}
}

// moveHalves joins two halves into a register, or splits one. The low half comes first.
func (d *decoding) moveHalves(bits int) {
	low := uint64(1)<<bits - 1
	if len(d.operands) == 0 || !strings.HasPrefix(d.operands[0], "{") {
		out, halves := d.destination(), d.vector(2, d.value)
		d.compute(binaryOp(func(a, b uint64) uint64 { return a&low | b&low<<bits }), out, [4]int{halves[0], halves[1]})
		return
	}
	halves, whole := d.vector(2, d.register), d.source()
	d.in.run = func(w *warp, mask uint32) {
		eachLane(mask, func(lane int) {
			value := w.registers[whole][lane]
			w.registers[halves[0]][lane], w.registers[halves[1]][lane] = value&low, value>>bits&low
		})
	}
}
