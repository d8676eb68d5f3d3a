package folder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/shard"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// A folder has one split at a time. Its shards' journals have no name in common, and override the folder's own.
const (
	shardsFolder = stateFolder + "shards/"
	splitName    = shardsFolder + "split.json"
	// ListName is the stored list of the shards' inputs.
	ListName = shardsFolder + "inputs.gz"
)

func shardJournal(index int) string { return fmt.Sprint(shardsFolder, index, ".jsonl") }
func shardMark(index int) string    { return fmt.Sprint(shardsFolder, index, ".finished") }

// Split is what a merge needs to know of the shards' command. The shard that started last wrote it.
type Split struct {
	Count      int      `json:"shards"`
	Model      string   `json:"model"`
	Save       []string `json:"save"`
	COCOForm   string   `json:"coco_segmentation"`
	Images     string   `json:"images"`
	Source     string   `json:"source,omitempty"`
	Encoding   string   `json:"encoding,omitempty"`
	Transforms string   `json:"transforms,omitempty"`
	Prune      bool     `json:"prune,omitempty"`
	AllPages   bool     `json:"all_pages,omitempty"`
	// Layout has the prompt files and the data set's splits.
	Layout   *dataset.Layout `json:"layout,omitempty"`
	Reading  prompts.Reading `json:"reading,omitzero"`
	Simplify float64         `json:"simplify,omitempty"`
	// Prompts is the one prompt file of a split that has no Layout, as earlier versions wrote it.
	Prompts string `json:"prompts,omitempty"`
	// Skips says that some entries of the prompts were skipped, which the merge lists.
	Skips bool `json:"skips,omitempty"`
	// Inputs is a digest of the stored list, which spares each shard writing it again.
	Inputs string `json:"inputs"`
}

// ReadSplit returns the zero value for a folder that has none.
func (f *Folder) ReadSplit() (s Split, err error) {
	data, err := f.Read(splitName)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil && (json.Unmarshal(data, &s) != nil || s.Count < 1 || s.Count > shard.MaxCount) {
		err = fmt.Errorf("%s is damaged; delete it, and run the shards again", f.Join(splitName))
	}
	if s.Layout == nil {
		s.Layout = &dataset.Layout{}
	}
	if s.Prompts != "" {
		s.Layout.Sources = []prompts.Source{{Path: s.Prompts}}
	}
	return s, err
}

// ShardHasFinished reports whether a shard's last run gave every image its turn.
func (f *Folder) ShardHasFinished(index int) bool {
	_, err := os.Stat(f.Join(shardMark(index)))
	return err == nil
}

// allJournals returns the folder's own journal, and then its shards'.
func (f *Folder) allJournals() []string {
	names := []string{JournalName}
	files, _ := os.ReadDir(f.Join(shardsFolder)) // most folders have none
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".jsonl" {
			names = append(names, shardsFolder+file.Name())
		}
	}
	return names
}

// endSplit keeps the results of the folder's shards, for a whole run or another number of shards to go on from.
func (f *Folder) endSplit() error {
	if len(f.allJournals()) > 1 {
		if err := f.gatherJournals(nil); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.Join(shardsFolder))
}

// joinSplit records this shard's command and its list of inputs, and that it has not finished.
func (f *Folder) joinSplit(stored, now Split, list wholefile.Content) error {
	digest := sha256.New()
	for name := range f.Order {
		fmt.Fprint(digest, name, "\x00")
	}
	inputs := fmt.Sprintf("%.16x", digest.Sum(nil))
	if _, err := os.Stat(f.Join(ListName)); err != nil || inputs != stored.Inputs || now.Transforms != stored.Transforms {
		// A crash must not leave the old digest beside the new list.
		if err := f.write(splitName, wholefile.JSON(now, "  ")); err != nil {
			return err
		}
		if err := f.write(ListName, list); err != nil {
			return err
		}
	}
	if err := wholefile.Remove(f.Join(shardMark(f.Shard.Index))); err != nil {
		return err
	}
	now.Inputs = inputs
	return f.write(splitName, wholefile.JSON(now, "  "))
}

func (f *Folder) markShardFinished() error {
	return f.write(shardMark(f.Shard.Index), func(io.Writer) error { return nil })
}
