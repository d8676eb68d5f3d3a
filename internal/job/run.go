package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/trace"
)

// Summary counts what a run did. Skipped images were done earlier.
type Summary struct {
	Done, Skipped, Failed, Left int
	Masks, EmptyMasks           int
	Dropped                     sambatch.Dropped
	// Slowest names the stage that was busiest.
	Slowest string
}

// Observer hears of a run's progress, one call at a time.
type Observer interface {
	Start(skipped, total int)
	// Finish is for one image, with its error if it failed.
	Finish(failure error)
}

// task is an input that needs work.
type task struct {
	index   int
	entry   inputs.Entry
	earlier *dataset.Record
	// kept holds the kinds of file from an earlier run that are still good.
	kept   []string
	pixels string
}

// running is the state of Run.
type running struct {
	*Job
	records  *dataset.Records // of earlier runs
	journal  *dataset.Journal
	observer Observer
	writers  int
	started  sync.Map // tasks by name

	mutex   sync.Mutex
	summary Summary
	busy    map[string]time.Duration
}

// Run does what is missing, failed or changed. Once stop is closed, it only finishes what is in flight.
func (j *Job) Run(ctx context.Context, stop <-chan struct{}, model *sambatch.Model, observer Observer) (_ Summary, err error) {
	defer func() { err = withRemedy(err) }()
	manifest := j.manifest(model)
	if j.earlier != nil {
		if err := j.earlier.open(manifest); err != nil {
			return Summary{}, err
		}
		defer j.earlier.records.Close()
	}
	c, err := j.beginSetup(ctx)
	if err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, c.release()) }()
	if err := c.setUp(manifest); err != nil {
		return Summary{}, err
	}
	r := &running{Job: j, observer: observer, busy: map[string]time.Duration{}, writers: writersFor(model.Plans())}
	if err := r.withJournal(func() error { return r.all(trace.With(ctx, trace.Stages, r.addBusy), stop, model) }); err != nil || r.summary.Left > 0 {
		return r.summary, err
	}
	if j.Shard.IsPart() {
		return r.summary, j.folder.Write(shardMark(j.Shard.Index), func(io.Writer) error { return nil })
	}
	if err := j.gatherJournals(); err != nil {
		return r.summary, err
	}
	return r.summary, j.combine()
}

func (r *running) withJournal(work func() error) (err error) {
	names := []string{journalName}
	if r.Shard.IsPart() {
		names = append(names, shardJournal(r.Shard.Index))
	}
	if r.records, err = r.folder.ReadJournals(names...); err != nil {
		return err
	}
	defer r.records.Close()
	if r.journal, err = r.folder.OpenJournal(names[len(names)-1]); err != nil {
		return err
	}
	return cmp.Or(work(), r.journal.Close(), r.records.Err())
}

// A CPU's results come slowly, and the plan has room for few of them. A GPU's need writers that wait for the disk together.
func writersFor(plans []sambatch.Plan) int {
	plan := plans[0]
	if plan.Device.ID == "cpu" {
		return 1 + plan.Threads/8
	}
	return max(4*len(plans), plan.Threads)
}

func withRemedy(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk is full (%w); make room, and the same command goes on from here", err)
	}
	return err
}

func (r *running) addBusy(span trace.Span) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.busy[span.Track] += span.Length / time.Duration(span.Workers); r.busy[span.Track] >= r.busy[r.summary.Slowest] {
		r.summary.Slowest = span.Track
	}
}

// findWork marks the entries that need any.
func (r *running) findWork() (wanted []bool) {
	wanted = make([]bool, r.entries.Len())
	for i, entry := range r.entries.All() {
		if !r.Shard.Has(entry.Name) {
			continue
		}
		record := r.records.Get(entry.Name)
		if record.IsDone() {
			entry.Stat()
		}
		kept := r.holds(record, entry)
		if wanted[i] = kept == nil || len(without(r.kindsFor(i), kept)) > 0; wanted[i] {
			r.summary.Left++
		} else {
			r.summary.Skipped++
		}
	}
	return wanted
}

func (r *running) all(ctx context.Context, stop <-chan struct{}, model *sambatch.Model) error {
	wanted := r.findWork()
	r.observer.Start(r.summary.Skipped, r.summary.Skipped+r.summary.Left)

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.writers)
	var stopped error
	for result, err := range model.Run(ctx, func(yield func(sambatch.Input) bool) { r.feed(wanted, stop, model, yield) }) {
		if stopped = err; err != nil {
			break
		}
		t, _ := r.started.LoadAndDelete(result.Name)
		group.Go(func() error {
			defer trace.From(ctx, trace.Stages).Since(time.Now(), "writer", result.Name, r.writers)
			return r.finish(t.(*task), result)
		})
	}
	// A failed write is what cancelled the run, so it comes first.
	if err := group.Wait(); err != nil {
		return err
	}
	return stopped
}

func (r *running) feed(wanted []bool, stop <-chan struct{}, model *sambatch.Model, yield func(sambatch.Input) bool) {
	var archives inputs.Cursor
	defer archives.Close()
	for i, listed := range r.entries.All() {
		if !wanted[i] {
			continue
		}
		listed.Stat()
		earlier := r.records.Get(listed.Name)
		t := &task{index: i, entry: listed, earlier: earlier, kept: r.holds(earlier, listed)}
		entry := &t.entry
		input := sambatch.Input{Name: entry.Name, Path: entry.Path, Prepare: func(input *sambatch.Input, decoded sambatch.Decoded) error {
			t.pixels = decoded.Digest
			return r.prepare(model, input, decoded)
		}}
		if r.prompts == nil && r.MakesMasks() {
			input.Auto = r.Auto
		}
		if entry.Err == nil && entry.Member > 0 {
			if entry.Err = r.reader().CheckSize(entry.Bytes); entry.Err == nil {
				input.Data, entry.Err = archives.Read(*entry)
			}
		}
		if entry.Err != nil {
			input = sambatch.Input{Name: entry.Name} // it fails in its turn, and finish gives the reason
		}
		select {
		case <-stop:
			return
		default:
		}
		if r.started.Store(entry.Name, t); !yield(input) {
			return
		}
	}
}

// finish returns only an error that should end the run.
func (r *running) finish(t *task, result sambatch.Result) error {
	entry, kinds, failure := t.entry, r.kindsFor(t.index), result.Err
	if entry.Err != nil {
		if failure = entry.Err; !strings.Contains(failure.Error(), path.Base(entry.Name)) {
			failure = fmt.Errorf("%s: %w", entry.Name, failure)
		}
	}
	for i := 0; i < len(kinds) && failure == nil; i++ {
		switch err := r.save(kinds[i], entry, result); {
		case errors.Is(err, syscall.ENAMETOOLONG):
			failure = fmt.Errorf("%s: its name leaves no room for the result's extension; shorten it", entry.Name)
		case errors.Is(err, dataset.ErrUnfit):
			failure = fmt.Errorf("%s: %w", entry.Name, err)
		case err != nil:
			return err
		}
	}
	record := &dataset.Record{Image: entry.Name, Status: dataset.Failed, Bytes: entry.Bytes, Modified: entry.Modified, Saved: t.kept}
	if failure != nil {
		record.Error = failure.Error()
	} else {
		record.Status, record.Request, record.Pixels, record.Width, record.Height = dataset.Done, r.request(entry.Name), t.pixels, result.Size.X, result.Size.Y
		record.Saved = slices.Sorted(slices.Values(append(without(t.kept, kinds), kinds...)))
	}
	if t.earlier != nil {
		if !r.MakesMasks() {
			record.Request = t.earlier.Request
		}
		if err := r.remove(entry.Name, without(t.earlier.Saved, record.Saved)); err != nil {
			return err
		}
	}
	if err := r.journal.Add(record); err != nil {
		return err
	}
	r.count(result, failure)
	return nil
}

func (r *running) count(result sambatch.Result, failure error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer r.observer.Finish(failure)
	s := &r.summary
	if s.Left--; failure != nil {
		s.Failed++
		return
	}
	s.Done++
	for _, m := range result.Masks {
		if s.Masks++; m.Area() == 0 {
			s.EmptyMasks++
		}
	}
	s.Dropped.ByPredictedIoU += result.Dropped.ByPredictedIoU
	s.Dropped.ByStability += result.Dropped.ByStability
	s.Dropped.AtCropEdge += result.Dropped.AtCropEdge
	s.Dropped.AsDuplicates += result.Dropped.AsDuplicates
}
