package review

import (
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
)

// Source is where the run read an image.
type Source struct {
	Name string
	// Path is the image's file or archive.
	Path      string
	InArchive bool
	// Page is the slice of a stack, from 1, or 0 for a whole file.
	Page int
	// Size is the picture's, and ExifIgnored says that it was not turned upright.
	Size        image.Point
	ExifIgnored bool
	// Pixels is a digest of the picture, and so a key for caches.
	Pixels string

	seen folder.Seen
}

// Source finds an image that has masks. It refuses a file that has changed since they were made.
func (f *Folder) Source(name string) (Source, error) {
	record, err := f.lockedRecord(name)
	if err != nil {
		return Source{}, err
	}
	s := Source{
		Name: name, Path: record.Location(), Page: record.Page, Size: image.Pt(record.Width, record.Height),
		ExifIgnored: record.ExifIgnored, Pixels: record.Pixels, seen: record.Seen,
	}
	if raw := filepath.Join(record.Source, filepath.FromSlash(name)); output.AsText(raw) == s.Path {
		s.Path = raw // the journal holds a path as text, even if the name is not UTF-8
	}
	if record.Results == nil {
		s.ExifIgnored = f.Manifest().Pixels["exif"] == "ignore" // format version 1 says it only there
	}
	s.InArchive = record.ArchiveModified != 0 || inputs.IsArchive(s.Path)
	if s.Path == "" {
		err := fmt.Errorf("the folder does not say where %s is, as it is of format version 1; run its command once more", name)
		return s, errkind.Mark(err, ErrNotFound)
	}
	info, err := os.Stat(s.Path)
	if err != nil {
		return s, errkind.Mark(fmt.Errorf("%w; if the images have moved, run the folder's command with their new place", err), ErrNotFound)
	}
	if !inputs.HasImageName(name) || !info.Mode().IsRegular() {
		return s, errkind.Mark(fmt.Errorf("%s is no image file", s.Path), ErrNotFound)
	}
	looksSame := info.Size() == s.seen.Bytes && info.ModTime().UnixNano() == s.seen.Modified
	if !s.InArchive && !looksSame && folder.DigestOfFile(s.Path) != s.seen.Content {
		return s, s.hasChanged()
	}
	return s, nil
}

func (f *Folder) lockedRecord(name string) (*folder.Record, error) {
	defer f.lock()()
	return f.recordOf(name)
}

func (s Source) hasChanged() error {
	return errkind.Mark(fmt.Errorf("%s has changed since its masks were made; run the folder's command again", s.Name), ErrConflict)
}

// Input names the image's file, or for an archive's member has its bytes. Finding a member takes a pass over the archive.
func (s Source) Input(reader imageio.Reader) (sambatch.Input, error) {
	if !s.InArchive {
		return sambatch.Input{Name: s.Name, Path: s.Path, Page: s.Page}, nil
	}
	members, err := inputs.Find(s.Path, nil)
	if err != nil {
		return sambatch.Input{}, err
	}
	var archive inputs.Cursor
	defer archive.Close()
	for _, entry := range members.All() {
		// The run may have known the archive by a longer name, or by a link's.
		member := strings.TrimPrefix(entry.Name, filepath.Base(s.Path))
		if entry.Err != nil || entry.Bytes != s.seen.Bytes || !strings.HasSuffix(s.Name, member) {
			continue
		}
		data, err := archive.Read(entry, reader)
		if err != nil || s.seen.Content == "" || folder.Digest(data) == s.seen.Content {
			return sambatch.Input{Name: s.Name, Data: data}, err
		}
	}
	return sambatch.Input{}, s.hasChanged()
}

// Embedding returns an image's stored maps for Model.EmbeddingFromMaps, or nil if the folder lacks any of them.
func (f *Folder) Embedding(name string) (maps []sambatch.FeatureMap) {
	record, err := f.lockedRecord(name)
	if err != nil {
		return nil
	}
	for _, kind := range output.Kinds {
		isStored := record.Results[kind.Name] != nil || kind == output.Embeddings
		if kind.Source != output.FromEmbedding || !isStored {
			continue
		}
		values, ok := f.out.ReadMap(record, kind)
		if record.Results == nil && record.HasMap(kind) {
			data, _ := f.out.Read(kind.Files(name)[0]) // format version 1 has no digest to check
			values, ok = output.ParseMap(data)
		}
		if !ok {
			return nil
		}
		_, mapName, _ := strings.Cut(kind.Name, ".")
		maps = append(maps, sambatch.FeatureMap{Name: mapName, Values: values})
	}
	return maps
}
