// Package prompts reads prompt files, one source file a format, and matches them with a run's images.
package prompts

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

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
	// Fractions says that its coordinates run from 0 to 1, in a format that could have pixels too.
	Fractions bool
	Line      int
}

// Image is what a file has for one image.
type Image struct {
	Objects []Object
	// Size is zero unless the file states it. Fractions says that coordinates run from 0 to 1.
	Size      image.Point
	Fractions bool
	// Fields is the entry of a COCO data set.
	Fields Packed
	// Origin is set if the entry is from one of several COCO data sets.
	Origin *Origin
	File   string
	Line   int
	// strict has a point just outside the image fail it.
	strict bool
}

// Set is a prompt file, or a folder of them.
type Set struct {
	// ByImage is keyed by the run's names for its images. Several names may share one entry.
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
// A point just outside is moved onto the edge.
func (m *Image) Prompts(size image.Point) (prompts []sambatch.Prompt, err error) {
	if m != nil && cmp.Or(m.Size, size) != size {
		return nil, fmt.Errorf("%s, line %d, says that it is %d x %d, but it is %d x %d; "+
			"if it has an EXIF orientation, try the other --exif",
			m.File, m.Line, m.Size.X, m.Size.Y, size.X, size.Y)
	}
	for _, object := range m.Wanted() {
		p := m.inPixels(object, size)
		moved, isNear := moveInside(p.Points, size)
		if !isNear || moved > 0 && m.strict || misses(p.Box, size) {
			return nil, fmt.Errorf("%s, line %d, has a prompt outside its %d x %d pixels; "+
				"give coordinates for the image at full size", m.File, object.Line, size.X, size.Y)
		}
		prompts = append(prompts, p)
	}
	return prompts, nil
}

// Outside counts the points that Prompts moves onto the image's edge, and the boxes that overhang it.
func (m *Image) Outside(size image.Point) (points, boxes int) {
	// Less than this comes from rounding.
	const slack = 0.5
	for _, object := range m.Wanted() {
		p := m.inPixels(object, size)
		moved, _ := moveInside(p.Points, size)
		points += moved
		if b := p.Box; b != nil && max(-b.X0, -b.Y0, b.X1-float64(size.X), b.Y1-float64(size.Y)) > slack {
			boxes++
		}
	}
	return points, boxes
}

// inPixels returns a prompt whose points may be changed.
func (m *Image) inPixels(object Object, size image.Point) sambatch.Prompt {
	p := object.Prompt
	p.Points = slices.Clone(p.Points)
	if !m.Fractions && !object.Fractions {
		return p
	}
	width, height := float64(size.X), float64(size.Y)
	if p.Box != nil {
		p.Box = &sambatch.Box{X0: p.Box.X0 * width, Y0: p.Box.Y0 * height, X1: p.Box.X1 * width, Y1: p.Box.Y1 * height}
	}
	for i := range p.Points {
		p.Points[i].X *= width
		p.Points[i].Y *= height
	}
	return p
}

func misses(box *sambatch.Box, size image.Point) bool {
	return box != nil && (box.X0 >= float64(size.X) || box.Y0 >= float64(size.Y) || box.X1 <= 0 || box.Y1 <= 0)
}

// moveInside puts points onto the edge, and reports whether all were within 2 pixels or 1% of it.
func moveInside(points []sambatch.Point, size image.Point) (moved int, isNear bool) {
	isNear = true
	clamp := func(value float64, length int) float64 {
		inside := min(max(value, 0), float64(length))
		isNear = isNear && math.Abs(value-inside) <= max(2, float64(length)/100)
		return inside
	}
	for i, point := range points {
		points[i].X, points[i].Y = clamp(point.X, size.X), clamp(point.Y, size.Y)
		if points[i] != point {
			moved++
		}
	}
	return moved, isNear
}
