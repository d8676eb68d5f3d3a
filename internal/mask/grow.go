package mask

import (
	"math"
	"slices"
)

// Grown adds the pixels that are at most the given distance from the mask. A negative distance removes those that are
// so near to its outside. The image's edge is no outside, since the object may go on beyond it.
func (r RLE) Grown(distance int) RLE {
	switch {
	case distance > 0:
		return r.dilated(distance)
	case distance < 0:
		return r.near(1, func(part RLE) RLE { return part.Inverted().dilated(-distance).Inverted() })
	}
	return r
}

// dilated builds each column from the spans within reach of it, each made as much longer as a disc is high there.
func (r RLE) dilated(radius int) RLE {
	spans := r.Spans()
	if len(spans) == 0 {
		return r
	}
	discHeights := make([]int, radius+1)
	for across := range discHeights {
		discHeights[across] = int(math.Sqrt(float64(radius*radius - across*across)))
	}
	var runs runWriter
	var column []Span
	for x := max(spans[0].X-radius, 0); x < r.Width; x++ {
		for len(spans) > 0 && spans[0].X < x-radius {
			spans = spans[1:]
		}
		if len(spans) == 0 {
			break
		}
		column = column[:0]
		for _, s := range spans {
			if s.X > x+radius {
				break
			}
			reach := discHeights[max(s.X-x, x-s.X)]
			column = append(column, Span{x, max(s.Top-reach, 0), min(s.Bottom+reach, r.Height)})
		}
		slices.SortFunc(column, func(a, b Span) int { return a.Top - b.Top })
		for _, s := range column {
			runs.cover(s, r.Height)
		}
	}
	return runs.finish(r.Width, r.Height)
}
