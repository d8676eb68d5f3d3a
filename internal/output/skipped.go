package output

import (
	"encoding/csv"
	"io"
	"path/filepath"
	"strconv"
	"strings"
)

// Skipped lists the entries of the prompts that give no mask. A run saves it unasked, if there are any.
var Skipped = &Kind{
	Name: "skipped", Unlisted: true, Expendable: true,
	Combined: skippedFile,
	Combine: func(sink Sink, run *Run) error {
		return sink.File(skippedFile, func(w io.Writer) error { return writeSkipped(w, run) })
	},
}

const skippedFile = "skipped.csv"

// SkippedHeader is the list's first line.
const SkippedHeader = "file,line,image,reason\n"

func writeSkipped(w io.Writer, run *Run) error {
	if _, err := io.WriteString(w, SkippedHeader); err != nil || run.Prompts == nil {
		return err
	}
	table := csv.NewWriter(w)
	var file, whole string
	for _, entry := range run.Prompts.Skipped {
		if entry.File != file {
			// A merge may run in another folder than its shards, and must write what a single run would.
			file = entry.File
			whole, _ = filepath.Abs(file)
		}
		line := ""
		if entry.Line > 0 {
			line = strconv.Itoa(entry.Line)
		}
		if err := table.Write([]string{plainCell(whole), line, plainCell(entry.Image), plainCell(entry.Reason)}); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// plainCell keeps a spreadsheet from taking text for a formula.
func plainCell(text string) string {
	if text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0])) {
		text = "'" + text
	}
	return AsText(text)
}
