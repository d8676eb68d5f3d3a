package job

import (
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/preview"
)

// combine writes the files that cover all images.
func (j *Job) combine() error {
	records, err := j.folder.ReadJournals(journalName)
	if err != nil {
		return err
	}
	defer records.Close()
	if j.Saves("coco") {
		err = j.writeCOCO(records)
	}
	if j.Saves("yolo") && err == nil {
		err = j.folder.WriteYOLOIndex("yolo/data.yaml", j.prompts.ClassNames())
	}
	if j.transforms != nil && err == nil {
		err = j.folder.WriteTransforms(j.transforms, func(name string) bool { return records.Get(name).IsDone() })
	}
	if j.Saves("preview") && err == nil {
		err = j.writePreview(records)
	}
	if err != nil {
		return err
	}
	return records.Err()
}

func (j *Job) writeCOCO(records *dataset.Records) error {
	coco := dataset.COCO{Folder: j.folder, Prompts: j.prompts, Form: j.COCOForm, Images: func(yield func(string, *dataset.Record) bool) {
		for name := range j.entries.Names() {
			record := records.Get(name)
			if !record.IsDone() {
				record = nil
			}
			if !yield(name, record) {
				return
			}
		}
	}}
	return coco.Save(cocoName)
}

func (j *Job) writePreview(records *dataset.Records) error {
	page := preview.Page{Model: j.Model}
	for index, entry := range j.entries.All() {
		switch record := records.Get(entry.Name); {
		case record == nil:
		case !record.IsDone():
			page.Fail(record.Error)
		case index < preview.MaxImages:
			page.CardFiles = append(page.CardFiles, j.folder.Join(filesOf("preview", entry.Name)[0]))
			fallthrough
		default:
			page.Done++
		}
	}
	return j.folder.Write(previewName, page.Write)
}
