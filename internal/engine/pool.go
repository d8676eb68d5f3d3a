package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/panics"
)

// Pool shares a model's work among its devices, and its batches among its callers. When a device fails, the others
// take over its work. It is safe for concurrent use, and has goroutines only while it has work.
type Pool struct {
	members []*member
	onLoss  func(index int, cause error)
	// decoders holds the members that are not decoding.
	decoders chan *member
	// urgent counts the calls that would take one of the loans.
	urgent atomic.Int64
	loans  chan loan

	mutex   sync.Mutex
	waiting []item
	running map[*batch]bool
}

type member struct {
	*Engine
	pool      *Pool
	busyLanes int
	lost      bool
}

// NewPool takes over the engines. OnLoss hears once of each that fails while another remains.
// Only a lone engine may have slots, since an embedding in one would be lost with its device.
func NewPool(engines []*Engine, onLoss func(index int, cause error)) *Pool {
	p := &Pool{onLoss: onLoss, decoders: make(chan *member, len(engines)), loans: make(chan loan), running: map[*batch]bool{}}
	for _, e := range engines {
		m := &member{Engine: e, pool: p}
		e.lender = m
		p.members = append(p.members, m)
		p.decoders <- m
	}
	return p
}

// First returns the engine that answers for all in what they share.
func (p *Pool) First() *Engine { return p.members[0].Engine }

// retire reports whether the work that ended in err should go to another member. Only a device's own error retires it:
// any other would follow the work from one device to the next.
// The last member is never retired, so that every call has one to get its error from.
func (p *Pool) retire(m *member, err error) bool {
	if !errors.Is(err, backend.ErrDeviceFailed) {
		return false
	}
	p.mutex.Lock()
	first := !m.lost && slices.ContainsFunc(p.members, func(other *member) bool { return other != m && !other.lost })
	m.lost = m.lost || first
	lost := m.lost
	p.mutex.Unlock()
	if first {
		p.onLoss(slices.Index(p.members, m), err)
	}
	return lost
}

func (p *Pool) isLost(m *member) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return m.lost
}

// Decode runs work on the first device whose decoder is free, and again on another if that device fails.
// Work whose context is from backend.Urgently waits only for the batches that are running.
func (p *Pool) Decode(ctx context.Context, work func(*Engine) error) error {
	for {
		m, giveBack, err := p.takeDecoder(ctx)
		if err != nil {
			return err
		}
		again := p.isLost(m)
		if !again {
			err = panics.Catch("the decoder", func() error { return work(m.Engine) })
			again = p.retire(m, err)
		}
		giveBack()
		if !again {
			return err
		}
	}
}

// Release frees the slots of those embeddings that have one.
func (p *Pool) Release(embeddings ...*Embedding) { p.First().Release(embeddings...) }

// Close waits for the batches in progress. A lost device's errors have been told already, and are left out.
func (p *Pool) Close() (err error) {
	for _, m := range p.members {
		closeErr := m.Close()
		if !p.isLost(m) {
			err = errors.Join(err, closeErr)
		}
	}
	return err
}
