package job

import "slices"

// splitNames returns the data set's parts in order, such as train, val and test. It is empty if there are none.
func (j *Job) splitNames() []string { return j.layout.Splits.Names() }

// splitsOf returns the parts that an image belongs to, in that order.
func (j *Job) splitsOf(image string) []string { return j.layout.Splits.Of(image) }

// splitOf returns the first of them, or "".
func (j *Job) splitOf(image string) string {
	if splits := j.splitsOf(image); splits != nil {
		return splits[0]
	}
	return ""
}

// splitWarnings tells what yolo/data.yaml does for want of a split, since ultralytics demands both train and val.
func (j *Job) splitWarnings() []string {
	switch splits := j.splitNames(); {
	case !j.Saves("yolo"):
	case splits != nil && !slices.Contains(splits, "train"):
		return []string{"there is no train split, so yolo/data.yaml has nothing to train on"}
	case !slices.Contains(splits, "val"):
		return []string{"there is no val split, so yolo/data.yaml validates on the training images; " +
			"to keep splits apart, give them all in one run, as --dataset does"}
	}
	return nil
}
