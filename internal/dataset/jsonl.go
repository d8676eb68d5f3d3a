package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sambatch/sambatch"
)

// Prompts is a prompt file's content.
type Prompts struct {
	// ByImage is keyed by names relative to the image folder, with forward slashes.
	ByImage map[string][]sambatch.Prompt
	SHA256  string
}

const promptExample = `{"image": "a.jpg", "prompts": [{"points": [[40, 60]], "labels": [1]}, {"box": [0, 0, 50, 80]}]}`

// ReadPrompts reads JSON Lines. An image's prompts may be spread over several records.
func ReadPrompts(file string) (*Prompts, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("prompts: %w", err)
	}
	byImage, err := parseJSONLines(data)
	if err == nil && len(byImage) == 0 {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("prompts %s: %w\neach line should look like %s", file, err, promptExample)
	}
	digest := sha256.Sum256(data)
	return &Prompts{byImage, hex.EncodeToString(digest[:])}, nil
}

// Numbers are json.Number, which takes "40" as well as 40, and tells null from 0.
type promptRecord struct {
	Image   string         `json:"image"`
	Prompts []promptFields `json:"prompts"`
}

type promptFields struct {
	Points [][]json.Number `json:"points"`
	Labels []json.Number   `json:"labels"`
	Box    []json.Number   `json:"box"`
}

// UnmarshalJSON refuses unknown keys: a misspelt "labels" would silently turn clicks into foreground.
func (p *promptFields) UnmarshalJSON(data []byte) error {
	type plain promptFields
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*plain)(p))
}

func parseJSONLines(data []byte) (map[string][]sambatch.Prompt, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	byImage := map[string][]sambatch.Prompt{}
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		rest := bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n")
		var record promptRecord
		if err = decoder.Decode(&record); err == nil {
			err = record.addTo(byImage)
		}
		if errors.Is(err, io.EOF) {
			return byImage, nil
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:len(data)-len(rest)], []byte("\n")), plainly(err))
		}
	}
}

// plainly keeps Go's type names out of a message.
func plainly(err error) error {
	if mistyped := new(json.UnmarshalTypeError); errors.As(err, &mistyped) {
		if mistyped.Field == "" {
			return fmt.Errorf("a JSON %s stands where an object should", mistyped.Value)
		}
		return fmt.Errorf("%q cannot hold a JSON %s there", mistyped.Field, mistyped.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

func (r promptRecord) addTo(byImage map[string][]sambatch.Prompt) error {
	if r.Image == "" || r.Prompts == nil {
		return errors.New(`a record needs "image" and "prompts"`)
	}
	name := path.Clean(strings.ReplaceAll(r.Image, `\`, "/"))
	prompts := byImage[name]
	for i, fields := range r.Prompts {
		prompt, err := fields.prompt()
		if err != nil {
			return fmt.Errorf("prompt %d: %w", i+1, err)
		}
		prompts = append(prompts, prompt)
	}
	byImage[name] = prompts
	return nil
}

func (p promptFields) prompt() (prompt sambatch.Prompt, err error) {
	if len(p.Points) == 0 && p.Box == nil {
		return prompt, errors.New(`it has neither "points" nor "box"`)
	}
	if p.Labels != nil && len(p.Labels) != len(p.Points) {
		return prompt, fmt.Errorf("it has %d points but %d labels", len(p.Points), len(p.Labels))
	}
	for i, pair := range p.Points {
		xy, ok := numbers(pair, 2)
		if !ok {
			return prompt, fmt.Errorf("point %d is not [x, y]", i+1)
		}
		point := sambatch.Point{X: xy[0], Y: xy[1]}
		if p.Labels != nil {
			label, ok := numbers(p.Labels[i:i+1], 1)
			if !ok || label[0] != 0 && label[0] != 1 {
				return prompt, fmt.Errorf("label %d is neither 1 (object) nor 0 (background)", i+1)
			}
			point.Background = label[0] == 0
		}
		prompt.Points = append(prompt.Points, point)
	}
	if p.Box != nil {
		box, ok := numbers(p.Box, 4)
		if !ok || box[2] < box[0] || box[3] < box[1] {
			return prompt, fmt.Errorf("its box %v is not [left, top, right, bottom]", p.Box)
		}
		prompt.Box = &sambatch.Box{X0: box[0], Y0: box[1], X1: box[2], Y1: box[3]}
	}
	return prompt, nil
}

func numbers(texts []json.Number, count int) ([]float64, bool) {
	values := make([]float64, len(texts))
	for i, text := range texts {
		var err error
		if values[i], err = text.Float64(); err != nil {
			return nil, false
		}
	}
	return values, len(values) == count
}
