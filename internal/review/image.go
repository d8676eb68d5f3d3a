package review

import (
	"encoding/json"
	"fmt"
	"image"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/quality"
)

// Image is one image's objects, with every saved correction applied.
type Image struct {
	Name, Split string
	Size        image.Point
	// Revision changes with the picture, its masks and its corrections.
	Revision string
	// Objects are in the order of their ids, and include the deleted ones.
	Objects []Object
	// Corrections are those that have not been undone, oldest first.
	Corrections []Saved
	// Notices are sentences about the corrections that were set aside.
	Notices []string
	// Locked says why the image cannot be corrected, or is empty.
	Locked string
}

// Object is one mask.
type Object struct {
	ID   int
	Mask sambatch.Mask
	// Prompt is the clicks and the box behind the mask as it is now. It is nil if the mask file does not say.
	Prompt *sambatch.Prompt
	Class  string
	// SourceID is the object's id in the prompt file, as JSON, or nil.
	SourceID json.RawMessage
	State    State
	quality.Signs
	Quality float32
	Reasons []string
}

// Saved is a correction on the disk.
type Saved struct {
	ID     string
	Action Action
	// SetAside says why it has no effect, or is empty.
	SetAside string
}

// opened is an image whose files have been read.
type opened struct {
	Image
	record  *folder.Record
	masks   *maskFile
	model   corrections.Image
	history corrections.History
	result  *corrections.Result
}

// Image reads an image's masks and corrections from the disk.
func (f *Folder) Image(name string) (*Image, error) {
	defer f.lock()()
	o, err := f.reread(name)
	if err != nil {
		return nil, err
	}
	return &o.Image, nil
}

// reread has the ranking agree with what it read.
func (f *Folder) reread(name string) (*opened, error) {
	o, err := f.read(f.snapshot, name)
	if err == nil {
		f.relist(o.listed())
	}
	return o, err
}

// recordOf returns only the record of an image that has masks.
func (s *snapshot) recordOf(name string) (*folder.Record, error) {
	record := s.records.Get(name)
	var err error
	switch {
	case record == nil || record.Status == folder.Absent:
		err = fmt.Errorf("the folder has no image %q", name)
	case record.Status == folder.Failed:
		err = fmt.Errorf("%s has failed: %s", name, record.Error)
	case !record.HasModelMasks() && (record.Results != nil || !slices.Contains(record.Saved, output.Masks.Name)):
		err = fmt.Errorf("%s has no mask file that is up to date; run the folder's command again, with masks in --save", name)
	}
	return record, errkind.Mark(err, ErrNotFound)
}

func (f *Folder) read(s *snapshot, name string) (*opened, error) {
	record, err := s.recordOf(name)
	if err != nil {
		return nil, err
	}
	o := &opened{record: record, Image: Image{Name: name, Split: s.splitOf(name), Size: image.Pt(record.Width, record.Height)}}
	file := output.MasksFile(name)
	data, err := f.out.Read(file)
	if err == nil {
		o.masks, err = f.parseMasks(data, o.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w; delete it, and run the folder's command again", file, err)
	}
	if !record.WroteMasks(data) {
		o.Locked = file + " was edited by hand, or a run is replacing it; to correct an edited one here, delete it and run again"
	}
	o.model = corrections.Image{
		Picture: corrections.PictureOf(record), Request: record.Request, Objects: o.masks.objects, Identities: o.masks.identities,
		Classes: s.catalog.Classes, AnyClass: s.isPrompted() && (s.catalog.Classes == nil || s.catalog.Source != record.Source),
	}
	o.apply(f.store.Read(name))
	return o, nil
}

// apply works out the image that a history leaves.
func (o *opened) apply(history corrections.History) {
	o.history, o.result = history, corrections.Apply(o.model, history.Standing)
	o.Objects, o.Corrections = make([]Object, len(o.result.Objects)), nil
	for i, object := range o.result.Objects {
		o.Objects[i] = o.masks.describe(i, object)
	}
	revision := fmt.Appendln(nil, o.record.Pixels, o.masks.revision)
	o.Notices = slices.Clone(o.history.Unreadable)
	for _, c := range o.history.Standing {
		saved := Saved{ID: c.ID, Action: c.Action}
		if cause := o.result.SetAside[c]; cause != nil {
			saved.SetAside = cause.Error()
			o.Notices = append(o.Notices, c.SetAsideNotice(o.Name, cause))
		}
		o.Corrections = append(o.Corrections, saved)
		revision = fmt.Appendln(revision, c.ID, saved.SetAside)
	}
	o.Revision = folder.Digest(revision)
}

func describeObject(o *corrections.Object) Object {
	object := Object{ID: o.ID, Mask: o.Mask, Prompt: o.Prompt, Class: o.Class, SourceID: o.SourceID, State: stateOf(o)}
	if o.Prompt == nil && o.Mask.Point != nil {
		object.Prompt = &sambatch.Prompt{Points: []sambatch.Point{*o.Mask.Point}}
	}
	measures := output.RLEOf(o.Mask).Measure()
	var box *sambatch.Box
	if o.Prompt != nil {
		box = o.Prompt.Box
	}
	object.Signs = quality.Signs{
		PredictedIoU: o.Mask.PredictedIoU, Stability: o.Mask.StabilityScore,
		BoxIoU: boxIoU(measures, box, image.Pt(o.Mask.Width, o.Mask.Height)), Parts: int32(measures.Parts),
	}
	object.Quality, object.Reasons = object.Signs.Quality(), object.Signs.Reasons()
	return object
}

// boxIoU takes only the part of the box that is in the image, as the table does.
func boxIoU(measures mask.Measures, box *sambatch.Box, size image.Point) float32 {
	if box == nil {
		return quality.NoBox
	}
	return float32(measures.BoxIoU(max(box.X0, 0), max(box.Y0, 0), min(box.X1, float64(size.X)), min(box.Y1, float64(size.Y))))
}

func stateOf(o *corrections.Object) State {
	switch {
	case o.Deleted:
		return Deleted
	case o.Model == nil:
		return Added
	case o.Change != nil:
		return Corrected
	case o.Accepted:
		return Accepted
	}
	return Unreviewed
}

func (o *opened) listed() *listed {
	l := &listed{Name: o.Name, HasMasks: true}
	saved := o.history.Digest()
	l.IsPending = o.Locked == "" && (saved != o.record.Corrections.Saved || saved != "" && !o.record.IsDone())
	for _, object := range o.Objects {
		l.add(object.ID, object.Class, object.State, object.Signs)
	}
	for _, notice := range o.Notices {
		l.Problems = append(l.Problems, Problem{Kind: SetAside, Image: o.Name, Reason: notice})
	}
	return l
}
