package output

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch/internal/prompts"
)

// coco.json keeps the ids and names that it was given. The folder coco has the same masks as other tools need them.
const (
	// cocoResultsFile has no boxes, since pycocotools would take a box's area for its mask's.
	cocoResultsFile = "coco/segm_results.json"
	// wholeSet is what Datumaro and CVAT call the one split of a data set that has none.
	wholeSet = "default"
)

func cocoSplitFile(split string) string   { return "coco/annotations/instances_" + split + ".json" }
func cocoSplitImages(split string) string { return "coco/images/" + split }

// cocoSplit is a data set of its own, with only the images that have their masks.
type cocoSplit struct {
	name   string
	images iter.Seq[Outcome]
	// prefix is the folders that all its images' names start with.
	prefix string
	// folder is where that leads on the disk, or empty if the images are in an archive or in several places.
	folder string
	// origin is set if the images are all from the same one of several COCO files.
	origin *prompts.Origin
	// shift is added to every category's id.
	shift int
}

// usesCategoryZero reports whether an object has the id that Datumaro and CVAT take for no label.
func usesCategoryZero(given *prompts.Set) bool {
	if given == nil || given.COCO == nil && len(given.Classes) > 0 {
		return false
	}
	for _, img := range given.ByImage {
		for _, object := range img.Objects {
			if given.COCO == nil && object.Class == 0 || given.COCO != nil && hasCategoryZero(object.Fields) {
				return true
			}
		}
	}
	return false
}

// hasCategoryZero unpacks only what may be zero, since a file can have a million annotations.
func hasCategoryZero(packed prompts.Packed) bool {
	_, rest, found := strings.Cut(string(packed), `"category_id"`)
	if found && !strings.HasPrefix(strings.TrimLeft(rest, ": \t\r\n\""), "0") {
		return false
	}
	id, isWhole := wholeID(packed.Unpack(), "category_id")
	return isWhole && id == 0
}

// wholeID accepts a number in quotes, or with a decimal point.
func wholeID(fields prompts.Fields, key string) (id int, isWhole bool) {
	fields.Respell(key)
	number, err := strconv.ParseFloat(strings.Trim(string(fields[key]), `"`), 64)
	return int(number), err == nil && number == float64(int(number))
}

// cocoSplits looks at the run's images, so it is worked out again for each use.
func cocoSplits(run *Run) (splits []*cocoSplit) {
	if run.Prompts != nil && run.Prompts.Results {
		return nil
	}
	names, shift := run.Splits, 0
	if usesCategoryZero(run.Prompts) {
		shift = 1
		if len(names) == 0 {
			names = []string{wholeSet}
		}
	}
	for _, name := range names {
		split := &cocoSplit{name: name, shift: shift, images: finishedImages(run, name)}
		split.survey(run)
		splits = append(splits, split)
	}
	return splits
}

func finishedImages(run *Run, split string) iter.Seq[Outcome] {
	images := run.Images
	if split != wholeSet {
		images = run.ImagesIn(split)
	}
	return func(yield func(Outcome) bool) {
		for img := range images {
			if img.Has(Masks.Name) && !yield(img) {
				return
			}
		}
	}
}

// survey finds what the images have in common.
func (s *cocoSplit) survey(run *Run) {
	roots, origins := map[string]bool{}, map[*prompts.Origin]bool{}
	for img := range s.images {
		if len(roots) == 0 {
			s.prefix, _ = path.Split(img.Name)
		}
		for !strings.HasPrefix(img.Name, s.prefix) {
			s.prefix, _ = path.Split(strings.TrimSuffix(s.prefix, "/"))
		}
		root, isFile := strings.CutSuffix(filepath.ToSlash(img.Path), img.Name)
		if !isFile {
			root = ""
		}
		roots[root], s.folder = true, root
		if run.Prompts != nil && run.Prompts.ByImage[img.Name] != nil {
			s.origin = run.Prompts.ByImage[img.Name].Origin
			origins[s.origin] = true
		}
	}
	if len(origins) > 1 {
		s.origin = nil
	}
	if len(roots) == 1 && s.folder != "" {
		s.folder = filepath.Join(s.folder, s.prefix)
	} else {
		s.folder = ""
	}
}

// canLink is false for a folder that holds the output too, since a tool that follows links would go round for ever.
func (s *cocoSplit) canLink(run *Run) bool {
	inside, err := filepath.Rel(s.folder, run.Folder)
	return s.folder != "" && !run.NoLinks && (err != nil || !filepath.IsLocal(inside))
}

// shiftID leaves an id that is no whole number. A nil split changes nothing.
func (s *cocoSplit) shiftID(fields prompts.Fields, key string) {
	if s == nil || s.shift == 0 {
		return
	}
	if id, isWhole := wholeID(fields, key); isWhole {
		fields.Set(key, id+s.shift)
	}
}

// withCategories returns a data set's top-level fields with the categories' ids shifted.
func (s *cocoSplit) withCategories(top prompts.Fields) prompts.Fields {
	if s == nil || s.shift == 0 {
		return top
	}
	top = maps.Clone(top)
	top.Respell("categories")
	var categories []prompts.Fields
	if json.Unmarshal(top["categories"], &categories) == nil {
		for _, category := range categories {
			s.shiftID(category, "id")
		}
		top.Set("categories", categories)
	}
	return top
}

func cocoCompanions(run *Run) (places []Link) {
	if run.Prompts != nil && run.Prompts.Results {
		return []Link{{Name: cocoResultsFile}}
	}
	for _, split := range cocoSplits(run) {
		places = append(places, Link{Name: cocoSplitFile(split.name)})
		if split.canLink(run) {
			places = append(places, Link{cocoSplitImages(split.name), split.folder})
		}
	}
	return places
}

func writeCOCOFiles(sink Sink, run *Run) error {
	if err := sink.File(cocoFile, newCOCOWriter(run).write); err != nil {
		return err
	}
	// The writer of coco.json has given every notice.
	quietWriter := func() *cocoWriter {
		c := newCOCOWriter(run)
		c.notice = func(string) {}
		return c
	}
	if c := quietWriter(); c.given.Results {
		c.form, c.onlyMasks = "rle", true
		return sink.File(cocoResultsFile, c.write)
	}
	for i, split := range cocoSplits(run) {
		if i == 0 && split.shift > 0 {
			run.Notice("coco.json has category 0, which CVAT and Datumaro take for no label; give them coco/, where every id is one higher")
		}
		split.askForImages(run)
		c := quietWriter()
		c.split, c.inputs = split, split.images
		if err := sink.File(cocoSplitFile(split.name), c.write); err != nil {
			return err
		}
	}
	return nil
}

// askForImages tells the user what to do where no link can be made.
func (s *cocoSplit) askForImages(run *Run) {
	place := cocoSplitImages(s.name)
	if _, err := os.Stat(filepath.Join(run.Folder, place)); err != nil && !s.canLink(run) {
		run.Notice(fmt.Sprintf("%s cannot be a link to its images; copy them there before another tool opens coco/", place))
	}
}
