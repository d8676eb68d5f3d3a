package job

import (
	"fmt"
	"slices"

	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// CorrectionCounts covers the images that are done, also those that were done earlier.
type CorrectionCounts struct{ Applied, SetAside int }

func (c *CorrectionCounts) add(record *folder.Record) {
	if record.IsDone() {
		c.Applied += record.Corrections.Applied
		c.SetAside += record.Corrections.SetAside + record.Corrections.Unreadable
	}
}

// openCorrections looks once, so that a folder without corrections costs nothing for each image.
func (j *Job) openCorrections() {
	if store := corrections.In(j.Out); store.Changed() != 0 {
		j.corrections = &store
	}
	if j.prompts != nil {
		j.classes = j.prompts.ClassNames()
		for i, class := range j.classes {
			j.classes[i] = output.AsText(class)
		}
	}
}

func (j *Job) historyOf(image string) corrections.History {
	if j.corrections == nil {
		return corrections.History{}
	}
	return j.corrections.Read(image)
}

// noteCorrections has an image's files made again when its corrections change, from the stored masks if there are any.
// It comes after the picture, the request and the labels have been noted.
func (j *Job) noteCorrections(record *folder.Record) corrections.History {
	if !j.MakesMasks() {
		return corrections.History{}
	}
	history, noted := j.historyOf(record.Image), &record.Corrections
	changes := history.Changes()
	noted.Unreadable = len(history.Unreadable)
	switch {
	case record.HasEditedMasks() && history.Digest() != noted.Saved:
		noted.SetAside = max(len(changes)-noted.Applied, 0)
	case record.HasEditedMasks():
	case len(changes) == 0:
		*noted = folder.Corrections{Unreadable: noted.Unreadable}
	default:
		effect := []byte(record.Labels)
		for _, c := range changes {
			effect = fmt.Appendln(effect, c.ID, c.Picture.Is(corrections.PictureOf(record)), corrections.ClassNumber(j.classes, c.Class))
		}
		noted.Saved, noted.Effect = history.Digest(), folder.Digest(effect)
	}
	return history
}

// surveyCorrections is noteCorrections with the notices that every run gives.
func (s *survey) surveyCorrections(record *folder.Record) {
	history := s.noteCorrections(record)
	for _, notice := range history.Unreadable {
		s.notice(notice)
	}
	if s.MakesMasks() && record.HasEditedMasks() && history.Digest() != record.Corrections.Saved {
		s.notice(fmt.Sprintf("%s was edited, so the latest corrections of %s are set aside; delete that file to have them applied",
			s.folder.Join(output.MasksFile(record.Image)), record.Image))
	}
}

// correct comes after the clean-up, which therefore changes no corrected mask.
func (r *running) correct(t *task, img *output.Image) {
	if t.editedCorrections != nil {
		img.Corrected = *t.editedCorrections
		return
	}
	for i := 0; i < len(t.history.Unreadable) && t.isFirst; i++ {
		r.notice(t.history.Unreadable[i]) // the survey had no record of the image
	}
	changes := t.history.Changes()
	if len(changes) == 0 || !slices.ContainsFunc(t.lacking, (*output.Kind).UsesMasks) {
		return
	}
	result := corrections.Apply(corrections.Image{
		Picture: corrections.PictureOf(t.record), Request: t.record.Request, Objects: img.ModelObjects(), Classes: r.classes,
	}, changes)
	for _, c := range changes {
		if cause := result.SetAside[c]; cause != nil {
			r.notice(c.SetAsideNotice(t.entry.Name, cause))
		}
	}
	img.Masks, img.Corrected = result.Masks()
	img.Stored, t.corrected = true, img.Masks
	t.record.Corrections.SetAside = len(result.SetAside)
	t.record.Corrections.Applied = len(changes) - len(result.SetAside)
}

// lacksCorrections reports whether some were saved or undone since the image's last turn.
func (j *Job) lacksCorrections(record *folder.Record) bool {
	return j.MakesMasks() && !record.HasEditedMasks() && j.historyOf(record.Image).Digest() != record.Corrections.Saved
}

// saveCatalog tells the review page the classes and the splits.
func (r *running) saveCatalog() error {
	if !r.MakesMasks() {
		return nil
	}
	return r.folder.SaveCatalog(folder.Catalog{Source: r.source.name, Classes: r.classes, Splits: r.layout.Splits})
}
