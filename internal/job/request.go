package job

import (
	"encoding/json"
	"fmt"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/prompts"
)

func (j *Job) promptsFor(name string) *prompts.Image {
	if j.prompts == nil {
		return nil
	}
	return j.prompts.ByImage[name]
}

// promptDigest is empty for an image without prompts. Stored records depend on how it is computed.
func (j *Job) promptDigest(name string) string {
	var asked []any
	for _, object := range j.promptsFor(name).Wanted() {
		asked = append(asked, object.Prompt.Points, object.Prompt.Box, object.Class, j.promptsFor(name).Size)
		if object.Fractions {
			asked = append(asked, "fractions")
		}
	}
	if asked == nil {
		return ""
	}
	text, _ := json.Marshal(asked) // the readers let no NaN through
	return folder.Digest(text)
}

// noteRequest records what is asked of one image in particular, so that a change redoes only that image.
func (j *Job) noteRequest(record *folder.Record) {
	if !j.MakesMasks() {
		return
	}
	j.noteSimplify(record)
	path, info := j.findROI(record.Image)
	if info == nil {
		record.Request, record.ROI = j.promptDigest(record.Image), folder.Seen{}
		return
	}
	now := folder.Seen{Bytes: info.Size(), Modified: info.ModTime().UnixNano(), Content: record.ROI.Content}
	if now != record.ROI || now.Content == "" {
		now.Content = contentOf(j.maskReader(), path)
	}
	// Format version 1 knew an ROI mask by its size and time.
	if record.Request == folder.Digest(fmt.Appendf(nil, "[%d,%d]", now.Bytes, now.Modified)) {
		record.Rename(now.Content)
	}
	record.Request, record.ROI = now.Content, now
}

// contentOf returns an image file's digest, or "" if it cannot be read. Decoding it will then say why.
func contentOf(reader imageio.Reader, path string) string {
	if reader.CheckPath(path) != nil {
		return ""
	}
	return folder.DigestOfFile(path)
}
