package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
)

var outputKinds = []string{"embeddings", "masks", "preview"}

type runFlags struct {
	images, out, model, prompts string
	snapshot, trace             string
	save                        []string
	multimask, json             bool
	options                     sambatch.Options
	auto                        *sambatch.AutoOptions
}

func runCommand() *cobra.Command {
	f := runFlags{auto: sambatch.DefaultAutoOptions()}
	automatic := automaticFlags(f.auto)
	command := &cobra.Command{
		Use:   "run --images DIR",
		Short: "Turn a folder of images into embeddings, masks and a preview page",
		Example: `  sambatch run --images photos/ --batch 16
  sambatch run --images photos/ --save embeddings
  sambatch run --images photos/ --prompts prompts.jsonl --model vit_h`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.check(automatic); err != nil {
				return err
			}
			return traced(command.Context(), f.trace, func(ctx context.Context) error {
				return f.run(ctx, command.OutOrStdout(), command.ErrOrStderr())
			})
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.images, "images", "", "`DIR` of images, with any folders inside it, or one image")
	flags.StringVar(&f.out, "out", "sambatch-out", "`DIR` for the results")
	flags.StringSliceVar(&f.save, "save", outputKinds, "a `LIST` of what to write")
	addModelFlags(flags, &f.model, &f.options)
	flags.StringVar(&f.prompts, "prompts", "", "JSON Lines `FILE` of points and boxes; without it, masks are automatic")
	flags.BoolVar(&f.multimask, "multimask", false, "give three masks for each prompt")
	flags.AddFlagSet(automatic)
	addSnapshotFlag(flags, &f.snapshot)
	flags.StringVar(&f.trace, "trace", "", "write the stages and operations to this JSON `FILE`, for Perfetto")
	flags.BoolVar(&f.json, "json", false, "print a summary object on stdout")
	return command
}

func (f *runFlags) saves(kind string) bool { return slices.Contains(f.save, kind) }

func (f *runFlags) makesMasks() bool { return f.saves("masks") || f.saves("preview") }

func (f *runFlags) check(automatic *pflag.FlagSet) (err error) {
	switch {
	case f.images == "":
		return usageError("command: --images must name a folder of images")
	case f.out == "":
		return usageError("--out: name a folder")
	case len(f.save) == 0 || slices.ContainsFunc(f.save, func(kind string) bool { return !slices.Contains(outputKinds, kind) }):
		return usageError("--save %q: use any of %s", strings.Join(f.save, ","), strings.Join(outputKinds, ","))
	case f.multimask && f.prompts == "":
		return usageError("--multimask: it needs --prompts")
	case f.prompts != "" && !f.makesMasks():
		return usageError("--prompts: nothing would keep their masks; add masks to --save")
	}
	automatic.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.prompts != "" {
			err = usageError("--%s: it is for automatic masks, which --prompts turns off", flag.Name)
		}
	})
	return errors.Join(err, f.auto.Validate())
}

// runSummary is what --json prints.
type runSummary struct {
	Done         int     `json:"done"`
	Skipped      int     `json:"skipped"`
	Failed       int     `json:"failed"`
	Masks        int     `json:"masks"`
	Batch        int     `json:"batch"`
	BatchLimit   string  `json:"batch_limit"`
	Device       string  `json:"device"`
	Seconds      float64 `json:"seconds"`
	PlannedBytes int64   `json:"planned_bytes"`
	PeakBytes    int64   `json:"peak_bytes"`
}

func (f *runFlags) run(ctx context.Context, stdout, stderr io.Writer) error {
	work, err := f.findWork()
	if err != nil {
		return err
	}
	f.options.DiscardEmbeddings = !f.saves("embeddings")
	f.options.ImageBytes, f.options.OtherBytes = work.largestImageBytes(f.options.MaxMemory), liveBytes()
	model, err := openModel(ctx, f.model, f.options, stderr)
	if err != nil {
		return err
	}
	defer model.Close()
	plan := model.Plan()
	defer keepToPlan(plan)()
	if err := dataset.Folder(f.out).WriteManifest(f.manifest(model, work)); err != nil {
		return fmt.Errorf("%w; choose another folder with --out", err)
	}

	start := time.Now()
	w := newWriter(f, newProgress(stderr, len(work.entries)))
	if err := w.writeAll(ctx, model, work); err != nil {
		return err
	}
	summary := runSummary{
		Done: w.done, Failed: w.failed, Masks: w.masks, Batch: plan.Batch, BatchLimit: plan.BatchLimit, Device: plan.Device.ID,
		Seconds: time.Since(start).Seconds(), PlannedBytes: plan.PlannedBytes, PeakBytes: model.PeakBytes(),
	}
	if err := writeSnapshot(f.snapshot, f.model, f.options, plan, summary.PeakBytes); err != nil {
		return err
	}
	f.report(stderr, summary)
	if f.json {
		if err := json.NewEncoder(stdout).Encode(summary); err != nil {
			return err
		}
	}
	if summary.Failed > 0 {
		return errSomeFailed
	}
	return nil
}

func (f *runFlags) manifest(model *sambatch.Model, work *work) dataset.Manifest {
	plan := model.Plan()
	m := dataset.Manifest{
		Model:     dataset.ManifestModel{Name: f.model, Architecture: plan.Architecture, InputSize: plan.InputSize, Fingerprint: model.Fingerprint()},
		Precision: plan.Precision, Attention: f.options.Attention,
		Automatic: (*dataset.ManifestAutomatic)(work.auto),
	}
	if work.prompts != nil {
		m.Prompts = &dataset.ManifestPrompts{SHA256: work.prompts.SHA256, Multimask: f.multimask}
	}
	return m
}

func (f *runFlags) report(stderr io.Writer, s runSummary) {
	line := fmt.Sprintf("%d done, %d failed", s.Done, s.Failed)
	if f.makesMasks() {
		line += ", " + counted(s.Masks, "mask")
	}
	line += fmt.Sprintf(" in %.1f s", s.Seconds)
	if s.PeakBytes > 0 {
		line += fmt.Sprintf("; peak memory %d MiB", s.PeakBytes>>20)
	}
	fmt.Fprintln(stderr, line)
	if s.Done > 0 && s.Masks == 0 && f.makesMasks() && f.prompts == "" {
		fmt.Fprintln(stderr, "no mask passed the filters; lower --pred-iou-thresh and --stability-score-thresh")
	}
	if f.saves("preview") {
		fmt.Fprintf(stderr, "results are in %s; open %s to see them\n", f.out, filepath.Join(f.out, previewName))
	} else {
		fmt.Fprintf(stderr, "results are in %s\n", f.out)
	}
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
