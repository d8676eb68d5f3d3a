package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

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
			return traced(command.Context(), f.trace, func(ctx context.Context) error {
				return f.run(ctx, command.OutOrStdout(), command.ErrOrStderr())
			})
		},
	}
	f.add(command.Flags())
	return command
}

// runSummary is what --json prints.
type runSummary struct {
	Done         int     `json:"done"`
	Skipped      int     `json:"skipped"`
	Failed       int     `json:"failed"`
	Left         int     `json:"left"`
	Masks        int     `json:"masks"`
	Batch        int     `json:"batch"`
	BatchLimit   string  `json:"batch_limit"`
	Device       string  `json:"device"`
	Seconds      float64 `json:"seconds"`
	SlowestStage string  `json:"slowest_stage"`
	PlannedBytes int64   `json:"planned_bytes"`
	PeakBytes    int64   `json:"peak_bytes"`
}

// imageProgress is a job.Observer.
type imageProgress struct {
	*progress
	out  io.Writer
	done int64
}

func (p *imageProgress) Start(skipped, total int) {
	p.done, p.progress = int64(skipped), startProgress(p.out, "images", 1, int64(skipped), int64(total))
}

func (p *imageProgress) Finish(failure error) {
	if p.done++; failure != nil {
		p.say("failed: " + failure.Error())
	}
	p.set(p.done)
}

// run takes the end of ctx as a request to finish the images in flight.
func (f *runFlags) run(ctx context.Context, stdout, stderr io.Writer) error {
	work, err := job.New(f.Config)
	if err != nil {
		return err
	}
	options := work.Budget(liveBytes())
	model, err := openModel(ctx, f.Model, options, stderr)
	if err != nil {
		return err
	}
	defer model.Close()
	plan, start, shown := model.Plan(), time.Now(), &imageProgress{out: stderr}
	defer keepToPlan(plan)()
	if work.Saves("nerfstudio") && work.Transforms == "" {
		fmt.Fprintln(stderr, "there is no transforms.json in or beside --images, so only masks are written; --transforms can name one")
	}

	s, err := work.Run(context.WithoutCancel(ctx), ctx.Done(), model, shown)
	if shown.progress != nil {
		shown.finish()
	}
	if err != nil {
		return err
	}
	summary := runSummary{
		Done: s.Done, Skipped: s.Skipped, Failed: s.Failed, Left: s.Left, Masks: s.Masks, Batch: plan.Batch, BatchLimit: plan.BatchLimit,
		Seconds: time.Since(start).Seconds(), SlowestStage: s.Slowest, PeakBytes: model.PeakBytes(),
	}
	var ids []string
	for _, own := range model.Plans() {
		ids, summary.PlannedBytes = append(ids, own.Device.ID), summary.PlannedBytes+own.PlannedBytes
	}
	summary.Device = strings.ReplaceAll(strings.Join(ids, ","), ",cuda:", ",")
	f.report(stderr, summary, s)
	measured := summary.PeakBytes
	if len(ids) > 1 {
		measured = 0 // the snapshot is of one GPU
	}
	err = writeSnapshot(f.snapshot, f.Model, options, plan, measured)
	if f.json {
		err = errors.Join(err, json.NewEncoder(stdout).Encode(summary))
	}
	switch {
	case err == nil && s.Left > 0:
		return ctx.Err()
	case err == nil && s.Failed > 0:
		return errSomeFailed
	}
	return err
}

func (f *runFlags) report(stderr io.Writer, s runSummary, all job.Summary) {
	line := fmt.Sprintf("%d done, %d done earlier, %d failed", s.Done, s.Skipped, s.Failed)
	if f.MakesMasks() {
		line += ", " + counted(s.Masks, "mask")
	}
	if all.EmptyMasks > 0 {
		line += fmt.Sprintf(" (%d empty)", all.EmptyMasks)
	}
	line += fmt.Sprintf(" in %.1f s", s.Seconds)
	if s.PeakBytes > 0 {
		line += fmt.Sprintf("; peak memory %d MiB", s.PeakBytes>>20)
	}
	if s.Done > 0 {
		line += fmt.Sprintf("; the %s stage set the pace", s.SlowestStage)
	}
	fmt.Fprintln(stderr, line)
	if d := all.Dropped; s.Done > 0 && s.Masks == 0 && f.MakesMasks() && f.Prompts == "" {
		fmt.Fprintf(stderr, "no mask survived: --pred-iou-thresh removed %d, --stability-score-thresh %d, crop edges %d and suppression %d\n",
			d.ByPredictedIoU, d.ByStability, d.AtCropEdge, d.AsDuplicates)
	}
	switch {
	case s.Left > 0:
	case f.Shard.IsPart():
		fmt.Fprintf(stderr, "shard %v has finished; when all have, run `sambatch merge %s`\n", f.Shard, f.Out)
	case f.Saves("preview"):
		fmt.Fprintf(stderr, "results are in %s; open %s to see them\n", f.Out, filepath.Join(f.Out, "index.html"))
	default:
		fmt.Fprintf(stderr, "results are in %s\n", f.Out)
	}
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
