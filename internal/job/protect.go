package job

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sambatch/sambatch/internal/folder"
)

// listInputs names all that the job reads.
func (j *Job) listInputs() *folder.Inputs {
	var named []folder.Named
	add := func(flag string, paths ...string) {
		for _, path := range paths {
			if path != "" && path != stream {
				named = append(named, folder.Named{Flag: flag, Path: path})
			}
		}
	}
	images, labels := "images", "prompts"
	if j.layout.Format != "" {
		images, labels = "dataset", "dataset"
	}
	for _, source := range j.layout.Sources {
		add(labels, source.Path)
	}
	for _, index := range j.layout.Indexes {
		// The index that a run wrote beside its links is found again when those are the next run's --images.
		if j.layout.Format != "" || !folder.SameFile(filepath.Dir(index), filepath.Join(j.Out, "yolo")) {
			add(labels, index)
		}
	}
	add("roi", j.ROI)
	add(images, j.Images)
	add("transforms", j.Transforms)
	add("onnx-encoder", j.Options.ONNX.Encoder)
	add("onnx-decoder", j.Options.ONNX.Decoder)
	add("model", j.Model)
	if e := j.earlier; e != nil {
		add("embeddings", e.folder.Join(folder.ManifestName), e.folder.Join(folder.JournalName), e.folder.Join("embeddings"))
	}
	return &folder.Inputs{Named: named, Images: func(yield func(string, bool) bool) {
		previous := ""
		for _, entry := range j.entries.All() {
			if entry.Path != previous && entry.Path != "" && !yield(entry.Path, entry.Regular) {
				return
			}
			previous = entry.Path
		}
	}}
}

// checkEarlier has a better remedy than another --out, for --embeddings that names the output folder.
func (j *Job) checkEarlier() error {
	if j.earlier != nil && folder.SameFile(j.earlier.folder.Path, j.Out) {
		return fmt.Errorf("the results could overwrite --embeddings, at %s; "+
			"leave out that flag, since a run uses the embeddings in its own --out", j.Out)
	}
	return nil
}

// CheckReport refuses a path for a trace or a snapshot, if an input is there or results go there.
func (j *Job) CheckReport(flag, path string) error {
	if path == "" {
		return nil
	}
	refuse := func(cause error) error { return fmt.Errorf("--%s: %w; name another file", flag, cause) }
	target := folder.Resolve(path)
	if name, err := filepath.Rel(folder.Resolve(j.Out), target); j.Out != "" && err == nil && folder.IsReserved(filepath.ToSlash(name)) {
		return refuse(fmt.Errorf("%s is where results go", path))
	}
	if _, err := os.Stat(target); err != nil {
		return nil //nolint:nilerr // what does not exist cannot be overwritten
	}
	if err := j.protected.CheckFile(target); err != nil {
		return refuse(err)
	}
	// A folder of labels, masks or embeddings is read as the run goes. An earlier report may lie in it too.
	isReport := slices.Contains([]string{".json", ".html"}, filepath.Ext(target))
	if above := j.protected.FolderAbove(target, ""); above != "" && above != "images" && !isReport {
		return refuse(fmt.Errorf("%s would overwrite a file of --%s", path, above))
	}
	return nil
}
