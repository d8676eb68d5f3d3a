package folder

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// draft is a whole file or link that waits to take its place.
type draft struct {
	path  string
	stamp Stamp
	// target is the input that a link leads to.
	target string
}

// draftSet is an output.Sink.
type draftSet struct {
	folder *Folder
	byName map[string]*draft
}

func (f *Folder) newDrafts() *draftSet { return &draftSet{f, map[string]*draft{}} }

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func (s *draftSet) File(name string, content wholefile.Content) error {
	path, hash, size := wholefile.DraftName(s.folder.drafts), sha256.New(), new(byteCounter)
	if err := wholefile.Create(path, func(w io.Writer) error { return content(io.MultiWriter(w, hash, size)) }); err != nil {
		return fmt.Errorf("writing %s: %w", s.folder.Join(name), err)
	}
	s.byName[name] = &draft{path: path, stamp: Stamp{Bytes: int64(*size), Digest: fmt.Sprintf("%.*x", digestBytes, hash.Sum(nil))}}
	return nil
}

// canLink tries to make a link, which FAT disks, many shares and most Windows accounts refuse.
func (f *Folder) canLink() bool {
	path := wholefile.DraftName(f.drafts)
	return os.Symlink(".", path) == nil && os.Remove(path) == nil
}

// Link copies the file on a disk that has no links.
func (s *draftSet) Link(link output.Link) error {
	path := wholefile.DraftName(s.folder.drafts)
	if os.Symlink(link.Target, path) == nil {
		s.byName[link.Name] = &draft{path: path, stamp: Stamp{Link: true, Digest: Digest([]byte(link.Target))}}
	} else if err := s.File(link.Name, wholefile.CopyOf(link.Target)); err != nil {
		return err
	}
	s.byName[link.Name].target = link.Target
	return nil
}

// discard removes the drafts that did not take a place.
func (s *draftSet) discard() {
	for _, d := range s.byName {
		_ = os.Remove(d.path) // most have been moved
	}
}

// startsWith reports whether the file at path is the draft's first part, so that replacing it loses nothing.
func (d *draft) startsWith(path string) bool {
	part, err := os.Open(path)
	if err != nil {
		return false
	}
	defer part.Close()
	whole, err := os.Open(d.path)
	if err != nil {
		return false
	}
	defer whole.Close()
	ours, theirs := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		count, err := part.Read(theirs)
		if _, shorter := io.ReadFull(whole, ours[:count]); shorter != nil || !bytes.Equal(ours[:count], theirs[:count]) {
			return false
		}
		if err != nil {
			return err == io.EOF
		}
	}
}
