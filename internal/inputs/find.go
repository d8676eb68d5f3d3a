// Package inputs lists a run's images: from a folder, a single file, a list of paths, or tar archives.
package inputs

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sambatch/sambatch/internal/imageio"
)

func looksLikeImage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 32)) // what cannot be read is no image
	return imageio.LooksLikeImage(head)
}

type finder struct {
	avoid []fs.FileInfo // the skipped folders, and those being walked
	found *List
	seen  map[string]bool // only a list of paths can name a file twice
}

// Find lists a folder, an image, an archive, or a text file of paths, which "-" reads from stdin. In folders it
// follows links, goes by order of name, and leaves out hidden files, loops and the folders to skip.
func Find(source string, stdin io.Reader, skip ...string) (*List, error) {
	f := newFinder(skip)
	if err := f.find(source, stdin); err != nil {
		return nil, err
	}
	return f.found.seal(), nil
}

func newFinder(skip []string) *finder {
	f := &finder{found: newList()}
	for _, folder := range skip {
		if info, err := os.Stat(folder); err == nil {
			f.avoid = append(f.avoid, info)
		}
	}
	return f
}

func (f *finder) find(source string, stdin io.Reader) error {
	if source == "-" {
		return f.list(stdin)
	}
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		f.avoid = append(f.avoid, info)
		err = f.walk(Entry{Path: source})
	case HasImageName(source) || isArchive(source) || info.Mode().IsRegular() && looksLikeImage(source):
		f.add(Entry{Name: filepath.Base(source), Path: source}, true)
	default:
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		if info.Size() > maxListBytes {
			return errNoList
		}
		return f.list(file)
	}
	return err
}

func (f *finder) walk(folder Entry) error {
	return eachChild(folder.Path, func(name string, plain bool) {
		switch entry := (Entry{Name: path.Join(folder.Name, name), Path: filepath.Join(folder.Path, name)}); {
		case IsLitter(name):
		case plain && HasImageName(name):
			entry.Regular = true
			f.keep(entry)
		case !plain || isArchive(name) || path.Ext(name) == "":
			f.add(entry, false)
		default:
			f.passOver(entry.Name)
		}
	})
}

// passOver counts a file that is not listed, if someone would take it for an image.
func (f *finder) passOver(name string) {
	if hasOtherImageName(name) {
		f.found.LeftOut++
		f.found.FirstLeftOut = cmp.Or(f.found.FirstLeftOut, name)
	}
}

// isNew notes a name as seen.
func (f *finder) isNew(name string) bool {
	again := f.seen[name]
	if f.seen != nil {
		f.seen[name] = true
	}
	return !again
}

func (f *finder) keep(entry Entry) {
	if f.isNew(entry.Name) {
		f.found.add(entry)
	}
}

// add takes a file that the user named for an image, whatever it is called.
func (f *finder) add(entry Entry, named bool) {
	info, err := os.Stat(entry.Path)
	switch named = named || HasImageName(entry.Name); {
	case err != nil && (named || isArchive(entry.Name)):
		entry.Err = err
	case err != nil:
		return
	case info.IsDir():
		if slices.ContainsFunc(f.avoid, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return
		}
		f.avoid = append(f.avoid, info)
		entry.Err = f.walk(entry)
		if f.avoid = f.avoid[:len(f.avoid)-1]; entry.Err == nil {
			return
		}
	case info.Mode().IsRegular() && isArchive(entry.Name):
		if entry.Err = f.archive(entry); entry.Err == nil {
			return
		}
	case named || path.Ext(entry.Name) == "" && info.Mode().IsRegular() && looksLikeImage(entry.Path):
	default:
		f.passOver(entry.Name)
		return
	}
	f.keep(entry)
}
