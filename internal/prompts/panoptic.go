package prompts

import (
	"encoding/json"
	"errors"
)

const segmentsKey = "segments_info"

// addSegments takes the annotation of a panoptic data set in j.record, and makes one annotation of each segment.
func (j *jsonReader) addSegments(entry *cocoImage, line int) error {
	imageID := json.RawMessage(j.record.get("image_id"))
	for segment := range items(j.record.get(segmentsKey)) {
		if !isObject(segment) {
			return errors.New(`"segments_info" holds something that is no object`)
		}
		if err := j.record.split(segment, j.memory); err != nil {
			return err
		}
		// A crowd's pixels are in a PNG file, so there is nothing to pass on.
		if j.isKeptCrowd() {
			j.Counts.Crowds++
			continue
		}
		if err := j.memory.reserve(4*len(segment) + len(j.record.fields)*entryBytes); err != nil {
			return err
		}
		fields := Packed(segment).Unpack()
		// A segment's id is its colour in that PNG file, and so is unique only within its image.
		if colour := fields.get("id"); colour != nil {
			fields.Set("segment_id", colour)
		}
		j.dataSet.segments++
		fields.Set("id", j.dataSet.segments)
		fields.Set("image_id", imageID)
		if err := j.addObject(entry, asJSON(fields), line); err != nil {
			return err
		}
	}
	return nil
}
