// Package version reads what the Go toolchain stamps into a binary.
package version

import "runtime/debug"

// Release is a tag, or a pseudo-version for a commit that has none.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Commit names the source. It is unknown after `go run`, or with -buildvcs=false.
func Commit() string {
	commit := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				commit += " with changes"
			}
		}
	}
	return commit
}
