package dataset

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// The splits have the names of ultralytics' keys.
const (
	train = "train"
	val   = "val"
	test  = "test"
)

var splitOrder = []string{train, val, test}

var splitWords = map[string]string{
	"train": train, "training": train, "trainval": train,
	"val": val, "valid": val, "validation": val,
	"test": test, "testing": test,
}

// fillers may stand beside a split's word, as in obj_train_data or test-dev2017.
var fillers = strings.Fields("images image imgs img labels annotations data obj set split autosplit dev")

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(character rune) bool { return !unicode.IsLetter(character) })
}

// splitNamed returns the split that a name such as valid or train2017 stands for, or "". Other words rule it out:
// train_station is no split, and nor is VOC's train_val.txt, which is about trains.
func splitNamed(name string) string {
	rest := slices.DeleteFunc(words(name), func(word string) bool { return slices.Contains(fillers, word) })
	if len(rest) != 1 {
		return ""
	}
	return splitWords[rest[0]]
}

// splitMentioned is for a COCO file, whose name has other words too. The last split in it counts.
func splitMentioned(name string) string {
	for _, word := range slices.Backward(words(name)) {
		if split := splitWords[word]; split != "" {
			return split
		}
	}
	return ""
}

// splitOfPath returns the first split that a path with forward slashes names. Folders further in may be classes.
func splitOfPath(name string) string {
	for folder := range strings.SplitSeq(name, "/") {
		if split := splitNamed(folder); split != "" {
			return split
		}
	}
	return ""
}

// Split is a part of a data set. It has the images that it names, and all that are directly in its folders.
type Split struct {
	Name string `json:"name"`
	// Both lists are sorted.
	Folders []string `json:"folders,omitempty"`
	Images  []string `json:"images,omitempty"`
}

// Splits are in the order train, val, test, and none is empty.
type Splits []Split

// Names returns nil if there are no splits.
func (s Splits) Names() (names []string) {
	for _, split := range s {
		names = append(names, split.Name)
	}
	return names
}

// Of returns the splits that have an image. There are two where, say, one folder serves as train and as val.
func (s Splits) Of(image string) (names []string) {
	for _, split := range s {
		_, inFolder := slices.BinarySearch(split.Folders, path.Dir(image))
		if _, named := slices.BinarySearch(split.Images, image); named || inFolder {
			names = append(names, split.Name)
		}
	}
	return names
}

// leaks warns of images that are trained on and then validated or tested on, which flatters a model's scores.
func (s Splits) leaks(images []string) (warnings []string) {
	counts, examples := map[string]int{}, map[string]string{}
	for _, image := range images {
		splits := s.Of(image)
		if len(splits) < 2 || splits[0] != train {
			continue
		}
		for _, other := range splits[1:] {
			counts[other]++
			examples[other] = cmp.Or(examples[other], image)
		}
	}
	for _, other := range splitOrder {
		if counts[other] > 0 {
			warnings = append(warnings, fmt.Sprintf("the data set has %s in both train and %s, such as %s, and so will the output",
				counted(counts[other], "image", "images"), other, examples[other]))
		}
	}
	return warnings
}

// members has each split's images, in any order and perhaps twice. The key "" is for images that are in no split.
type members map[string][]string

// add leaves the split to the images' folders if it is "".
func (m members) add(split string, images []string) {
	if split != "" {
		m[split] = append(m[split], images...)
		return
	}
	for split, images := range byFolderNames(images) {
		m[split] = append(m[split], images...)
	}
}

// splits names a whole folder in place of its images wherever it can, so that shards have little to store.
func (m members) splits(images []string) (splits Splits) {
	inFolder := countByFolder(images)
	for _, name := range splitOrder {
		own := slices.Compact(slices.Sorted(slices.Values(m[name])))
		if len(own) == 0 {
			continue
		}
		split, ownInFolder := Split{Name: name}, countByFolder(own)
		for _, image := range own {
			if folder := path.Dir(image); ownInFolder[folder] == inFolder[folder] {
				split.Folders = append(split.Folders, folder)
			} else {
				split.Images = append(split.Images, image)
			}
		}
		slices.Sort(split.Folders)
		split.Folders = slices.Clone(slices.Compact(split.Folders))
		splits = append(splits, split)
	}
	return splits
}

func countByFolder(images []string) map[string]int {
	counts := map[string]int{}
	for _, image := range images {
		counts[path.Dir(image)]++
	}
	return counts
}

// byFolderNames gives each image the split that its folders name.
func byFolderNames(images []string) members {
	m, folder, split := members{}, "", ""
	for _, image := range images {
		if path.Dir(image) != folder {
			folder = path.Dir(image)
			split = splitOfPath(folder)
		}
		m[split] = append(m[split], image)
	}
	return m
}
