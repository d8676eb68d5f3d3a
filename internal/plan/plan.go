// Package plan makes every decision on batches and memory, and accounts for each byte before any is taken.
// It needs no weights, and of a device only its description.
package plan

import (
	"cmp"
	"fmt"
	"sort"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/model"
)

// What set the batch.
const (
	Asked     = "asked"
	ByMemory  = "memory"
	ByFilling = "fills the device"
	ByReport  = "benchmark report"
	ByIndex   = "index limit"
)

// Request is what a plan depends on. Zero batches are chosen, and zero amounts of memory are unknown or unlimited.
type Request struct {
	Settings
	// OtherDevices counts those that share the host and the queue with this one.
	OtherDevices int
	// MaxBytes caps the device's memory.
	MaxBytes int64
	// ImageBytes is what loading the largest image takes, and OtherBytes what the rest of the process holds.
	ImageBytes, OtherBytes int64
	// CropLayers is the most that any image will be searched in.
	CropLayers int
	// Tiled says that images are cut into tiles.
	Tiled bool
	// Reported is the best batch that a benchmark found, or 0.
	Reported int
	// KeepOnDevice says that no embedding is wanted in main memory.
	KeepOnDevice bool
	// Workload is nil if the job is unknown.
	Workload *Workload

	// traits are asked for once, so that all candidates are judged by the same free memory.
	traits backend.Traits
}

// Plan is an arena and what the host needs beside it.
type Plan struct {
	*Arena
	Host
	Request Request
	// MostBatch is the batch that was asked for or chosen, and BatchLimit what set it. The arena's Batch is less if so
	// many images would gain the device nothing.
	MostBatch  int
	BatchLimit string
}

// room returns the bytes that a plan may have of the device, or 0 if nothing limits it.
func (r Request) room() int64 {
	free := r.Device.Info().FreeBytes
	if free == 0 {
		return r.MaxBytes
	}
	free = max(free-r.traits.LateReserve, 1)
	return min(free, cmp.Or(r.MaxBytes, free))
}

// OwnMemory reports whether the arena is outside main memory, as on a GPU.
func (p *Plan) OwnMemory() bool { return p.Request.traits.OwnMemory }

// DeviceBytes returns the arena on a device with memory of its own, and else the whole process.
func (p *Plan) DeviceBytes() int64 {
	if p.OwnMemory() {
		return p.Bytes()
	}
	return p.Bytes() + p.HostBytes
}

// ReserveBytes is an estimate of what the device's driver takes besides.
func (p *Plan) ReserveBytes() int64 {
	return p.Request.traits.StartReserve + p.Request.traits.LateReserve
}

func (p *Plan) deviceFits() bool { return p.Request.room() == 0 || p.DeviceBytes() <= p.Request.room() }

func (p *Plan) fits() bool { return p.deviceFits() && p.hostFits() }

// with needs a request whose encoder can be built.
func (r Request) with(batch, promptBatch int) *Plan {
	s, slots := r.Settings, 0
	s.Batch, s.PromptBatch = min(batch, cmp.Or(r.traits.UsefulBatch(r.Threads), batch)), promptBatch
	s.reserved = r.roomFor(promptBatch)
	if r.traits.OwnMemory && r.KeepOnDevice && r.OtherDevices == 0 && s.Parts == model.Whole {
		// A run can have a batch from each lane, one image in the decoder's queue and one in the decoder.
		slots = r.traits.Lanes*s.Batch + 2
	}
	arena, _ := NewArena(s, slots) // Choose has seen that it cannot fail
	p := &Plan{Arena: arena, Request: r, MostBatch: batch}
	p.planHost()
	return p
}

// largest returns the largest count up to most that fits, or 0.
func largest(most int, plan func(count int) *Plan) int {
	if plan(most).fits() {
		return most
	}
	return sort.Search(most, func(i int) bool { return !plan(i + 1).fits() })
}

// Choose returns a plan even if it does not fit, with an error that gives the need, the room and the way out.
// It returns none for a model that cannot be built as asked.
func Choose(r Request) (*Plan, error) {
	r.traits = r.Device.Traits()
	smallest := r.Settings
	smallest.Batch, smallest.PromptBatch = 1, 1
	arena, err := NewArena(smallest, 0)
	if err != nil {
		return nil, err
	}
	indexLimit := r.Device.MaxBatch(arena.Encoder.Ops())
	busy := max(r.Device.BusyBatch(arena.Encoder.Ops()), r.traits.UsefulBatch(r.Threads))
	wanted, limit := r.wantedBatch(busy, indexLimit)

	fewPrompts, manyPrompts := cmp.Or(r.PromptBatch, 1), cmp.Or(r.PromptBatch, r.usefulPrompts())
	if wanted > indexLimit {
		return r.with(wanted, manyPrompts), fmt.Errorf("batch %d is past what the GPU's kernels can index; the largest is %d", wanted, indexLimit)
	}
	batch := largest(wanted, func(batch int) *Plan { return r.with(batch, fewPrompts) })
	if batch == 0 || batch < r.Batch {
		p := r.with(cmp.Or(r.Batch, 1), fewPrompts)
		p.BatchLimit = limit
		return p, p.noRoom(batch)
	}
	if r.Batch == 0 && batch > 1 && r.traits.TeamThreads > 0 {
		// A further image saves the threads a little waiting, and the decoder's teams save them much.
		batch = max(1, largest(batch, func(batch int) *Plan { return r.with(batch, manyPrompts) }))
	}
	p := r.with(batch, largest(manyPrompts, func(prompts int) *Plan { return r.with(batch, prompts) }))
	p.BatchLimit = limit
	if batch < wanted {
		p.BatchLimit = ByMemory
	}
	return p, nil
}

// wantedBatch returns the batch that memory may then cut down, and what set it.
func (r Request) wantedBatch(busy, indexLimit int) (batch int, limit string) {
	switch {
	case r.Batch > 0:
		return r.Batch, Asked
	case cmp.Or(r.Reported, busy) > indexLimit:
		return max(indexLimit, 1), ByIndex
	case r.Reported > 0:
		return r.Reported, ByReport
	}
	return busy, ByFilling
}

// Halve is for an allocation that failed although it should have fitted. It shrinks only what was not asked for.
func (p *Plan) Halve() (_ *Plan, smaller bool) {
	batch := cmp.Or(p.Request.Batch, max(p.Batch/2, 1))
	prompts := cmp.Or(p.Request.PromptBatch, max(p.PromptBatch/2, 1))
	halved := p.Request.with(batch, prompts)
	halved.BatchLimit = p.BatchLimit
	if halved.MostBatch < p.MostBatch {
		halved.BatchLimit = ByMemory
	}
	return halved, halved.Batch < p.Batch || prompts < p.PromptBatch
}

func (p *Plan) noRoom(largestBatch int) error {
	need, room, where := p.DeviceBytes(), p.Request.room(), ""
	if p.deviceFits() {
		need, room, where = p.HostBytes, p.Request.traits.HostFreeBytes, " of main memory"
	}
	remedy := fmt.Sprintf("the largest batch that fits is %d", largestBatch)
	if largestBatch == 0 {
		remedy = "no batch fits, so allow more memory or use a smaller model"
	}
	return fmt.Errorf("%w: %s at batch %d needs %d MiB%s, and there is room for %d MiB; %s",
		errkind.ErrNoRoom, p.Model, p.MostBatch, (need+1<<20-1)>>20, where, room>>20, remedy)
}
