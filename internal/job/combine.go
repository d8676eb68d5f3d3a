package job

import (
	"iter"

	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/preview"
)

// combine writes the files that cover all images.
func (j *Job) combine(names iter.Seq[string]) error {
	records, err := j.folder.ReadJournals(journalName)
	if err != nil {
		return err
	}
	defer records.Close()
	if j.Saves("coco") {
		err = j.writeCOCO(names, records)
	}
	if j.Saves("yolo") && err == nil {
		err = j.folder.WriteYOLOIndex("yolo/data.yaml", j.prompts.ClassNames())
	}
	if j.transforms != nil && err == nil {
		err = j.folder.WriteTransforms(j.transforms, func(name string) bool { return records.Get(name).IsDone() })
	}
	if j.Saves("preview") && err == nil {
		err = j.writePreview(names, records)
	}
	if err != nil {
		return err
	}
	return records.Err()
}

func (j *Job) writeCOCO(names iter.Seq[string], records *dataset.Records) error {
	coco := dataset.COCO{Folder: j.folder, Prompts: j.prompts, Form: j.COCOForm, Images: func(yield func(string, *dataset.Record) bool) {
		for name := range names {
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

func (j *Job) writePreview(names iter.Seq[string], records *dataset.Records) error {
	page, index := preview.Page{Model: j.Model}, 0
	for name := range names {
		switch record := records.Get(name); {
		case record == nil:
		case !record.IsDone():
			page.Fail(record.Error)
		case index < preview.MaxImages:
			page.CardFiles = append(page.CardFiles, j.folder.Join(filesOf("preview", name)[0]))
			fallthrough
		default:
			page.Done++
		}
		index++
	}
	return j.folder.Write(previewName, page.Write)
}
