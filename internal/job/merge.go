package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/shard"
)

// Merged is the state of a folder's shards.
type Merged struct {
	Shards, Done, Failed, Left int
	// Unfinished lists the shards that are still running, stopped early, or never ran. If there is any, nothing was written.
	Unfinished []int
}

// Merge writes the files that cover all images, as a single run would have. It needs neither the model nor the images.
func Merge(ctx context.Context, out string) (m Merged, err error) {
	defer func() { err = withRemedy(err) }()
	j := &Job{Config: Config{Out: out}, folder: dataset.Folder{Path: out}}
	if _, err := j.folder.ReadManifest(); errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s holds no results; name the shards' --out folder, once one has started", out)
	} else if err != nil {
		return m, err
	}
	c, err := j.beginSetup(ctx)
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, c.release()) }()
	if m.Shards, err = j.restoreSplit(); err != nil {
		return m, err
	}
	if err := j.survey(&m); err != nil || m.Unfinished != nil {
		return m, err
	}
	for _, step := range []func() error{c.takeFolder, j.gatherJournals, j.combine} {
		if err := step(); err != nil {
			return m, err
		}
	}
	return m, nil
}

// restoreSplit makes the job what the shards' was, and returns their number.
func (j *Job) restoreSplit() (int, error) {
	s, err := readSplit(j.folder)
	if err != nil {
		return 0, err
	}
	if s.Count == 0 {
		return 0, fmt.Errorf("%s has no shards to merge; a run without --shard writes its combined files itself", j.Out)
	}
	j.Model, j.Save, j.COCOForm, j.Images, j.Transforms = s.Model, s.Save, s.COCOForm, s.Images, s.Transforms
	if j.Saves("coco", "yolo") {
		j.Prompts = s.Prompts
	}
	list, err := os.Open(j.folder.Join(listName))
	if err == nil {
		defer list.Close()
		j.entries, err = inputs.Restore(list)
	}
	if err != nil || j.entries.Len() == 0 {
		return 0, errors.Join(fmt.Errorf("%s is damaged; delete it, and run any one shard again", j.folder.Join(listName)), err)
	}
	if err := errors.Join(j.readPrompts(), j.readTransforms()); err != nil {
		return 0, fmt.Errorf("%w; merge needs that file where the shards read it", err)
	}
	return s.Count, nil
}

// survey trusts no shard's word alone, since the last one to start may have found more files, or been asked for more.
func (j *Job) survey(m *Merged) error {
	unfinished := make([]bool, m.Shards)
	for i := range unfinished {
		_, err := os.Stat(j.folder.Join(shardMark(i)))
		unfinished[i] = err != nil
	}
	records, err := j.folder.ReadJournals(journalsOf(j.folder)...)
	if err != nil {
		return err
	}
	for i, entry := range j.entries.All() {
		switch record := records.Get(entry.Name); {
		case record != nil && !record.IsDone():
			m.Failed++
		case record != nil && len(without(j.kindsFor(i), record.Saved)) == 0 && (j.prompts == nil || record.Request == j.request(entry.Name)):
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
	return records.Close()
}
