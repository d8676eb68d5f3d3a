package corrections

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// mostBytes is far more than any mask takes.
const mostBytes = 256 << 20

// Store is the corrections of one output folder. Files are only ever added, under names that no other process can
// choose, so it needs no lock.
type Store struct{ path string }

// In returns the store of an output folder.
func In(out string) Store { return Store{filepath.Join(out, folder.CorrectionsName)} }

// Changed returns when a correction was last saved, in nanoseconds, or 0 if there never was one.
func (s Store) Changed() int64 {
	info, err := os.Stat(s.path)
	if err != nil || !info.IsDir() {
		return 0
	}
	return max(info.ModTime().UnixNano(), 1)
}

func (s Store) folderOf(image string) string { return filepath.Join(s.path, filepath.FromSlash(image)) }

// Files lists an image's in order. Hidden files, such as those that file managers leave, do not count.
func (s Store) Files(image string) ([]fs.DirEntry, error) {
	files, err := os.ReadDir(s.folderOf(image))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, nil
	}
	return slices.DeleteFunc(files, func(file fs.DirEntry) bool { return file.IsDir() || file.Name()[0] == '.' }), err
}

// History is one image's corrections.
type History struct {
	// Standing holds those that have not been undone, oldest first.
	Standing []*Correction
	// Unreadable has a sentence for each file that is no correction.
	Unreadable []string
}

// Read returns an image's history.
func (s Store) Read(image string) (h History) {
	files, err := s.Files(image)
	if err != nil {
		h.Unreadable = append(h.Unreadable, fmt.Sprintf("the corrections of %s are set aside: %v; make that folder readable", image, err))
	}
	undone := map[string]bool{}
	for _, file := range files {
		path := filepath.Join(s.folderOf(image), file.Name())
		c, err := readFile(path)
		switch {
		case err != nil:
			h.Unreadable = append(h.Unreadable, fmt.Sprintf("%s is set aside: %v", path, err))
		case c.Action == Undo:
			undone[c.Undoes] = true
		default:
			h.Standing = append(h.Standing, c)
		}
	}
	h.Standing = slices.DeleteFunc(h.Standing, func(c *Correction) bool { return undone[c.ID] })
	return h
}

func readFile(path string) (*Correction, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > mostBytes {
		return nil, errors.New("it is no correction; move it away")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err == nil && c.ID+".json" != filepath.Base(path) {
		return nil, fmt.Errorf("it is a copy of %q; give it that name, or move it away", c.ID+".json")
	}
	return c, err
}

// Changes returns the standing corrections that alter results.
func (h History) Changes() []*Correction {
	return slices.DeleteFunc(slices.Clone(h.Standing), func(c *Correction) bool { return c.Action == Accept })
}

// Digest identifies Changes. It is empty if there are none.
func (h History) Digest() string {
	var ids []byte
	for _, c := range h.Changes() {
		ids = fmt.Appendln(ids, c.ID)
	}
	if ids == nil {
		return ""
	}
	return folder.Digest(ids)
}

// Save gives a correction its ID, and returns once its file is on the disk.
func (s Store) Save(image string, c *Correction) error {
	if !filepath.IsLocal(filepath.FromSlash(image)) {
		return fmt.Errorf("the name %q leads out of the folder", image)
	}
	if err := c.Check(); err != nil {
		return err
	}
	files, err := s.Files(image)
	if err != nil {
		return err
	}
	c.Version, c.Image, c.Time = Version, output.AsText(image), time.Now().UTC().Format(time.RFC3339)
	c.ID = fmt.Sprintf("%06d-%s", lastNumber(files)+1, strings.ToLower(rand.Text()[:12]))
	if err := wholefile.MakeFolder(s.folderOf(image)); err != nil {
		return err
	}
	// A draft in the store's own folder changes that folder's time, which Changed reports.
	return wholefile.WriteThrough(s.path, filepath.Join(s.folderOf(image), c.ID+".json"), wholefile.JSON(c, ""))
}

// lastNumber orders corrections without trusting a clock.
func lastNumber(files []fs.DirEntry) (last int) {
	for _, file := range files {
		digits, _, _ := strings.Cut(file.Name(), "-")
		if number, err := strconv.Atoi(digits); err == nil && len(digits) == 6 {
			last = max(last, number)
		}
	}
	return last
}
