package prompts

import (
	"cmp"
	"errors"
	"image"
	"math"
	"path"
	"regexp"
	"strconv"

	"github.com/sambatch/sambatch"
)

// vocReader takes the objects of one Pascal VOC file.
type vocReader struct {
	*reader
	file labelFile
	img  *Image
	// countsFromOne says that the file gives the first column and row the number 1.
	countsFromOne bool
}

// challengeName marks the files of the VOC challenge, whose corners are pixels that count from 1.
// Labelling tools write the same elements, but measure from 0.
var challengeName = regexp.MustCompile(`(?i)VOC ?20\d\d`)

func (r *reader) readVOC(source text, file labelFile) error {
	root, err := parseXML(source, "annotation", r.memory)
	if err != nil {
		return err
	}
	written := root.child("filename").text()
	if written != "" {
		written = path.Base(cleaned(written))
	}
	v := &vocReader{reader: r, file: file}
	if v.img, err = r.imageOf(file, written); v.img == nil || err != nil {
		return err
	}
	v.img.Size = statedSize(root.child("size").child("width").text(), root.child("size").child("height").text())
	origin := root.child("source")
	v.countsFromOne = challengeName.MatchString(origin.child("database").text() + origin.child("annotation").text())
	return v.addObjectsIn(root)
}

// statedSize returns no size if either side is missing or 0, as tools write it for an image that they could not open.
func statedSize(width, height string) image.Point {
	x, hasX := finite(width)
	y, hasY := finite(height)
	if !hasX || !hasY || min(x, y) < 1 || max(x, y) > math.MaxInt32 {
		return image.Point{}
	}
	return image.Pt(int(x), int(y))
}

// addObjectsIn also looks inside other elements, since some tools wrap the objects in a list.
func (v *vocReader) addObjectsIn(parent *element) error {
	for _, child := range parent.children {
		if child.name == "object" {
			if err := v.addObject(child); err != nil {
				return err
			}
		}
		if err := v.addObjectsIn(child); err != nil {
			return err
		}
	}
	return nil
}

func (v *vocReader) addObject(object *element) error {
	hasBox := false
	for _, child := range object.children {
		switch child.name {
		case "part":
			v.note("parts of objects, such as hands, passed over")
		case "bndbox", "robndbox":
			if child.name == "bndbox" && object.child("robndbox") != nil {
				continue
			}
			hasBox = true
			if err := v.addBox(object, child); err != nil {
				return err
			}
		}
	}
	if !hasBox {
		return atLine(object.line, errors.New("this <object> has no <bndbox>; give it one, or delete it"))
	}
	return nil
}

func (v *vocReader) addBox(object, box *element) (err error) {
	added := Object{Line: object.line}
	if added.Prompt.Box, err = v.boxOf(object, box); err != nil {
		return v.skip(v.file.path, object.line, stemOf(v.file.name), err)
	}
	if added.Class, err = v.class(object.child("name").text()); err != nil {
		return err
	}
	for _, name := range []string{"difficult", "truncated", "occluded", "pose"} {
		content := object.child(name).text()
		value := asJSON(content)
		if flag, err := strconv.Atoi(content); err == nil {
			value = asJSON(flag)
		}
		if content != "" && content != "Unspecified" {
			err = cmp.Or(err, v.packer.addField(asJSON(name), value))
		}
	}
	if err != nil {
		return err
	}
	if added.Fields, err = v.packer.packDraft(); err != nil {
		return err
	}
	return v.add(v.img, added)
}

func (v *vocReader) boxOf(object, shape *element) (*sambatch.Box, error) {
	if shape.name == "robndbox" {
		return v.rotatedBox(shape)
	}
	n, err := shape.numbers("xmin", "ymin", "xmax", "ymax")
	if err != nil {
		return nil, err
	}
	// A 0 shows a converter that has only copied the challenge's name.
	if v.countsFromOne && min(n[0], n[1]) >= 1 {
		n[0], n[1] = n[0]-1, n[1]-1
	}
	box, err := v.box(n[0], n[1], n[2], n[3])
	if err != nil {
		return nil, err
	}
	return box, v.turn(box, toRadians(cvatRotation(object)))
}

// rotatedBox takes what roLabelImg writes, whose angle is in radians.
func (v *vocReader) rotatedBox(shape *element) (*sambatch.Box, error) {
	n, err := shape.numbers("cx", "cy", "w", "h", "angle")
	if err != nil {
		return nil, err
	}
	box, err := v.boxIn(centreAndSize, [4]float64(n[:4]))
	if err != nil {
		return nil, err
	}
	return box, v.turn(box, n[4])
}

// cvatRotation returns the angle that CVAT lists among an object's attributes.
func cvatRotation(object *element) float64 {
	for _, attribute := range cmp.Or(object.child("attributes"), &element{}).children {
		if degrees, ok := finite(attribute.child("value").text()); ok && attribute.child("name").text() == "rotation" {
			return degrees
		}
	}
	return 0
}
