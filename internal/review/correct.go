package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/output"
)

// Action is what a Change does.
type Action = corrections.Action

// The actions that Save takes.
const (
	Replace  = corrections.Replace
	Add      = corrections.Add
	Delete   = corrections.Delete
	Accept   = corrections.Accept
	SetClass = corrections.SetClass
)

// Change is a correction to be saved.
type Change struct {
	Image string
	// Revision is the image's as the person saw it. If it is set and the image has changed since, Save refuses.
	Revision string
	Action   Action
	// ID is the object's, except for Add.
	ID int
	// Mask is for Replace and Add, and Prompt is the clicks and the box that made it, if any.
	Mask   *sambatch.Mask
	Prompt *sambatch.Prompt
	// Class is one of Summary's. SetClass needs it, Replace may have it, and Add takes the first without it.
	Class string
}

// Save returns the image as it now is, once the correction is on the disk. An added object is the last.
func (f *Folder) Save(change Change) (*Image, error) {
	defer f.lock()()
	o, err := f.readToChange(change.Image, change.Revision)
	if err != nil {
		return nil, err
	}
	c, err := f.correctionOf(change, o)
	if err != nil {
		return nil, err
	}
	return f.save(o, c)
}

// Undo takes back one of an image's corrections, or with an empty id its latest that has an effect.
func (f *Folder) Undo(image, id string) (*Image, error) {
	defer f.lock()()
	o, err := f.readToChange(image, "")
	if err != nil {
		return nil, err
	}
	for _, saved := range slices.Backward(o.Corrections) {
		if saved.ID == id || id == "" && saved.SetAside == "" {
			return f.save(o, &corrections.Correction{Action: corrections.Undo, Undoes: saved.ID})
		}
	}
	return nil, errkind.Mark(fmt.Errorf("%s has no such correction to undo", image), ErrNotFound)
}

func (f *Folder) readToChange(name, revision string) (*opened, error) {
	o, err := f.reread(name)
	switch {
	case err != nil:
		return nil, err
	case o.Locked != "":
		return nil, errkind.Mark(errors.New(o.Locked), ErrConflict)
	case revision != "" && revision != o.Revision:
		return nil, errkind.Mark(fmt.Errorf("%s has changed since it was shown; look at it again", name), ErrConflict)
	}
	return o, nil
}

func (f *Folder) correctionOf(change Change, o *opened) (*corrections.Correction, error) {
	invalid := func(cause error) error {
		return errkind.Mark(fmt.Errorf("the correction cannot be saved: %w", cause), ErrInvalid)
	}
	c := &corrections.Correction{Action: change.Action, Picture: corrections.PictureOf(o.record), Class: change.Class}
	if change.Action == Add {
		c.Class = cmp.Or(c.Class, cmp.Or(f.classes...))
	} else {
		index := slices.IndexFunc(o.result.Objects, func(object *corrections.Object) bool { return object.ID == change.ID })
		if index < 0 {
			return nil, errkind.Mark(fmt.Errorf("%s has no object %d", o.Name, change.ID), ErrNotFound)
		}
		c.Object = o.result.TargetOf(o.result.Objects[index])
	}
	if change.Action == Delete || change.Action == Accept {
		c.Class = ""
	}
	if c.Class != "" && !slices.Contains(f.classes, c.Class) {
		return nil, invalid(fmt.Errorf("the folder has no class %q", c.Class))
	}
	if m := change.Mask; m != nil {
		if m.Width != o.Size.X || m.Height != o.Size.Y {
			return nil, invalid(fmt.Errorf("its mask is not of %d x %d pixels", o.Size.X, o.Size.Y))
		}
		c.Mask, c.Prompt = corrections.MaskOf(*m), output.StoredPromptOf(change.Prompt)
	}
	_, err := json.Marshal(c) // it refuses NaN
	if err = cmp.Or(c.Check(), err); err != nil {
		return nil, invalid(err)
	}
	return c, nil
}

// save cannot fail once the file is written, or the caller would save the correction twice.
func (f *Folder) save(o *opened, c *corrections.Correction) (*Image, error) {
	wasCurrent := f.version.corrections == f.store.Changed()
	if err := f.store.Save(o.Name, c); err != nil {
		return nil, fmt.Errorf("the correction was not saved: %w; make room in %s, or make it writable", err, f.out.Path)
	}
	if wasCurrent {
		f.version.corrections = f.store.Changed() // this change alone is no reason to read the whole folder again
	}
	o.apply(f.store.Read(o.Name))
	f.relist(o.listed())
	return &o.Image, nil
}
