package ptxsim

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	ignored     = regexp.MustCompile(`(?m)//.*|^\s*\.(loc|file|version|address_size)\b.*|/\*(?s:.*?)\*/|\.section\s(?s:.*)`)
	targetLine  = regexp.MustCompile(`\.target sm_(\d+)\w*`)
	entryHeader = regexp.MustCompile(`^(?:\.visible\s+)?\.entry\s+(\w+)\s*\(([^)]*)\)([^{]*)\{`)
	threadLimit = regexp.MustCompile(`\.(?:maxntid|reqntid)\s+(\d+)`)
	variable    = regexp.MustCompile(`^(\.extern\s+)?\.(?:param|shared)\s+(?:\.align\s+(\d+)\s+)?\.[bsuf](8|16|32|64)\s+(?:\.ptr\s*\.global\s*\.align\s+\d+\s+)?([\w$]+)(?:\[(\d*)\])?$`)
	label       = regexp.MustCompile(`^([\w$]+):`)
	operandText = regexp.MustCompile(`\{[^}]*\}|[^,\s][^,]*`)
)

// parser holds the names that a kernel can use.
type parser struct {
	kernel    *Kernel
	statement string
	dynamic   []string // the module's names for dynamic shared memory
	symbols   map[string]uint64
	declared  map[string]bool // registers, and the prefixes of numbered ones
	registers map[string]int
	labels    map[string]int
}

// Parse decodes every instruction of every kernel, whether or not it would ever run.
func Parse(text string) (_ *Module, err error) {
	p := &parser{}
	defer catch(&err, func() string { return strconv.Quote(p.statement) })
	text = ignored.ReplaceAllString(text, "")
	target := targetLine.FindStringSubmatch(text)
	if target == nil {
		fail("there is no .target")
	}
	m := &Module{Target: number(target[1]), Kernels: map[string]*Kernel{}}
	text = strings.Replace(text, target[0], "", 1)
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		if header := entryHeader.FindStringSubmatch(text); header != nil {
			text = p.entry(header[1], header[2], header[3], text[len(header[0]):])
			m.Kernels[p.kernel.Name] = p.kernel
			continue
		}
		p.statement, text, _ = strings.Cut(text, ";")
		if strings.HasPrefix(p.statement, ".global") {
			continue // its name stays unknown, so any use of it fails
		}
		parts := variable.FindStringSubmatch(p.statement)
		if parts == nil || parts[1] == "" {
			fail("unknown declaration")
		}
		p.dynamic = append(p.dynamic, parts[4])
	}
	return m, nil
}

func number(text string) int {
	value, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		fail("%q is no size", text)
	}
	return int(value)
}

func alignUp(value, multiple int) int { return (value + multiple - 1) / multiple * multiple }

// place gives a parameter or a shared variable the next address in its space.
func (p *parser) place(declaration string, used *int) {
	parts := variable.FindStringSubmatch(strings.TrimSpace(declaration))
	if parts == nil {
		fail("unknown declaration %q", declaration)
	}
	size := number(parts[3]) / 8
	*used = alignUp(*used, max(size, number(cmp.Or(parts[2], "1"))))
	p.symbols[parts[4]] = uint64(*used)
	*used += size * number(cmp.Or(parts[5], "1"))
}

// entry returns the text after the kernel.
func (p *parser) entry(name, params, limits, text string) string {
	p.kernel = &Kernel{Name: name, maxThreads: 1024, constants: map[uint64]int{}, specials: map[string]int{}}
	p.symbols, p.declared, p.registers, p.labels = map[string]uint64{}, map[string]bool{}, map[string]int{}, map[string]int{}
	for _, param := range operandText.FindAllString(params, -1) {
		p.place(param, &p.kernel.ParamBytes)
	}
	if limit := threadLimit.FindStringSubmatch(limits); limit != nil {
		p.kernel.maxThreads = number(limit[1])
	}
	statements, text := p.body(text)
	for _, name := range p.dynamic {
		p.symbols[name] = uint64(alignUp(p.kernel.StaticShared, 128))
	}
	for _, p.statement = range append(statements, "ret") {
		p.kernel.code = append(p.kernel.code, p.instruction())
	}
	return text
}

// body takes in declarations and labels, and returns the instructions. Nested scopes share one set of names.
func (p *parser) body(text string) (statements []string, rest string) {
	for depth := 1; depth > 0; {
		if text = strings.TrimSpace(text); text == "" {
			fail("the kernel has no end")
		}
		if brace := strings.IndexByte("}{", text[0]); brace >= 0 {
			depth, text = depth+2*brace-1, text[1:]
			continue
		}
		if name := label.FindStringSubmatch(text[:min(len(text), 100)]); name != nil {
			p.labels[name[1]], text = len(statements), text[len(name[0]):]
			continue
		}
		p.statement, text, _ = strings.Cut(text, ";")
		switch fields := strings.Fields(strings.ReplaceAll(p.statement, ",", " ")); {
		case len(fields) == 0 || fields[0] == ".pragma":
		case fields[0] == ".reg":
			for _, name := range fields[1:] {
				name, _, _ = strings.Cut(name, "<")
				p.declared[name] = true
			}
		case fields[0] == ".shared":
			p.place(p.statement, &p.kernel.StaticShared)
		default:
			statements = append(statements, strings.Join(strings.Fields(p.statement), " "))
		}
	}
	return statements, text
}

func (p *parser) instruction() instruction {
	in, text := instruction{text: p.statement, guard: -1}, p.statement
	if guard, rest, _ := strings.Cut(text, " "); strings.HasPrefix(guard, "@") {
		name, negated := strings.CutPrefix(guard[1:], "!")
		in.guard, in.negated, text = p.register(name), negated, rest
	}
	opcode, rest, _ := strings.Cut(text, " ")
	d := decoding{parser: p, in: &in, opcode: opcode, operands: operandText.FindAllString(rest, -1)}
	if !d.control() && !d.arithmetic() && !d.memory() && !d.collective() {
		fail("unknown instruction")
	}
	if len(d.operands) > 0 {
		fail("too many operands")
	}
	return in
}
