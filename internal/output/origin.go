package output

import (
	"cmp"
	"encoding/json"
	"image"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/prompts"
)

// Label is what a prompt file says of an object, beyond where it is.
type Label struct {
	Class string
	// SourceID is the object's id in that file, as JSON, or nil.
	SourceID json.RawMessage
}

// LabelOf gives a class that has no name its number, and an object that has no id its tracker's.
func LabelOf(set *prompts.Set, object prompts.Object) Label {
	label := Label{Class: strconv.Itoa(object.Class)}
	if object.Class < len(set.Classes) {
		label.Class = set.Classes[object.Class]
	}
	var ids struct {
		ID      *json.RawMessage `json:"id"`
		TrackID *json.RawMessage `json:"track_id"`
	}
	_ = json.Unmarshal([]byte(object.Fields), &ids) // it fails only for an object without fields
	if ids.ID != nil {
		label.SourceID = *ids.ID
	} else if ids.TrackID != nil {
		label.SourceID = *ids.TrackID
	}
	return label
}

// cells returns the class and the source id for a CSV file.
func (l Label) cells() (class, sourceID string) {
	var text string
	if json.Unmarshal(l.SourceID, &text) == nil {
		return plainCell(l.Class), plainCell(text)
	}
	return plainCell(l.Class), AsText(string(l.SourceID)) // no other JSON value can be a formula
}

// origin is what a mask was made from. That of an automatic mask is zero.
type origin struct {
	Label
	// prompt is in pixels.
	prompt *sambatch.Prompt
	// change is nil unless the object was corrected.
	change *Change
}

// origins finds the prompts behind one image's masks.
type origins struct {
	set        *prompts.Set
	objects    []prompts.Object
	inPixels   []sambatch.Prompt
	eachPrompt int
	changes    map[int]Change
}

// originsOf takes a nil set for automatic masks.
func originsOf(set *prompts.Set, name string, size image.Point, multimask bool) origins {
	o := origins{set: set}
	_, o.eachPrompt = arch.PromptShape{Multimask: multimask}.Masks()
	if set != nil {
		o.objects = set.ByImage[name].Wanted()
		o.inPixels, _ = set.ByImage[name].Prompts(size) // prompts that do not fit the image gave no masks
	}
	return o
}

// of takes a mask's id, which in an edited mask file may belong to no prompt.
func (o origins) of(id int) origin {
	change, isChanged := o.changes[id]
	if !isChanged {
		return o.given(id)
	}
	var found origin
	if !change.Added {
		found = o.given(id)
	}
	found.change, found.prompt = &change, cmp.Or(change.Prompt, found.prompt)
	if change.Class != nil {
		found.Class = change.ClassName
	}
	return found
}

// with returns the origins of the masks as they are after corrections.
func (o origins) with(corrected Corrected) origins {
	o.changes = corrected.Changes
	return o
}

// given is what the prompts say.
func (o origins) given(id int) origin {
	index := (id - 1) / o.eachPrompt
	if id < 1 || index >= len(o.objects) {
		return origin{}
	}
	found := origin{Label: LabelOf(o.set, o.objects[index])}
	if index < len(o.inPixels) {
		found.prompt = &o.inPixels[index]
	}
	return found
}

func (img *Image) origins() origins {
	return originsOf(img.Given, img.Name, img.Size, img.Multimask).with(img.Corrected)
}

// idOf returns the id of the mask at an index. Someone may have taken others out of a stored file.
func (img *Image) idOf(index int) int {
	if img.Stored {
		return img.Masks[index].Prompt + 1
	}
	return index + 1
}
