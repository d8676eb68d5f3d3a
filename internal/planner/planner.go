// Package planner chooses the batches that a device has room for, and accounts for every byte before any is taken.
package planner

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"sort"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/backend/cuda"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/graph"
)

// ErrNoRoom marks a plan that does not fit.
var ErrNoRoom = errors.New("not enough memory")

// What set the batch.
const (
	Asked     = "asked"
	ByMemory  = "memory"
	ByFilling = "fills the device"
	ByReport  = "benchmark report"
	ByIndex   = "index limit"
)

const (
	// A few prompts share each pass over the decoder's weights; more would leave a CPU's caches.
	cpuPromptBatch = 4
	// Sixteen prompts are 512 tiles of 128 pixels, which is two rounds of blocks even on an H100.
	gpuPromptBatch = 16
	// While one batch is encoded, another arrives or leaves.
	gpuLanes = 2
	// lateReserve is left free on a GPU, for kernels that load on first use and for graphs.
	lateReserve = 256 << 20
	// ContextReserve is a planning figure for what the driver and its libraries take at the start.
	ContextReserve = 512 << 20
	// GPUReserve is all that they take.
	GPUReserve = ContextReserve + lateReserve
)

// Request is what a plan depends on. Zero batches are chosen, and zero amounts of memory are unknown or unlimited.
type Request struct {
	Config             arch.Config
	Precision          graph.Type
	Attention          graph.AttentionForm
	Batch, PromptBatch int
	Threads            int
	// Multiprocessors is 0 for the CPU.
	Multiprocessors int
	// OtherGPUs counts those that share the host and the queue with this one.
	OtherGPUs int
	// FreeBytes is the device's, and HostFreeBytes main memory's.
	FreeBytes, HostFreeBytes, MaxBytes int64
	// ImageBytes is what loading the largest image takes, and OtherBytes what the rest of the process holds.
	ImageBytes, OtherBytes int64
	// Reported is the best batch that a benchmark found, or 0.
	Reported     int
	Foreign      engine.Foreign
	KeepOnDevice bool
}

// Plan is an arena and what the host needs beside it.
type Plan struct {
	*engine.Plan
	Host
	Request    Request
	BatchLimit string
}

// Behind returns the plan that a sambatch.Plan describes. That package sets it, and so need not export the operations.
var Behind func(plan any) *Plan

func (r Request) onGPU() bool { return r.Multiprocessors > 0 }

// Room returns the bytes that a plan may have, or 0 if nothing limits it.
func (r Request) Room() int64 {
	free := r.FreeBytes
	if r.onGPU() && free > 0 {
		free = max(free-lateReserve, 1)
	}
	return min(cmp.Or(free, r.MaxBytes), cmp.Or(r.MaxBytes, free))
}

// DeviceBytes returns the arena on a GPU, and the whole process on the CPU.
func (p *Plan) DeviceBytes() int64 {
	if p.Request.onGPU() {
		return p.Bytes()
	}
	return p.Bytes() + p.HostBytes
}

func (p *Plan) fits() bool {
	r := p.Request
	return (r.Room() == 0 || p.DeviceBytes() <= r.Room()) && (!r.onGPU() || r.HostFreeBytes == 0 || p.HostBytes <= r.HostFreeBytes)
}

func (r Request) with(batch, promptBatch int) *Plan {
	s := engine.Settings{Batch: batch, PromptBatch: promptBatch, Attention: r.Attention, Precision: r.Precision, Threads: r.Threads, Lanes: 1, Foreign: r.Foreign}
	workspace := cpu.New(r.Threads).Workspace
	if r.onGPU() {
		s.Lanes, workspace = gpuLanes, cuda.Workspace
		if r.KeepOnDevice && r.OtherGPUs == 0 && r.Foreign.Encode == nil && r.Foreign.Decode == nil {
			// A run can have a batch from each lane, one image in the decoder's queue and one in the decoder.
			s.Slots = s.Lanes*batch + 2
		}
	}
	p := &Plan{Plan: engine.NewPlan(r.Config, s, workspace), Request: r}
	p.planHost()
	s.MaskBytes = p.maskBytes
	p.Settings = s
	return p
}

// filling returns the batch beyond which the device gets no faster. One image keeps a CPU's cores busy. On a GPU,
// the narrowest matrix product should have four rounds of blocks, so that its last, part-empty one costs little.
func (r Request) filling() int {
	const tile, blocksForMultiprocessor, rounds, most = 128, 2, 4, 64
	tiles := max(1, r.Config.Grid*r.Config.Grid/tile*(r.Config.Width/tile))
	least := (r.Multiprocessors*blocksForMultiprocessor*rounds + tiles - 1) / tiles
	return min(1<<bits.Len(uint(max(least, 1)-1)), most)
}

func (r Request) indexLimit() int {
	if !r.onGPU() {
		return cuda.MaxItems
	}
	return cuda.MaxBatch(r.with(1, 1).EncoderOps())
}

// largest returns the largest count up to most that fits, or 0.
func largest(most int, plan func(count int) *Plan) int {
	if plan(most).fits() {
		return most
	}
	return sort.Search(most, func(i int) bool { return !plan(i + 1).fits() })
}

// Choose returns a plan even if it does not fit, with an error that gives the need, the room and the way out.
func Choose(r Request) (*Plan, error) {
	fewPrompts, manyPrompts := cmp.Or(r.PromptBatch, 1), cmp.Or(r.PromptBatch, cpuPromptBatch)
	if r.onGPU() {
		manyPrompts = cmp.Or(r.PromptBatch, gpuPromptBatch)
	}
	wanted, limit, indexLimit := r.Batch, Asked, r.indexLimit()
	if wanted == 0 {
		if wanted, limit = r.filling(), ByFilling; r.Reported > 0 {
			wanted, limit = r.Reported, ByReport
		}
		if wanted > indexLimit {
			wanted, limit = max(indexLimit, 1), ByIndex
		}
	}
	batch := largest(wanted, func(batch int) *Plan { return r.with(batch, fewPrompts) })
	switch {
	case wanted > indexLimit:
		return r.with(wanted, manyPrompts), fmt.Errorf("batch %d is past what the GPU's kernels can index; the largest is %d", wanted, indexLimit)
	case batch == 0 || batch < r.Batch:
		p := r.with(cmp.Or(r.Batch, 1), fewPrompts)
		p.BatchLimit = limit
		return p, p.noRoom(batch)
	case batch < wanted:
		limit = ByMemory
	}
	p := r.with(batch, largest(manyPrompts, func(prompts int) *Plan { return r.with(batch, prompts) }))
	p.BatchLimit = limit
	return p, nil
}

// Halve is for an allocation that failed although it should have fitted. It shrinks only what was not asked for.
func (p *Plan) Halve() (_ *Plan, smaller bool) {
	batch, prompts := cmp.Or(p.Request.Batch, max(p.Batch/2, 1)), cmp.Or(p.Request.PromptBatch, max(p.PromptBatch/2, 1))
	halved := p.Request.with(batch, prompts)
	if halved.BatchLimit = p.BatchLimit; batch < p.Batch {
		halved.BatchLimit = ByMemory
	}
	return halved, batch < p.Batch || prompts < p.PromptBatch
}

func (p *Plan) noRoom(largestBatch int) error {
	need, room, where := p.DeviceBytes(), p.Request.Room(), ""
	if room == 0 || need <= room {
		need, room, where = p.HostBytes, p.Request.HostFreeBytes, " of main memory"
	}
	remedy := fmt.Sprintf("the largest batch that fits is %d", largestBatch)
	if largestBatch == 0 {
		remedy = "no batch fits, so allow more memory or use a smaller model"
	}
	return fmt.Errorf("%w: %s at batch %d needs %d MiB%s, and there is room for %d MiB; %s", ErrNoRoom, p.Config, p.Batch, (need+1<<20-1)>>20, where, room>>20, remedy)
}
