package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/segmenter"
)

// runSummary is what --json prints.
type runSummary struct {
	Done         int     `json:"done"`
	Skipped      int     `json:"skipped"`
	Failed       int     `json:"failed"`
	Left         int     `json:"left"`
	Masks        int     `json:"masks"`
	OutOfDate    int     `json:"out_of_date"`
	Pruned       int     `json:"pruned"`
	Edited       int     `json:"edited"`
	BandsLeftOut int     `json:"bands_left_out"`
	PagesLeftOut int     `json:"pages_left_out"`
	FilesLeftOut int     `json:"files_left_out"`
	Batch        int     `json:"batch"`
	BatchLimit   string  `json:"batch_limit"`
	Device       string  `json:"device"`
	Seconds      float64 `json:"seconds"`
	SlowestStage string  `json:"slowest_stage"`
	PlannedBytes int64   `json:"planned_bytes"`
	PeakBytes    int64   `json:"peak_bytes"`
	entrySummary

	Tuning []backend.Tuning `json:"tuning,omitempty"`
}

func summarise(s job.Summary, model *sambatch.Model, seconds float64) runSummary {
	summary := runSummary{
		Done: s.Done, Skipped: s.Skipped, Failed: s.Failed, Left: s.Left, Masks: s.Masks,
		OutOfDate: s.OutOfDate, Pruned: s.Pruned, Edited: s.Edited,
		BandsLeftOut: s.Bands.Count, PagesLeftOut: s.Pages.Count, FilesLeftOut: s.Files.Count,
		Batch: model.Plan().Batch, BatchLimit: model.Plan().BatchLimit,
		Seconds: seconds, SlowestStage: s.Slowest, PeakBytes: model.PeakBytes(), Tuning: segmenter.TuningOf(model),
		entrySummary: summariseEntries(s.Entries),
	}
	var ids []string
	for _, plan := range model.Plans() {
		ids = append(ids, plan.Device.ID)
		summary.PlannedBytes += plan.PlannedBytes
	}
	summary.Device = strings.ReplaceAll(strings.Join(ids, ","), ",cuda:", ",")
	return summary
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
		line += "; slowest stage: " + s.SlowestStage
	}
	fmt.Fprintln(stderr, line)
	if d := all.Dropped; s.Masks == 0 && d != (sambatch.Dropped{}) {
		fmt.Fprintf(stderr, "no mask survived: --pred-iou-thresh removed %d, --stability-score-thresh %d, crop edges %d and suppression %d\n",
			d.ByPredictedIoU, d.ByStability, d.AtCropEdge, d.AsDuplicates)
	}
	reportState(stderr, all.State, f.Out)
	switch {
	case s.Left > 0:
	case f.Shard.IsPart():
		if s.SkippedEntries > 0 {
			fmt.Fprintln(stderr, "the list of skipped entries is written by the merge")
		}
		fmt.Fprintf(stderr, "shard %v has finished; when all have, run `sambatch merge %s`\n", f.Shard, f.Out)
	case f.Saves("preview"):
		fmt.Fprintf(stderr, "results are in %s; open %s to see them\n", f.Out, filepath.Join(f.Out, "index.html"))
	default:
		fmt.Fprintf(stderr, "results are in %s\n", f.Out)
	}
}

// reportState has a line for each count that is not zero.
func reportState(stderr io.Writer, s job.State, out string) {
	reportEntries(stderr, s.Entries, out)
	say := func(count int, noun, format string, args ...any) {
		if count > 0 {
			fmt.Fprintln(stderr, printable(fmt.Sprintf(format, append([]any{counted(count, noun)}, args...)...)))
		}
	}
	say(s.Bands.Count, "band", "left out: %s beyond the first three, first in %s; --bands chooses others", s.Bands.First)
	say(s.Pages.Count, "page", "left out: %s after the first, first in %s; --pages all takes every slice of a TIFF, and --bands other channels", s.Pages.First)
	say(s.Files.Count, "file", "left out: %s of image formats that cannot be read, first %s; convert them to PNG, TIFF or JPEG", s.Files.First)
	say(s.Edited, "file", "kept: %s that you edited")
	say(s.Pruned, "result", "pruned: %s")
	where := s.OutOfDateFiles
	if s.OutOfDate > len(where) {
		where = append(where, "see out_of_date in "+filepath.Join(out, folder.JournalName))
	}
	say(s.OutOfDate, "result", "out of date: %s (%s); --prune removes any that you have not edited", strings.Join(where, ", "))
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
