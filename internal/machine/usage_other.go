//go:build !darwin

package machine

func peakFromUsage() int64 { return 0 }
