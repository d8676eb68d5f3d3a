package engine

import (
	"context"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/panics"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/trace"
)

// native is the Runner that computes a model's graphs on a backend.
type native struct {
	*plan.Arena
	device backend.Backend

	computing sync.Mutex // for the encoder's region
	lanes     chan lane
	slots     chan int64
	decoders  map[arch.PromptShape]*compiledDecoder
}

// lane is the encoder, compiled for one copy of its inputs and outputs.
type lane struct {
	at  backend.Places
	run backend.Program
}

// newNative needs the weights in place.
func newNative(arena *plan.Arena, device backend.Backend) (*native, error) {
	if inMainMemory, ok := device.(interface{ Claim(from int64) }); ok {
		debug.FreeOSMemory() // the buffers that the weights came through, which would otherwise add to the peak
		inMainMemory.Claim(arena.WeightBytes())
	}
	n := &native{
		Arena: arena, device: device, decoders: map[arch.PromptShape]*compiledDecoder{},
		lanes: make(chan lane, arena.Lanes), slots: make(chan int64, arena.Slots),
	}
	for i := 0; i < n.Lanes && n.Parts.Encoder; i++ {
		at := n.PlaceEncoder(i)
		run, err := device.Compile(n.Encoder.Ops(), at)
		if err != nil {
			return nil, err
		}
		n.lanes <- lane{at, run}
	}
	for i := range n.Slots {
		n.slots <- n.SlotStart(i)
	}
	return n, nil
}

// Encode implements Encoder.
func (n *native) Encode(ctx context.Context, pictures []*imageio.Picture, onDevice bool) ([]*Embedding, error) {
	l := <-n.lanes
	defer func() { n.lanes <- l }()
	if err := n.eachItem(len(pictures), func(item int) error { return n.upload(l, item, pictures[item]) }); err != nil {
		return nil, err
	}
	n.computing.Lock()
	err := panics.Catch("the encoder", func() error { return l.run(trace.InStage(ctx, "encoder"), len(pictures)) })
	n.computing.Unlock()
	if err != nil {
		return nil, err
	}
	embeddings := make([]*Embedding, len(pictures))
	err = n.eachItem(len(pictures), func(item int) (err error) {
		embeddings[item], err = n.takeOut(l, item, &Embedding{Resized: pictures[item].Size}, onDevice)
		return err
	})
	if err != nil {
		n.release(embeddings...)
		return nil, err
	}
	return embeddings, nil
}

// eachItem copies several items at once, since one thread cannot keep up with a fast GPU.
func (n *native) eachItem(items int, move func(item int) error) error {
	const copiers = 3
	var group errgroup.Group
	group.SetLimit(min(n.Threads, copiers))
	for item := range items {
		spawn(&group, "copying an image", func() error { return move(item) })
	}
	return group.Wait()
}

func (n *native) upload(l lane, item int, picture *imageio.Picture) error {
	for i, data := range n.Model.Inputs(picture) {
		if err := n.device.Write(l.at.Offset(n.Encoder.Inputs[i], item), data); err != nil {
			return err
		}
	}
	return nil
}

// takeOut frees the lane of an item's maps. It never waits for a slot, since the run that holds them all may be
// waiting for this one's caller.
func (n *native) takeOut(l lane, item int, e *Embedding, onDevice bool) (*Embedding, error) {
	if onDevice {
		select {
		case e.slot = <-n.slots:
			return e, n.copyToSlot(l, item, e.slot)
		default:
		}
	}
	for _, t := range n.Encoder.Outputs {
		values := make([]float32, t.Values())
		if err := n.device.Read(backend.Bytes(values), l.at.Offset(t, item)); err != nil || !Finite(values) {
			return nil, err
		}
		e.Maps = append(e.Maps, values)
	}
	return e, nil
}

func (n *native) copyToSlot(l lane, item int, slot int64) error {
	for _, t := range n.Encoder.Outputs {
		if err := n.device.Copy(slot, l.at.Offset(t, item), t.Bytes(1)); err != nil {
			return err
		}
		slot += t.Bytes(1)
	}
	return nil
}

func (n *native) release(embeddings ...*Embedding) {
	for _, e := range embeddings {
		if e.OnDevice() {
			n.slots <- e.slot
			e.slot = 0
		}
	}
}
