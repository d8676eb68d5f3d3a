package prompts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
)

const shapesKey = "shapes"

// instance is one object of a labelme file: a shape, or the shapes that share a label and a group_id.
type instance struct {
	label, group string
	line         int
	// area is around the shapes that enclose something, and points come from the others.
	area    bounds
	hasArea bool
	points  []sambatch.Point
	fields  Packed
}

// labelmeReader collects a file's shapes, since the name of their image comes after them.
type labelmeReader struct {
	*jsonReader
	instances []*instance
	byGroup   map[[2]string]*instance
	// groupsWithArea has the group_id of each object whose points under other labels are its keypoints.
	groupsWithArea map[string]bool
}

var (
	errNotLabelme = errors.New(`a labelme file is one object, with a list of "shapes"`)
	// errIsLabelme hands a file over from the reader of other JSON.
	errIsLabelme = errors.New("this is a labelme file")
)

func (r *reader) readLabelme(source text, file labelFile) error {
	l := &labelmeReader{
		jsonReader: &jsonReader{reader: r, scanner: newScanner(source, r.memory)},
		byGroup:    map[[2]string]*instance{}, groupsWithArea: map[string]bool{},
	}
	header, err := l.readTopLevel()
	if err != nil {
		return err
	}
	img, err := r.imageOf(file, header["imagepath"])
	if img == nil || err != nil {
		return err
	}
	img.Size = statedSize(header["imagewidth"], header["imageheight"])
	for _, found := range l.instances {
		if err := r.skip(file.path, found.line, stemOf(file.name), l.addInstance(img, found)); err != nil {
			return atLine(found.line, err)
		}
	}
	return nil
}

// readTopLevel takes the shapes, and returns the fields on the image by their names in lower case.
func (l *labelmeReader) readTopLevel() (header map[string]string, err error) {
	header = map[string]string{}
	hasShapes := false
	err = l.scanner.object(func(key []byte) error {
		name := strings.ToLower(strings.TrimSpace(string(unquote(key))))
		switch name {
		case shapesKey:
			hasShapes = true
			return l.eachRecord(func(line int) error { return atLine(line, l.addShape(line)) })
		case "imagepath", "imagewidth", "imageheight":
			_, err := l.scanner.value()
			if err == nil {
				header[name] = textOf(l.scanner.raw)
			}
			return err
		}
		return l.scanner.passValue()
	})
	if err != nil {
		return nil, err
	}
	if _, err := l.scanner.peek(); !hasShapes || !errors.Is(err, errEndsEarly) {
		return nil, errNotLabelme
	}
	return header, nil
}

func (l *labelmeReader) addShape(line int) error {
	label, group := strings.TrimSpace(l.record.text("label")), l.record.text("group_id")
	if label == "__ignore__" || label == "_background_" {
		l.note("shapes labelled __ignore__ or _background_, passed over")
		return nil
	}
	points, err := l.points()
	if err != nil {
		return err
	}
	found := l.byGroup[[2]string{label, group}]
	if found == nil {
		if found, err = l.newInstance(label, group, line); err != nil {
			return err
		}
	}
	switch kind := cmp.Or(strings.ToLower(strings.TrimSpace(l.record.text("shape_type"))), "polygon"); kind {
	case "point", "points", "line", "linestrip":
		found.points, err = appendWithin(l.memory, found.points, points...)
		return err
	case "circle", "mask":
		if len(points) != 2 {
			return fmt.Errorf("a %s has 2 points, and this has %d", kind, len(points))
		}
		points = cornersOf(kind, points[0], points[1])
	case "rotation", "oriented_rectangle":
		l.note(rotatedNote)
	case "rectangle", "polygon", "quadrilateral", "cuboid":
	default:
		return fmt.Errorf("shape_type %.60q is unknown; use rectangle, polygon, circle, mask, point, line or linestrip", kind)
	}
	found.hasArea, l.groupsWithArea[group] = true, group != ""
	for _, point := range points {
		found.area.add(point.X, point.Y)
	}
	return nil
}

// cornersOf takes a circle's centre and a point on it, or the first and last pixels of a mask.
func cornersOf(kind string, a, b sambatch.Point) []sambatch.Point {
	if kind == "mask" {
		return []sambatch.Point{a, {X: b.X + 1, Y: b.Y + 1}}
	}
	radius := math.Hypot(b.X-a.X, b.Y-a.Y)
	return []sambatch.Point{{X: a.X - radius, Y: a.Y - radius}, {X: a.X + radius, Y: a.Y + radius}}
}

func (l *labelmeReader) points() (points []sambatch.Point, err error) {
	list := l.record.get("points")
	if !isList(list) {
		return nil, errors.New(`this shape has no list of "points"`)
	}
	for pair := range items(list) {
		var xy [2]float64
		if !readNumbers(pair, xy[:]) {
			return nil, fmt.Errorf("point %d is not [x, y]", len(points)+1)
		}
		if points, err = appendWithin(l.memory, points, sambatch.Point{X: xy[0], Y: xy[1]}); err != nil {
			return nil, err
		}
	}
	return points, nil
}

// newInstance passes on the first shape's other fields, unless they are empty.
func (l *labelmeReader) newInstance(label, group string, line int) (found *instance, err error) {
	dropped := []string{"label", "points", "shape_type", "mask"}
	for _, f := range l.record.fields {
		isEmpty := string(f.value) == "null" || len(bytes.Trim(f.value, "\"{}[] \n\t")) == 0
		if isEmpty || slices.ContainsFunc(dropped, func(name string) bool { return isKey(f.key, name) }) {
			continue
		}
		if err := l.packer.addField(f.key, f.value); err != nil {
			return nil, err
		}
	}
	found = &instance{label: label, group: group, line: line}
	if found.fields, err = l.packer.packDraft(); err != nil {
		return nil, err
	}
	if group != "" {
		l.byGroup[[2]string{label, group}] = found
	}
	if err := l.memory.reserve(3*entryBytes + len(label) + len(group)); err != nil {
		return nil, err
	}
	l.instances, err = appendWithin(l.memory, l.instances, found)
	return found, err
}

func (l *labelmeReader) addInstance(img *Image, found *instance) (err error) {
	if !found.hasArea && l.groupsWithArea[found.group] {
		l.note("keypoints of an object that has a box or an outline, passed over")
		return nil
	}
	object := Object{Line: found.line, Fields: found.fields, Prompt: sambatch.Prompt{Points: found.points}}
	if found.hasArea || found.points == nil {
		if object.Prompt.Box, err = l.boxAround(found.area); err != nil {
			return err
		}
	}
	if object.Class, err = l.class(found.label); err != nil {
		return err
	}
	return l.add(img, object)
}
