package mask

import "image"

// EachScaledSpan visits the spans of the mask at another size, where each pixel shows the one under its centre.
// A span may be empty.
func (r RLE) EachScaledSpan(size image.Point, visit func(x, top, bottom int)) {
	first := func(position, from, to int) int { return (2*position*to + from - 1) / (2 * from) }
	r.EachSpan(func(column, top, bottom int) {
		top, bottom = first(top, r.Height, size.Y), first(bottom, r.Height, size.Y)
		for x := first(column, r.Width, size.X); x < first(column+1, r.Width, size.X); x++ {
			visit(x, top, bottom)
		}
	})
}
