// Package corrections stores what a person has changed in an image's masks, and applies it to the model's results.
// A correction is a file that never changes, and holds its finished mask, so applying it takes no model.
package corrections

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/output"
)

// Version numbers the layout of a correction's file.
const Version = 1

// Action is what a correction does.
type Action string

// Accept changes no result. Undo takes another correction back.
const (
	Replace  Action = "replace"
	Add      Action = "add"
	Delete   Action = "delete"
	Accept   Action = "accept"
	SetClass Action = "class"
	Undo     Action = "undo"
)

// Correction is one file.
type Correction struct {
	Version int `json:"sambatch_correction"`
	// ID is the file's name without its extension. An image's corrections apply in the order of their IDs.
	ID     string `json:"id"`
	Time   string `json:"time"`
	Image  string `json:"image"`
	Action Action `json:"action"`
	// Undoes is the ID of the correction that an Undo takes back.
	Undoes  string  `json:"undoes,omitempty"`
	Picture Picture `json:"picture,omitzero"`
	Object  *Target `json:"object,omitempty"`
	// Class is empty where the object keeps its own.
	Class  string               `json:"class,omitempty"`
	Prompt *output.StoredPrompt `json:"prompt,omitempty"`
	Mask   *Mask                `json:"mask,omitempty"`
}

// Picture identifies what the person saw, by the journal's digests.
type Picture struct {
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Pixels string `json:"pixels"`
	// Content is the file's digest. It still matches after a change of model, which Pixels may not.
	Content     string `json:"content,omitempty"`
	ExifIgnored bool   `json:"exif_ignored,omitempty"`
}

// PictureOf returns the picture that a record's results were made from.
func PictureOf(r *folder.Record) Picture {
	return Picture{r.Width, r.Height, r.Pixels, r.Content, r.ExifIgnored}
}

// Is reports whether both are the same picture.
func (p Picture) Is(other Picture) bool {
	sameFile := p.Content != "" && p.Content == other.Content && p.ExifIgnored == other.ExifIgnored
	return p.Width == other.Width && p.Height == other.Height && (p.Pixels == other.Pixels || sameFile)
}

// Mask has the size of its correction's picture.
type Mask struct {
	// Counts is in COCO's string form.
	Counts       string  `json:"counts"`
	PredictedIoU float32 `json:"predicted_iou"`
	Stability    float32 `json:"stability_score"`
}

// MaskOf returns a mask as a correction holds it.
func MaskOf(m sambatch.Mask) *Mask { return &Mask{m.COCO(), m.PredictedIoU, m.StabilityScore} }

func (c *Correction) mask() (m sambatch.Mask, isWhole bool) {
	rle, isWhole := mask.Parse(c.Mask.Counts, c.Picture.Width, c.Picture.Height)
	return sambatch.Mask{
		Width: rle.Width, Height: rle.Height, Counts: rle.Counts,
		PredictedIoU: c.Mask.PredictedIoU, StabilityScore: c.Mask.Stability,
	}, isWhole
}

// Parse returns only a correction that can be applied.
func Parse(data []byte) (*Correction, error) {
	c := &Correction{}
	err := json.Unmarshal(data, c)
	switch {
	case c.Version > Version:
		return nil, fmt.Errorf("it has version %d, and this release knows up to %d; update sambatch", c.Version, Version)
	case err == nil && c.Version < 1:
		err = errors.New("it is no correction")
	case err == nil:
		err = c.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or another program's (%w); restore it, or move it away", err)
	}
	return c, nil
}

// Check says what a correction lacks, or has that its action does not take.
func (c *Correction) Check() error {
	isSide := func(pixels int) bool { return pixels > 0 && pixels <= math.MaxInt32 }
	switch {
	case c.Action == Undo && c.Undoes == "":
		return errors.New("it does not say what it undoes")
	case c.Action == Undo:
		return nil
	case !slices.Contains([]Action{Replace, Add, Delete, Accept, SetClass}, c.Action):
		return fmt.Errorf("the action %q is unknown", c.Action)
	case !isSide(c.Picture.Width) || !isSide(c.Picture.Height) || c.Picture.Pixels == "":
		return errors.New("it names no picture")
	case c.Action != Add && (c.Object == nil || c.Object.Of == ""):
		return errors.New("it names no object")
	case c.Action == SetClass && c.Class == "":
		return errors.New("it names no class")
	case (c.Action == Replace || c.Action == Add) != (c.Mask != nil):
		return errors.New("a mask goes with replace and add, and with nothing else")
	}
	if c.Mask != nil {
		if _, isWhole := c.mask(); !isWhole {
			return fmt.Errorf("its mask is not of %d x %d pixels", c.Picture.Width, c.Picture.Height)
		}
	}
	return nil
}
