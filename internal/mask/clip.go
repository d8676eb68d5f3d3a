package mask

import "image"

// Clipped returns the mask's pixels that are inside a rectangle.
func (r RLE) Clipped(to image.Rectangle) RLE {
	return r.Cropped(to).PlacedAt(to.Intersect(image.Rectangle{Max: r.size()}).Min, r.size())
}

// Cropped returns a part of the image as a mask of its own, which PlacedAt puts back. Work on that part then costs
// nothing for the rest of the image.
func (r RLE) Cropped(to image.Rectangle) RLE {
	to = to.Intersect(image.Rectangle{Max: r.size()})
	var runs runWriter
	r.EachSpan(func(x, top, bottom int) {
		top, bottom = max(top, to.Min.Y), min(bottom, to.Max.Y)
		if x >= to.Min.X && x < to.Max.X && top < bottom {
			column := int64(x-to.Min.X)*int64(to.Dy()) - int64(to.Min.Y)
			runs.set(column+int64(top), column+int64(bottom))
		}
	})
	return runs.finish(to.Dx(), to.Dy())
}

// near applies a change to the mask's bounds and a margin around them.
func (r RLE) near(margin int, change func(RLE) RLE) RLE {
	bounds := r.Bounds()
	if bounds.Empty() {
		return r
	}
	window := bounds.Inset(-margin).Intersect(image.Rectangle{Max: r.size()})
	return change(r.Cropped(window)).PlacedAt(window.Min, r.size())
}
