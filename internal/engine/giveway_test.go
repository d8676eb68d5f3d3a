package engine

import (
	"context"
	"errors"
	"image"
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/testkit/parity"
	"github.com/sambatch/sambatch/internal/trace"
)

func decodeIn(ctx context.Context, p *Pool, e *Embedding, prompts []model.Prompt, filter Filter) (masks []Mask, err error) {
	err = p.Decode(ctx, func(free *Engine) (err error) {
		masks, err = free.Decode(ctx, e, prompts, filter)
		return err
	})
	return masks, err
}

// eagerClicks wants the device whenever it is asked, and then clicks.
type eagerClicks struct{ click func() }

func (eagerClicks) isWanted() bool { return true }

func (c eagerClicks) lend() { c.click() }

// checkGivingWay has a click on another image overwrite the decoder's memory at every chance.
func checkGivingWay(t *testing.T, e *Engine, prompts, leastClicks int) {
	size := image.Pt(70, 45)
	searched, clicked := randomEmbedding(t, e, size), randomEmbedding(t, e, image.Pt(40, 33))
	for i := range clicked.Maps[0] {
		clicked.Maps[0][i] *= -1
	}
	filter, box := Filter{StabilityOffset: 0.05, Choose: everyOther}, []model.Prompt{{Box: &model.Box{X1: 30, Y1: 20}}}
	want, searchErr := e.Decode(t.Context(), searched, clicksOn(size, prompts), filter)
	wantClick, clickErr := e.Decode(t.Context(), clicked, box, Filter{})
	if err := errors.Join(searchErr, clickErr); err != nil || len(want) == 0 {
		t.Fatal(len(want), err)
	}
	clicks := 0
	e.lender = eagerClicks{func() {
		clicks++
		if got, err := e.Decode(backend.Urgently(t.Context()), clicked, box, Filter{}); err != nil || !reflect.DeepEqual(got, wantClick) {
			t.Errorf("click %d differs: %v", clicks, err)
		}
	}}
	got, err := e.Decode(t.Context(), searched, clicksOn(size, prompts), filter)
	if err != nil || !reflect.DeepEqual(got, want) || clicks < leastClicks {
		t.Errorf("the masks differ after %d clicks, or those are too few: %v", clicks, err)
	}
}

func TestGivingWayChangesNoMask(t *testing.T) {
	checkGivingWay(t, start(t, small, plan.Settings{Threads: 2, PromptBatch: 8}), 24, 3)
}

func TestGivingWayChangesNoMaskOnAGPU(t *testing.T) {
	parity.OnlyInCI(t)
	e, _ := startPlanned(t, plan.Request{
		Workload: &plan.Workload{Clicks: 2, Requests: 1},
		Settings: plan.Settings{Model: small, Parts: model.Whole, PromptBatch: 2},
	})
	// One comes before the search, one before each of its two batches, and one before each batch of chosen masks.
	checkGivingWay(t, e, 3, 5)
}

func TestAConcurrentClickEndsBeforeTheSearchDoes(t *testing.T) {
	e := start(t, small, plan.Settings{Threads: 2, PromptBatch: 2})
	pool, size := NewPool([]*Engine{e}, nil), image.Pt(70, 45)
	embedding := randomEmbedding(t, e, size)
	var decoded, decodedAtClick atomic.Int64
	clicked := make(chan error, 1)
	const prompts = 400
	ctx := trace.WithProgress(t.Context(), func(_ string, done, _ int) {
		if decoded.Swap(int64(done)) > 0 {
			return
		}
		go func() {
			_, err := decodeIn(backend.Urgently(t.Context()), pool, embedding, clicksOn(size, 1), Filter{})
			decodedAtClick.Store(decoded.Load())
			clicked <- err
		}()
		for pool.urgent.Load() == 0 {
			runtime.Gosched()
		}
	})
	masks, err := decodeIn(ctx, pool, embedding, clicksOn(size, prompts), Filter{})
	if err = errors.Join(err, <-clicked); err != nil || len(masks) != 3*prompts || decodedAtClick.Load() == prompts {
		t.Errorf("%d masks, and the click ended after %d prompts: %v", len(masks), decodedAtClick.Load(), err)
	}
}
