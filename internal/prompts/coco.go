package prompts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
)

const imagesKey, annotationsKey = "images", "annotations"

// dataSet is what the first pass over a COCO file learns. The annotations are taken in a second pass, because
// the images and categories that they refer to may come after them.
type dataSet struct {
	byID map[string]*cocoImage
	// classes is keyed by a category's id. It is nil if the file has no list of categories.
	classes map[string]int
	// seen has the keys of the lists that have been passed.
	seen []string
	// absent has the listed images that are not in the run.
	absent []*cocoImage
	// segments counts those of a panoptic file.
	segments int
}

// cocoImage is what an image's id stands for. One that is listed has an image, or else absent says why it has none.
type cocoImage struct {
	image    *Image
	absent   error
	fileName string
	fields   Packed
	line     int
	// These count its annotations, and the bytes of their text.
	annotations, textBytes int
}

func (d *dataSet) image(id string) *cocoImage {
	if d.byID[id] == nil {
		d.byID[id] = &cocoImage{}
	}
	return d.byID[id]
}

func (c *cocoImage) isListed() bool { return c != nil && c.line > 0 }

// surveyList takes the list of images, or counts the annotations.
func (j *jsonReader) surveyList(key []byte) error {
	if j.dataSet == nil && len(j.ByImage) > 0 {
		return atLine(j.scanner.line, errNotAlone)
	}
	if j.dataSet == nil {
		j.dataSet = &dataSet{byID: map[string]*cocoImage{}}
	}
	name, visit := annotationsKey, j.countAnnotation
	if isKey(key, imagesKey) {
		name, visit = imagesKey, j.addImage
	}
	if slices.Contains(j.dataSet.seen, name) {
		return atLine(j.scanner.line, fmt.Errorf("it has a second list of %q; join the two", name))
	}
	j.dataSet.seen = append(j.dataSet.seen, name)
	return j.eachRecord(visit)
}

// eachRecord reads a list, and calls visit while each item is in j.record.
func (j *jsonReader) eachRecord(visit func(line int) error) error {
	return j.scanner.list(func(line int) error {
		if err := j.record.split(j.scanner.raw, j.memory); err != nil {
			return atLine(line, err)
		}
		return visit(line)
	})
}

func (j *jsonReader) addImage(line int) error {
	fields, err := j.packer.pack(j.scanner.compact.Bytes())
	if err != nil {
		return atLine(line, err)
	}
	id, written := j.record.text("id"), j.record.text("file_name")
	name, err := j.names.find(written)
	entry := j.dataSet.image(id)
	switch {
	case id == "" || entry.isListed() || j.ByImage[name] != nil:
		err = fmt.Errorf("image %q has no id, or shares its id or file with another; make each unique", written)
	case errors.Is(err, errUnknown):
		entry.absent, entry.fields = err, fields
		j.dataSet.absent, err = appendWithin(j.memory, j.dataSet.absent, entry)
	case err == nil:
		width, _ := finite(j.record.text("width"))
		height, _ := finite(j.record.text("height"))
		entry.image = j.image(name, line)
		entry.image.Fields, entry.image.Size = fields, image.Pt(int(width), int(height))
	}
	entry.fileName, entry.line = written, line
	return atLine(line, err)
}

func (j *jsonReader) countAnnotation(int) error {
	entry := j.dataSet.image(j.record.text("image_id"))
	entry.annotations++
	entry.textBytes += j.scanner.compact.Len()
	return nil
}

// makeRoom takes the memory for all annotations at once. A heap that grew bit by bit would be collected many times
// over, which for a large file takes as long as reading it.
func (j *jsonReader) makeRoom() error {
	var count, textBytes int
	for _, entry := range j.dataSet.byID {
		if entry.image != nil {
			count += entry.annotations
			textBytes += entry.textBytes
		}
	}
	if err := j.memory.reserve(count*objectBytes + textBytes); err != nil {
		return err
	}
	j.packer.startBlock(textBytes)
	objects := make([]Object, count)
	for _, entry := range j.dataSet.byID {
		if entry.image != nil && entry.annotations > 0 {
			entry.image.Objects, objects = objects[:0:entry.annotations], objects[entry.annotations:]
		}
	}
	return nil
}

// finishDataSet follows the first pass, which leaves every field but the two long lists in j.topLevel.
func (j *jsonReader) finishDataSet(source text) error {
	if err := j.takeTopLevel(); err != nil {
		return err
	}
	if err := j.takeCategories(j.record.get("categories")); err != nil {
		return err
	}
	if err := cmp.Or(j.memory.reserve(len(j.dataSet.absent)*entryBytes), j.makeRoom()); err != nil {
		return err
	}
	for _, entry := range j.dataSet.absent {
		// With its annotations skipped, an image would pass for one that has no objects.
		if entry.annotations == 0 {
			j.Unused = append(j.Unused, entry.fields)
		}
	}
	j.scanner = newScanner(source, j.memory)
	j.scanner.isChecked = true
	err := j.scanner.object(func(key []byte) error {
		if isKey(key, annotationsKey) {
			return j.eachRecord(func(line int) error { return atLine(line, j.addAnnotation(line)) })
		}
		return j.scanner.passValue()
	})
	if err == nil && len(j.ByImage) == 0 {
		return fmt.Errorf(`none of its "images" is among ours, such as %q; check --images`, j.names.example())
	}
	return err
}

func (j *jsonReader) takeTopLevel() error {
	if err := j.record.split(j.topLevel, j.memory); err != nil {
		return err
	}
	if err := j.memory.reserve(len(j.topLevel) + len(j.record.fields)*entryBytes); err != nil {
		return err
	}
	j.COCO = Fields{}
	for _, f := range j.record.fields {
		j.COCO[string(f.name)] = bytes.Clone(f.value)
	}
	return nil
}

// takeCategories numbers the classes from 0 in the order of their ids, as YOLO does.
func (j *jsonReader) takeCategories(list []byte) error {
	if list == nil {
		return nil
	}
	errNoList := errors.New(`"categories" is no list of objects`)
	if !isList(list) {
		return errNoList
	}
	type category struct{ id, name string }
	var categories []category
	for item := range items(list) {
		if !isObject(item) && string(item) != "null" {
			return errNoList
		}
		err := j.inner.split(item, j.memory)
		if err == nil {
			categories, err = appendWithin(j.memory, categories, category{j.inner.text("id"), j.inner.text("name")})
		}
		if err != nil {
			return err
		}
	}
	if err := j.memory.reserve(len(categories) * entryBytes); err != nil {
		return err
	}
	slices.SortStableFunc(categories, func(a, b category) int {
		return cmp.Or(cmp.Compare(len(a.id), len(b.id)), strings.Compare(a.id, b.id))
	})
	j.dataSet.classes = map[string]int{}
	for i, c := range categories {
		j.dataSet.classes[c.id] = i
		j.Classes = append(j.Classes, cmp.Or(c.name, c.id))
	}
	return nil
}

var errUnlisted = &absentError{reason: `this image_id is not in "images"`}

func (j *jsonReader) addAnnotation(line int) error {
	id := j.record.text("image_id")
	entry := j.dataSet.byID[id]
	switch {
	case id == "":
		return errors.New(`this annotation has no "image_id"`)
	case !entry.isListed():
		return j.skip(j.path, line, id, errUnlisted)
	case entry.image == nil:
		return j.skip(j.path, line, entry.fileName, entry.absent)
	case j.record.get("bbox") == nil && isList(j.record.get(segmentsKey)):
		return j.addSegments(entry, line)
	}
	return j.addObject(entry, j.scanner.compact.Bytes(), line)
}

// addObject takes the annotation in j.record. Text is its JSON.
func (j *jsonReader) addObject(entry *cocoImage, text []byte, line int) error {
	object, err := j.annotation(text, line)
	if err == nil {
		object.Class, err = j.classOf(j.record.text("category_id"))
	}
	if err != nil {
		// Most COCO files are one long line, whose number does not help to find an entry.
		if id := j.record.text("id"); id != "" {
			err = fmt.Errorf("annotation %.60s: %w", id, err)
		}
		return j.skip(j.path, line, entry.fileName, err)
	}
	return j.add(entry.image, object)
}

func (j *jsonReader) classOf(categoryID string) (int, error) {
	if j.dataSet.classes == nil {
		return j.class(categoryID)
	}
	class, listed := j.dataSet.classes[categoryID]
	if !listed {
		return 0, fmt.Errorf(`category_id %q is not in "categories"`, categoryID)
	}
	return class, nil
}
