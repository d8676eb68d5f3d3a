package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/textfile"
)

// datasetFlags are what job.Config's Dataset is opened from.
type datasetFlags struct{ path, format string }

// paths is a flag that takes one path each time it is given. It passes over an empty one, which scripts give for none.
type paths []string

func (p *paths) Type() string { return "string" }

func (p *paths) String() string { return strings.Join(*p, " ") }

func (p *paths) Set(path string) error {
	if path != "" {
		*p = append(*p, path)
	}
	return nil
}

// addDataset's flags say where the prompts are.
func (f *runFlags) addDataset(flags *pflag.FlagSet) {
	flags.StringVar(&f.dataset.path, "dataset", "", "a data.yaml, or the `PATH` of a YOLO, COCO or VOC data set, for its images and labels")
	flags.StringVar(&f.dataset.format, "dataset-format", "", "yolo, coco or voc, if the data set has labels in more than one")
	flags.Var((*paths)(&f.Prompts), "prompts", "a prompt `FILE` or a folder of labels; may be repeated; without it, masks are automatic")
}

func (f *runFlags) settleDataset(flags *pflag.FlagSet) error {
	if f.Images == "" && f.dataset.path == "" {
		return usageError("command: --images must name a folder of images, or --dataset a data set")
	}
	return f.openDataset(flags)
}

// openDataset comes before the other flags are checked, since the data set's format decides what is saved.
func (f *runFlags) openDataset(flags *pflag.FlagSet) (err error) {
	switch {
	case f.dataset.format != "" && (f.dataset.path == "" || !slices.Contains(dataset.Formats, f.dataset.format)):
		return usageError("--dataset-format: use yolo, coco or voc, with --dataset")
	case f.dataset.path == "":
		return nil
	case f.Images != "" || len(f.Prompts) > 0:
		return usageError("--dataset: it has its own images and labels; leave out --images and --prompts")
	}
	if err := textfile.CheckEncoding(f.Encoding); err != nil {
		return usageError("--encoding: %v", err)
	}
	options := dataset.Options{Format: f.dataset.format, Encoding: f.Encoding, Skip: []string{f.Out, f.Embeddings}}
	if f.Dataset, err = dataset.Open(f.dataset.path, options); err != nil {
		return err
	}
	f.Images = f.Dataset.Root
	if !flags.Changed("save") {
		f.Save = f.datasetKinds(flags)
	}
	return nil
}

// datasetKinds give a data set that trains as it is. VOC has no format for outlines, so it gets both others.
func (f *runFlags) datasetKinds(flags *pflag.FlagSet) []string {
	switch {
	case f.Multimask:
		return []string{"masks", "preview"}
	case f.Dataset.Format == dataset.YOLO && !flags.Changed("coco-segmentation"):
		return []string{"masks", "preview", "yolo"}
	}
	return []string{"masks", "preview", "coco", "yolo"}
}

// aboutInputs returns a line on the splits and classes that were found, and one for each warning.
func aboutInputs(work *job.Job) string {
	var text strings.Builder
	if found := work.Found(); found != "" {
		fmt.Fprintln(&text, printable(found))
	}
	for _, warning := range work.Warnings() {
		fmt.Fprintln(&text, "warning:", printable(warning))
	}
	return text.String()
}
