package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
)

// Skipped is an entry that gives no mask.
type Skipped struct {
	File string
	// Line is 0 for a whole file.
	Line int
	// Image is the name as the file has it.
	Image  string
	Reason string
}

func (s Skipped) String() string {
	if s.Line == 0 {
		return fmt.Sprintf("%s: %.200q: %s", s.File, s.Image, s.Reason)
	}
	return fmt.Sprintf("%s, line %d: %.200q: %s", s.File, s.Line, s.Image, s.Reason)
}

// Counts says how many entries were not taken as they stood.
type Counts struct {
	SwappedCorners, Crowds, StrayFiles int
	// Notes counts anything else by a phrase, such as "rotated boxes, taken by their bounds".
	Notes map[string]int
	// LooseNames counts the images that were found under another folder, extension or prefix than the file gives.
	LooseNames int
	// IgnoredColumns names the columns of a CSV file that have no effect on prompts or classes.
	IgnoredColumns []string
}

// Add counts another source in.
func (c *Counts) Add(other Counts) {
	c.SwappedCorners += other.SwappedCorners
	c.Crowds += other.Crowds
	c.StrayFiles += other.StrayFiles
	c.LooseNames += other.LooseNames
	c.IgnoredColumns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.IgnoredColumns, other.IgnoredColumns))))
	for phrase, count := range other.Notes {
		c.addNote(phrase, count)
	}
}

func (c *Counts) addNote(phrase string, count int) {
	if c.Notes == nil {
		c.Notes = map[string]int{}
	}
	c.Notes[phrase] += count
}

// note counts an entry for the summary.
func (r *reader) note(phrase string) { r.addNote(phrase, 1) }

var errFlat = errors.New("has no area")

// box puts the corners in order. A flat box gives an error that skip takes.
func (r *reader) box(left, top, right, bottom float64) (*sambatch.Box, error) {
	extent := math.Abs(right-left) + math.Abs(bottom-top)
	switch {
	case math.IsNaN(extent) || math.IsInf(extent, 0):
		return nil, fmt.Errorf("the box from (%g, %g) to (%g, %g) is too large; check its numbers", left, top, right, bottom)
	case left == right || top == bottom:
		return nil, fmt.Errorf("the box from (%g, %g) to (%g, %g) %w", left, top, right, bottom, errFlat)
	}
	box := &sambatch.Box{X0: min(left, right), Y0: min(top, bottom), X1: max(left, right), Y1: max(top, bottom)}
	if left < right && top < bottom {
		return box, nil
	}
	r.SwappedCorners++
	return box, r.repaired(box, "the box's corners are swapped")
}

// repaired has --strict list the entry that the box ends up in.
func (r *reader) repaired(box *sambatch.Box, reason string) error {
	if !r.Strict {
		return nil
	}
	r.repairs[box] = reason
	return r.memory.reserve(entryBytes)
}

// skip lists an entry whose fault is its own, a flat box or an absent image, and returns any other error.
func (r *reader) skip(file string, line int, image string, cause error) (err error) {
	if cause == nil {
		return nil
	}
	var reason string
	if absent := new(absentError); errors.As(cause, &absent) {
		reason = absent.reason
	} else if errors.Is(cause, errFlat) || errors.Is(cause, errUnknown) {
		reason = cause.Error()
	} else {
		return cause
	}
	if err := r.memory.reserve(len(file) + len(image) + len(reason)); err != nil {
		return err
	}
	// The copy keeps no row of the file in memory.
	r.Skipped, err = appendWithin(r.memory, r.Skipped, Skipped{file, line, strings.Clone(image), reason})
	return err
}

// judge refuses a source that matches no image, and with --strict one that has any problem.
func (r *reader) judge() error {
	if len(r.Skipped) > 0 && !r.names.anyFound {
		return fmt.Errorf("none of its entries matches an image; check --images, whose names look like %q\n%v",
			r.names.example(), r.Skipped[0])
	}
	if !r.Strict {
		return nil
	}
	problems, err := r.problems()
	if err != nil || len(problems) == 0 {
		return err
	}
	var list strings.Builder
	for _, problem := range problems {
		line := "\n" + problem.String()
		// The text is copied as it grows, and again by each error that wraps it.
		if err := r.memory.reserve(5 * len(line)); err != nil {
			return err
		}
		list.WriteString(line)
	}
	return fmt.Errorf("--strict refuses these entries (%d); correct them, or leave --strict out to have them repaired or skipped:%s",
		len(problems), list.String())
}

// problems returns the entries that were skipped or repaired, in the order of their files and lines.
func (r *reader) problems() (problems []Skipped, err error) {
	problems = r.Skipped
	for name, img := range r.ByImage {
		for _, object := range img.Objects {
			reason := r.repairs[object.Prompt.Box]
			if reason == "" {
				continue
			}
			if problems, err = appendWithin(r.memory, problems, Skipped{img.File, object.Line, name, reason}); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(problems, func(a, b Skipped) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Image, b.Image))
	})
	return problems, nil
}
