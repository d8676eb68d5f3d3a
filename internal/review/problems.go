package review

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// ProblemKind says what has no mask to show, or no effect.
type ProblemKind string

// NoMasks is for an image that has not failed, but whose mask file is missing, out of date or damaged.
const (
	FailedImage   ProblemKind = "failed"
	NoMasks       ProblemKind = "no-masks"
	SkippedPrompt ProblemKind = "skipped"
	SetAside      ProblemKind = "set-aside"
)

// Problem is one failed image, skipped prompt or correction that was set aside.
type Problem struct {
	Kind          ProblemKind
	Image, Reason string
	// File and Line say where a skipped prompt is, as far as that is known.
	File string
	Line int
}

// Problems returns at most limit of them, the images' before the prompts', and the count of all.
func (f *Folder) Problems(offset, limit int) (problems []Problem, total int) {
	defer f.lock()()
	all := f.problems()
	rest := all[min(max(offset, 0), len(all)):]
	return rest[:min(max(limit, 0), len(rest))], len(all)
}

func (s *snapshot) problems() []Problem {
	all := []Problem{}
	for _, img := range s.images {
		all = append(all, img.Problems...)
	}
	return append(all, s.skipped...)
}

// unlisted is for an image whose masks cannot be shown.
func unlisted(record *folder.Record, cause error) *listed {
	problem := Problem{Kind: NoMasks, Image: record.Image, Reason: cause.Error()}
	if record.Status == folder.Failed {
		problem.Kind, problem.Reason = FailedImage, record.Error
	}
	return &listed{Name: record.Image, Problems: []Problem{problem}}
}

// readSkipped stops at a row that is not ours.
func readSkipped(out *folder.Folder) (skipped []Problem) {
	file, err := os.Open(out.Join(output.Skipped.Combined))
	if err != nil {
		return nil
	}
	defer file.Close()
	rows := csv.NewReader(file)
	if header, err := rows.Read(); err != nil || strings.Join(header, ",")+"\n" != output.SkippedHeader {
		return nil
	}
	for {
		cells, err := rows.Read()
		if err != nil {
			return skipped
		}
		line, _ := strconv.Atoi(cells[1]) // it is blank where the format has no lines
		skipped = append(skipped, Problem{SkippedPrompt, textOfCell(cells[2]), textOfCell(cells[3]), textOfCell(cells[0]), line})
	}
}

// textOfCell takes off the quote that keeps a spreadsheet from running a cell.
func textOfCell(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.ContainsRune("=+-@\t\r", rune(cell[1])) {
		return cell[1:]
	}
	return cell
}
