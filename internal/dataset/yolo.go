package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/inputs"
)

func (d *Dataset) findYOLO(root listing) candidate {
	switch indexes := d.indexesIn(root); {
	case len(indexes) == 1:
		return candidate{YOLO, indexes[0], func() error { return d.readYAML(indexes[0]) }}
	case len(indexes) > 1:
		return candidate{YOLO, indexes[0], func() error {
			return fmt.Errorf("both %s and %s describe a data set; name one of them", d.name(indexes[0]), d.name(indexes[1]))
		}}
	}
	if file := root.file("obj.data"); file != "" {
		return candidate{YOLO, file, func() error { return d.readDarknet(file) }}
	}
	for _, l := range append(splitFolders(root), root) {
		if _, sign := yoloImagesIn(l); sign != "" {
			return candidate{YOLO, sign, func() error { return d.readYOLOFolders(root) }}
		}
	}
	return candidate{}
}

// yoloImagesIn returns a folder's images, and if they have labels, where some of those are.
func yoloImagesIn(l listing) (images, sign string) {
	if beside := l.labelBesideImage(".txt"); beside != "" {
		return l.path, beside
	}
	images = l.folder(imageFolders...)
	if labels := l.folder("labels"); holds(labels, ".txt") {
		return cmp.Or(images, l.path), labels
	}
	if anyFolder(images, hasTextBeside) {
		return images, images
	}
	return cmp.Or(images, l.path), ""
}

func hasTextBeside(l listing) bool { return l.labelBesideImage(".txt") != "" }

// imageFolders are what tools call the folder of images.
var imageFolders = []string{"images", "JPEGImages"}

func isImageFolder(path string) bool {
	return slices.ContainsFunc(imageFolders, func(name string) bool { return strings.EqualFold(name, filepath.Base(path)) })
}

// readYOLOFolders is for a data set with no index. Lists such as train.txt give the splits, or else folders do.
func (d *Dataset) readYOLOFolders(root listing) error {
	children := splitFolders(root)
	if err := d.findClasses(append([]listing{root}, children...)...); err != nil {
		return err
	}
	if err := d.addSplitLists(root); err != nil || d.parts != nil {
		return err
	}
	for _, child := range children {
		images, _ := yoloImagesIn(child)
		d.parts = append(d.parts, part{split: splitNamed(filepath.Base(child.path)), folder: images})
	}
	if images, sign := yoloImagesIn(root); sign != "" && (images != root.path || root.hasImages()) {
		d.parts = append(d.parts, part{folder: images})
	}
	if d.parts == nil {
		return errors.New("it has no train: or val:, and no images/ beside labels/; add what is missing, or use --images with --prompts")
	}
	return nil
}

// splitLists returns a folder's files such as train.txt. A trainval.txt only repeats train.txt and val.txt.
func splitLists(l listing) (paths []string) {
	paths = slices.DeleteFunc(l.withExtension(".txt"), func(path string) bool { return splitOfFile(path) == "" })
	isBoth := func(path string) bool { return slices.Contains(words(filepath.Base(path)), "trainval") }
	if slices.ContainsFunc(paths, func(path string) bool { return splitOfFile(path) == train && !isBoth(path) }) {
		return slices.DeleteFunc(paths, isBoth)
	}
	return paths
}

func splitOfFile(path string) string { return splitNamed(stem(filepath.Base(path))) }

// addSplitLists passes over the labels of an image such as test1.jpg, whose name fits a list too.
func (d *Dataset) addSplitLists(l listing) error {
	images := map[string]bool{}
	for _, name := range l.files {
		if inputs.HasImageName(name) {
			images[stem(name)] = true
		}
	}
	for _, list := range splitLists(l) {
		if images[stem(filepath.Base(list))] {
			continue
		}
		if err := d.addFolderOrList(splitOfFile(list), list); err != nil {
			return err
		}
	}
	return nil
}

// readDarknet takes lines such as `train = data/train.txt`. CVAT writes one for each subset, whatever its name.
func (d *Dataset) readDarknet(file string) error {
	lines, err := d.readList(file)
	for _, line := range lines {
		key, written, _ := strings.Cut(line, "=")
		key, written = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(written)
		isNames := key == "names"
		switch found := locate(written, d.Root); {
		case !isNames && !strings.EqualFold(path.Ext(written), ".txt"):
		case found == "":
			d.warn("%s has %s = %s, which is not there, so it is left out", file, key, written)
		case isNames:
			err = errors.Join(err, d.readClasses(found))
		default:
			err = errors.Join(err, d.addFolderOrList(splitNamed(key), found))
		}
	}
	if err != nil {
		return err
	}
	if d.parts == nil {
		return d.readYOLOFolders(listFolder(d.Root))
	}
	return d.findClasses(listFolder(d.Root))
}

// addFolderOrList keeps a listed image that is missing among its neighbours, which then fails by its name.
// A folder with none of its listed images stays out, since it may be anywhere and would be searched.
func (d *Dataset) addFolderOrList(split, source string) error {
	if isFolder(source) {
		d.parts = append(d.parts, part{split: split, folder: source})
		return nil
	}
	lines, err := d.readList(source)
	if err != nil {
		return err
	}
	// found has the place of each written folder, from the first of its images that is there.
	found := map[string]string{}
	for i, line := range lines {
		if !inputs.HasImageName(line) {
			return fmt.Errorf("%s has %.80q, which is no image; give it one image's path on each line", source, line)
		}
		lines[i] = slashed(line)
		if folder := path.Dir(lines[i]); found[folder] == "" {
			if file := locate(line, filepath.Dir(source), d.Root); file != "" && !isFolder(file) {
				found[folder] = filepath.Dir(file)
			}
		}
	}
	var files, absent []string
	for _, line := range lines {
		if folder := found[path.Dir(line)]; folder != "" {
			files = append(files, filepath.Join(folder, path.Base(line)))
		} else {
			absent = append(absent, line)
		}
	}
	if absent != nil {
		d.warn("left out: %s that %s lists in folders that have none of them, such as %.200q",
			counted(len(absent), "image", "images"), source, absent[0])
	}
	if files != nil {
		d.parts = append(d.parts, part{split: split, files: files})
	}
	return nil
}

// swapLast replaces the last folder of one of these names in a path. It returns "" if there is none.
func swapLast(folder string, names []string, with string) string {
	for above := folder; filepath.Dir(above) != above; above = filepath.Dir(above) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, filepath.Base(above)) }) {
			return filepath.Join(filepath.Dir(above), with, folder[len(above):])
		}
	}
	return ""
}

// yoloLabelsOf returns the folder that mirrors one of images, or "". As in ultralytics, the last images in the
// path becomes labels, and otherwise the labels lie beside the images.
func (d *Dataset) yoloLabelsOf(images string) string {
	inside := filepath.Join(d.Root, "labels", d.name(images))
	for _, labels := range []string{swapLast(images, imageFolders, "labels"), swapLast(images, imageFolders, "Labels"), inside} {
		if holds(labels, ".txt") {
			return labels
		}
	}
	if anyFolder(images, hasTextBeside) {
		return images
	}
	if labels := filepath.Join(images, "labels"); holds(labels, ".txt") {
		return labels
	}
	return ""
}
