package cpu

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/host"
)

// teamOf gives each task its thread's number as its scratch.
func teamOf(ctx context.Context, tasks []int, run func(step, thread int)) *team {
	t := &team{ctx: ctx, batch: &host.Batch{Items: 1}, scratch: func(thread int) []float32 { return []float32{float32(thread)} }}
	for i, count := range tasks {
		kernel := host.PerItem(count, 1, func(_ *host.Batch, _, _ int, scratch []float32) { run(i, int(scratch[0])) })
		t.steps = append(t.steps, step{Kernel: kernel})
	}
	return t
}

func TestStepsKeepTheirOrderAndThreadsTheirScratch(t *testing.T) {
	for _, threads := range []int{1, 2, 7, 64} {
		s, busy := newScheduler(threads), make([]atomic.Bool, threads)
		var programs sync.WaitGroup
		for seed := range uint64(20) {
			programs.Go(func() {
				rng := rand.New(rand.NewPCG(seed, 7))
				tasks := make([]int, 30)
				for i := range tasks {
					tasks[i] = rng.IntN(3) * rng.IntN(20)
				}
				ended := make([]atomic.Int64, len(tasks))
				checkEnded := func(steps int) {
					for i := range steps {
						if got := int(ended[i].Load()); got != tasks[i] {
							t.Errorf("%d threads: step %d ran %d tasks of %d", threads, i, got, tasks[i])
						}
					}
				}
				err := s.run(teamOf(t.Context(), tasks, func(step, thread int) {
					if busy[thread].Swap(true) {
						t.Errorf("two tasks have the scratch of thread %d", thread)
					}
					checkEnded(step)
					runtime.Gosched()
					busy[thread].Store(false)
					ended[step].Add(1)
				}))
				if checkEnded(len(tasks)); err != nil {
					t.Error(err)
				}
			})
		}
		programs.Wait()
	}
}

func TestALoneProgramHasEveryThread(t *testing.T) {
	const threads = 64
	var arrived atomic.Int64
	all := make(chan struct{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := newScheduler(threads).run(teamOf(ctx, []int{1, threads}, func(step, _ int) {
		if step == 0 {
			return
		}
		if arrived.Add(1) == threads {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
	}))
	if err != nil {
		t.Errorf("%d threads came: %v", arrived.Load(), err)
	}
}

func TestAFailedProgramStopsAndLeavesItsThreads(t *testing.T) {
	s := newScheduler(1)
	ctx, cancel := context.WithCancel(t.Context())
	ran := 0
	if err := s.run(teamOf(ctx, []int{9, 9}, func(int, int) { ran++; cancel() })); !errors.Is(err, context.Canceled) || ran != 1 {
		t.Errorf("cancelled: %d tasks, %v", ran, err)
	}
	err := s.run(teamOf(t.Context(), []int{9, 9}, func(int, int) { ran++; panic("out of bounds") }))
	if err == nil || !strings.Contains(err.Error(), "out of bounds") || ran != 2 {
		t.Errorf("after a panic: %d tasks, %v", ran, err)
	}
	if err := s.run(teamOf(t.Context(), []int{9, 9}, func(int, int) { ran++ })); err != nil || ran != 20 {
		t.Errorf("afterwards: %d tasks, %v", ran, err)
	}
}

func TestAConcurrentUrgentProgramDoesNotWaitForALongStep(t *testing.T) {
	const longTasks = 1000
	for _, threads := range []int{1, 2, 7} {
		s, ended := newScheduler(threads), make(chan error, 1)
		var ran, ranBefore atomic.Int64
		urgent := teamOf(backend.Urgently(t.Context()), []int{3, 3}, func(step, _ int) {
			if step == 0 {
				ranBefore.CompareAndSwap(0, ran.Load())
			}
		})
		err := s.run(teamOf(t.Context(), []int{longTasks}, func(int, int) {
			if ran.Add(1) == int64(threads) {
				go func() { ended <- s.run(urgent) }()
			}
			for !s.urgentWaits.Load() && ranBefore.Load() == 0 {
				runtime.Gosched() // every thread is in this step when the urgent program comes
			}
		}))
		if err = errors.Join(err, <-ended); err != nil || ran.Load() != longTasks || ranBefore.Load() > int64(2*threads) {
			t.Errorf("%d threads: %d tasks, and %d before the urgent one: %v", threads, ran.Load(), ranBefore.Load(), err)
		}
	}
}
