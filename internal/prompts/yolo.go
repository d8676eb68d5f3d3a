package prompts

import (
	"bufio"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/textfile"
)

// yoloReader takes a folder with a .txt file for each image that has objects.
type yoloReader struct {
	*reader
	layout yoloLayout
	// hasRivalClasses says that two folders inside it have different lists of names.
	hasRivalClasses bool
	// These are used again for each line.
	lineBuffer []byte
	values     []float64
}

func newYOLOReader(r *reader) *yoloReader {
	r.Classes = slices.Clone(r.source.Classes)
	return &yoloReader{reader: r, lineBuffer: make([]byte, 4<<10)}
}

func (r *reader) readYOLO(files []string) (err error) {
	y := newYOLOReader(r)
	if y.layout, err = y.layoutOf(y.survey(files)); err != nil {
		return err
	}
	if err := r.readEach(files, yoloFormat, y.readFile, y.readOther); err != nil {
		return err
	}
	y.warnOfNames()
	return nil
}

// readYOLOFile takes a label file that was given by itself.
func (r *reader) readYOLOFile(source text) (err error) {
	y, file, survey := newYOLOReader(r), r.onlyFile(), newYOLOSurvey()
	y.surveyFile(survey, file.name, source)
	if y.layout, err = y.layoutOf(survey); err != nil {
		return err
	}
	return y.readFile(source, file)
}

func (y *yoloReader) readFile(source text, file labelFile) error {
	img, err := y.imageOf(file, "")
	if img == nil || err != nil {
		return err
	}
	img.Fractions = true
	return y.readLabels(source, img, stemOf(file.name))
}

// readOther takes a .txt file that has no labels.
func (y *yoloReader) readOther(file labelFile) error {
	if !strings.EqualFold(path.Base(file.name), "classes.txt") {
		return y.passOver(file)
	}
	if len(y.source.Classes) > 0 {
		return nil
	}
	return y.readLabelFile(file, func(source text, _ labelFile) error { return y.readClasses(source) })
}

func (y *yoloReader) eachLine(source text, visit func(content string, line int) error) error {
	if err := y.memory.reserve(entryBytes); err != nil {
		return err
	}
	metered := &rowMeter{source: source.Reader(), memory: y.memory}
	lines := bufio.NewScanner(metered)
	lines.Buffer(y.lineBuffer, textfile.MaxBytes)
	// After an error, Scan still gives what it has of the last line.
	for line := 1; lines.Scan() && lines.Err() == nil; line++ {
		metered.endRow()
		if err := visit(lines.Text(), line); err != nil {
			return atLine(line, err)
		}
	}
	return lines.Err()
}

// readClasses takes a name from each line. A blank line between two names keeps its place, as it does for Darknet.
func (y *yoloReader) readClasses(source text) error {
	var classes []string
	err := y.eachLine(source, func(name string, _ int) (err error) {
		if name = strings.TrimSpace(name); name != "" || classes != nil {
			classes, err = appendWithin(y.memory, classes, name)
		}
		return err
	})
	for len(classes) > 0 && classes[len(classes)-1] == "" {
		classes = classes[:len(classes)-1]
	}
	if classes == nil {
		classes = []string{""}
	}
	if y.Classes != nil && !slices.Equal(y.Classes, classes) {
		y.hasRivalClasses = true
	}
	y.Classes = classes
	return err
}

// warnOfNames follows the last file.
func (y *yoloReader) warnOfNames() {
	if y.hasRivalClasses {
		y.Warnings = append(y.Warnings, fmt.Sprintf("the classes.txt files in %s differ, and the last one names every label; "+
			"give each folder its own --prompts", y.path))
	}
	if blank := slices.Index(y.Classes, ""); blank >= 0 {
		y.Warnings = append(y.Warnings, fmt.Sprintf("class %d of %s has no name; a blank line in a list of classes counts as one, "+
			"so delete any that should not", blank, y.path))
	}
}

func (y *yoloReader) readLabels(source text, img *Image, written string) error {
	return y.eachLine(source, func(content string, line int) error {
		if err := y.readValues(content); err != nil || len(y.values) == 0 {
			return err
		}
		object, err := y.object()
		if err != nil {
			return y.skip(img.File, line, written, err)
		}
		object.Line = line
		return y.add(img, object)
	})
}

// object takes the latest line's values.
func (y *yoloReader) object() (object Object, err error) {
	if len(y.values) < 5 {
		return object, fmt.Errorf("it has %d numbers, and a box needs 5", len(y.values))
	}
	parts, err := y.layout.split(y.values[1:])
	if err != nil {
		return object, err
	}
	for _, value := range slices.Concat(parts.shape, parts.confidence) {
		if !isFraction(value) {
			return object, fmt.Errorf("%w; if more follows the box, say what with --yolo-lines", misfit(fmt.Sprint(value)))
		}
	}
	object.Class = int(y.values[0])
	if s := parts.shape; len(s) == 4 {
		object.Prompt.Box, err = y.box(s[0]-s[2]/2, s[1]-s[3]/2, s[0]+s[2]/2, s[1]+s[3]/2)
	} else {
		object.Prompt.Box, err = y.boxAround(boundsOf(s...))
	}
	if err == nil && len(parts.confidence) > 0 {
		err = y.packer.addField([]byte(`"score"`), asJSON(parts.confidence[0]))
	}
	if err == nil && len(parts.id) > 0 {
		err = y.packer.addField([]byte(`"track_id"`), asJSON(parts.id[0]))
	}
	fields, packErr := y.packer.packDraft()
	object.Fields = fields
	return object, cmp.Or(err, packErr)
}

// readValues leaves none for a blank line or a comment.
func (y *yoloReader) readValues(line string) error {
	y.values = y.values[:0]
	if strings.HasPrefix(strings.TrimSpace(line), "#") {
		return nil
	}
	for word := range strings.FieldsSeq(line) {
		// No coordinate reaches 1,000, so a comma can only be decimal.
		value, ok := finite(strings.Replace(word, ",", ".", 1))
		if !ok || len(y.values) == 0 && !(isWhole(value) && value <= maxClassNumber) {
			return misfit(word)
		}
		y.values = append(y.values, value)
	}
	return nil
}

func misfit(word string) error {
	return fmt.Errorf("%.60q does not fit; a line is a class number, "+
		"and then centre x, centre y, width and height from 0 to 1", word)
}
