// Package prompts reads prompt files, one source file a format, and matches them with a run's images.
package prompts

import (
	"cmp"
	"fmt"
	"image"

	"github.com/sambatch/sambatch"
)

// Object is one prompt, and what else its file says of it.
type Object struct {
	Prompt sambatch.Prompt
	// Class indexes Set.Classes, or is a bare number where the file names none.
	Class int
	// Fields goes into the COCO output.
	Fields Packed
	// Crowd marks a COCO entry that is passed on, and is no prompt.
	Crowd bool
	Line  int
}

// Image is what a file has for one image.
type Image struct {
	Objects []Object
	// Size is zero unless the file states it. Fractions says that coordinates run from 0 to 1.
	Size      image.Point
	Fractions bool
	// Fields is the entry of a COCO data set.
	Fields Packed
	File   string
	Line   int
}

// Set is a prompt file, or a folder of them.
type Set struct {
	// ByImage is keyed by the run's names for its images.
	ByImage map[string]*Image
	Classes []string
	// COCO holds a data set's other top-level fields, and Unused its images that are not in the run and have no annotation.
	COCO   Fields
	Unused []Packed
	// Results marks a detector's bare list.
	Results bool
	// Warnings are a few sentences for the user, about files that may have been misread.
	Warnings []string
	Skipped  []Skipped
	Counts
	// PeakBytes is about the most memory that reading took, with what it needed only for a while.
	PeakBytes int64
}

// Wanted returns the objects that get a mask. A nil image has none.
func (m *Image) Wanted() (objects []Object) {
	for i := 0; m != nil && i < len(m.Objects); i++ {
		if !m.Objects[i].Crowd {
			objects = append(objects, m.Objects[i])
		}
	}
	return objects
}

// Prompts returns them in pixels, once the image's size is known. A box may overhang the image, but not miss it.
func (m *Image) Prompts(size image.Point) (prompts []sambatch.Prompt, err error) {
	if m != nil && cmp.Or(m.Size, size) != size {
		return nil, fmt.Errorf("%s, line %d, says that it is %d x %d, but it is %d x %d; "+
			"if it has an EXIF orientation, try the other --exif",
			m.File, m.Line, m.Size.X, m.Size.Y, size.X, size.Y)
	}
	width, height := float64(size.X), float64(size.Y)
	for _, object := range m.Wanted() {
		p := object.Prompt
		if m.Fractions {
			p.Box = &sambatch.Box{X0: p.Box.X0 * width, Y0: p.Box.Y0 * height, X1: p.Box.X1 * width, Y1: p.Box.Y1 * height}
		}
		outside := p.Box != nil && (p.Box.X0 >= width || p.Box.Y0 >= height || p.Box.X1 <= 0 || p.Box.Y1 <= 0)
		for _, point := range p.Points {
			outside = outside || point.X < 0 || point.Y < 0 || point.X > width || point.Y > height
		}
		if outside {
			return nil, fmt.Errorf("%s, line %d, has a prompt outside its %d x %d pixels; "+
				"give coordinates for the image at full size", m.File, object.Line, size.X, size.Y)
		}
		prompts = append(prompts, p)
	}
	return prompts, nil
}
