package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/preview"
)

// Kinds are what --save takes.
var Kinds = []string{"embeddings", "masks", "preview", "coco", "yolo", "amg", "labels", "colmap", "nerfstudio"}

const (
	cocoName    = "coco.json"
	previewName = "index.html"
	journalName = "journal.jsonl"
	// stateFolder holds locks, drafts, the shards' journals and the preview's pictures.
	stateFolder = ".sambatch/"
)

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// filesOf returns one image's files of a kind. The first is written last.
func filesOf(kind, name string) []string {
	switch kind {
	case "embeddings":
		return []string{"embeddings/" + name + ".npy"}
	case "masks":
		return []string{dataset.MasksName(name)}
	case "preview":
		return []string{fmt.Sprintf("%spreview/%.12x.json", stateFolder, sha256.Sum256([]byte(name)))}
	case "yolo":
		return []string{"yolo/labels/" + stem(name) + ".txt", "yolo/images/" + name}
	case "amg":
		return []string{"amg/" + stem(name) + "/metadata.csv"}
	case "labels":
		return []string{"labels/" + name + ".png"}
	case "colmap":
		return []string{"colmap/masks/" + name + ".png"}
	case "nerfstudio":
		return dataset.NerfstudioMasks(name)
	}
	return nil
}

// kindsFor returns the kinds of file that the entry at an index gets. The COCO file is built from the mask files.
func (j *Job) kindsFor(index int) (kinds []string) {
	for _, kind := range Kinds {
		if kind != "coco" && (j.Saves(kind) || kind == "masks" && j.Saves("coco")) && (kind != "preview" || index < preview.MaxImages) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (j *Job) save(kind string, entry inputs.Entry, r sambatch.Result) error {
	files := filesOf(kind, r.Name)
	switch kind {
	case "embeddings":
		return j.folder.WriteEmbedding(files[0], r.Embedding)
	case "masks":
		return j.folder.WriteMasks(r.Name, r.Size, r.Masks)
	case "preview":
		card, err := preview.NewCard(r)
		return errors.Join(err, j.folder.WriteJSON(files[0], card, ""))
	case "amg":
		return j.folder.WriteAMG(files[0], r.Size, r.Masks)
	case "labels":
		return j.folder.WriteLabels(files[0], r.Size, r.Masks)
	case "yolo":
		if entry.Member == 0 {
			if err := j.folder.Link(files[1], entry.Path); err != nil {
				return err
			}
		}
		return j.folder.WriteYOLO(files[0], r.Masks, j.promptsFor(r.Name).Wanted())
	}
	union := dataset.Union(r.Size, r.Masks)
	if j.Invert {
		union = union.Inverted()
	}
	if kind == "colmap" {
		return j.folder.WriteBinary(files[0], r.Size, union)
	}
	return j.folder.WriteNerfstudio(r.Name, union, j.transforms)
}

// remove deletes only files that a record names, since the folder may hold the user's own too.
func (j *Job) remove(name string, kinds []string) error {
	for _, kind := range kinds {
		for _, file := range filesOf(kind, name) {
			if err := os.Remove(j.folder.Join(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if kind == "amg" {
				j.folder.TrimAMG(file, 0)
			}
		}
	}
	return nil
}
