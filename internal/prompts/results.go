package prompts

import "errors"

// addResult takes the entry of a detector's list in j.record. Text is its JSON.
func (j *jsonReader) addResult(text []byte, line int) error {
	written, find := j.record.text("image_id"), j.names.findID
	if j.record.get("file_name") != nil {
		written, find = j.record.text("file_name"), j.names.find
	}
	if written == "" {
		return errors.New(`this result names no image; give it an "image_id" or a "file_name"`)
	}
	j.Results = true
	name, err := find(written)
	if err != nil {
		return j.skip(j.path, line, written, err)
	}
	object, err := j.annotation(text, line)
	if err != nil {
		return j.skip(j.path, line, written, err)
	}
	if object.Class, err = j.class(j.record.text("category_id")); err != nil {
		return err
	}
	return j.add(j.image(name, line), object)
}
