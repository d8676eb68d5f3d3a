package job

import (
	"fmt"
	"iter"
	"path"
	"slices"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// checkNames refuses two images whose results would share a file, or where one's file would be the other's folder.
func (j *Job) checkNames() error {
	var files, folders folder.NameSet
	for _, kind := range j.kinds {
		previous := ""
		for _, file := range j.filesOf(kind) {
			if kind.DropsNames {
				files.Add(file)
			}
			if path.Dir(file) != previous {
				previous = path.Dir(file)
				for _, name := range takenBy(kind, file) {
					folders.Add(name)
				}
			}
		}
	}
	files.Seal()
	folders.Seal()
	for _, kind := range j.kinds {
		for image, file := range j.filesOf(kind) {
			if files.Count(file) > 1 || folders.Count(file) > 0 {
				if err := j.explainClash(kind, image, file); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// filesOf yields each image's name with each of its files, but for numbered ones.
func (j *Job) filesOf(kind *output.Kind) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if kind.Files == nil || kind == output.Preview {
			return
		}
		for _, entry := range j.entries.All() {
			files := kind.Files(entry.Name)
			if kind == output.Nerfstudio && j.fullSizeOnly {
				files = files[:1]
			}
			for _, file := range files {
				if entry.Err == nil && !yield(entry.Name, file) {
					return
				}
			}
		}
	}
}

// takenBy returns the names that a file's folders rule out. A folder named like a numbered file rules out that file's table.
func takenBy(kind *output.Kind, file string) (names []string) {
	for above := path.Dir(file); path.Dir(above) != above; above = path.Dir(above) {
		names = append(names, above)
		if kind.NumberOf == nil {
			continue
		}
		if table, _ := kind.NumberOf(above); table != "" {
			names = append(names, table)
		}
	}
	return names
}

func (j *Job) explainClash(kind *output.Kind, image, file string) error {
	for other, theirs := range j.filesOf(kind) {
		switch {
		case other == image:
		case theirs == file:
			return fmt.Errorf("%s and %s would both be saved as %s; rename one of them", image, other, file)
		case slices.Contains(takenBy(kind, theirs), file):
			return fmt.Errorf("%s needs a folder for %s, where %s would have a file; rename one of them", other, theirs, image)
		}
	}
	return nil
}
