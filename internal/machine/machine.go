// Package machine reads facts about this computer and this process. A figure that the system does not give is 0.
package machine

import (
	"cmp"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// Processor returns the CPU's name.
func Processor() string { return cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH) }

// AvailableBytes returns the memory that this process can have without swapping or being killed.
func AvailableBytes() int64 {
	free, room := procBytes("/proc/meminfo", "MemAvailable"), cgroupRoom(os.DirFS("/"))
	return min(cmp.Or(free, room), cmp.Or(room, free))
}

// PeakResidentBytes returns the most memory that this process has held.
func PeakResidentBytes() int64 {
	// Linux's getrusage would include the peak of the process that started this one.
	return cmp.Or(procBytes("/proc/self/status", "VmHWM"), peakFromUsage())
}

// ResetPeak starts that count again, where the system can.
func ResetPeak() { _ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) }

func procField(path, name string) string {
	text, _ := os.ReadFile(path) // other systems have no such file
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procBytes(path, name string) int64 {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(procField(path, name), " kB"), 10, 64)
	return kibibytes << 10
}
