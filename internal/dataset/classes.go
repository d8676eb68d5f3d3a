package dataset

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const classesFile = "classes.txt"

// classList is what a data set says of its classes.
type classList struct {
	names     []string
	keypoints [2]int
	// file is where that was read.
	file string
}

// classFileIn returns the file in which darknet, CVAT, Label Studio or Roboflow names the classes, or "".
func classFileIn(l listing) string {
	if file := l.file(classesFile, "obj.names", "classes.names", "_darknet.labels", "labelmap.txt"); file != "" {
		return file
	}
	if others := l.withExtension(".names"); len(others) == 1 {
		return others[0]
	}
	return l.file("notes.json")
}

// findClasses reads the first file of class names in these folders, unless the names are known.
func (d *Dataset) findClasses(folders ...listing) error {
	for _, l := range folders {
		if file := classFileIn(l); file != "" && d.classes.names == nil {
			if err := d.readClasses(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dataset) readClasses(path string) error {
	text, err := d.readText(path, maxIndexBytes)
	if err != nil {
		return err
	}
	switch strings.ToLower(filepath.Base(path)) {
	case "notes.json":
		d.classes.names = namesInNotes(text)
	case "labelmap.txt":
		d.classes.names = namesInLabelMap(text)
	default:
		d.classes.names = namesOnLines(text)
	}
	if len(d.classes.names) > maxClasses {
		return fmt.Errorf("%s has over %d classes; check that it is the right file", path, maxClasses)
	}
	d.classes.file = path
	return nil
}

// namesOnLines keeps the place of a blank line between two names, since the line gives the class its number.
func namesOnLines(text string) (names []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		names = append(names, strings.TrimSpace(line))
	}
	return names
}

// namesInLabelMap takes CVAT's lines of name:colour:parts:actions. The background that it adds is no class of objects.
func namesInLabelMap(text string) (names []string) {
	const laterFields = 3
	for _, line := range namesOnLines(text) {
		if fields := strings.Split(line, ":"); len(fields) > laterFields {
			line = strings.Join(fields[:len(fields)-laterFields], ":")
			if line == "background" {
				continue
			}
		}
		if line != "" && line[0] != '#' {
			names = append(names, line)
		}
	}
	return names
}

// namesInNotes returns nil for notes that are not Label Studio's.
func namesInNotes(text string) (names []string) {
	var notes struct {
		Categories []struct {
			ID   uint16
			Name string
		}
	}
	if json.Unmarshal([]byte(text), &notes) != nil {
		return nil
	}
	for _, category := range notes.Categories {
		for len(names) <= int(category.ID) {
			names = append(names, strconv.Itoa(len(names)))
		}
		names[category.ID] = category.Name
	}
	return names
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
