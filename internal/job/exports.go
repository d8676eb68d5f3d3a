package job

import (
	"slices"

	"github.com/sambatch/sambatch/internal/inputs"
)

// exportWarnings says where the YOLO output will not train as the user may expect.
func (j *Job) exportWarnings() (warnings []string) {
	if !j.Saves("yolo") {
		return nil
	}
	switch splits := j.splitNames(); {
	case len(splits) == 0:
		warnings = append(warnings, "the images have no splits, so yolo/data.yaml names them all for both training and validation")
	case !slices.Contains(splits, "train"):
		warnings = append(warnings, "there is no train split, so yolo/data.yaml names no images for training")
	case !slices.Contains(splits, "val"):
		warnings = append(warnings, "there is no val split, so yolo/data.yaml names the training images for validation too")
	}
	if j.Options.IgnoreOrientation && j.hasArchive() {
		warnings = append(warnings, "with --exif ignore, YOLO labels will not fit an archive's images that EXIF turns; unpack it first")
	}
	return warnings
}

func (j *Job) hasArchive() bool {
	for _, entry := range j.entries.All() {
		if entry.Member > 0 {
			return true
		}
	}
	return false
}

// ignoredOrientation reads the file again, since labels may be built from stored masks without decoding it.
func (j *Job) ignoredOrientation(entry inputs.Entry) (int, error) {
	if !j.Options.IgnoreOrientation || entry.Member > 0 {
		return 1, nil
	}
	file, err := j.reader().Load(entry.Path)
	if err != nil {
		return 0, err
	}
	return file.ExifOrientation(), nil
}
