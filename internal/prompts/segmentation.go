package prompts

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
)

// This file finds a prompt for a COCO annotation that has no upright box.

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
