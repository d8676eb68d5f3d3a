package imageio

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// extensions includes formats that cannot be read, so that such files fail by name and are not passed over.
var extensions = []string{
	".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif",
	".heic", ".heif", ".avif", ".jxl",
}

// Entry is an image file, or with Err set, a folder that could not be read.
type Entry struct {
	// Name is relative to the root, with forward slashes.
	Name, Path string
	Err        error
}

// Find lists the images under root, which may be a single file, in order of name within each folder.
// It follows symbolic links, and leaves out hidden files, loops and the folder named skip.
func Find(root, skip string) ([]Entry, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []Entry{{Name: filepath.Base(root), Path: root}}, nil
	}
	f := finder{root: root, avoid: []fs.FileInfo{info}}
	if skipped, err := os.Stat(skip); err == nil {
		f.avoid = append(f.avoid, skipped)
	}
	err = f.walk("")
	return f.found, err
}

type finder struct {
	root  string
	avoid []fs.FileInfo // the skipped folder, and those being walked
	found []Entry
}

func (f *finder) walk(folder string) error {
	children, err := os.ReadDir(filepath.Join(f.root, folder))
	for _, child := range children {
		if strings.HasPrefix(child.Name(), ".") || child.Name() == "__MACOSX" || child.Name() == "@eaDir" {
			continue
		}
		entry := Entry{Name: path.Join(folder, child.Name()), Path: filepath.Join(f.root, folder, child.Name())}
		if !child.Type().IsRegular() {
			if info, err := os.Stat(entry.Path); err == nil && info.IsDir() {
				f.enter(entry, info)
				continue
			}
		}
		if slices.Contains(extensions, strings.ToLower(path.Ext(entry.Name))) {
			f.found = append(f.found, entry)
		}
	}
	return err
}

func (f *finder) enter(folder Entry, info fs.FileInfo) {
	if slices.ContainsFunc(f.avoid, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return
	}
	f.avoid = append(f.avoid, info)
	if folder.Err = f.walk(folder.Name); folder.Err != nil {
		f.found = append(f.found, folder)
	}
	f.avoid = f.avoid[:len(f.avoid)-1]
}
