package prompts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sambatch/sambatch"
)

// annotation reads j.record, which is a data set's annotation or a detector's result. Text is its JSON.
func (j *jsonReader) annotation(text []byte, line int) (object Object, err error) {
	object = Object{Line: line, Crowd: j.isKeptCrowd()}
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

// isKeptCrowd reports whether j.record is a crowd entry that is no prompt.
func (j *jsonReader) isKeptCrowd() bool {
	crowd := j.record.text("iscrowd")
	return (crowd == "1" || strings.EqualFold(crowd, "true")) && j.Crowds != "prompt"
}

// annotationPrompt returns the angle too, in degrees, if the prompt is the bounds of a rotated box.
func (j *jsonReader) annotationPrompt() (prompt sambatch.Prompt, rotation float64, err error) {
	bbox := j.record.get("bbox")
	var box [4]float64
	var rotated [5]float64
	hasBox := readNumbers(bbox, box[:])
	isRotated := !hasBox && readNumbers(bbox, rotated[:])
	isAbsent := bbox == nil || isEmptyList(bbox)
	switch {
	case j.hasSegmentation() && (isAbsent || isRotated || hasBox && box == [4]float64{}):
		prompt.Box, err = j.segmentationBox()
	case hasBox:
		if rotation, err = j.cvatRotation(); err == nil {
			prompt.Box, err = j.cocoBox(box, rotation)
		}
	case isRotated:
		rotation = rotated[4]
		prompt.Box, err = j.fiveNumberBox([4]float64(rotated[:4]), rotation)
	case isAbsent && j.record.get("keypoints") != nil:
		prompt.Points, err = j.keypoints()
	default:
		err = fmt.Errorf(`"bbox" is %.60s, not [x, y, width, height]`, cmp.Or(string(bbox), "missing"))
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
func (j *jsonReader) cocoBox(values [4]float64, degrees float64) (*sambatch.Box, error) {
	box, err := j.boxIn(cmp.Or(j.BoxFormat, cornerAndSize), values)
	if err != nil {
		return nil, err
	}
	return box, j.turn(box, toRadians(degrees))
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

// fiveNumberBox takes a box and an angle. Tools do not agree on where such a box starts.
func (j *jsonReader) fiveNumberBox(values [4]float64, degrees float64) (*sambatch.Box, error) {
	if j.BoxFormat == "" {
		return nil, errors.New(`"bbox" has five numbers, so it is a rotated box, which could start with its centre or its ` +
			"corner; say which with --box-format cxcywh (as Detectron2 writes it) or --box-format xywh")
	}
	j.largestAngle = max(j.largestAngle, math.Abs(degrees))
	return j.cocoBox(values, degrees)
}

// warnOfRadians follows the last annotation.
func (j *jsonReader) warnOfRadians() {
	if j.largestAngle > 0 && j.largestAngle <= 2*math.Pi {
		j.Warnings = append(j.Warnings, fmt.Sprintf("%s has no angle above %.3g, and its angles were taken as degrees; "+
			"if they are radians, multiply them by 180/π", j.path, j.largestAngle))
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
