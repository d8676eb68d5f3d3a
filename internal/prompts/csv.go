package prompts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
)

// csvReader makes a prompt of each row. Rows of one image with the same value under "prompt" make one together.
type csvReader struct {
	*reader
	table *table
	// groups gives the place of such a prompt among its image's objects.
	groups map[group]int
	// passedOn has, for each column that is not ours, its name as JSON.
	passedOn [][]byte
	// score is the place of the detector's confidence, or -1.
	score int
	// last spares a search for each row, since an image's rows mostly come together.
	last struct {
		written, name string
		err           error
	}
	// largest is the largest scale of any box.
	largest scale
}

type group struct {
	image *Image
	name  string
}

func (r *reader) readCSV(source text) error {
	t, err := findTable(source, r.memory)
	if err != nil {
		return err
	}
	if err := t.findDecimalMark(); err != nil {
		return err
	}
	c := &csvReader{reader: r, table: t, groups: map[group]int{}, score: t.first(scoreColumns...)}
	if err := c.settleFormat(); err != nil {
		return err
	}
	c.findOtherColumns()
	if angle := t.first(angleColumns...); angle >= 0 && t.box != nil && t.format != corners {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: boxes are not turned by the column %q; "+
			"if they are rotated, give their corners as x1,y1 to x4,y4", r.path, t.header[angle]))
	}
	if err := t.eachRow(c.addRow); err != nil {
		return err
	}
	if t.format == cornerAndSize && !t.isNamed && r.BoxFormat == "" && c.largest == likeFractions && r.Coordinates != "pixels" {
		return errors.New("its boxes run from 0 to 1, where x and y could be the top left corner or, as in YOLO, the centre; " +
			"give --box-format xywh for the corner, or cxcywh for the centre")
	}
	return nil
}

// settleFormat lets --box-format decide what the header does not.
func (c *csvReader) settleFormat() error {
	t := c.table
	switch {
	case t.box == nil && t.list < 0:
	case t.isNamed && cmp.Or(c.BoxFormat, t.format) != t.format:
		c.Warnings = append(c.Warnings, fmt.Sprintf("--box-format %s does not apply to %s, whose header says %s; "+
			"rename the columns if the header is wrong", c.BoxFormat, c.path, t.format))
	case c.BoxFormat != "":
		t.format = c.BoxFormat
	case t.format == "":
		return errors.New("nothing shows what a box's four numbers are; give --box-format xyxy for two corners, " +
			"xywh for the top left corner and the size, or cxcywh for the centre and the size")
	}
	return nil
}

func (c *csvReader) findOtherColumns() {
	t := c.table
	c.passedOn = make([][]byte, len(t.keys))
	ours := slices.Concat(t.box, t.point, t.size, []int{t.image, t.prompt, t.label, t.class, t.list})
	for place, key := range t.keys {
		if key == "" || slices.Contains(ours, place) {
			continue
		}
		name := strings.TrimSpace(t.header[place])
		c.passedOn[place] = asJSON(name)
		if place != c.score && key != "id" {
			c.IgnoredColumns = append(c.IgnoredColumns, name)
		}
	}
}

func asJSON(value any) []byte {
	text, _ := json.Marshal(value) // callers pass strings and finite numbers
	return text
}

func (c *csvReader) addRow(row []string, line int) error {
	t := c.table
	values, boxErr := t.boxOf(row)
	point, pointErr := t.numbers(row, t.point)
	size, sizeErr := t.numbers(row, t.size)
	if err := cmp.Or(boxErr, pointErr, sizeErr); err != nil {
		return err
	}
	written := cell(row, t.image)
	name, err := c.imageOf(written)
	if err != nil {
		return c.skip(c.path, line, written, err)
	}
	img := c.image(name, line)
	if size != nil {
		img.Size, img.Line = image.Pt(int(size[0]), int(size[1])), line
	}
	box, err := c.boxOf(values)
	if err != nil || box == nil && point == nil {
		return c.skip(c.path, line, written, err)
	}
	prompt, err := c.promptFor(img, row, line)
	switch {
	case err != nil:
		return err
	case box != nil && prompt.Box != nil:
		return errors.New("this prompt has a box already; give it another number under prompt")
	case box != nil:
		prompt.Box = box
	}
	if point == nil {
		return nil
	}
	return c.addPoint(prompt, point, cell(row, t.label))
}

func (c *csvReader) imageOf(written string) (string, error) {
	isID := strings.HasSuffix(c.table.keys[c.table.image], "id")
	switch last := &c.last; {
	case written == "":
		return "", fmt.Errorf("%s is empty; name the image in each row", c.table.header[c.table.image])
	case written == last.written:
	case isID && written != everyImage:
		last.name, last.err = c.names.findID(written)
	default:
		last.name, last.err = c.names.findOrEvery(written)
	}
	c.last.written = written
	return c.last.name, c.last.err
}

func (c *csvReader) boxOf(values []float64) (*sambatch.Box, error) {
	if values == nil {
		return nil, nil
	}
	c.largest = max(c.largest, scaleOfNumbers(values...))
	if len(values) > 4 {
		c.note("polygons, taken by their bounds")
		return c.boxAround(boundsOf(values...))
	}
	if c.table.format == corners && !c.table.isNamed {
		return c.unnamedBox([4]float64(values))
	}
	return c.boxIn(c.table.format, [4]float64(values))
}

// promptFor returns the prompt that the row belongs to, which it starts if need be.
func (c *csvReader) promptFor(img *Image, row []string, line int) (_ *sambatch.Prompt, err error) {
	name := cell(row, c.table.prompt)
	if place, started := c.groups[group{img, name}]; started {
		return &img.Objects[place].Prompt, nil
	}
	if name != "" {
		c.groups[group{img, strings.Clone(name)}] = len(img.Objects)
	}
	object := Object{Line: line}
	if object.Class, err = c.class(cell(row, c.table.class)); err != nil {
		return nil, err
	}
	if object.Fields, err = c.otherColumns(row); err != nil {
		return nil, err
	}
	if err := c.add(img, object); err != nil {
		return nil, err
	}
	return &img.Objects[len(img.Objects)-1].Prompt, nil
}

// otherColumns passes cells on as text, but an id as a number if it is one, and a confidence as the number "score".
func (c *csvReader) otherColumns(row []string) (Packed, error) {
	for place, text := range row {
		key := c.passedOn[place]
		if key == nil || text == "" {
			continue
		}
		var value any = text
		if name := c.table.keys[place]; name == "id" || slices.Contains(scoreColumns, name) {
			if number, ok := finite(strings.Replace(text, ",", ".", 1)); ok {
				key, value = asJSON(name), number
			}
		}
		if err := c.packer.addField(key, asJSON(value)); err != nil {
			return "", err
		}
		if _, isNumber := value.(float64); isNumber && place == c.score && c.table.keys[place] != "score" {
			if err := c.packer.addField([]byte(`"score"`), asJSON(value)); err != nil {
				return "", err
			}
		}
	}
	return c.packer.packDraft()
}

func (c *csvReader) addPoint(prompt *sambatch.Prompt, point []float64, label string) (err error) {
	value, ok := finite(strings.Replace(cmp.Or(label, "1"), ",", ".", 1))
	if !ok || value != 0 && value != 1 {
		return fmt.Errorf("label %q is neither 1 (object) nor 0 (background)", label)
	}
	added := sambatch.Point{X: point[0], Y: point[1], Background: value == 0}
	prompt.Points, err = appendWithin(c.memory, prompt.Points, added)
	return err
}
