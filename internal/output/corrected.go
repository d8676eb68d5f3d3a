package output

import (
	"cmp"
	"encoding/json"
	"image"
	"slices"

	"github.com/sambatch/sambatch"
)

// Corrected is how an image's masks differ from the model's. It is zero for an image without corrections.
// The mask file holds it too, so that a correction can be undone without the model.
type Corrected struct {
	// Changes is keyed by id.
	Changes map[int]Change
	// Uncorrected has the model's masks of the objects that were changed or deleted. A mask's Prompt is its id less one.
	Uncorrected []sambatch.Mask
}

// Change is what corrections have made of one object.
type Change struct {
	Added bool `json:"added,omitempty"`
	Mask  bool `json:"mask,omitempty"`
	// Class is the number of ClassName among the run's classes, or nil if the object has its prompt's class.
	Class     *int   `json:"class,omitempty"`
	ClassName string `json:"-"`
	// Prompt is the clicks and the box behind a new mask, if there were any.
	Prompt *sambatch.Prompt `json:"-"`
}

// isDeleted is for an id that has no mask.
func (c Corrected) isDeleted(id int) bool {
	_, found := slices.BinarySearchFunc(c.Uncorrected, id-1, func(m sambatch.Mask, prompt int) int { return m.Prompt - prompt })
	return found
}

// Undo returns the model's own masks.
func (c Corrected) Undo(masks []sambatch.Mask) []sambatch.Mask {
	if c.Changes == nil && c.Uncorrected == nil {
		return masks
	}
	masks = slices.DeleteFunc(slices.Clone(masks), func(m sambatch.Mask) bool {
		_, isChanged := c.Changes[m.Prompt+1]
		return isChanged
	})
	masks = append(masks, c.Uncorrected...)
	slices.SortStableFunc(masks, func(a, b sambatch.Mask) int { return cmp.Compare(a.Prompt, b.Prompt) })
	return masks
}

// Object is a mask, and what it was made from.
type Object struct {
	ID   int
	Mask sambatch.Mask
	Label
	// Prompt is in pixels. It is nil for an automatic mask, and in the files of releases that did not store it.
	Prompt *sambatch.Prompt
}

// ModelObjects is for an image that has not been corrected yet.
func (img *Image) ModelObjects() []Object {
	objects, origins := make([]Object, len(img.Masks)), img.origins()
	for i, m := range img.Masks {
		from := origins.of(img.idOf(i))
		objects[i] = Object{img.idOf(i), m, Label{AsText(from.Class), from.SourceID}, from.prompt}
	}
	return objects
}

// ParseModelObjects returns what a mask file held before any correction.
func ParseModelObjects(data []byte, size image.Point) ([]Object, error) {
	file, err := parseMaskFile(data)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(file.Annotations, func(a readAnnotation) bool { return a.Corrected != nil })
	if file.Uncorrected != nil {
		own = append(own, file.Uncorrected...)
		slices.SortStableFunc(own, func(a, b readAnnotation) int { return cmp.Compare(a.ID, b.ID) })
	}
	objects := make([]Object, len(own))
	for i, a := range own {
		m, err := a.mask(size)
		if err != nil {
			return nil, err
		}
		objects[i] = Object{a.ID, m, Label{a.className(), a.SourceID}, a.prompt()}
	}
	return objects, nil
}

// readAnnotation leaves the fields that no mask depends on undecoded, since an edit may have put anything there.
type readAnnotation struct {
	sa1bAnnotation
	Prompt    json.RawMessage `json:"prompt"`
	Class     json.RawMessage `json:"class"`
	SourceID  json.RawMessage `json:"source_id"`
	Corrected *Change         `json:"corrected"`
}

func (a readAnnotation) className() (name string) {
	_ = json.Unmarshal(a.Class, &name) // what is no text is no class
	return name
}

func (a readAnnotation) prompt() *sambatch.Prompt {
	var stored *StoredPrompt
	if json.Unmarshal(a.Prompt, &stored) != nil {
		return nil
	}
	return stored.Prompt()
}

// Prompt returns nil for nil.
func (s *StoredPrompt) Prompt() *sambatch.Prompt {
	if s == nil {
		return nil
	}
	prompt := &sambatch.Prompt{}
	if len(s.Box) == 4 {
		prompt.Box = &sambatch.Box{X0: s.Box[0], Y0: s.Box[1], X1: s.Box[2], Y1: s.Box[3]}
	}
	for i, point := range s.Points {
		isBackground := i < len(s.Labels) && s.Labels[i] == 0
		prompt.Points = append(prompt.Points, sambatch.Point{X: point[0], Y: point[1], Background: isBackground})
	}
	return prompt
}
