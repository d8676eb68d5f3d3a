package prompts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"strings"
)

type textInMemory []byte

func (t textInMemory) Reader() io.Reader { return bytes.NewReader(t) }

// ParseList reads the "prompts" of one record of JSON Lines, as a file with only that record would be read, into a Set
// with one image. A prompt that a run would skip, or that would fail its image, is an error.
func ParseList(list []byte, name string, size image.Point, coordinates string) (*Set, error) {
	const standIn = "image" // a real name could mean every image, or none
	record := bytes.NewBufferString(`{"image":"` + standIn + `","prompts":`)
	if err := json.Compact(record, list); err != nil {
		return nil, err
	}
	record.WriteString("}")

	r := newReader("the list", "", []string{standIn}, Options{Reading: Reading{Coordinates: coordinates}})
	if err := r.readWith(func() error { return r.parse(textInMemory(record.Bytes())) }); err != nil {
		return nil, errors.New(withoutFileTerms.Replace(err.Error()))
	}
	if len(r.Skipped) > 0 {
		return nil, errors.New(r.Skipped[0].Reason)
	}
	img := r.ByImage[standIn]
	if _, err := img.Prompts(size); err != nil {
		return nil, fmt.Errorf("one is outside the image's %d x %d pixels; give coordinates for it at full size", size.X, size.Y)
	}
	r.ByImage = map[string]*Image{name: img}
	return r.Set, nil
}

// withoutFileTerms rewords the readers' messages for a list that has no lines and no flags.
var withoutFileTerms = strings.NewReplacer(
	"line 1: ", "", "the list, line 1,", "a prompt", "in a file", "in a list", "--coordinates", `"coordinates"`,
	"give --box-format xywh or cxcywh if they are, or xyxy if they are corners", "give left, top, right, bottom",
)
