package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxClasses is the most that YOLO labels can number.
const maxClasses = 100_001

// index is an ultralytics data.yaml. Its download key holds a script, and is never looked at.
type index struct {
	path string
	// splits has each split's folders and lists, as they are written.
	splits map[string][]string
	// otherLists has the keys that name a list but no split, as CVAT writes for a subset of any name.
	otherLists []string
	classList
	fromRoboflow bool
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

// parseIndex takes every name as it is written, so that a class called no or 007 stays that.
func parseIndex(text string) (*index, error) {
	var keys map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(text), &keys); err != nil {
		return nil, fmt.Errorf("%w; write keys such as train and names, and indent with plain spaces", err)
	}
	x, count := &index{splits: map[string][]string{}}, -1
	for _, key := range sortedKeys(keys) {
		node := keys[key]
		value := resolved(&node)
		if isNull(value) {
			continue
		}
		var err error
		switch word := strings.ToLower(key); {
		case word == "path":
			x.path, err = scalar(value)
		case word == "names":
			x.names, err = namesIn(value)
		case word == "nc":
			count, err = wholeNumber(value, maxClasses)
		case word == "kpt_shape":
			x.keypoints, err = keypointsIn(value)
		case word == "roboflow":
			x.fromRoboflow = true
		case splitWords[word] != "" && word != "trainval":
			var paths []string
			paths, err = scalars(value)
			paths = slices.DeleteFunc(paths, func(path string) bool { return strings.TrimSpace(path) == "" })
			x.splits[splitWords[word]] = append(x.splits[splitWords[word]], paths...)
		case strings.HasSuffix(value.Value, ".txt") && word != "download":
			x.otherLists = append(x.otherLists, key)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %s: %w", value.Line, key, err)
		}
	}
	if x.names != nil && count >= 0 && count != len(x.names) {
		return nil, fmt.Errorf("nc is %d, but there are %d names; correct one of them", count, len(x.names))
	}
	for class := len(x.names); class < count; class++ {
		x.names = append(x.names, "class_"+strconv.Itoa(class)) // as ultralytics calls them
	}
	return x, nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == 0 || node.ShortTag() == "!!null" }

func scalar(node *yaml.Node) (string, error) {
	if node = resolved(node); node.Kind != yaml.ScalarNode {
		return "", errors.New("a list or a map stands where text belongs; put text that has a colon or brackets in quotes")
	}
	return node.Value, nil
}

// scalars takes a list, or one value.
func scalars(node *yaml.Node) (values []string, err error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		value, err := scalar(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func wholeNumber(node *yaml.Node, most int) (int, error) {
	text, _ := scalar(node) // a list is no number either
	number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(text), ".0"))
	if err != nil || number < 0 || number > most {
		return 0, fmt.Errorf("%.40q does not fit; use a whole number from 0 to %d", text, most)
	}
	return number, nil
}

// namesIn takes a list, or a map from class numbers. A number that the map leaves out is its own name.
func namesIn(node *yaml.Node) (names []string, err error) {
	switch node.Kind {
	case yaml.ScalarNode:
		return nil, errors.New("this is one piece of text; write a list, such as [cat, dog], or a line such as `0: cat` for each class")
	case yaml.SequenceNode:
		return scalars(node)
	}
	named := map[int]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		class, err := wholeNumber(pair[0], maxClasses-1)
		if err != nil {
			return nil, err
		}
		if named[class] {
			return nil, fmt.Errorf("class %d is named twice; remove one", class)
		}
		named[class] = true
		for len(names) <= class {
			names = append(names, strconv.Itoa(len(names)))
		}
		if names[class], err = scalar(pair[1]); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func keypointsIn(node *yaml.Node) (shape [2]int, err error) {
	const mostKeypoints = 10_000
	if node.Kind == yaml.SequenceNode && len(node.Content) == len(shape) {
		shape[0], _ = wholeNumber(node.Content[0], mostKeypoints) // 0 is refused below
		shape[1], _ = wholeNumber(node.Content[1], 3)
	}
	if shape[0] < 1 || shape[1] < 2 {
		return shape, errors.New("write the number of keypoints and then 2 or 3, such as [17, 3]")
	}
	return shape, nil
}

func (d *Dataset) readIndex(path string) (*index, error) {
	text, err := d.readText(path, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	x, err := parseIndex(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	x.file = path
	return x, nil
}

// indexesIn returns a folder's data.yaml, or else its other YAML files that name classes.
func (d *Dataset) indexesIn(l listing) []string {
	if usual := l.file("data.yaml", "data.yml", "dataset.yaml", "dataset.yml"); usual != "" {
		return []string{usual}
	}
	return slices.DeleteFunc(l.withExtension(".yaml", ".yml"), func(path string) bool {
		// A model's definition has nc too, and a training's settings have val.
		text, _ := (&Dataset{options: d.options}).readText(path, maxIndexBytes) // what cannot be read is no index
		hasKey := func(key string) bool { return strings.Contains("\n"+text, "\n"+key+":") }
		return !hasKey("names") && (!hasKey("nc") || !hasKey(train))
	})
}

// readYAML takes the splits from the folders around the file, if it names none.
func (d *Dataset) readYAML(path string) error {
	x, err := d.readIndex(path)
	if err != nil {
		return err
	}
	d.classes = x.classList
	switch {
	case len(x.splits) == 0 && x.names == nil:
		return fmt.Errorf("%s has neither splits nor class names; add train, val and names, or remove the file", path)
	case len(x.splits) == 0:
		return d.readYOLOFolders(listFolder(d.Root))
	}
	for _, key := range x.otherLists {
		d.warn("%s has a list for %.80q, which is not train, val or test, so it is left out", path, key)
	}
	return d.addIndexed(x)
}

func (d *Dataset) addIndexed(x *index) error {
	d.Root = x.base()
	var absent []string
	for _, split := range splitOrder {
		for _, written := range x.splits[split] {
			found := x.locate(written, d.Root)
			if found == "" {
				absent = append(absent, split+": "+written)
				d.warn("%s has %s: %s, which is not there, so it is left out", x.file, split, written)
			} else if err := d.addFolderOrList(split, found); err != nil {
				return err
			}
		}
	}
	if d.parts == nil {
		return fmt.Errorf("its images are not in %s (%s); nothing is ever downloaded, so fetch them, "+
			"and set path: in %s to their folder", d.Root, strings.Join(absent, ", "), filepath.Base(x.file))
	}
	return nil
}

// base returns the folder that the splits' paths start from. Ultralytics looks for a relative path: in the working
// folder and in its datasets folder, and a data set that has moved has the file at its top.
func (x *index) base() string {
	own := filepath.Dir(x.file)
	if x.path == "" {
		return own
	}
	here, _ := os.Getwd() // without it, fewer places are tried
	bases := []string{from(own, x.path)}
	if filepath.Base(from(own, x.path)) == filepath.Base(own) && !filepath.IsAbs(x.path) {
		bases = append(bases, own)
	}
	for _, folder := range []string{here, filepath.Join(own, "datasets"), filepath.Join(here, "datasets"), from(here, "../datasets")} {
		bases = append(bases, from(folder, x.path))
	}
	for _, base := range bases {
		for _, paths := range x.splits {
			if isFolder(base) && slices.ContainsFunc(paths, func(written string) bool { return x.locate(written, base) != "" }) {
				return base
			}
		}
	}
	return own
}

// locate does not take images/ for holdout/images that is not there, since those are another split's.
func (x *index) locate(written, base string) string {
	found := x.locateAnyEnd(written, base)
	if found == "" || found == from(base, written) {
		return found
	}
	for _, paths := range x.splits {
		if slices.ContainsFunc(paths, func(other string) bool { return from(base, other) == found }) {
			return ""
		}
	}
	return found
}

func (x *index) locateAnyEnd(written, base string) string {
	if x.fromRoboflow {
		// Its ../train/images is inside the export, whatever lies beside that.
		if inside := locate(strings.TrimPrefix(written, "../"), base); inside != "" {
			return inside
		}
	}
	return locate(written, base)
}
