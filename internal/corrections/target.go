package corrections

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// Target finds an object again after others have been added, removed or reordered, which changes its id.
type Target struct {
	// ID is what the object had then. It is for people, and finds nothing.
	ID int `json:"id"`
	// Of is a digest of the object's prompt or else of the model's mask, or the ID of the correction that added it.
	Of string `json:"of"`
	// Label is a digest of the class and source id. It must match if Shared says that another label had the same prompt.
	Label  string `json:"label,omitempty"`
	Shared bool   `json:"shared,omitempty"`
	// Equals counts the objects that agree in all this, as a prompt's three masks do. Index is this one's place among them.
	Equals int `json:"equals"`
	Index  int `json:"index"`
	// Request is the journal's digest of all the image's prompts. It is set where only a mask that others could
	// share identifies a prompt, in the files of releases that did not store prompts.
	Request string `json:"request,omitempty"`
	// Mask is a digest of the mask that the person saw.
	Mask string `json:"mask"`
}

// identity is what a Target can know an object by. An added object has only the first.
type identity struct{ origin, modelMask, label string }

// Identities has one for each of the model's objects.
type Identities []identity

// IdentitiesOf takes most of the time of applying corrections.
func IdentitiesOf(objects []output.Object) Identities {
	identities := make(Identities, len(objects))
	for i, o := range objects {
		identities[i] = identityOf(o)
	}
	return identities
}

func identityOf(o output.Object) identity {
	id := identity{modelMask: "mask:" + folder.Digest([]byte(o.Mask.COCO()))}
	id.origin = id.modelMask
	if o.Prompt != nil {
		prompt, _ := json.Marshal(output.StoredPromptOf(o.Prompt)) // prompts hold no NaN
		label, _ := json.Marshal(o.Label)                          // this also takes the spaces out of the source id
		id.origin, id.label = "prompt:"+folder.Digest(prompt), folder.Digest(label)
	}
	return id
}

// matching returns the objects of an origin and, unless it is empty, a label.
func (r *Result) matching(origin, label string) (found []*Object) {
	for _, o := range r.Objects {
		if (o.identity.origin == origin || o.identity.modelMask == origin) && (label == "" || o.identity.label == label) {
			found = append(found, o)
		}
	}
	return found
}

// TargetOf takes one of the result's objects.
func (r *Result) TargetOf(o *Object) *Target {
	t := &Target{ID: o.ID, Of: o.identity.origin, Label: o.identity.label, Mask: folder.Digest([]byte(o.Mask.COCO()))}
	equals := r.matching(t.Of, t.Label)
	t.Equals, t.Index = len(equals), slices.Index(equals, o)
	t.Shared = len(r.matching(t.Of, "")) > len(equals)
	if t.Of == o.identity.modelMask && (t.Equals > 1 || o.Model.Mask.Area() == 0) {
		t.Request = r.image.Request
	}
	return t
}

func (r *Result) find(t *Target) (*Object, error) {
	found := r.matching(t.Of, t.Label)
	if len(found) == 0 && !t.Shared {
		found = r.matching(t.Of, "") // its class was renamed, or the source ids were numbered anew
	}
	switch {
	case len(found) == 0 || t.Request != "" && t.Request != r.image.Request:
		return nil, errors.New("its object's prompt or mask has changed, or is gone")
	case len(found) != t.Equals || t.Index < 0 || t.Index >= len(found):
		return nil, errors.New("its object can no longer be told from another with the same prompt or mask")
	}
	return found[t.Index], nil
}
