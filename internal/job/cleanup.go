package job

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// cleanUp tidies the masks that the model has just given.
func (j *Job) cleanUp(result sambatch.Result) sambatch.Result {
	if result.Err != nil || len(result.Masks) == 0 || j.Cleanup == (sambatch.Cleanup{}) {
		return result
	}
	prompts, err := j.promptsFor(result.Name).Prompts(result.Size)
	if err == nil {
		result.Masks, err = j.Cleanup.Apply(result.Masks, prompts)
	}
	if err != nil {
		return sambatch.Result{Name: result.Name, Err: fmt.Errorf("%s: %w", result.Name, err)}
	}
	return result
}

// cleanupSettings leaves out the flags that are off, as a folder from before them does.
func (j *Job) cleanupSettings() folder.Settings {
	c := j.Cleanup
	settings := folder.Settings{
		"clip-to-box": c.ClipToBox, "min-mask-region-area": c.MinRegionArea, "largest-part": c.LargestPart,
		"grow": c.Grow, "max-mask-area": c.MaxArea, "no-overlap": c.NoOverlap,
	}
	maps.DeleteFunc(settings, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	return settings
}

// noteSimplify has polygons made again from the stored masks when their tolerance changes. A run that saves none
// leaves those that are there up to date.
func (j *Job) noteSimplify(record *folder.Record) {
	if slices.ContainsFunc(j.kinds, func(kind *output.Kind) bool { return kind.Simplifies }) {
		record.Simplify = j.Simplify
	}
}
