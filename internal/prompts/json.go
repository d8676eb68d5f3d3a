package prompts

import (
	"bytes"
	"errors"
	"slices"
)

// jsonReader takes a COCO data set, or records in a list or in lines, which are a detector's results or our own.
type jsonReader struct {
	*reader
	scanner *scanner
	// These are used again for each record: its fields, those of an object inside it, and its text.
	record, inner record
	topLevel      []byte
	// dataSet is nil until a list of images or annotations turns up.
	dataSet *dataSet
	// largestAngle is among the boxes of five numbers.
	largestAngle float64
}

var errNotAlone = errors.New("a COCO data set must be alone in its file")

func (r *reader) readJSON(source text) error {
	j := &jsonReader{reader: r, scanner: newScanner(source, r.memory)}
	err := j.readValues(source)
	if errors.Is(err, errIsLabelme) {
		return r.readLabelme(source, r.onlyFile())
	}
	j.warnOfRadians()
	return err
}

func (j *jsonReader) readValues(source text) error {
	for {
		next, err := j.scanner.peek()
		switch {
		case errors.Is(err, errEndsEarly) && j.dataSet != nil:
			return j.finishDataSet(source)
		case errors.Is(err, errEndsEarly):
			return nil
		case err != nil:
		case j.dataSet != nil:
			err = atLine(j.scanner.line, errNotAlone)
		case next == '[':
			err = j.scanner.list(func(line int) error { return j.addRecord(j.scanner.raw, line) })
		default:
			err = j.readTopLevel()
		}
		if err != nil {
			return err
		}
	}
}

// readTopLevel reads an object key by key, since it may be a data set with two very long lists.
func (j *jsonReader) readTopLevel() error {
	line := j.scanner.line
	j.topLevel = append(j.topLevel[:0], '{')
	keep := func(parts ...[]byte) (err error) {
		j.topLevel, err = appendAllWithin(j.memory, j.topLevel, parts...)
		return atLine(line, err)
	}
	err := j.scanner.object(func(key []byte) error {
		if isKey(key, imagesKey) || isKey(key, annotationsKey) {
			return j.surveyList(key)
		}
		var comma []byte
		if len(j.topLevel) > 1 {
			comma = []byte(",")
		}
		if err := keep(comma, key, []byte(":")); err != nil {
			return err
		}
		if _, err := j.scanner.value(); err != nil {
			return err
		}
		return keep(j.scanner.raw)
	})
	if err == nil {
		err = keep([]byte("}"))
	}
	if err != nil || j.dataSet != nil {
		return err
	}
	return j.addRecord(j.topLevel, line)
}

func isKey(key []byte, name string) bool { return bytes.EqualFold(unquote(key), []byte(name)) }

func (j *jsonReader) addRecord(object []byte, line int) error {
	err := j.record.split(object, j.memory)
	switch {
	case err != nil:
	case j.record.get("bbox") != nil && j.record.get("prompts") == nil:
		err = j.addResult(object, line)
	case j.record.get(shapesKey) != nil && j.record.get("prompts") == nil && len(j.ByImage) == 0:
		err = errIsLabelme
	default:
		err = j.addOwn(line)
	}
	return atLine(line, err)
}

// packFields keeps a record's fields, but for those of the given names.
func (j *jsonReader) packFields(r *record, except ...string) (Packed, error) {
	dropped := make([][]byte, 0, 4)
	for _, name := range except {
		if found := r.find(name); found.key != nil {
			dropped = append(dropped, found.name)
		}
	}
	for _, f := range r.fields {
		if slices.ContainsFunc(dropped, func(name []byte) bool { return bytes.Equal(name, f.name) }) {
			continue
		}
		if err := j.packer.addField(f.key, f.value); err != nil {
			return "", err
		}
	}
	return j.packer.packDraft()
}
