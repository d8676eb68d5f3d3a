package engine

import (
	"context"

	"github.com/sambatch/sambatch/internal/backend"
)

// This file lets a click in between the batches of a long call. That call lends its device to the click, and then sets
// its image up again. Its batches stay the same, and so do its results.

// lender is the pool, as one of its engines sees it.
type lender interface {
	// isWanted reports whether urgent work is waiting for a device.
	isWanted() bool
	// lend returns once the work that was waiting has had the device. Any that comes meanwhile waits for the next
	// batch to end, so that a stream of clicks cannot stop a search.
	lend()
}

// loan is a device whose own work waits until returned is closed.
type loan struct {
	*member
	returned chan struct{}
}

func (m *member) isWanted() bool { return m.pool.urgent.Load() > 0 && !m.pool.isLost(m) }

func (m *member) lend() {
	for range m.pool.urgent.Load() {
		l := loan{m, make(chan struct{})}
		select {
		case m.pool.loans <- l:
			<-l.returned
		default:
			return
		}
	}
}

// takeDecoder waits for a device that is free, or for urgent work, one that is lent.
func (p *Pool) takeDecoder(ctx context.Context) (m *member, giveBack func(), err error) {
	var loans chan loan
	if backend.IsUrgent(ctx) {
		loans = p.loans
		p.urgent.Add(1)
		defer p.urgent.Add(-1)
	}
	select {
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case l := <-loans:
		return l.member, func() { close(l.returned) }, nil
	case m := <-p.decoders:
		return m, func() {
			if !p.isLost(m) {
				p.decoders <- m
			}
		}, nil
	}
}

func (d *Decoding) shouldGiveWay() bool { return d.lender != nil && d.lender.isWanted() }

// GiveWay is for a Decoder to call between batches. Urgent work may then overwrite all that it had on the device.
func (d *Decoding) GiveWay() error {
	if !d.shouldGiveWay() {
		return nil
	}
	e := d.engine
	e.decoding.Release(1)
	d.lender.lend()
	_ = e.decoding.Acquire(context.Background(), 1) // only a context that ends could make it fail
	if e.closed {
		return ErrClosed
	}
	return nil
}

// giveWay does nothing unless urgent work is waiting. No team may be running.
func (d *nativeDecoding) giveWay(ctx context.Context) error {
	if !d.shouldGiveWay() {
		return nil
	}
	if d.decoder.Borrows {
		d.computing.Unlock()
	}
	err := d.GiveWay()
	if d.decoder.Borrows {
		d.computing.Lock()
	}
	if err != nil {
		return err
	}
	return d.setUp(ctx)
}
