package dataset

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/prompts"
)

// Contents is a data set that has been read.
type Contents struct {
	Images  *inputs.List
	Layout  *Layout
	Prompts *prompts.Set
}

// loader works on a copy of the data set, which can thus be loaded again.
type loader struct {
	Dataset
	layout  Layout
	members members
	// found has the sorted names of all images in the data set's folders, and also those that are only listed.
	found []string
}

// Load lists the images, and reads their labels.
func (d *Dataset) Load(options prompts.Options) (*Contents, error) {
	l := &loader{Dataset: *d, members: members{}}
	l.warnings, l.layout.Format = slices.Clone(d.warnings), d.Format
	all := l.listImages()
	l.found = slices.Sorted(all.Names())
	for _, p := range l.parts {
		l.addPart(p)
	}
	if len(l.found) == 0 {
		return nil, fmt.Errorf("%s has labels but no images; export the images too, or use --images with --prompts", d.Root)
	}
	if l.layout.Sources == nil {
		return nil, fmt.Errorf("no labels are there for images such as %s; YOLO's are in labels/, which mirrors images/. "+
			"For automatic masks, use --images", filepath.Join(d.Root, l.found[0]))
	}
	sets, err := l.layout.readEach(d.Root, l.found, options)
	if err != nil {
		return nil, err
	}
	if d.Format == COCO {
		// A COCO file lists its own images, and each part has one file.
		for i, set := range sets {
			l.members.add(l.parts[i].split, sortedKeys(set.ByImage))
		}
	}
	c := &Contents{Images: l.leaveOutUnlisted(all), Layout: &l.layout}
	if c.Images.Len() == 0 {
		return nil, fmt.Errorf("%s lists none of its images, such as %s; check the names in its lists", d.Root, l.found[0])
	}
	images := slices.Collect(c.Images.Names())
	l.layout.Splits = l.members.splits(images)
	l.layout.Indexes, l.layout.ClassFile = l.indexes, l.classes.file
	l.layout.Warnings = slices.Concat(l.warnings, l.layout.Splits.leaks(images))
	c.Prompts, err = l.layout.join(sets, options)
	return c, err
}

// listImages lists the whole folder of a listed image, since its neighbours have their labels in the same place.
func (l *loader) listImages() *inputs.List {
	var folders, files []string
	for _, p := range l.parts {
		files = append(files, p.files...)
		for _, folder := range p.imageFolders() {
			if isFolder(folder) && !slices.Contains(folders[max(0, len(folders)-1):], folder) {
				folders = append(folders, folder)
			}
		}
	}
	skip := slices.Clone(l.options.Skip)
	for _, folder := range folders {
		skip = append(skip, resultsIn(folder)...)
	}
	return inputs.FindWithin(l.Root, folders, files, skip...)
}

// imageFolders returns the part's folder, or the outermost of those that hold its files.
func (p part) imageFolders() []string {
	if p.folder != "" {
		return []string{p.folder}
	}
	folders := map[string]bool{}
	for _, file := range p.files {
		folders[filepath.Dir(file)] = true
	}
	return outermost(folders)
}

func outermost(folders map[string]bool) []string {
	return slices.DeleteFunc(sortedKeys(folders), func(folder string) bool {
		for above := folder; filepath.Dir(above) != above; {
			if above = filepath.Dir(above); folders[above] {
				return true
			}
		}
		return false
	})
}

// folderName is how a Source names a folder.
func (d *Dataset) folderName(folder string) string {
	if folder == d.Root {
		return ""
	}
	return d.name(folder)
}

func (l *loader) addPart(p part) {
	var images []string
	if p.folder != "" {
		images = inFolder(l.found, l.folderName(p.folder))
	}
	for _, file := range p.files {
		images = append(images, l.name(file))
	}
	if p.stems != nil {
		images = l.choose(p, images)
	}
	switch l.Format {
	case COCO:
		l.layout.Sources = append(l.layout.Sources, prompts.Source{Path: p.labels, Folder: l.folderName(p.folder)})
		return
	case VOC:
		l.addSource(p.labels, p.folder)
	default:
		l.addYOLOSources(p, images)
	}
	l.members.add(p.split, images)
}

// choose returns the images that a VOC list names.
func (l *loader) choose(p part, images []string) (chosen []string) {
	met := map[string]bool{}
	for _, image := range images {
		inside := strings.TrimPrefix(image, l.folderName(p.folder)+"/")
		for _, spelling := range []string{strings.TrimSuffix(inside, path.Ext(inside)), inside} {
			if p.stems[spelling] {
				chosen, met[spelling] = append(chosen, image), true
			}
		}
	}
	if absent := slices.DeleteFunc(sortedKeys(p.stems), func(name string) bool { return met[name] }); len(absent) > 0 {
		l.warn("%s lacks %s that ImageSets lists, such as %q", p.folder, counted(len(absent), "image", "images"), absent[0])
	}
	return chosen
}

// addYOLOSources gives each folder called images its own source, since each has its labels beside it.
func (l *loader) addYOLOSources(p part, images []string) {
	tops := map[string]bool{}
	for folder := range countByFolder(images) {
		folder = from(l.Root, folder)
		if p.folder != "" {
			for folder != p.folder && !isImageFolder(folder) {
				folder = filepath.Dir(folder)
			}
		}
		tops[folder] = true
	}
	for _, folder := range outermost(tops) {
		if labels := l.yoloLabelsOf(folder); labels != "" {
			l.addSource(labels, folder)
		} else {
			l.warn("the images in %s have no labels, so they get no masks", folder)
		}
	}
}

func (l *loader) addSource(labels, images string) {
	isKnown := func(source prompts.Source) bool { return source.Path == labels }
	if !slices.ContainsFunc(l.layout.Sources, isKnown) {
		l.layout.Sources = append(l.layout.Sources, prompts.Source{
			Path: labels, Folder: l.folderName(images), Classes: l.classes.names, Keypoints: l.classes.keypoints,
		})
	}
}

// leaveOutUnlisted keeps the images that no list or COCO file names out of training.
func (l *loader) leaveOutUnlisted(all *inputs.List) *inputs.List {
	listed := make(map[string]bool, len(l.found))
	for _, images := range l.members {
		for _, image := range images {
			listed[image] = true
		}
	}
	l.layout.LeftOut = slices.DeleteFunc(slices.Clone(l.found), func(image string) bool { return listed[image] })
	if len(l.layout.LeftOut) == 0 {
		return all
	}
	l.warn("left out: %s that the data set does not list, such as %s",
		counted(len(l.layout.LeftOut), "image", "images"), l.layout.LeftOut[0])
	return all.Without(func(image string) bool { return !listed[image] })
}
