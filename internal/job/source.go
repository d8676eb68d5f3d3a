package job

import (
	"os"
	"path/filepath"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
)

// source is --images, spelled so that it is the same from any working folder and through any link.
type source struct {
	// name is what records store.
	name string
	// An entry's path starts with given, which stands for resolved.
	given, resolved string
}

// stream is the name of every list that comes through a pipe.
const stream = "-"

func sourceOf(images string) source {
	info, err := os.Stat(images)
	switch {
	case images == stream || err != nil || !info.IsDir() && !info.Mode().IsRegular():
		return source{name: stream, given: ".", resolved: folder.Resolve(".")}
	case info.IsDir():
		return source{name: output.AsText(folder.Resolve(images)), given: images, resolved: folder.Resolve(images)}
	}
	return source{name: output.AsText(folder.Resolve(images)), given: ".", resolved: folder.Resolve(".")}
}

// locate returns the absolute path of an entry's file or archive.
func (s source) locate(entry inputs.Entry) string {
	inside, err := filepath.Rel(s.given, entry.Path)
	if err != nil {
		return filepath.Clean(entry.Path)
	}
	return filepath.Join(s.resolved, inside)
}

// claim makes a record this run's.
func (s source) claim(record *folder.Record, entry inputs.Entry) {
	record.Locate(s.name, output.AsText(s.locate(entry)))
	record.Gone, record.Page = false, entry.Page
}

// holds reports whether a record was made from the file at the entry's place.
func (s source) holds(record *folder.Record, entry inputs.Entry) bool {
	return record.Location() == output.AsText(s.locate(entry))
}
