package prompts

import "errors"

// addResult takes an entry of a detector's list.
func (j *jsonReader) addResult(line int) error {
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
	object, err := j.annotation(&j.record, line)
	if err != nil {
		return j.skip(j.path, line, written, err)
	}
	if object.Class, err = j.class(j.record.text("category_id")); err != nil {
		return err
	}
	if object.Fields, err = j.packFields(&j.record); err != nil {
		return err
	}
	return j.add(j.image(name, line), object)
}
