package job

// splitNames returns the data set's parts in order, such as train, val and test. It is empty if there are none.
func (j *Job) splitNames() []string { return j.layout.Splits.Names() }

// splitsOf returns the parts that an image belongs to, in that order.
func (j *Job) splitsOf(image string) []string { return j.layout.Splits.Of(j.stackOf(image)) }

// splitOf returns the first of them, or "".
func (j *Job) splitOf(image string) string {
	if splits := j.splitsOf(image); splits != nil {
		return splits[0]
	}
	return ""
}
