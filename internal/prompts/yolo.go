package prompts

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sambatch/sambatch/internal/textfile"
)

// yoloReader takes a folder with a .txt file for each image that has objects.
type yoloReader struct {
	*reader
	// These are used again for each line.
	lineBuffer []byte
	values     []float64
}

func (r *reader) readFolder() error {
	y := &yoloReader{reader: r, lineBuffer: make([]byte, 4<<10)}
	r.memory.progress = func() float64 { return float64(len(r.ByImage)) / float64(len(r.names.images)) }
	// The walk holds a folder's whole listing, which may have a file for every image.
	if err := r.memory.reserve(len(r.names.images) * entryBytes); err != nil {
		return err
	}
	err := fs.WalkDir(os.DirFS(r.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(path.Ext(name), ".txt") || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		if err := y.readFile(name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	if err == nil && len(r.ByImage) == 0 {
		return errors.New("this folder has no YOLO label files; name the folder that mirrors --images")
	}
	return err
}

func (y *yoloReader) readFile(name string) error {
	imageName, err := y.names.findStem(stemOf(name))
	namesClasses := errors.Is(err, errUnknown) && strings.EqualFold(path.Base(name), "classes.txt")
	if err != nil && !namesClasses {
		return err
	}
	fullName := filepath.Join(y.path, name)
	file, err := y.open(fullName)
	if err != nil {
		return err
	}
	defer file.Close()
	if namesClasses {
		return y.readClasses(file)
	}
	y.ByImage[imageName] = &Image{File: fullName, Fractions: true}
	return y.readLabels(file, y.ByImage[imageName])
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

// readClasses takes a name from each line, and ignores blank space before the first name and after the last.
func (y *yoloReader) readClasses(source text) error {
	var classes []string
	err := y.eachLine(source, func(name string, _ int) (err error) {
		classes, err = appendWithin(y.memory, classes, name)
		return err
	})
	isName := func(line string) bool { return strings.TrimSpace(line) != "" }
	first := slices.IndexFunc(classes, isName)
	if first < 0 {
		y.Classes = []string{""}
		return err
	}
	last := len(classes) - 1
	for !isName(classes[last]) {
		last--
	}
	classes[first] = strings.TrimLeftFunc(classes[first], unicode.IsSpace)
	classes[last] = strings.TrimRightFunc(classes[last], unicode.IsSpace)
	y.Classes = classes[first : last+1]
	return err
}

func (y *yoloReader) readLabels(source text, img *Image) error {
	return y.eachLine(source, func(content string, line int) error {
		content = strings.TrimSpace(content)
		if content == "" || content[0] == '#' {
			return nil
		}
		object, err := y.object(content)
		if err != nil {
			return err
		}
		object.Line = line
		return y.add(img, object)
	})
}

// object takes a class and then a box or a polygon, with or without a confidence after it.
func (y *yoloReader) object(line string) (object Object, err error) {
	if err := y.readValues(line); err != nil {
		return object, err
	}
	if len(y.values) < 5 {
		return object, fmt.Errorf("it has %d numbers, and a box needs 5", len(y.values))
	}
	object.Class = int(y.values[0])
	coordinates := y.values[1:]
	if last := len(coordinates) - 1; last%2 == 0 {
		if err := y.packer.addField([]byte(`"score"`), asJSON(coordinates[last])); err != nil {
			return object, err
		}
		coordinates = coordinates[:last]
	}
	if object.Fields, err = y.packer.packDraft(); err != nil {
		return object, err
	}
	object.Prompt.Box, err = y.box(yoloBounds(coordinates))
	return object, err
}

func (y *yoloReader) readValues(line string) error {
	y.values = y.values[:0]
	for word := range strings.FieldsSeq(line) {
		// No value reaches 1,000, so a comma can only be decimal.
		value, ok := finite(strings.Replace(word, ",", ".", 1))
		fits := value >= -0.01 && value <= 1.01
		if len(y.values) == 0 {
			fits = value == float64(int(value)) && value >= 0 && value <= maxClassNumber
		}
		if !ok || !fits {
			return fmt.Errorf("%.60q does not fit; a line is a class number, "+
				"and then centre x, centre y, width and height from 0 to 1", word)
		}
		y.values = append(y.values, value)
	}
	return nil
}

// yoloBounds takes a box's centre and size, or a polygon's corners.
func yoloBounds(values []float64) (left, top, right, bottom float64) {
	if len(values) == 4 {
		x, y, width, height := values[0], values[1], values[2], values[3]
		return x - width/2, y - height/2, x + width/2, y + height/2
	}
	left, top, right, bottom = values[0], values[1], values[0], values[1]
	for corner := range slices.Chunk(values, 2) {
		left, right = min(left, corner[0]), max(right, corner[0])
		top, bottom = min(top, corner[1]), max(bottom, corner[1])
	}
	return left, top, right, bottom
}
