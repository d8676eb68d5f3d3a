package dataset

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/prompts"
)

// neighbourhood is a run's --images, and what lies around it.
type neighbourhood struct {
	// Dataset reads files, and collects their names and warnings.
	Dataset
	source string
	images []string
	// folders gives the name that each folder with images has in the run, by its absolute path. So do the folders above.
	folders map[string]string
}

// Around finds what the files near --images and --prompts say of splits and classes. Since the user has named none
// of them, one that cannot be read is only a warning.
func Around(source string, images *inputs.List, promptPaths []string, encoding string) *Layout {
	n := &neighbourhood{Dataset: Dataset{options: Options{Encoding: encoding}}, source: source, folders: map[string]string{}}
	previous := ""
	for _, entry := range images.All() {
		n.images = append(n.images, entry.Name)
		if entry.Member == 0 && path.Dir(entry.Name) != previous {
			previous = path.Dir(entry.Name)
			n.addFolder(absolute(filepath.Dir(entry.Path)), previous)
		}
	}
	layout := &Layout{Splits: n.findSplits()}
	for _, labels := range promptPaths {
		found := prompts.Source{Path: labels, Folder: n.folderOf(absolute(labels), len(promptPaths) > 1)}
		if isFolder(labels) {
			classes := n.classesOf(absolute(labels))
			found.Classes, found.Keypoints = classes.names, classes.keypoints
			if classes.names != nil {
				layout.ClassFile = classes.file
			}
		}
		layout.Sources = append(layout.Sources, found)
	}
	n.warnings = append(n.warnings, layout.Splits.leaks(n.images)...)
	layout.Indexes, layout.Warnings = n.indexes, slices.Compact(slices.Sorted(slices.Values(n.warnings)))
	return layout
}

func (n *neighbourhood) addFolder(folder, name string) {
	for ; n.folders[folder] == ""; folder, name = filepath.Dir(folder), path.Dir(name) {
		if n.folders[folder] = name; name == "." {
			return
		}
	}
}

// folderOf returns the folder among the images that some labels are for, or "" if they may be for any.
// A lone prompt file always may.
func (n *neighbourhood) folderOf(labels string, isOneOfSeveral bool) string {
	var folders []string
	switch home := filepath.Dir(labels); {
	case isFolder(labels):
		for _, images := range imageFolders {
			folders = append(folders, swapLast(labels, []string{"labels", "Annotations"}, images))
		}
		folders = append(folders, labels)
	case isOneOfSeveral:
		name := strings.TrimPrefix(stem(filepath.Base(labels)), "instances_")
		above := filepath.Dir(home)
		folders = []string{filepath.Join(above, "images", name), filepath.Join(above, name), filepath.Join(absolute(n.source), name)}
		if splitNamed(filepath.Base(home)) != "" {
			folders = append(folders, filepath.Join(home, "images"), home)
		}
	}
	for _, folder := range folders {
		if name := n.folders[folder]; name == "." {
			break
		} else if name != "" {
			return name
		}
	}
	return ""
}

// homesOf returns a folder and those above it, as far as the top of its data set.
func (n *neighbourhood) homesOf(folder string) (homes []string) {
	const most = 4
	for homes = []string{folder}; len(homes) < most && filepath.Dir(folder) != folder; {
		name := strings.ToLower(filepath.Base(folder))
		if len(homes) > 1 && name != "labels" && name != "images" && splitNamed(name) == "" {
			break
		}
		folder = filepath.Dir(folder)
		homes = append(homes, folder)
	}
	return homes
}

// classesOf takes the names from the nearest file that has any, and kpt_shape from the nearest data.yaml.
func (n *neighbourhood) classesOf(labels string) (classes classList) {
	for _, home := range n.homesOf(labels) {
		l := listFolder(home)
		if d := n.indexed(l); d != nil && d.covers(labels) {
			if classes.names == nil {
				return d.classes
			}
			classes.keypoints = d.classes.keypoints
			return classes
		}
		if classes.names == nil {
			n.classes = classList{}
			n.passOver(n.findClasses(l))
			classes = n.classes
		}
	}
	return classes
}

func (n *neighbourhood) passOver(err error) {
	if err != nil {
		n.warn("no splits or class names are taken from %v", err)
	}
}

// indexed returns what a folder's data.yaml describes, or nil. It has no parts if its images are not there.
func (n *neighbourhood) indexed(l listing) *Dataset {
	indexes := n.indexesIn(l)
	if len(indexes) != 1 {
		return nil
	}
	x, err := n.readIndex(indexes[0])
	if n.passOver(err); err != nil {
		return nil
	}
	d := &Dataset{Root: l.path, options: n.options, classes: x.classList}
	if d.addIndexed(x) != nil {
		d.parts = nil
	}
	n.indexes = append(n.indexes, d.indexes...)
	return d
}

// covers reports whether some labels may be the data set's: they are unless it has other labels of its own.
func (d *Dataset) covers(labels string) bool {
	hasOthers := false
	for _, p := range d.parts {
		for _, images := range p.imageFolders() {
			own := d.yoloLabelsOf(images)
			isOtherSplit := filepath.Dir(own) == filepath.Dir(labels) && splitOfFile(labels) != ""
			if own != "" && (isWithin(own, labels) || isWithin(labels, own) || isOtherSplit) {
				return true
			}
			hasOthers = hasOthers || own != ""
		}
	}
	return !hasOthers
}

// findSplits prefers what a data.yaml or lists such as train.txt say to the names of folders.
func (n *neighbourhood) findSplits() Splits {
	if !isFolder(n.source) {
		if split := splitOfFile(n.source); split != "" && strings.EqualFold(filepath.Ext(n.source), ".txt") {
			return members{split: n.images}.splits(n.images)
		}
	} else {
		for _, home := range n.homesOf(absolute(n.source)) {
			if splits := n.listedIn(home); len(splits) > 1 {
				return splits
			}
		}
	}
	m := byFolderNames(n.images)
	if len(m) == 2 && m[""] != nil && m[val] == nil {
		return nil // one folder among others happens to be called train or test
	}
	return m.splits(n.images)
}

// listedIn returns the splits that a folder's index files give, if they tell the run's images apart.
func (n *neighbourhood) listedIn(home string) Splits {
	l := listFolder(home)
	d := n.indexed(l)
	if d == nil || d.parts == nil {
		d = &Dataset{Root: home, options: n.options}
		if d.addSplitLists(l) != nil {
			return nil // such as a train.txt that is a log
		}
		n.indexes = append(n.indexes, d.indexes...)
	}
	if d.parts == nil {
		return nil
	}
	m, sorted := members{}, slices.Sorted(slices.Values(n.images))
	for _, p := range d.parts {
		if name := n.folders[p.folder]; name == "." {
			m[p.split] = append(m[p.split], sorted...)
		} else if name != "" {
			m[p.split] = append(m[p.split], inFolder(sorted, name)...)
		}
		for _, file := range p.files {
			name := path.Join(n.folders[filepath.Dir(file)], filepath.Base(file))
			if _, found := slices.BinarySearch(sorted, name); found && n.folders[filepath.Dir(file)] != "" {
				m[p.split] = append(m[p.split], name)
			}
		}
	}
	splits := m.splits(n.images)
	// With one folder as both train and val, there is nothing to keep apart.
	if !slices.ContainsFunc(n.images, func(image string) bool { return len(splits.Of(image)) < len(splits) }) {
		return nil
	}
	return splits
}
