package main

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/trace"
)

// writeFile makes a file that the user named appear whole or not at all.
func writeFile(path string, content func(io.Writer) error) error {
	return dataset.Folder{Path: filepath.Dir(path)}.Write(filepath.Base(path), content)
}

// traced runs work, and with a path keeps its trace there, however it ends.
func traced(ctx context.Context, path string, work func(context.Context) error) (outcome error) {
	if path == "" {
		return work(ctx)
	}
	err := writeFile(path, func(out io.Writer) error {
		w := trace.NewWriter(out)
		outcome = work(trace.With(trace.With(ctx, trace.Stages, w.Add), trace.Operations, w.Add))
		return w.Close()
	})
	if err != nil && errors.Is(outcome, errSomeFailed) {
		return err
	}
	return errors.Join(outcome, err)
}
