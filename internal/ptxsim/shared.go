package ptxsim

import "math"

// party is who made an access: a thread's number, or one of these.
type party uint16

const (
	wholeWarp  party = 1 << 10 // plus the number of the warp's first thread
	wholeBlock party = 1 << 11
)

// inFlight stands for the time of a write that an asynchronous copy has yet to make.
const inFlight = math.MaxUint32

// history is the last write to two bytes, and the reads since. Time 0 means never.
type history struct {
	written, read  uint32
	writer, reader party
}

// sharedMemory keeps a clock, which every synchronisation advances. Two parties' accesses race unless
// a synchronisation that took in both lies between them.
type sharedMemory struct {
	data          []byte
	shadow        []history
	clock, synced uint32
}

func newSharedMemory(size int) sharedMemory {
	return sharedMemory{data: make([]byte, size), shadow: make([]history, size/2)}
}

func (s *sharedMemory) reset() {
	clear(s.shadow)
	s.clock, s.synced = 1, 1
}

func (s *sharedMemory) tick() uint32 {
	s.clock++
	return s.clock
}

func (w *warp) thread(lane int) party { return party(w.index*warpSize + lane) }

func (w *warp) has(p party) bool { return int(p&^wholeWarp)/warpSize == w.index }

func (w *warp) after(time uint32, earlier, own party) bool {
	return time < w.shared.synced || earlier == own && own < wholeWarp || time < w.synced && w.has(earlier)
}

func (w *warp) histories(address, size uint64) []history {
	if size < 2 || address+size > uint64(len(w.shared.data)) {
		fail("shared address %#x is out of bounds", address)
	}
	return w.shared.shadow[address/2:][:size/2]
}

func (w *warp) sharedSpan(address, size uint64, own party, write bool) []byte {
	address = uint64(uint32(address))
	histories := w.histories(address, size)
	var before, updated history
	for i := range histories {
		// Neighbouring bytes nearly always share their past.
		if i == 0 || histories[i] != before {
			before, updated = histories[i], w.record(histories[i], address, own, write)
		}
		histories[i] = updated
	}
	return w.shared.data[address:][:size]
}

func (w *warp) record(h history, address uint64, own party, write bool) history {
	switch {
	case h.written == inFlight:
		fail("shared address %#x is used before the wait for its copy", address)
	case !w.after(h.written, h.writer, own):
		fail("race: warp %d uses shared address %#x, which thread %d wrote", w.index, address, h.writer)
	case write && !w.after(h.read, h.reader, own):
		fail("race: thread %d writes shared address %#x, which another reads", own, address)
	case write:
		return history{written: w.shared.clock, writer: own}
	case h.written == 0:
		fail("shared address %#x is uninitialised", address)
	case h.read >= w.shared.synced && !w.has(h.reader):
		own = wholeBlock
	case !w.after(h.read, h.reader, own):
		own = wholeWarp + w.thread(0)
	}
	h.read, h.reader = w.shared.clock, own
	return h
}

// countConflicts follows the hardware, which serves 128 bytes at a time: 32 lanes of up to four bytes, or fewer of more.
func (w *warp) countConflicts(at address, size uint64, mask uint32) {
	size = max(size, 4)
	group := int(128 / size)
	var served [warpSize]uint64
	eachLane(mask, func(lane int) {
		unit := uint64(uint32(at.of(w, lane))) / size
		if bank := &served[lane/group*group+int(unit)%group]; *bank == 0 {
			*bank = unit + 1
		} else if *bank != unit+1 {
			w.stats.BankConflicts++
		}
	})
}

// copyQueue is a warp's asynchronous copies. Their bytes move at once; it is their use that must wait.
type copyQueue struct {
	groups  [warpSize]uint64 // that each lane has committed
	pending []pendingCopy
}

type pendingCopy struct {
	lane                 int
	group, address, size uint64
}

func (w *warp) stamp(c pendingCopy, time uint32) {
	for i, histories := 0, w.histories(c.address, c.size); i < len(histories); i++ {
		histories[i].written = time
	}
}

func (w *warp) commitCopies(mask uint32) { eachLane(mask, func(lane int) { w.copies.groups[lane]++ }) }

func (w *warp) awaitCopies(latest uint64, mask uint32) {
	still := w.copies.pending[:0]
	for _, c := range w.copies.pending {
		if mask>>c.lane&1 == 1 && c.group+latest < w.copies.groups[c.lane] {
			w.stamp(c, w.shared.clock)
		} else {
			still = append(still, c)
		}
	}
	w.copies.pending = still
}
