package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/preview"
	"github.com/sambatch/sambatch/internal/trace"
)

const (
	previewName = "index.html"
	// Writers mostly wait for the disk to sync.
	writers = 4
)

// writer is the last stage: it stores results and keeps the count.
type writer struct {
	flags    *runFlags
	folder   dataset.Folder
	page     preview.Page
	listener trace.Listener

	mutex               sync.Mutex
	progress            *progress
	done, failed, masks int
}

func newWriter(f *runFlags, p *progress) *writer {
	return &writer{flags: f, folder: dataset.Folder(f.out), progress: p}
}

func (w *writer) writeAll(ctx context.Context, model *sambatch.Model, work *work) error {
	defer w.progress.finish()
	w.listener = trace.From(ctx, trace.Stages)
	for _, entry := range work.entries {
		if entry.Err != nil {
			w.record(0, entry.Err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	shown := 0
	var stopped error
	for result, err := range model.Run(ctx, work.inputs) {
		if stopped = err; err != nil {
			break
		}
		if result.Err != nil {
			w.record(0, result.Err)
			continue
		}
		shown++
		show := shown <= preview.MaxImages && w.flags.saves("preview")
		group.Go(func() error { return w.write(result, show) })
	}
	// A failed write is what cancelled the run, so it comes first.
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%w; make room, or choose another folder with --out", err)
	}
	if stopped != nil || !w.flags.saves("preview") {
		return stopped
	}
	return w.folder.Write(previewName, func(out io.Writer) error {
		return w.page.Write(out, preview.Summary{Model: w.flags.model, Done: w.done, Failed: w.failed})
	})
}

func (w *writer) write(result sambatch.Result, show bool) (err error) {
	defer w.listener.Since(time.Now(), "writer", result.Name)
	if w.flags.saves("masks") {
		err = w.folder.WriteMasks(result.Name, result.Size, result.Masks)
	}
	if err == nil && w.flags.saves("embeddings") {
		err = w.folder.WriteEmbedding(result.Name, result.Embedding)
	}
	if err == nil && show {
		err = w.page.Add(result)
	}
	switch {
	case err == nil:
		w.record(len(result.Masks), nil)
	case errors.Is(err, syscall.ENAMETOOLONG):
		w.record(0, fmt.Errorf("%s: its name leaves no room for the result's extension; shorten it", result.Name))
	default:
		return err
	}
	return nil
}

func (w *writer) record(masks int, failure error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if failure != nil {
		w.failed++
		w.page.Fail(failure)
		w.progress.say("failed: " + failure.Error())
	} else {
		w.done++
		w.masks += masks
	}
	w.progress.set(int64(w.done + w.failed))
}
