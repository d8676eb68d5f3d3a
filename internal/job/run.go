package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/price"
	"github.com/sambatch/sambatch/internal/tiles"
	"github.com/sambatch/sambatch/internal/trace"
)

// Summary counts what a run did. Skipped images were done earlier.
type Summary struct {
	Done, Skipped, Failed, Left int
	Masks, EmptyMasks           int
	Dropped                     sambatch.Dropped
	// Slowest names the stage that was busiest.
	Slowest string
	State
}

// Observer hears of a run's progress, one call at a time.
type Observer interface {
	Start(skipped, total int)
	// Finish is for one image, with its error if it failed.
	Finish(failure error)
	// Notice is a sentence about one file. It may come before Start.
	Notice(string)
	// Warn is a sentence about the whole run. It may come before Start.
	Warn(string)
}

// running is the state of Run.
type running struct {
	*Job
	folder   *folder.Folder
	model    *sambatch.Model
	stop     <-chan struct{}
	observer Observer
	writers  int
	// plan is asked for once, since the model works it out anew for each call.
	plan sambatch.Plan
	// originals bounds the memory of the images that writers hold at full size.
	originals *semaphore.Weighted

	// The survey's findings: each entry's work, whether any image can be read and any record has changed, and whether
	// the results of absent images are in the way of others.
	work                                 []work
	anyReadable, anyRevised, prunesFirst bool
	// unwritten counts the results that the disk has yet to find room for.
	unwritten price.Results

	ranking           ranking
	tileStores        tileStores
	warnedOfShrinking sync.Once

	mutex   sync.Mutex
	summary Summary
	busy    map[string]time.Duration
}

// Run does what is missing, failed or changed. Once stop is closed, it only finishes what is in flight.
func (j *Job) Run(ctx context.Context, stop <-chan struct{}, model *sambatch.Model, observer Observer) (_ Summary, err error) {
	j.fitTo(model)
	manifest := j.manifest(model)
	if j.earlier != nil {
		if err := j.earlier.open(manifest); err != nil {
			return Summary{}, err
		}
		defer j.earlier.records.Close()
	}
	chosen := model.Plan()
	r := &running{
		Job: j, model: model, stop: stop, observer: observer, plan: chosen,
		writers: plan.Of(chosen).Writers(), busy: map[string]time.Duration{},
		originals: semaphore.NewWeighted(plan.Of(chosen).DecodeBytes),
	}
	r.folder = &folder.Folder{Config: folder.Config{
		Path: j.Out, Shard: j.Shard, Overwrite: j.Overwrite, Inputs: j.protected, Order: j.entries.Names(), Notice: r.notice,
	}}
	err = r.folder.Open(ctx, manifest, j.split(), func(w io.Writer) error { return j.entries.Store(w, j.transforms != nil) })
	if err == nil {
		err = r.run(trace.With(ctx, trace.Stages, r.addBusy))
	}
	r.summary.Edited, r.summary.Pruned = int(r.folder.Edited.Load()), int(r.folder.Removed.Load())
	return r.summary, withRemedy(cmp.Or(err, r.folder.Close()))
}

func (r *running) run(ctx context.Context) error {
	r.openCorrections()
	if err := r.survey(ctx); err != nil {
		return err
	}
	if err := r.folder.Begin(ctx, r.anyRevised || r.summary.Left > 0); err != nil {
		return err
	}
	if err := r.saveCatalog(); err != nil {
		return err
	}
	if r.prunesFirst {
		if err := r.pruneAbsent(); err != nil {
			return err
		}
	}
	r.warnOfSpace()
	r.observer.Start(r.summary.Skipped, r.summary.Skipped+r.summary.Left)
	if err := r.build(ctx); err != nil {
		return err
	}
	if err := r.decode(ctx); err != nil || r.summary.Left > 0 {
		return err
	}
	if err := r.drawWorst(ctx); err != nil {
		return err
	}
	// With every image unreadable, it is the disk that is missing and not they.
	if r.Prune && r.anyReadable {
		if err := r.prune(); err != nil {
			return err
		}
	}
	if err := r.folder.Finish(); err != nil {
		return err
	}
	return r.conclude(r.folder, r.anyReadable, &r.summary.State)
}

func (r *running) isStopped() bool {
	select {
	case <-r.stop:
		return true
	default:
		return false
	}
}

func withRemedy(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk is full (%w); make room, and the same command goes on from here", err)
	}
	return err
}

// build makes the files that need only stored masks. An image whose masks cannot be used is left to be decoded.
func (r *running) build(ctx context.Context) error {
	if !slices.Contains(r.work, building) {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.writers)
	var archives inputs.Cursor
	defer archives.Close()
	for i, entry := range r.entries.All() {
		if r.isStopped() || ctx.Err() != nil {
			break
		}
		if r.work[i] != building {
			continue
		}
		var t *task
		if entry.Member > 0 && needsOriginal(r.kinds) {
			t = r.newBuildTask(i, entry)
			r.fetchMember(t, &archives)
		}
		group.Go(func() error {
			if t == nil {
				t = r.newBuildTask(i, entry)
			}
			if t.needsModel() {
				r.work[i] = decoding
				return nil
			}
			return r.finish(ctx, t, sambatch.Result{})
		})
	}
	return group.Wait()
}

func (r *running) newBuildTask(index int, entry inputs.Entry) *task {
	t := r.newTask(index, entry)
	r.chooseKinds(t)
	return t
}

// decode takes images through the model, and saves their results meanwhile.
func (r *running) decode(ctx context.Context) error {
	if !slices.Contains(r.work, decoding) {
		return nil
	}
	defer r.tileStores.closeAll()
	group, ctx := errgroup.WithContext(tiles.WithStores(ctx, r.tileStores.find))
	group.SetLimit(r.writers)
	start := func(t *task, input *sambatch.Input) bool {
		input.Prepare = func(input *sambatch.Input, decoded sambatch.Decoded) error { return r.prepare(t, input, decoded) }
		return true
	}
	var archives inputs.Cursor
	defer archives.Close()
	stopped := r.throughModel(ctx, r.work, decoding, start, func(t *task, result sambatch.Result) {
		r.fetchMember(t, &archives)
		group.Go(func() error { return r.finish(ctx, t, r.cleanUp(result)) })
	})
	// A failed write is what cancelled the run, so it comes first.
	return cmp.Or(group.Wait(), stopped)
}

// throughModel runs the entries that have the given work. Start completes an input, or keeps it out.
func (r *running) throughModel(
	ctx context.Context, all []work, chosen work, start func(*task, *sambatch.Input) bool, end func(*task, sambatch.Result),
) error {
	var started sync.Map // tasks by name
	feed := func(yield func(sambatch.Input) bool) {
		var archives inputs.Cursor
		defer archives.Close()
		for i, entry := range r.entries.All() {
			if r.isStopped() || ctx.Err() != nil {
				return
			}
			if all[i] != chosen {
				continue
			}
			t := r.newTask(i, entry)
			input := r.inputOf(t, &archives)
			if !start(t, &input) {
				continue
			}
			started.Store(entry.Name, t)
			if !yield(input) {
				return
			}
		}
	}
	for result, err := range r.model.Run(ctx, feed) {
		if err != nil {
			return err
		}
		t, _ := started.LoadAndDelete(result.Name)
		end(t.(*task), result)
	}
	return nil
}

func (r *running) notice(text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.observer.Notice(text)
}

func (r *running) addBusy(span trace.Span) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.busy[span.Track] += span.Length / time.Duration(span.Workers)
	if r.busy[span.Track] >= r.busy[r.summary.Slowest] {
		r.summary.Slowest = span.Track
	}
}

// count takes an image for one that was done earlier, if nothing but links had to be made for it.
func (r *running) count(result sambatch.Result, isNew bool, failure error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer r.observer.Finish(failure)
	s := &r.summary
	s.Left--
	switch {
	case failure != nil:
		s.Failed++
		return
	case !isNew:
		s.Skipped++
		return
	}
	s.Done++
	s.Masks += len(result.Masks)
	for _, m := range result.Masks {
		if m.Area() == 0 {
			s.EmptyMasks++
		}
	}
	(*amg.Dropped)(&s.Dropped).Add(amg.Dropped(result.Dropped))
}
