// Package dataset finds the images, labels, splits and class names of a data set, in the layouts that tools export.
package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The formats, as --dataset-format names them.
const (
	YOLO = "yolo"
	COCO = "coco"
	VOC  = "voc"
)

// Formats are what --dataset-format takes.
var Formats = []string{YOLO, COCO, VOC}

var titles = map[string]string{YOLO: "YOLO", COCO: "COCO", VOC: "Pascal VOC"}

// Options says how to look for a data set.
type Options struct {
	// Format is one of Formats, or empty for whichever fits.
	Format string
	// Encoding is that of the index files, as textfile.Open takes it.
	Encoding string
	// Skip names folders that are no part of the data set, such as the run's output.
	Skip []string
}

// Dataset is what a data set's folders and index files say, before its images are listed. All its paths are absolute.
type Dataset struct {
	Format string
	// Root holds all the images, which are named from there.
	Root string

	options Options
	parts   []part
	classes classList
	// indexes are the files that describe the data set, such as data.yaml.
	indexes  []string
	warnings []string
}

// part is some images of one split, or of none.
type part struct {
	split string
	// The images are those in folder, or else files.
	folder string
	files  []string
	// labels is their COCO file or their folder of VOC files. YOLO's labels follow from each image's path.
	labels string
	// stems, unless nil, chooses among the folder's images by their names without extension.
	stems map[string]bool
}

// Open takes an ultralytics YAML file, a darknet .data file, or a data set's folder.
func Open(path string, options Options) (*Dataset, error) {
	d := &Dataset{options: options}
	if err := d.open(path); err != nil {
		return nil, fmt.Errorf("--dataset %s: %w", path, err)
	}
	for _, p := range d.parts {
		if p.folder != "" {
			d.Root = commonFolder(d.Root, p.folder)
		}
		for _, file := range p.files {
			d.Root = commonFolder(d.Root, filepath.Dir(file))
		}
	}
	return d, nil
}

func (d *Dataset) open(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w; name a data.yaml, or the folder of a data set", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if info.IsDir() {
		return d.openFolder(path)
	}
	d.Format, d.Root = YOLO, filepath.Dir(path)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case slices.Contains([]string{".zip", ".tar", ".gz", ".tgz"}, extension):
		return errors.New("this is an archive; unpack it, and name its folder")
	case !isYAML(path) && extension != ".data":
		return errors.New("this is no data.yaml; name the data set's folder, or give this file to --prompts with its --images")
	case d.options.Format != "" && d.options.Format != YOLO:
		return fmt.Errorf("this file describes a YOLO data set; name its folder for --dataset-format %s", d.options.Format)
	case extension == ".data":
		return d.readDarknet(path)
	}
	return d.readYAML(path)
}

// Includes reports whether a folder is the root, or one of the data set's folders of images or labels.
func (d *Dataset) Includes(folder string) bool {
	folder = withoutLinks(folder)
	name := strings.ToLower(filepath.Base(folder))
	holdsLabels := (name == "labels" || name == "annotations") && isFolder(folder) && !holdsResults(folder)
	if slices.ContainsFunc(d.parts, func(p part) bool { return p.folder != "" && withoutLinks(p.folder) == folder }) {
		return true
	}
	root := withoutLinks(d.Root)
	return folder == root || isWithin(folder, root) && (holdsLabels || holdsInputs(folder))
}

// candidate is a format that a folder fits.
type candidate struct {
	format string
	// sign is a file or folder that shows it.
	sign string
	read func() error
}

// openFolder looks inside a lone folder too, such as unpacking an archive leaves.
func (d *Dataset) openFolder(path string) error {
	const deepest = 3
	for range deepest {
		root := listFolder(path)
		if root.err != nil {
			return root.err
		}
		d.Root = path
		found := slices.DeleteFunc([]candidate{d.findYOLO(root), d.findCOCO(root), d.findVOC(root)}, func(c candidate) bool {
			return c.read == nil || d.options.Format != "" && c.format != d.options.Format
		})
		switch {
		case len(found) == 1:
			d.Format = found[0].format
			return found[0].read()
		case len(found) > 1:
			return d.ambiguity(found)
		}
		if len(root.folders) != 1 {
			break
		}
		path = root.join(root.folders[0])
	}
	return d.noLayout()
}

func (d *Dataset) ambiguity(found []candidate) error {
	var signs, formats []string
	for _, c := range found {
		signs = append(signs, fmt.Sprintf("%s (%s)", titles[c.format], d.name(c.sign)))
		formats = append(formats, c.format)
	}
	return fmt.Errorf("it has labels as %s; choose with --dataset-format %s", strings.Join(signs, " and as "), strings.Join(formats, " or "))
}

func (d *Dataset) noLayout() error {
	signs := map[string]string{
		YOLO: "YOLO's data.yaml, or images/ with labels/",
		COCO: "a COCO file in annotations/ or beside the images",
		VOC:  "VOC files in Annotations/ or beside the images",
	}
	wanted := signs[d.options.Format]
	if wanted == "" {
		wanted = signs[YOLO] + "; " + signs[COCO] + "; or " + signs[VOC]
	}
	return fmt.Errorf("no data set is there, which would have %s. Name its top folder, or use --images with --prompts", wanted)
}

// name returns a path as seen from the root, with forward slashes.
func (d *Dataset) name(path string) string {
	inside, err := filepath.Rel(d.Root, path)
	if err != nil {
		return path
	}
	return filepath.ToSlash(inside)
}

func (d *Dataset) warn(format string, values ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, values...))
}
