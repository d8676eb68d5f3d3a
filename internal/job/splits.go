package job

// splitNames returns the data set's parts in order, such as train, val and test. It is empty if there are none.
func (j *Job) splitNames() []string { return nil }

// splitOf returns the part that an image belongs to, or "".
func (j *Job) splitOf(string) string { return "" }
