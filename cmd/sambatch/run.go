package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/trace"
)

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run (--images DIR | --dataset PATH)",
		Short: "Turn images into embeddings, masks and a preview page",
		Example: `  sambatch run --images photos/ --batch 16
  sambatch run --images photos/ --save embeddings
  sambatch run --dataset coco128/data.yaml --clip-to-box
  sambatch run --images train/ --prompts boxes.json --save coco,yolo
  sambatch run --images scene/images --roi people/ --invert --save colmap
  sambatch run --images photos/ --out results/ --device cuda --shard auto`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.settle(command.Flags()); err != nil {
				return err
			}
			f.Stdin = command.InOrStdin()
			work, err := job.New(f.Config)
			if err != nil {
				return err
			}
			if err := errors.Join(work.CheckReport("trace", f.trace), work.CheckReport("memory-snapshot", f.snapshot)); err != nil {
				return err
			}
			return traced(command.Context(), f.trace, func(ctx context.Context) error {
				return f.run(ctx, work, command.OutOrStdout(), command.ErrOrStderr())
			})
		},
	}
	f.add(command.Flags())
	return command
}

// run takes the end of ctx as a request to finish the images in flight.
func (f *runFlags) run(ctx context.Context, work *job.Job, stdout, stderr io.Writer) error {
	fmt.Fprint(stderr, aboutInputs(work))
	options := work.Budget(liveBytes())
	model, err := openModel(ctx, f.Model, options, stderr)
	if err != nil {
		return err
	}
	defer model.Close()
	plan, start, shown := model.Plan(), time.Now(), &imageProgress{out: stderr}
	defer keepToPlan(plan)()

	s, err := work.Run(trace.WithProgress(context.WithoutCancel(ctx), shown.within), ctx.Done(), model, shown)
	shown.close()
	if errors.Is(err, backend.ErrDeviceFailed) {
		return errkind.Mark(err, errGPUFailed)
	}
	if err != nil {
		return err
	}
	summary := summarise(s, model, time.Since(start).Seconds())
	f.report(stderr, summary, s)
	measured := summary.PeakBytes
	if len(model.Plans()) > 1 {
		measured = 0 // the snapshot is of one GPU
	}
	err = writeSnapshot(f.snapshot, f.Model, options, plan, measured)
	if f.json {
		err = errors.Join(err, json.NewEncoder(stdout).Encode(summary))
	}
	switch {
	case err == nil && s.Left > 0:
		return ctx.Err()
	case err == nil && (s.Failed > 0 || s.Entries.Skipped > 0):
		return errSomeFailed
	}
	return err
}
