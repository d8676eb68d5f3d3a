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
	c := &csvReader{reader: r, table: t, groups: map[group]int{}, passedOn: make([][]byte, len(t.keys))}
	ours := slices.Concat(t.box, t.point, t.size, []int{t.image, t.prompt, t.label, t.class})
	for place, key := range t.keys {
		if key != "" && !slices.Contains(ours, place) {
			c.passedOn[place] = asJSON(strings.TrimSpace(t.header[place]))
		}
	}
	return t.eachRow(c.addRow)
}

func asJSON(value any) []byte {
	text, _ := json.Marshal(value) // callers pass strings and finite numbers
	return text
}

func (c *csvReader) addRow(row []string, line int) error {
	t := c.table
	name, nameErr := c.names.find(cell(row, t.image))
	box, boxErr := t.numbers(row, t.box)
	point, pointErr := t.numbers(row, t.point)
	size, sizeErr := t.numbers(row, t.size)
	if err := cmp.Or(nameErr, boxErr, pointErr, sizeErr); err != nil {
		return err
	}
	img := c.image(name, line)
	if size != nil {
		img.Size, img.Line = image.Pt(int(size[0]), int(size[1])), line
	}
	if box == nil && point == nil {
		return nil
	}
	prompt, err := c.promptFor(img, row, line)
	if err == nil && point != nil {
		err = c.addPoint(prompt, point, cell(row, t.label))
	}
	if err == nil && box != nil {
		err = c.addBox(prompt, box)
	}
	return err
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

// otherColumns passes cells on as text, but a score and an id as numbers if they are.
func (c *csvReader) otherColumns(row []string) (Packed, error) {
	for place, text := range row {
		key := c.passedOn[place]
		if key == nil || text == "" {
			continue
		}
		var value any = text
		if name := c.table.keys[place]; name == "score" || name == "id" {
			if number, ok := finite(strings.Replace(text, ",", ".", 1)); ok {
				key, value = asJSON(name), number
			}
		}
		if err := c.packer.addField(key, asJSON(value)); err != nil {
			return "", err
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

func (c *csvReader) addBox(prompt *sambatch.Prompt, box []float64) (err error) {
	switch {
	case prompt.Box != nil:
		err = errors.New("this prompt has a box already; give it another number under prompt")
	case c.table.extent:
		prompt.Box, err = c.box(box[0], box[1], box[0]+box[2], box[1]+box[3])
	default:
		prompt.Box, err = c.box(box[0], box[1], box[2], box[3])
	}
	return err
}
