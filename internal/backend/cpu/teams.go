package cpu

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/host"
	"github.com/sambatch/sambatch/internal/panics"
	"github.com/sambatch/sambatch/internal/trace"
)

// team is a running program, and the threads that work on its current step.
//
// A step must end before the next begins, but no thread waits for that. One that finds no task left joins another
// team, and the last to leave begins the next step. So a lone program has every thread, and several divide them.
// An urgent program does not wait for another's long step to end: threads leave that between two tasks.
type team struct {
	ctx      context.Context
	steps    []step // the current one, and those after it
	allSteps int
	batch    *host.Batch
	scratch  func(thread int) []float32
	done     chan struct{}
	claimed  atomic.Int64
	urgent   bool

	// The scheduler's mutex guards these while the team is in its list.
	tasks, members int
	began          time.Time
	err            error
}

// scheduler shares a backend's threads among its teams. A thread is a goroutine only while it has work.
type scheduler struct {
	mutex sync.Mutex
	teams []*team // in the order in which their steps became ready
	idle  []int   // the numbers of the threads that have no goroutine
	// urgentWaits says that an urgent team has no thread. It changes only under the mutex.
	urgentWaits atomic.Bool
}

func newScheduler(threads int) *scheduler {
	s := &scheduler{idle: make([]int, threads)}
	for thread := range s.idle {
		s.idle[thread] = thread
	}
	return s
}

// run returns once every thread has left the team.
func (s *scheduler) run(t *team) error {
	t.allSteps = len(t.steps)
	if len(t.steps) == 0 {
		return nil
	}
	t.done, t.urgent = make(chan struct{}), backend.IsUrgent(t.ctx)
	t.prepareStep()
	s.mutex.Lock()
	s.teams = append(s.teams, t)
	s.noteUrgent()
	s.wake(1)
	s.mutex.Unlock()
	<-t.done
	return t.err
}

// noteUrgent needs the mutex.
func (s *scheduler) noteUrgent() {
	if waits := slices.ContainsFunc(s.teams, (*team).waitsUrgently); waits != s.urgentWaits.Load() {
		s.urgentWaits.Store(waits) // only on a change, since every thread reads it for every task
	}
}

func (t *team) waitsUrgently() bool { return t.urgent && t.members == 0 }

// wake starts up to count idle threads. It needs the mutex.
func (s *scheduler) wake(count int) {
	for ; count > 0 && len(s.idle) > 0; count-- {
		last := len(s.idle) - 1
		go s.work(s.idle[last])
		s.idle = s.idle[:last]
	}
}

func (s *scheduler) work(thread int) {
	for t := s.join(thread, nil); t != nil; {
		err := panics.Catch("a kernel", func() error { return t.runTasks(thread, &s.urgentWaits) })
		var ready *team
		switch {
		case !s.leave(t, err):
		case t.endStep():
			ready = t
		default:
			close(t.done)
			runtime.Gosched() // the caller needs a core to read the results and start its next program
		}
		t = s.join(thread, ready)
	}
}

// join puts a thread in the smallest team that has tasks left, and of equals in an urgent one, or else in the one that
// has waited longest. If there is none, the thread becomes idle. Ready, unless it is nil, is a team to add first.
func (s *scheduler) join(thread int, ready *team) (smallest *team) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if ready != nil {
		s.teams = append(s.teams, ready)
	}
	unclaimed := 0
	for _, t := range s.teams {
		left := max(t.tasks-int(t.claimed.Load()), 0)
		unclaimed += left
		if (left > 0 || t.members == 0) && (smallest == nil || t.comesBefore(smallest)) {
			smallest = t
		}
	}
	if smallest == nil {
		s.idle = append(s.idle, thread)
		return nil
	}
	if smallest.members == 0 {
		smallest.began = time.Now()
	}
	smallest.members++
	s.noteUrgent()
	// Each thread wakes two more, so a short step is over before it has woken many.
	s.wake(min(unclaimed-1, 2))
	return smallest
}

func (t *team) comesBefore(other *team) bool {
	return t.members < other.members || t.members == other.members && t.urgent && !other.urgent
}

// leave reports whether the thread has ended the team's step. It then has the team to itself.
func (s *scheduler) leave(t *team, err error) (last bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if t.err = cmp.Or(t.err, err); err != nil {
		t.claimed.Store(int64(t.tasks))
	}
	t.members--
	if t.members > 0 || int(t.claimed.Load()) < t.tasks {
		return false
	}
	i := slices.Index(s.teams, t)
	s.teams = slices.Delete(s.teams, i, i+1)
	return true
}

func (t *team) prepareStep() {
	t.tasks = t.steps[0].Tasks(t.batch.Items)
	t.claimed.Store(0)
}

// runTasks claims tasks as it goes, which evens out slow cores and ragged windows.
func (t *team) runTasks(thread int, urgentWaits *atomic.Bool) error {
	scratch := t.scratch(thread)
	for t.ctx.Err() == nil {
		task := int(t.claimed.Add(1)) - 1
		if task >= t.tasks {
			return nil
		}
		t.steps[0].Run(t.batch, task, scratch)
		if !t.urgent && urgentWaits.Load() {
			break
		}
	}
	return t.ctx.Err()
}

// endStep reports whether another step is ready.
func (t *team) endStep() (more bool) {
	err := panics.Catch("a kernel", func() error {
		trace.From(t.ctx, trace.Operations).Since(t.began, "cpu", t.steps[0].name, 1)
		trace.Step(t.ctx, t.allSteps-len(t.steps)+1, t.allSteps)
		if t.steps = t.steps[1:]; len(t.steps) > 0 {
			t.prepareStep()
		}
		return t.ctx.Err()
	})
	t.err = cmp.Or(t.err, err)
	return t.err == nil && len(t.steps) > 0
}
