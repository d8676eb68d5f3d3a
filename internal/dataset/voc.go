package dataset

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// findVOC looks in the root, in its splits, and in the years of a VOCdevkit.
func (d *Dataset) findVOC(root listing) candidate {
	folders := append([]listing{root}, splitFolders(root)...)
	for _, name := range root.folders {
		if strings.HasPrefix(name, "VOC20") {
			folders = append(folders, listFolder(root.join(name)))
		}
	}
	var found []listing
	var sign string
	for _, l := range folders {
		if _, labels := vocPairIn(l); labels != "" {
			found, sign = append(found, l), cmp.Or(sign, labels)
		}
	}
	if found == nil {
		return candidate{}
	}
	return candidate{VOC, sign, func() error {
		for _, l := range found {
			if err := d.addVOC(l); err != nil {
				return err
			}
		}
		return d.findClasses(append(found, root)...)
	}}
}

// vocPairIn returns a folder's images and their XML files. Either is "" if it is not there.
func vocPairIn(l listing) (images, labels string) {
	if l.labelBesideImage(".xml") != "" {
		return l.path, l.path
	}
	images = l.folder("JPEGImages", "images")
	if images == "" && l.hasImages() {
		images = l.path
	}
	for _, labels := range []string{l.folder("Annotations"), l.folder("labels")} {
		if holds(labels, ".xml") {
			return images, labels
		}
	}
	if anyFolder(images, func(l listing) bool { return l.labelBesideImage(".xml") != "" }) {
		return images, images
	}
	return images, ""
}

// addVOC takes the splits from ImageSets/Main, where each line is an image's name without its extension.
func (d *Dataset) addVOC(l listing) error {
	images, labels := vocPairIn(l)
	if images == "" {
		return fmt.Errorf("%s has no JPEGImages/ or images/ beside it; export the images too, or use --images with --prompts", d.name(labels))
	}
	sets := listFolder(listFolder(l.folder("ImageSets")).folder("Main", "Segmentation"))
	lists := splitLists(sets)
	if len(lists) == 0 {
		whole := part{folder: images, labels: labels}
		if l.path != d.Root {
			whole.split = splitNamed(filepath.Base(l.path))
		}
		d.parts = append(d.parts, whole)
		return nil
	}
	if unassigned := sets.file("default.txt"); unassigned != "" {
		lists = append(lists, unassigned) // CVAT's images that are in no subset
	}
	for _, list := range lists {
		lines, err := d.readList(list)
		if err != nil {
			return err
		}
		stems := make(map[string]bool, len(lines))
		for _, line := range lines {
			stems[slashed(line)] = true
		}
		d.parts = append(d.parts, part{split: splitOfFile(list), folder: images, labels: labels, stems: stems})
	}
	return nil
}
