package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/shard"
)

// Merged is the state of a folder's shards.
type Merged struct {
	Shards, Done, Failed, Left int
	// Unfinished lists the shards that are still running, stopped early, never ran, or have lost files.
	// If there is any, nothing was written.
	Unfinished []int
	// Uncorrected counts those of the images left that lack their latest corrections.
	Uncorrected int
	State
}

// split is what a shard tells a merge.
func (j *Job) split() folder.Split {
	return folder.Split{
		Count: j.Shard.Count, Model: j.Model, Save: j.Save, COCOForm: j.COCOForm, Encoding: j.Encoding, Prune: j.Prune,
		Images: absolute(j.Images), Source: j.source.name, Transforms: absolute(j.Transforms),
		Layout: j.layout.Absolute(), Reading: j.Reading, Simplify: j.Simplify,
		Skips: len(j.skipped()) > 0, AllPages: j.AllPages,
	}
}

// Merge writes the files that cover all images, as a single run would have. It needs neither the model nor the images.
func Merge(ctx context.Context, path string, notice func(string)) (m Merged, err error) {
	out := folder.At(path)
	defer func() { err = withRemedy(cmp.Or(err, out.Close())) }()
	if err := out.OpenToMerge(ctx); err != nil {
		return m, err
	}
	j := &Job{Config: Config{Out: path}}
	if m.Shards, err = j.restoreSplit(out); err != nil {
		return m, err
	}
	j.openCorrections()
	out.Inputs, out.Order, out.Notice = j.listInputs(), j.entries.Names(), notice
	if err := out.ReadShards(); err != nil {
		return m, err
	}
	// Gather will examine the files again, and tell of them then.
	out.Notice = func(string) {}
	if err := j.countShards(out, &m); err != nil || m.Unfinished != nil {
		return m, err
	}
	out.Notice = notice
	for _, warning := range j.exportWarnings() {
		notice("warning: " + warning) // shards of an earlier release stored no splits, and did not say so
	}
	out.Edited.Store(0)
	if err := errors.Join(out.Gather(), out.ExamineCombined()); err != nil {
		return m, err
	}
	err = j.conclude(out, m.Done > 0, &m.State)
	m.Edited, m.Pruned = int(out.Edited.Load()), int(out.Removed.Load())
	return m, err
}

// restoreSplit makes the job what the shards' was, and returns their number.
func (j *Job) restoreSplit(out *folder.Folder) (int, error) {
	s, err := out.ReadSplit()
	if err != nil {
		return 0, err
	}
	if s.Count == 0 {
		return 0, fmt.Errorf("%s has no shards to merge; a run without --shard writes its combined files itself", j.Out)
	}
	j.Model, j.Save, j.COCOForm, j.Images, j.Transforms, j.Encoding = s.Model, s.Save, s.COCOForm, s.Images, s.Transforms, s.Encoding
	j.kinds, j.source.name, j.Prune = output.Select(s.Save), s.Source, s.Prune
	j.layout, j.Reading, j.Simplify = s.Layout, s.Reading, s.Simplify
	j.AllPages = s.AllPages
	list, err := os.Open(out.Join(folder.ListName))
	if err == nil {
		defer list.Close()
		j.entries, err = inputs.Restore(list)
	}
	if err != nil || j.entries.Len() == 0 {
		return 0, errors.Join(fmt.Errorf("%s is damaged; delete it, and run any one shard again", out.Join(folder.ListName)), err)
	}
	if j.Saves("coco", "yolo", "table") || s.Skips {
		locator := &recordLocator{Job: j, out: out}
		err = j.readPrompts(locator.locate)
		if locator.isEarly(s.Count) {
			j.prompts, err = nil, nil // the merge will only name the unfinished shards
		}
	}
	if err := errors.Join(err, j.readTransforms()); err != nil {
		return 0, fmt.Errorf("%w; merge needs that file where the shards read it", err)
	}
	return s.Count, nil
}

// countShards trusts no shard's word alone. The last one to start may have found more files or been asked for more,
// and files may have been lost since.
func (j *Job) countShards(out *folder.Folder, m *Merged) error {
	unfinished := make([]bool, m.Shards)
	for i := range unfinished {
		unfinished[i] = !out.ShardHasFinished(i)
	}
	for i, entry := range j.entries.All() {
		record := out.Records().Get(entry.Name)
		if record.IsDone() {
			if err := out.Examine(record); err != nil {
				return err
			}
		}
		isUncorrected := record.IsDone() && j.lacksCorrections(record)
		if isUncorrected {
			m.Uncorrected++
		}
		switch {
		case record != nil && record.Status == folder.Failed:
			m.Failed++
		case record.IsDone() && !isUncorrected && j.isComplete(i, entry, record):
			m.Done++
		default:
			m.Left++
			unfinished[shard.Of(entry.Name, m.Shards)] = true
		}
	}
	for i := range unfinished {
		if unfinished[i] {
			m.Unfinished = append(m.Unfinished, i)
		}
	}
	return out.Records().Err()
}

func (j *Job) isComplete(index int, entry inputs.Entry, record *folder.Record) bool {
	// The stored list does not say which images are in archives, and those have no link.
	lacking := slices.DeleteFunc(record.Lacks(j.kindsFor(index, entry)), func(kind *output.Kind) bool {
		return kind.Source == output.FromPath && (record.Results[kind.Name] == nil || record.Source == "")
	})
	return len(lacking) == 0 && (j.prompts == nil || record.Request == j.promptDigest(entry.Name))
}
