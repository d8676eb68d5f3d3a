package sambatch

// Cleanup says how to tidy masks. Its zero value changes nothing.
type Cleanup struct{}
