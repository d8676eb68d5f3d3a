package prompts

import "cmp"

// addResult takes the entry of a detector's list in j.record. Text is its JSON.
func (j *jsonReader) addResult(text []byte, line int) error {
	j.Results = true
	name, err := j.imageOfResult()
	var object Object
	if err == nil {
		object, err = j.annotation(text, line)
	}
	if err != nil {
		return j.skip(j.path, line, cmp.Or(j.record.text("file_name"), j.record.text("image_id")), err)
	}
	if object.Class, err = j.class(j.record.text("category_id")); err != nil {
		return err
	}
	return j.add(j.image(name, line), object)
}

func (j *jsonReader) imageOfResult() (string, error) {
	if j.record.get("file_name") != nil {
		return j.names.find(j.record.text("file_name"))
	}
	return j.names.findID(j.record.text("image_id"))
}
