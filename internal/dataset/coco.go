package dataset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/textfile"
)

func (d *Dataset) findCOCO(root listing) candidate {
	folders := append([]listing{root}, splitFolders(root)...)
	var files []cocoFile
	for _, l := range folders {
		for _, path := range slices.Concat(cocoFilesIn(l), cocoFilesIn(listFolder(l.folder("annotations")))) {
			files = append(files, cocoFile{path, l})
		}
	}
	for _, l := range append(splitFolders(listFolder(root.folder("images"))), listFolder(root.folder("images"))) {
		for _, path := range cocoFilesIn(l) {
			files = append(files, cocoFile{path, l})
		}
	}
	if files == nil {
		return candidate{}
	}
	return candidate{COCO, files[0].path, func() error { return d.addCOCOFiles(files) }}
}

// cocoFile is a file, and the folder around which its images are.
type cocoFile struct {
	path string
	home listing
}

// cocoFilesIn leaves out the files of COCO's other tasks, which cover the same images as its instances do.
func cocoFilesIn(l listing) []string {
	// A folder with more has one for each image.
	const mostFiles = 100
	paths := l.withExtension(".json")
	startingWith := func(starts ...string) func(string) bool {
		return func(path string) bool {
			return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(filepath.Base(path), start) })
		}
	}
	if slices.ContainsFunc(paths, startingWith("instances_")) {
		paths = slices.DeleteFunc(paths, startingWith("person_keypoints_", "stuff_", "panoptic_", "labels_"))
	}
	paths = slices.DeleteFunc(paths, startingWith("captions_", "image_info_"))
	isCrowded := len(paths) > mostFiles
	return slices.DeleteFunc(paths, func(path string) bool {
		return !strings.HasSuffix(path, ".coco.json") && (isCrowded || !startingWith("instances_")(path) && !looksLikeCOCO(path))
	})
}

// looksLikeCOCO looks for one of the two long lists among the first keys.
func looksLikeCOCO(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	decoder := json.NewDecoder(textfile.NewReader(io.LimitReader(file, maxIndexBytes)))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return false
	}
	for {
		key, err := decoder.Token()
		if key == "images" || key == "annotations" {
			return true
		}
		if err != nil || decoder.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
}

func (d *Dataset) addCOCOFiles(files []cocoFile) error {
	for _, file := range files {
		split := splitMentioned(stem(filepath.Base(file.path)))
		if file.home.path != d.Root {
			split = cmp.Or(splitNamed(filepath.Base(file.home.path)), split)
		}
		if folder := imagesOfCOCO(file, split); folder != "" {
			d.parts = append(d.parts, part{split: split, folder: folder, labels: file.path})
		} else {
			d.warn("%s has no folder of images, so it is left out", file.path)
		}
	}
	if d.parts == nil {
		return fmt.Errorf("%s has no images beside it or in images/; export the images too, or use --images with --prompts", d.name(files[0].path))
	}
	return nil
}

// imagesOfCOCO prefers a folder of the file's own, such as val2017 for instances_val2017.json, to one that all share.
func imagesOfCOCO(file cocoFile, split string) string {
	name := stem(filepath.Base(file.path))
	shared := listFolder(file.home.folder("images", "JPEGImages", "data"))
	for _, l := range []listing{shared, file.home} {
		if own := l.folder(name, strings.TrimPrefix(strings.TrimPrefix(name, "instances_"), "person_keypoints_")); own != "" {
			return own
		}
	}
	hasSplits := false
	for _, l := range []listing{shared, file.home} {
		for _, folder := range l.folders {
			hasSplits = hasSplits || splitNamed(folder) != ""
			if split != "" && splitNamed(folder) == split && !isOtherYear(folder, name) {
				return l.join(folder)
			}
		}
	}
	switch {
	case shared.hasImages():
		return shared.path
	case file.home.hasImages():
		return file.home.path
	case hasSplits && split != "":
		return ""
	case anyFolder(shared.path, listing.hasImages):
		return shared.path
	case anyFolder(file.home.path, listing.hasImages):
		return file.home.path
	}
	return ""
}

// isOtherYear tells val2014 from instances_val2017.
func isOtherYear(folder, file string) bool {
	year := func(name string) string { return name[len(strings.TrimRight(name, "0123456789")):] }
	return year(folder) != "" && year(file) != "" && year(folder) != year(file)
}
