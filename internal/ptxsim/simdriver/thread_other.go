//go:build !linux

package simdriver

// Elsewhere all threads share one stack of contexts, which checks less.
func threadID() int { return 0 }
