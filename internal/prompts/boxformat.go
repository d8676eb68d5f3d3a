package prompts

import (
	"fmt"

	"github.com/sambatch/sambatch"
)

// These are the values of --box-format.
const (
	corners       = "xyxy"
	cornerAndSize = "xywh"
	centreAndSize = "cxcywh"
)

// boxIn reads four numbers in a format, which is corners if it is empty.
func (r *reader) boxIn(format string, values [4]float64) (*sambatch.Box, error) {
	x, y, width, height := values[0], values[1], values[2], values[3]
	switch format {
	case cornerAndSize:
		return r.box(x, y, x+width, y+height)
	case centreAndSize:
		return r.box(x-width/2, y-height/2, x+width/2, y+height/2)
	}
	return r.box(values[0], values[1], values[2], values[3])
}

// supposedCorners counts the boxes that were taken as corners for want of names, and those of them that were swapped.
type supposedCorners struct{ boxes, swapped int }

// unnamedBox reads four numbers that are corners unless --box-format says otherwise.
func (r *reader) unnamedBox(values [4]float64) (*sambatch.Box, error) {
	if r.BoxFormat == "" {
		r.supposed.boxes++
		if values[2] < values[0] || values[3] < values[1] {
			r.supposed.swapped++
		}
	}
	return r.boxIn(r.BoxFormat, values)
}

// checkCorners refuses to repair so many boxes that their last two numbers are more likely a width and a height.
func (r *reader) checkCorners() error {
	if s := r.supposed; s.swapped > 1 && s.swapped*5 > s.boxes {
		return fmt.Errorf("%d of its %d boxes end before they start, so their last two numbers may be sizes; "+
			"give --box-format xywh or cxcywh if they are, or xyxy if they are corners", s.swapped, s.boxes)
	}
	return nil
}
