package job

import (
	"fmt"
	"os"
	"slices"

	"github.com/sambatch/sambatch/internal/dataset"
)

// findInputs lists the images, and reads their prompts and splits.
func (j *Job) findInputs() error {
	if j.Shard.IsPart() && j.Out != "" {
		// Only a folder that exists can be skipped, and another shard may fill it while this one lists the images.
		_ = os.MkdirAll(j.Out, 0o777) // Run reports a failure
	}
	if j.Dataset != nil {
		return j.loadDataset()
	}
	if err := j.findImages(); err != nil {
		return err
	}
	j.layout = &dataset.Layout{}
	if j.IsPrompted() || j.Saves("coco", "yolo", "table") { // looking around holds every name in memory
		j.layout = dataset.Around(j.Images, j.entries, j.Prompts, j.Encoding)
	}
	if j.AllPages {
		j.entries = j.entries.WithPages()
	}
	return j.readPrompts((&imageLocator{Job: j}).locate)
}

func (j *Job) loadDataset() error {
	if j.Out != "" && j.Dataset.Includes(j.Out) {
		return fmt.Errorf("--out %s is one of the data set's own folders, where results would pass for its images "+
			"or labels; name a new folder", j.Out)
	}
	defer collectEagerly()()
	contents, err := j.Dataset.Load(j.promptOptions())
	if err != nil {
		return err
	}
	j.entries, j.layout, j.prompts = contents.Images, contents.Layout, contents.Prompts
	return nil
}

// Found says in a line what the data set has. It is empty if the flags say it all.
func (j *Job) Found() string {
	if j.Dataset == nil && j.layout.Splits == nil && j.layout.ClassFile == "" {
		return ""
	}
	var classes []string
	if j.prompts != nil {
		classes = j.prompts.ClassNames()
	}
	found := j.layout.Describe(slices.Collect(j.entries.Names()), classes)
	if j.Dataset != nil {
		return "data set in " + j.Dataset.Root + ": " + found
	}
	return "found " + found
}
