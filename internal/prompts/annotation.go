package prompts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
)

// annotation reads j.record, which is a data set's annotation or a detector's result. Text is its JSON.
func (j *jsonReader) annotation(text []byte, line int) (object Object, err error) {
	crowd := j.record.text("iscrowd")
	isCrowd := crowd == "1" || crowd == "true" || crowd == "True"
	object = Object{Line: line, Crowd: isCrowd && j.Reading.Crowds != "prompt"}
	var rotation float64
	if object.Crowd {
		j.Counts.Crowds++
	} else if object.Prompt, rotation, err = j.annotationPrompt(); err != nil {
		return object, err
	}
	if rotation != 0 {
		if err := j.memory.reserve(4*len(text) + len(j.record.fields)*entryBytes); err != nil {
			return object, err
		}
		text = madeUpright(Packed(text).Unpack(), object.Prompt.Box, rotation)
	}
	object.Fields, err = j.packer.pack(text)
	return object, err
}

// annotationPrompt returns the angle too, if the prompt is the bounds of a rotated box.
func (j *jsonReader) annotationPrompt() (prompt sambatch.Prompt, rotation float64, err error) {
	bbox := j.record.get("bbox")
	var n [5]float64
	hasFour := readNumbers(bbox, n[:4])
	hasFive := !hasFour && readNumbers(bbox, n[:])
	switch {
	case hasFour && (n != [5]float64{} || !j.hasSegmentation()):
		if rotation, err = j.cvatRotation(); err != nil {
			return prompt, 0, err
		}
		prompt.Box, err = j.cocoBox(n, toRadians(rotation))
	case hasFive && !j.hasSegmentation():
		rotation = n[4]
		prompt.Box, err = j.fiveNumberBox(n)
	case bbox != nil && !hasFour && !hasFive && !isEmptyList(bbox), !j.hasSegmentation() && j.record.get("keypoints") == nil:
		err = fmt.Errorf(`"bbox" is %.60s, not [x, y, width, height]`, cmp.Or(string(bbox), "missing"))
	case j.hasSegmentation():
		prompt.Box, err = j.segmentationBox()
	default:
		prompt.Points, err = j.keypoints()
	}
	return prompt, rotation, err
}

func isEmptyList(value []byte) bool {
	return isList(value) && len(bytes.Trim(value, "[] \n\t")) == 0
}

func (j *jsonReader) hasSegmentation() bool {
	value := j.record.get("segmentation")
	return isObject(value) || isList(value) && !isEmptyList(value)
}

// cocoBox takes a corner and a size, unless --box-format says otherwise.
func (j *jsonReader) cocoBox(n [5]float64, radians float64) (*sambatch.Box, error) {
	left, top, right, bottom := n[0], n[1], n[0]+n[2], n[1]+n[3]
	switch j.BoxFormat {
	case "xyxy":
		right, bottom = n[2], n[3]
	case "cxcywh":
		return j.turnedBox(n[0], n[1], n[2], n[3], radians)
	}
	if radians == 0 {
		return j.box(left, top, right, bottom)
	}
	return j.turnedBox((left+right)/2, (top+bottom)/2, right-left, bottom-top, radians)
}

// cvatRotation returns degrees. Beside a segmentation, the box is already that shape's upright bounds.
func (j *jsonReader) cvatRotation() (float64, error) {
	if err := j.inner.split(j.record.get("attributes"), j.memory); err != nil {
		return 0, err
	}
	if degrees, ok := number(j.inner.get("rotation")); ok && math.Mod(degrees, 360) != 0 && !j.hasSegmentation() {
		return degrees, nil
	}
	return 0, nil
}

// fiveNumberBox takes a box and an angle. Tools agree neither on where the box starts, nor on the angle's unit.
func (j *jsonReader) fiveNumberBox(n [5]float64) (*sambatch.Box, error) {
	switch {
	case j.BoxFormat == "":
		return nil, errors.New(`"bbox" has five numbers, so it is a rotated box, which could start with its centre or its corner; ` +
			"say which with --box-format cxcywh (as Detectron2 writes it) or --box-format xywh")
	case j.largestAngle > 2*math.Pi || n[4] == 0:
		return j.cocoBox(n, toRadians(n[4]))
	}
	j.note("angles taken as radians, since none in the file is above 2π")
	return j.cocoBox(n, n[4])
}

// surveyAngle is for the first pass over a file.
func (j *jsonReader) surveyAngle() {
	var n [5]float64
	if j.BoxFormat != "" && readNumbers(j.record.get("bbox"), n[:]) {
		j.largestAngle = max(j.largestAngle, math.Abs(n[4]))
	}
}

// madeUpright gives an annotation the box that is its prompt, and moves the rotated one aside.
// Another program would otherwise turn the mask's box by the old angle.
func madeUpright(fields Fields, box *sambatch.Box, rotation float64) []byte {
	fields.Set("prompt_bbox", fields.get("bbox"))
	fields.Set("prompt_rotation", rotation)
	fields.Set("bbox", []float64{box.X0, box.Y0, box.X1 - box.X0, box.Y1 - box.Y0})
	if attributes := Packed(fields.get("attributes")).Unpack(); attributes.get("rotation") != nil {
		delete(attributes, attributes.key("rotation"))
		fields.Set("attributes", attributes)
	}
	return asJSON(fields)
}

var errSegmentation = errors.New(`it has no "bbox", and its "segmentation" is neither polygons nor run lengths`)

func (j *jsonReader) segmentationBox() (*sambatch.Box, error) {
	read, value := polygonBounds, j.record.get("segmentation")
	if isObject(value) {
		read = j.runLengthBounds
	}
	around, err := read(value)
	if err != nil {
		return nil, err
	}
	j.note("annotations without an upright box, taken by the bounds of their segmentation")
	return j.boxAround(around)
}

// polygonBounds takes a list of polygons, or one polygon that is not in a list.
func polygonBounds(list []byte) (around bounds, err error) {
	var x float64
	count := 0
	for polygon := range items(list) {
		values := items(polygon)
		if !isList(polygon) {
			values = func(yield func([]byte) bool) { yield(polygon) }
		}
		for item := range values {
			value, ok := number(item)
			if !ok {
				return around, errSegmentation
			}
			if count++; count%2 == 0 {
				around.add(x, value)
			}
			x = value
		}
		if isList(polygon) && count%2 != 0 {
			return around, errSegmentation
		}
	}
	return around, nil
}

func (j *jsonReader) runLengthBounds(object []byte) (bounds, error) {
	const longestSide, bytesForCharacter = 1 << 30, 24
	if err := cmp.Or(j.inner.split(object, j.memory), j.memory.reserve(len(object)*bytesForCharacter)); err != nil {
		return bounds{}, err
	}
	var size [2]float64
	if !readNumbers(j.inner.get("size"), size[:]) || min(size[0], size[1]) < 1 || max(size[0], size[1]) > longestSide {
		return bounds{}, errSegmentation
	}
	runs := mask.RLE{Height: int(size[0]), Width: int(size[1])}
	text := j.inner.text("counts")
	if counts := j.inner.get("counts"); isList(counts) {
		for item := range items(counts) {
			length, ok := number(item)
			if !ok || !isWhole(length) || length > size[0]*size[1] {
				return bounds{}, errSegmentation
			}
			runs.Counts = append(runs.Counts, int64(length))
		}
		text = runs.String() // so that Parse checks them
	}
	runs, ok := mask.Parse(text, runs.Width, runs.Height)
	if !ok {
		return bounds{}, errSegmentation
	}
	b := runs.Bounds()
	return boundsOf(float64(b.Min.X), float64(b.Min.Y), float64(b.Max.X), float64(b.Max.Y)), nil
}

// keypoints returns the visible ones, or if none is marked so, those that are labelled or likely.
func (j *jsonReader) keypoints() (points []sambatch.Point, err error) {
	const likely, visible = 0.5, 2
	list := j.record.get("keypoints")
	count := 0
	if isList(list) {
		for range items(list) {
			count++
		}
	}
	if err := j.memory.reserve(count * 32); err != nil {
		return nil, err
	}
	numbers := make([]float64, count)
	if count%3 != 0 || !readNumbers(list, numbers) {
		return nil, errors.New(`it has no "bbox", and its "keypoints" are not x, y and visibility in turn`)
	}
	for _, least := range []float64{visible, likely} {
		for i := 0; i < count; i += 3 {
			if numbers[i+2] >= least {
				points = append(points, sambatch.Point{X: numbers[i], Y: numbers[i+1]})
			}
		}
		if points != nil {
			j.note("annotations without a box, prompted with their keypoints")
			return points, nil
		}
	}
	return nil, fmt.Errorf("an annotation with no box and no labelled keypoint %w", errFlat)
}
