package dataset

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/textfile"
)

// listing is a folder's children in order of name, without hidden ones and folders of results.
type listing struct {
	path           string
	files, folders []string
	err            error
}

// listFolder gives an empty listing for the path "".
func listFolder(path string) listing {
	children, err := os.ReadDir(path)
	l := listing{path: path, err: err}
	for _, child := range children {
		switch name := child.Name(); {
		case inputs.IsLitter(name):
		case child.Type().IsRegular() || !isFolder(l.join(name)):
			l.files = append(l.files, name)
		case !holdsResults(l.join(name)):
			l.folders = append(l.folders, name)
		}
	}
	return l
}

// holdsResults recognises the output folder of any run, unless that run wrote among its own images.
func holdsResults(folder string) bool {
	return isFolder(filepath.Join(folder, ".sambatch")) && !holdsInputs(folder)
}

// holdsInputs looks for what no run writes at the top of its output: images, or a folder of them.
func holdsInputs(folder string) bool {
	children, _ := os.ReadDir(folder) // one that cannot be read gives no images either
	return slices.ContainsFunc(children, func(child os.DirEntry) bool {
		name := child.Name()
		return inputs.HasImageName(name) || isImageFolder(name) || child.IsDir() && splitNamed(name) != ""
	})
}

// resultsIn returns the children of a folder that hold results.
func resultsIn(folder string) (paths []string) {
	children, _ := os.ReadDir(folder) // listing its images will say why it cannot be read
	for _, child := range children {
		if path := filepath.Join(folder, child.Name()); child.IsDir() && holdsResults(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (l listing) join(name string) string { return filepath.Join(l.path, name) }

// folder returns the path of the first of these folders that is there, in any letter case, or "".
func (l listing) folder(names ...string) string { return l.first(l.folders, names) }

// file is the same for files.
func (l listing) file(names ...string) string { return l.first(l.files, names) }

func (l listing) first(children, names []string) string {
	for _, name := range names {
		if slices.Contains(children, name) {
			return l.join(name)
		}
		if i := slices.IndexFunc(children, func(child string) bool { return strings.EqualFold(child, name) }); i >= 0 {
			return l.join(children[i])
		}
	}
	return ""
}

// withExtension returns the paths of the files that end in any of these.
func (l listing) withExtension(extensions ...string) (paths []string) {
	for _, name := range l.files {
		if slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			paths = append(paths, l.join(name))
		}
	}
	return paths
}

func (l listing) hasImages() bool { return slices.ContainsFunc(l.files, inputs.HasImageName) }

// labelBesideImage returns a file with that extension and the name of one of the folder's images, or "".
func (l listing) labelBesideImage(extension string) string {
	labels := map[string]string{}
	for _, label := range l.withExtension(extension) {
		labels[stem(filepath.Base(label))] = label
	}
	for _, name := range l.files {
		if label := labels[stem(name)]; label != "" && inputs.HasImageName(name) {
			return label
		}
	}
	return ""
}

// anyFolder reports whether a folder, or one that is a few levels inside it, passes a test.
func anyFolder(path string, test func(listing) bool) bool {
	const deepest = 8 // links may form a loop
	var search func(path string, depth int) bool
	search = func(path string, depth int) bool {
		l := listFolder(path)
		return test(l) || depth < deepest && slices.ContainsFunc(l.folders, func(name string) bool { return search(l.join(name), depth+1) })
	}
	return search(path, 0)
}

// holds reports whether a file with that extension is anywhere in a folder.
func holds(folder, extension string) bool {
	return anyFolder(folder, func(l listing) bool {
		return slices.ContainsFunc(l.withExtension(extension), func(path string) bool { return filepath.Base(path) != classesFile })
	})
}

// splitFolders returns the children that are named for a split.
func splitFolders(l listing) (children []listing) {
	for _, name := range l.folders {
		if splitNamed(name) != "" {
			children = append(children, listFolder(l.join(name)))
		}
	}
	return children
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// withoutLinks returns an absolute path, which leads through no link if it exists.
func withoutLinks(path string) string {
	if target, err := filepath.EvalSymlinks(absolute(path)); err == nil {
		return target
	}
	return absolute(path)
}

// isWithin compares clean, absolute paths. A folder is within itself.
func isWithin(path, folder string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator)))
	return found && (rest == "" || rest[0] == filepath.Separator)
}

func commonFolder(a, b string) string {
	for !isWithin(b, a) && filepath.Dir(a) != a {
		a = filepath.Dir(a)
	}
	return a
}

// slashed returns a path that any system wrote with forward slashes.
func slashed(written string) string { return strings.ReplaceAll(written, `\`, "/") }

// from returns where a written path leads from a folder.
func from(folder, written string) string {
	path := filepath.FromSlash(slashed(written))
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// locate returns the file or folder that a written path means, or "". Exports keep the folders of the machine that
// made them, so if the whole path leads nowhere from any base, ever shorter ends of it are tried. An end never
// loses the name of a split, since it could then lead to another split's images.
func locate(written string, bases ...string) string {
	for rest := slashed(written); rest != ""; {
		for _, base := range bases {
			if path := from(base, rest); exists(path) {
				return path
			}
		}
		var dropped string
		dropped, rest, _ = strings.Cut(rest, "/")
		if splitNamed(dropped) != "" && splitOfPath(rest) == "" {
			break
		}
	}
	return ""
}

// The limits for an index file are far above those of the largest public data sets.
const (
	maxIndexBytes = 16 << 20
	maxListBytes  = 1 << 30
)

// readText returns a whole index file, which it notes as an input.
func (d *Dataset) readText(path string, limit int64) (string, error) {
	if info, err := os.Stat(path); err == nil && (info.Size() > limit || !info.Mode().IsRegular()) {
		return "", fmt.Errorf("%s is no text file of up to %d MiB; check that it is the right one", path, limit>>20)
	}
	file, err := textfile.Open(path, d.options.Encoding)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	if file.NotUnicodeLine > 0 {
		d.warn("%s is not Unicode at line %d, so all of it was read as Windows-1252; "+
			"correct that line, or name the file's encoding with --encoding", path, file.NotUnicodeLine)
	}
	d.indexes = append(d.indexes, path)
	var text strings.Builder
	_, err = io.Copy(&text, file.Reader())
	return text.String(), err
}

// readList returns a list's entries, without blank lines, comments, and the quotes that a spreadsheet adds.
func (d *Dataset) readList(path string) (entries []string, err error) {
	text, err := d.readText(path, maxListBytes)
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			entries = append(entries, strings.Trim(line, `"`))
		}
	}
	return entries, err
}
