package job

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
	"github.com/sambatch/sambatch/internal/shard"
)

// A folder has one split at a time. Its shards' journals have no name in common, and override the folder's own.
const (
	shardsFolder = stateFolder + "shards/"
	splitName    = shardsFolder + "split.json"
	listName     = shardsFolder + "inputs.gz"
)

func shardJournal(index int) string { return fmt.Sprint(shardsFolder, index, ".jsonl") }
func shardMark(index int) string    { return fmt.Sprint(shardsFolder, index, ".finished") }

// split is what a merge needs to know of the shards' command. The shard that started last wrote it.
type split struct {
	Count      int      `json:"shards"`
	Model      string   `json:"model"`
	Save       []string `json:"save"`
	COCOForm   string   `json:"coco_segmentation"`
	Images     string   `json:"images"`
	Prompts    string   `json:"prompts,omitempty"`
	Transforms string   `json:"transforms,omitempty"`
	// Inputs is a digest of the stored list, which spares each shard writing it again.
	Inputs string `json:"inputs"`
}

// readSplit returns the zero value for a folder that has none.
func readSplit(folder dataset.Folder) (s split, err error) {
	data, err := os.ReadFile(folder.Join(splitName))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil && (json.Unmarshal(data, &s) != nil || s.Count < 1 || s.Count > shard.MaxCount) {
		err = fmt.Errorf("%s is damaged; delete it, and run the shards again", folder.Join(splitName))
	}
	return s, err
}

// journalsOf returns the folder's own journal, and then its shards'.
func journalsOf(folder dataset.Folder) []string {
	names := []string{journalName}
	files, _ := os.ReadDir(folder.Join(shardsFolder)) // most folders have none
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".jsonl" {
			names = append(names, shardsFolder+file.Name())
		}
	}
	return names
}

// gatherJournals leaves one journal, in the order of the inputs. It needs the whole folder.
func (j *Job) gatherJournals() error {
	names := journalsOf(j.folder)
	if err := j.folder.CompactJournals(j.entries.Names(), names...); err != nil {
		return err
	}
	for _, name := range names[1:] {
		if err := os.Remove(j.folder.Join(name)); err != nil {
			return err
		}
	}
	return nil
}

// endSplit keeps the results of the folder's shards, for a whole run or another number of shards to go on from.
func (j *Job) endSplit() error {
	if len(journalsOf(j.folder)) > 1 {
		if err := j.gatherJournals(); err != nil {
			return err
		}
	}
	return os.RemoveAll(j.folder.Join(shardsFolder))
}

// joinSplit records this shard's command and inputs, and that it has not finished.
func (j *Job) joinSplit(stored split) error {
	whole := func(path string) string {
		if path == "" {
			return ""
		}
		return absolute(path)
	}
	now := split{Count: j.Shard.Count, Model: j.Model, Save: j.Save, COCOForm: j.COCOForm, Images: whole(j.Images), Prompts: whole(j.Prompts), Transforms: whole(j.Transforms)}
	digest := sha256.New()
	for name := range j.entries.Names() {
		fmt.Fprint(digest, name, "\x00")
	}
	now.Inputs = fmt.Sprintf("%.16x", digest.Sum(nil))
	if _, err := os.Stat(j.folder.Join(listName)); err != nil || now.Inputs != stored.Inputs || now.Transforms != stored.Transforms {
		// A crash must not leave the old digest beside the new list.
		unknown := now
		unknown.Inputs = ""
		if err := j.folder.WriteJSON(splitName, unknown, "  "); err != nil {
			return err
		}
		if err := j.folder.Write(listName, func(w io.Writer) error { return j.entries.Store(w, j.transforms != nil) }); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(j.folder.Join(shardMark(j.Shard.Index))); err != nil {
		return err
	}
	return j.folder.WriteJSON(splitName, now, "  ")
}
