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
)

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run --images DIR",
		Short: "Turn a folder of images into embeddings, masks and a preview page",
		Example: `  sambatch run --images photos/ --batch 16
  sambatch run --images photos/ --save embeddings
  sambatch run --images train/ --prompts boxes.json --save coco,yolo
  sambatch run --images scene/images --roi people/ --invert --save colmap
  sambatch run --images /data/photos --out /data/results --device cuda --shard auto`,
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

// imageProgress is a job.Observer.
type imageProgress struct {
	*progress
	out     io.Writer
	done    int64
	notices int
}

func (p *imageProgress) Start(skipped, total int) {
	p.done, p.progress = int64(skipped), startProgress(p.out, "images", 1, int64(skipped), int64(total))
}

func (p *imageProgress) Finish(failure error) {
	if failure != nil {
		p.say("failed: " + failure.Error())
	}
	p.done++
	p.set(p.done)
}

func (p *imageProgress) Warn(text string) { fmt.Fprintln(p.out, "warning:", printable(text)) }

// Notice shows the first few, so that a thousand edited files do not bury the summary, which counts them.
func (p *imageProgress) Notice(text string) {
	const most = 20
	p.notices++
	if p.notices == most+1 {
		text = "further notices are not shown"
	} else if p.notices > most {
		return
	}
	if p.progress != nil {
		p.finish()
	}
	fmt.Fprintln(p.out, printable(text))
}

// run takes the end of ctx as a request to finish the images in flight.
func (f *runFlags) run(ctx context.Context, work *job.Job, stdout, stderr io.Writer) error {
	if found := work.Found(); found != "" {
		fmt.Fprintln(stderr, printable(found))
	}
	for _, warning := range work.Warnings() {
		fmt.Fprintln(stderr, "warning:", printable(warning))
	}
	options := work.Budget(liveBytes())
	model, err := openModel(ctx, f.Model, options, stderr)
	if err != nil {
		return err
	}
	defer model.Close()
	plan, start, shown := model.Plan(), time.Now(), &imageProgress{out: stderr}
	defer keepToPlan(plan)()

	s, err := work.Run(context.WithoutCancel(ctx), ctx.Done(), model, shown)
	if shown.progress != nil {
		shown.finish()
	}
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
