// Package reports holds a benchmark report for each kind of device that has really been run.
package reports

import (
	"embed"
	"io/fs"
)

//go:embed *.json
var files embed.FS

// Files returns the reports as JSON, each named after its device.
func Files() fs.FS { return files }
