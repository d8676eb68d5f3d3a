package prompts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
)

const example = `{"image": "a.jpg", "prompts": [{"points": [[40, 60]], "labels": [1]}, {"box": [0, 0, 50, 80]}]}`

var errNotOwnRecord = errors.New("a record should look like " + example)

// misspelledKeys would be passed on like any other field, and so would silently change the prompt.
var misspelledKeys = []string{"label", "point", "boxes", "bbox", "point_labels", "point_coords"}

// addOwn takes a record of our JSON Lines. An image's prompts may be spread over several.
func (j *jsonReader) addOwn(line int) error {
	written, prompts := j.record.text("image"), j.record.get("prompts")
	if written == "" || !isList(prompts) {
		return errNotOwnRecord
	}
	name, absent := j.names.findOrEvery(written)
	if absent != nil && !errors.Is(absent, errUnknown) {
		return absent
	}
	var img *Image
	if absent == nil {
		img = j.image(name, line)
	}
	count := 0
	for prompt := range items(prompts) {
		if !isObject(prompt) {
			return errNotOwnRecord
		}
		count++
		err := absent
		if absent == nil {
			err = j.addOwnPrompt(img, prompt, line)
		}
		if err := j.skip(j.path, line, written, err); err != nil {
			return fmt.Errorf("prompt %d: %w", count, err)
		}
	}
	if count == 0 {
		return j.skip(j.path, line, written, absent)
	}
	return nil
}

func (j *jsonReader) addOwnPrompt(img *Image, text []byte, line int) (err error) {
	prompt, object := &j.inner, Object{Line: line}
	if err := prompt.split(text, j.memory); err != nil {
		return err
	}
	for _, f := range prompt.fields {
		if slices.ContainsFunc(misspelledKeys, func(key string) bool { return strings.EqualFold(key, string(f.name)) }) {
			return fmt.Errorf(`it has %q; use "points", "labels", "box" and "class"`, f.name)
		}
	}
	if object.Prompt.Points, err = j.ownPoints(prompt); err != nil {
		return err
	}
	if object.Prompt.Box, err = j.ownBox(prompt.get("box")); err != nil {
		return err
	}
	if object.Class, err = j.class(prompt.text("class")); err != nil {
		return err
	}
	if confidence, ok := number(prompt.get("confidence")); ok && prompt.find("score").key == nil {
		if err := j.packer.addField([]byte(`"score"`), asJSON(confidence)); err != nil {
			return err
		}
	}
	if object.Fields, err = j.packFields(prompt, "points", "labels", "box", "class"); err != nil {
		return err
	}
	return j.add(img, object)
}

func (j *jsonReader) ownPoints(prompt *record) (points []sambatch.Point, err error) {
	pairs, labelList := prompt.get("points"), prompt.get("labels")
	count := 0
	if isList(pairs) {
		for range items(pairs) {
			count++
		}
	}
	if pairs != nil && !isList(pairs) || count == 0 && prompt.get("box") == nil {
		return nil, errors.New(`it has neither a list of "points" nor a "box"`)
	}
	const pointAndLabelBytes = 32
	if err := j.memory.reserve(count * pointAndLabelBytes); err != nil {
		return nil, err
	}
	labels := make([]float64, count)
	if labelList != nil && !readNumbers(labelList, labels) {
		return nil, fmt.Errorf("its labels are not %d numbers, one for each point", count)
	}
	points = slices.Grow(points, count) // it stays nil without points, as stored journals expect
	for pair := range items(pairs) {
		var xy [2]float64
		label := labels[len(points)]
		switch {
		case !readNumbers(pair, xy[:]):
			return nil, fmt.Errorf("point %d is not [x, y]", len(points)+1)
		case label != 0 && label != 1:
			return nil, fmt.Errorf("label %d is neither 1 (object) nor 0 (background)", len(points)+1)
		}
		points = append(points, sambatch.Point{X: xy[0], Y: xy[1], Background: labelList != nil && label == 0})
	}
	return points, nil
}

func (j *jsonReader) ownBox(value []byte) (*sambatch.Box, error) {
	if value == nil {
		return nil, nil
	}
	var box [4]float64
	if !readNumbers(value, box[:]) {
		return nil, fmt.Errorf("its box %.60s is not [left, top, right, bottom]", value)
	}
	return j.unnamedBox(box)
}
