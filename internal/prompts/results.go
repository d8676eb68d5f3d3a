package prompts

// addResult takes an entry of a detector's list.
func (j *jsonReader) addResult(line int) error {
	name, err := j.imageOfResult()
	if err != nil {
		return err
	}
	object, err := j.annotation(&j.record, line)
	if err != nil {
		return err
	}
	if object.Class, err = j.class(j.record.text("category_id")); err != nil {
		return err
	}
	if object.Fields, err = j.packFields(&j.record); err != nil {
		return err
	}
	j.Results = true
	return j.add(j.image(name, line), object)
}

func (j *jsonReader) imageOfResult() (string, error) {
	if j.record.get("file_name") != nil {
		return j.names.find(j.record.text("file_name"))
	}
	return j.names.findID(j.record.text("image_id"))
}
