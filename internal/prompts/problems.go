package prompts

import (
	"errors"
	"fmt"
	"math"

	"github.com/sambatch/sambatch"
)

// Skipped is an entry that gives no mask.
type Skipped struct {
	File string
	Line int
	// Image is the name as the file has it.
	Image  string
	Reason string
}

// Counts says how many entries were not taken as they stood.
type Counts struct {
	SwappedCorners, Crowds, StrayFiles int
	// Notes counts anything else by a phrase that follows the number, such as "rotated boxes, taken by their bounds".
	Notes map[string]int
}

var errFlat = errors.New("has no area")

// box puts the corners in order.
func (r *reader) box(left, top, right, bottom float64) (*sambatch.Box, error) {
	if !(right > left && bottom > top) || math.IsInf(right-left+bottom-top, 0) {
		return nil, fmt.Errorf("the box from (%g, %g) to (%g, %g) %w; "+
			"check which numbers are corners and which are sizes", left, top, right, bottom, errFlat)
	}
	return &sambatch.Box{X0: left, Y0: top, X1: right, Y1: bottom}, nil
}

// skip lists an entry whose fault is its own, a flat box or an absent image, and returns any other error.
func (r *reader) skip(file string, line int, image string, cause error) error {
	if !errors.Is(cause, errFlat) && !errors.Is(cause, errUnknown) {
		return cause
	}
	r.Skipped = append(r.Skipped, Skipped{file, line, image, cause.Error()})
	return nil
}

// note counts an entry for the summary.
func (r *reader) note(phrase string) {
	if r.Notes == nil {
		r.Notes = map[string]int{}
	}
	r.Notes[phrase]++
}
