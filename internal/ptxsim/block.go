package ptxsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxSteps, for one block, turns an endless loop into an error.
const maxSteps = 1 << 28

type flow uint8

const (
	plain flow = iota
	// together marks an instruction that the whole warp must reach before any lane goes on.
	together
	barrier
	branch
	exit
)

type instruction struct {
	text    string
	guard   int // a predicate register, or -1
	negated bool
	flow    flow
	target  int
	run     func(w *warp, mask uint32)
}

// path is some lanes of a warp, and their next instruction.
type path struct {
	next  int
	lanes uint32
}

type warp struct {
	*block
	index     int
	registers []lanes
	paths     []path
	copies    copyQueue
	// synced is when the warp's lanes last waited for each other, on the block's clock.
	synced uint32
}

// block runs each warp as far as the next barrier in turn. Races show in the shadow, whatever that order.
type block struct {
	kernel   *Kernel
	launch   Launch
	global   *Memory
	stats    *Stats
	shared   sharedMemory
	warps    []*warp
	position [3]int
	steps    int
	current  *instruction
	scratch  lanes
	operands [4]*lanes
	product  [3][256]float32
}

// Run executes the kernel, and adds to stats.
func (k *Kernel) Run(global *Memory, launch Launch, stats *Stats) (err error) {
	b := &block{kernel: k, launch: launch, global: global, stats: stats, current: &instruction{text: "launch"}}
	defer catch(&err, func() string { return fmt.Sprintf("%s, block %v, %q", k.Name, b.position, b.current.text) })
	grid := launch.Grid
	switch {
	case len(launch.Params) != k.ParamBytes:
		fail("it got %d bytes of arguments, and takes %d", len(launch.Params), k.ParamBytes)
	case launch.Threads < 1 || launch.Threads > k.maxThreads || launch.Threads%warpSize != 0:
		fail("it cannot have %d threads", launch.Threads)
	case slices.Min(grid[:]) < 1 || grid[0] >= 1<<31 || max(grid[1], grid[2]) >= 1<<16:
		fail("no grid can be %v", grid)
	}
	b.allocate()
	stats.Launches++
	for _, index := range launch.Blocks {
		b.run(index)
	}
	for index := 0; launch.Blocks == nil && index < grid[0]*grid[1]*grid[2]; index++ {
		b.run(index)
	}
	return nil
}

func (b *block) allocate() {
	size := b.kernel.StaticShared
	if b.launch.DynamicShared > 0 {
		size = alignUp(size, 128) + b.launch.DynamicShared
	}
	b.shared = newSharedMemory(size)
	for index := range b.launch.Threads / warpSize {
		w := &warp{block: b, index: index, registers: make([]lanes, b.kernel.registers)}
		for value, register := range b.kernel.constants {
			for lane := range warpSize {
				w.registers[register][lane] = value
			}
		}
		b.warps = append(b.warps, w)
	}
}

func (w *warp) special(name string, lane int) int {
	name, axis, _ := strings.Cut(name, ".")
	values := [3]int{lane}
	switch name {
	case "%tid":
		values[0] += w.index * warpSize
	case "%ntid":
		values = [3]int{w.launch.Threads, 1, 1}
	case "%ctaid":
		values = w.position
	case "%nctaid":
		values = w.launch.Grid
	}
	return values[strings.Index("xyz", axis)]
}

func (b *block) run(index int) {
	grid := b.launch.Grid
	b.position, b.steps = [3]int{index % grid[0], index / grid[0] % grid[1], index / grid[0] / grid[1]}, 0
	b.shared.reset()
	for _, w := range b.warps {
		w.paths, w.copies, w.synced = append(w.paths[:0], path{0, allLanes}), copyQueue{}, 0
		for name, register := range b.kernel.specials {
			for lane := range warpSize {
				w.registers[register][lane] = uint64(w.special(name, lane))
			}
		}
	}
	for running := true; running; b.shared.synced = b.shared.tick() {
		running = false
		for _, w := range b.warps {
			running = w.runToBarrier() || running
		}
	}
	b.stats.Instructions += int64(b.steps)
}

// runToBarrier reports whether the warp has more to do.
func (w *warp) runToBarrier() bool {
	for len(w.paths) > 0 {
		p := &w.paths[0]
		if len(w.paths) > 1 {
			p = w.pick()
		}
		in := &w.kernel.code[p.next]
		if w.current, w.steps = in, w.steps+1; w.steps > maxSteps {
			fail("the block does not end")
		}
		mask := p.lanes & w.guarded(in)
		p.next++
		switch {
		case mask == 0:
		case in.flow == plain:
			in.run(w, mask)
		case in.flow == branch && mask == p.lanes:
			p.next = in.target
		case in.flow == branch:
			p.lanes &^= mask
			w.paths = append(w.paths, path{in.target, mask})
		case in.flow == exit:
			p.lanes &^= mask
			w.paths = slices.DeleteFunc(w.paths, func(p path) bool { return p.lanes == 0 })
		case mask != allLanes:
			fail("only lanes %#x of warp %d take part", mask, w.index)
		case in.flow == barrier:
			return true
		default:
			in.run(w, mask)
		}
	}
	return false
}

func (w *warp) guarded(in *instruction) (mask uint32) {
	if in.guard < 0 {
		return allLanes
	}
	for lane, value := range &w.registers[in.guard] {
		mask |= uint32(value&1) << lane
	}
	if in.negated {
		return ^mask
	}
	return mask
}

// pick joins paths that have met, and takes the earliest that is not waiting for the others.
func (w *warp) pick() *path {
	slices.SortFunc(w.paths, func(a, b path) int { return cmp.Compare(a.next, b.next) })
	joined := w.paths[:1]
	for _, p := range w.paths[1:] {
		if last := &joined[len(joined)-1]; last.next == p.next {
			last.lanes |= p.lanes
		} else {
			joined = append(joined, p)
		}
	}
	w.paths = joined
	ready := slices.IndexFunc(joined, func(p path) bool {
		flow := w.kernel.code[p.next].flow
		return flow != together && flow != barrier
	})
	return &w.paths[max(ready, 0)]
}

func (d *decoding) control() bool {
	switch d.opcode {
	case "bra", "bra.uni":
		target, found := d.labels[d.next()]
		if d.in.flow, d.in.target = branch, target; !found {
			fail("unknown label")
		}
	case "ret", "exit":
		d.in.flow = exit
	case "bar.sync", "barrier.sync":
		if d.in.flow = barrier; d.immediate() != 0 {
			fail("only barrier 0 is simulated")
		}
	case "bar.warp.sync":
		d.wholeWarp(d.source(), func(w *warp) { w.synced = w.shared.tick() })
	default:
		return false
	}
	return true
}

func (d *decoding) wholeWarp(members int, run func(w *warp)) {
	d.in.flow = together
	d.in.run = func(w *warp, _ uint32) {
		if uint32(w.registers[members][0]) != allLanes {
			fail("only whole warps are simulated")
		}
		run(w)
	}
}
