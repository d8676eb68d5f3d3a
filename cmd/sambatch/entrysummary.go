package main

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/output"
)

// entrySummary is what --json prints of the prompts' entries.
type entrySummary struct {
	Repaired             int            `json:"entries_repaired"`
	SkippedEntries       int            `json:"entries_skipped"`
	OverhangingBoxes     int            `json:"overhanging_boxes"`
	LooseNames           int            `json:"loose_names"`
	IgnoredColumns       []string       `json:"ignored_columns"`
	Crowds               int            `json:"crowd_entries"`
	StrayFiles           int            `json:"stray_files"`
	ImagesWithoutPrompts int            `json:"images_without_prompts"`
	Notes                map[string]int `json:"notes"`
}

func summariseEntries(e job.Entries) entrySummary {
	notes := map[string]int{}
	maps.Copy(notes, e.Notes)
	return entrySummary{
		Repaired: e.SwappedCorners + e.MovedPoints, SkippedEntries: e.Skipped, OverhangingBoxes: e.OverhangingBoxes,
		LooseNames: e.LooseNames, IgnoredColumns: append([]string{}, e.IgnoredColumns...), Crowds: e.Crowds,
		StrayFiles: e.StrayFiles, ImagesWithoutPrompts: e.ImagesWithoutPrompts, Notes: notes,
	}
}

// reportEntries has a line for each count that is not zero.
func reportEntries(stderr io.Writer, e job.Entries, out string) {
	say := func(count int, one, several, format string, args ...any) {
		if count == 1 {
			several = one
		}
		if count > 0 {
			fmt.Fprintln(stderr, printable(fmt.Sprintf(format, append([]any{fmt.Sprint(count, " ", several)}, args...)...)))
		}
	}
	say(e.SwappedCorners, "box", "boxes", "repaired: %s with swapped corners")
	say(e.MovedPoints, "point", "points", "repaired: %s just outside the image, moved onto its edge")
	say(e.OverhangingBoxes, "box", "boxes", "used as given: %s reaching past the image's edge")
	say(e.LooseNames, "image", "images", "matched: %s named with another folder, prefix or extension")
	say(len(e.IgnoredColumns), "column", "columns", "ignored: %s, only passed on to the COCO output: %.500s",
		strings.Join(e.IgnoredColumns, ", "))
	say(e.Crowds, "crowd entry", "crowd entries", "not prompted: %s; --crowds prompt takes them")
	say(e.StrayFiles, "stray file", "stray files", "passed over: %s among the labels")
	say(e.ImagesWithoutPrompts, "image", "images", "no masks: %s without prompts")
	for _, phrase := range slices.Sorted(maps.Keys(e.Notes)) {
		fmt.Fprintf(stderr, "%s: %d\n", printable(phrase), e.Notes[phrase])
	}
	say(e.Skipped, "entry", "entries", "skipped: %s of the prompts, listed in %s", filepath.Join(out, output.Skipped.Combined))
}
