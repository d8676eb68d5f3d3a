package job

import (
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/prompts"
)

// Entries counts what was not taken as it stood in the prompts. It covers images that were done earlier too.
type Entries struct {
	prompts.Counts
	Skipped int
	// These are known only for the images that are done, and for a shard only for its own.
	MovedPoints, OverhangingBoxes, ImagesWithoutPrompts int
}

func (j *Job) skipped() []prompts.Skipped {
	if j.prompts == nil {
		return nil
	}
	return j.prompts.Skipped
}

// skippedWarnings shows the first few entries, while there is still time to stop the run.
func (j *Job) skippedWarnings() (warnings []string) {
	const most = 5
	for i, entry := range j.skipped() {
		if i == most {
			return append(warnings, fmt.Sprintf("skipped %d more", len(j.skipped())-most))
		}
		warnings = append(warnings, "skipped "+entry.String())
	}
	return warnings
}

// sourceCounts returns what reading alone has shown.
func (j *Job) sourceCounts() Entries {
	if j.prompts == nil {
		return Entries{}
	}
	return Entries{Counts: j.prompts.Counts, Skipped: len(j.prompts.Skipped)}
}

// countEntries adds what an image's size shows.
func (j *Job) countEntries(entries *Entries, record *folder.Record) {
	if j.prompts == nil || !record.IsDone() {
		return
	}
	given := j.promptsFor(record.Image)
	if len(given.Wanted()) == 0 {
		entries.ImagesWithoutPrompts++
	}
	points, boxes := given.Outside(image.Pt(record.Width, record.Height))
	entries.MovedPoints += points
	entries.OverhangingBoxes += boxes
}

// saveSkipped writes the list of skipped entries, or empties one that no longer holds.
func (j *Job) saveSkipped(out *folder.Folder, run *output.Run, coverage *folder.Coverage) error {
	if len(j.skipped()) == 0 && (!out.HasCombined(output.Skipped) || !j.MakesMasks()) {
		return nil
	}
	return out.SaveCombined(output.Skipped, run, coverage)
}

// checkSkippedRoom refuses, before any work, a file of the user's where the list will go.
func (j *Job) checkSkippedRoom(out *folder.Folder) error {
	if len(j.skipped()) == 0 {
		return nil
	}
	return out.CheckCombinedRoom(output.Skipped, nil)
}
