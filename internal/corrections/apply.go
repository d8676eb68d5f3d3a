package corrections

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// Image is what the model gave, after any clean-up.
type Image struct {
	Picture Picture
	// Request is the journal's digest of its prompts.
	Request string
	Objects []output.Object
	// Identities are those of the objects. Only a caller that applies corrections to them again and again need keep them.
	Identities Identities
	// Classes are the run's. Automatic masks have none. AnyClass is for a caller that does not know them.
	Classes  []string
	AnyClass bool
}

// Object is one of the model's or an added one, as the corrections leave it.
type Object struct {
	output.Object
	// Model is the object before them, or nil for an added one.
	Model             *output.Object
	Deleted, Accepted bool
	// Change is nil if its mask and class are the model's.
	Change *output.Change

	identity identity
}

// Result is an image with its corrections.
type Result struct {
	// Objects includes the deleted ones.
	Objects []*Object
	// SetAside has the reason for each correction that was not applied.
	SetAside map[*Correction]error

	image  Image
	lastID int
}

// Apply takes the corrections in order, and changes neither them nor the image.
func Apply(img Image, standing []*Correction) *Result {
	r := &Result{image: img, SetAside: map[*Correction]error{}}
	if img.Identities == nil {
		img.Identities = IdentitiesOf(img.Objects)
	}
	for i, o := range img.Objects {
		r.Objects = append(r.Objects, &Object{Object: o, Model: &img.Objects[i], identity: img.Identities[i]})
		r.lastID = max(r.lastID, o.ID)
	}
	for _, c := range standing {
		if err := r.apply(c); err != nil {
			r.SetAside[c] = err
		}
	}
	return r
}

func (r *Result) apply(c *Correction) error {
	if !c.Picture.Is(r.image.Picture) {
		return errors.New("the picture has changed")
	}
	if c.Class != "" && !r.image.AnyClass && !slices.Contains(r.image.Classes, c.Class) {
		return fmt.Errorf("the prompts have no class %q", c.Class)
	}
	o, err := r.objectOf(c)
	switch {
	case err != nil:
		return err
	case c.Action == Delete:
		o.Deleted = true
	case c.Action == Accept && c.Object.Mask != folder.Digest([]byte(o.Mask.COCO())):
		return errors.New("the mask that it accepted has changed")
	case c.Action == Accept:
		o.Accepted = true
	default:
		r.change(o, c)
	}
	return nil
}

// objectOf makes a new object for an Add.
func (r *Result) objectOf(c *Correction) (*Object, error) {
	if c.Action != Add {
		return r.find(c.Object)
	}
	r.lastID++
	o := &Object{Object: output.Object{ID: r.lastID}, identity: identity{origin: "added:" + c.ID}}
	r.Objects = append(r.Objects, o)
	return o, nil
}

func (r *Result) change(o *Object, c *Correction) {
	if o.Change == nil {
		o.Change = &output.Change{Added: o.Model == nil}
	}
	if c.Mask != nil {
		o.Mask, _ = c.mask() // Check has seen that it is whole
		o.Change.Mask, o.Deleted = true, false
	}
	if c.Prompt != nil {
		o.Prompt = c.Prompt.Prompt()
		o.Change.Prompt = o.Prompt
	}
	if c.Class != "" {
		number := ClassNumber(r.image.Classes, c.Class)
		o.Class, o.Change.ClassName, o.Change.Class = c.Class, c.Class, &number
	}
}

// ClassNumber returns -1 for an unknown name. Of equal names it takes the last, since Roboflow lists its project first.
func ClassNumber(classes []string, name string) int {
	for number, class := range slices.Backward(classes) {
		if class == name {
			return number
		}
	}
	return -1
}

// Masks returns what the outputs are written from. A mask's Prompt is its id less one.
func (r *Result) Masks() (masks []sambatch.Mask, corrected output.Corrected) {
	masks, corrected.Changes = []sambatch.Mask{}, map[int]output.Change{}
	numbered := func(o *output.Object) sambatch.Mask {
		m := o.Mask
		m.Prompt = o.ID - 1
		return m
	}
	for _, o := range r.Objects {
		if o.Model != nil && (o.Deleted || o.Change != nil) {
			corrected.Uncorrected = append(corrected.Uncorrected, numbered(o.Model))
		}
		if o.Deleted {
			continue
		}
		masks = append(masks, numbered(&o.Object))
		if o.Change != nil {
			corrected.Changes[o.ID] = *o.Change
		}
	}
	return masks, corrected
}

// Origin is a digest of the object's prompt or the model's mask, or names the correction that added it.
func (o *Object) Origin() string { return o.identity.origin }

// SetAsideNotice tells the user of a correction that was not applied.
func (c *Correction) SetAsideNotice(image string, cause error) string {
	return fmt.Sprintf("%s/%s/%s.json is set aside: %v; correct the image again, or restore what it was made for",
		folder.CorrectionsName, image, c.ID, cause)
}
