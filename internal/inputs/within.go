package inputs

import "path/filepath"

// FindWithin lists some of the folders and images in a root, each image once, and names them from that root.
// The paths are absolute. It passes over what Find does.
func FindWithin(root string, folders, images []string, skip ...string) *List {
	f := newFinder(skip)
	f.seen = map[string]bool{}
	for i, paths := range [][]string{folders, images} {
		for _, path := range paths {
			name, _ := filepath.Rel(root, path) // both are absolute
			f.add(Entry{Name: filepath.ToSlash(name), Path: path}, i > 0)
		}
	}
	return f.found.seal()
}

// IsArchive goes by the name.
func IsArchive(name string) bool { return isArchive(name) }
