package job

import (
	"fmt"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// noteLabels has the files that name an image's classes and source ids made again when those change.
// The masks themselves stay up to date, so that takes no model.
func (j *Job) noteLabels(record *folder.Record) {
	var text []byte
	for _, object := range j.promptsFor(record.Image).Wanted() {
		label := output.LabelOf(j.prompts, object)
		text = fmt.Appendf(text, "%q %s\n", label.Class, label.SourceID)
	}
	if text != nil {
		record.Labels = folder.Digest(text)
	}
}
