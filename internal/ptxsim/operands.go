package ptxsim

import (
	"regexp"
	"strconv"
	"strings"
)

var specialRegister = regexp.MustCompile(`^%(laneid|(tid|ntid|ctaid|nctaid)\.[xyz])$`)

// decoding is one instruction on its way to a closure. Each method that takes an operand consumes it.
// Immediates, symbols and special registers all become ordinary registers that start with their value.
type decoding struct {
	*parser
	in       *instruction
	opcode   string
	operands []string
}

func intern[K comparable](k *Kernel, registers map[K]int, key K) int {
	if _, known := registers[key]; !known {
		registers[key] = k.registers
		k.registers++
	}
	return registers[key]
}

func (p *parser) register(name string) int {
	if name != "_" && !p.declared[name] && !p.declared[strings.TrimRight(name, "0123456789")] {
		fail("unknown register %q", name)
	}
	return intern(p.kernel, p.registers, name)
}

func (p *parser) constant(value uint64) int { return intern(p.kernel, p.kernel.constants, value) }

func literal(text string) (uint64, bool) {
	if digits, isFloat := strings.CutPrefix(strings.ToLower(text), "0f"); isFloat {
		text = "0x" + digits
	}
	digits, negative := strings.CutPrefix(strings.TrimSuffix(text, "U"), "-")
	value, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		value = -value
	}
	return value, err == nil
}

func (p *parser) value(text string) int {
	if address, isSymbol := p.symbols[text]; isSymbol {
		return p.constant(address)
	}
	if value, ok := literal(text); ok {
		return p.constant(value)
	}
	if specialRegister.MatchString(text) {
		return intern(p.kernel, p.kernel.specials, text)
	}
	return p.register(text)
}

func (d *decoding) next() string {
	if len(d.operands) == 0 {
		fail("too few operands")
	}
	text := strings.TrimSpace(d.operands[0])
	d.operands = d.operands[1:]
	return text
}

func (d *decoding) destination() int { return d.register(d.next()) }
func (d *decoding) source() int      { return d.value(d.next()) }

func (d *decoding) immediate() uint64 {
	value, ok := literal(d.next())
	if !ok {
		fail("an operand must be a number")
	}
	return value
}

// vector takes a list in braces, or a single operand as a list of one.
func (d *decoding) vector(count int, resolve func(string) int) (registers []int) {
	for text := range strings.SplitSeq(strings.Trim(d.next(), "{}"), ",") {
		registers = append(registers, resolve(strings.TrimSpace(text)))
	}
	if len(registers) != count {
		fail("a vector must have %d parts", count)
	}
	return registers
}

// address is [base] or [base+offset].
type address struct {
	base   int
	offset uint64
}

func (a address) of(w *warp, lane int) uint64 { return w.registers[a.base][lane] + a.offset }

func (d *decoding) address() address {
	text := strings.ReplaceAll(d.next(), " ", "")
	base, displacement, displaced := strings.Cut(strings.Trim(text, "[]"), "+")
	offset, ok := literal(displacement)
	if !strings.HasPrefix(text, "[") || displaced && !ok {
		fail("%q is no address", text)
	}
	return address{d.value(base), offset}
}
