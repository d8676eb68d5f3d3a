package mask

import "image"

// Measures describe a mask's shape, in pixels. Those of an empty mask are all zero.
type Measures struct {
	Area   int64
	Bounds image.Rectangle
	// CentroidX and CentroidY are the mean of the pixels' centres. The top left pixel's is (0.5, 0.5).
	CentroidX, CentroidY float64
	// Parts counts the groups of pixels that touch by a side or a corner.
	Parts int
}

// Measure takes time and memory in proportion to the mask's outline, whatever the image's size.
func (r RLE) Measure() Measures {
	spans := r.wholeSpans()
	m := Measures{Area: AreaOf(spans), Bounds: r.Bounds()}
	if m.Area == 0 {
		return Measures{}
	}
	var sumX, sumY float64
	for i, first := range firstsOfParts(spans) {
		s := spans[i]
		pixels := float64(s.Bottom - s.Top)
		// The conversions keep the compiler from fusing a multiply and an add, so that all processors agree.
		sumX += float64(pixels * (float64(s.X) + 0.5))
		sumY += float64(pixels * float64(s.Top+s.Bottom) / 2)
		if first == i {
			m.Parts++
		}
	}
	m.CentroidX, m.CentroidY = sumX/float64(m.Area), sumY/float64(m.Area)
	return m
}

// wholeSpans joins the spans that a count of zero has split, as another program's run lengths may have.
func (r RLE) wholeSpans() []Span {
	spans := make([]Span, 0, len(r.Counts)/2)
	r.EachSpan(func(x, top, bottom int) {
		if last := len(spans) - 1; last >= 0 && spans[last].X == x && spans[last].Bottom == top {
			spans[last].Bottom = bottom
			return
		}
		spans = append(spans, Span{x, top, bottom})
	})
	return spans
}

// BoxIoU returns the area that the mask's bounds share with a box, over the area that is in either.
func (m Measures) BoxIoU(left, top, right, bottom float64) float64 {
	b := m.Bounds
	width := min(right, float64(b.Max.X)) - max(left, float64(b.Min.X))
	height := min(bottom, float64(b.Max.Y)) - max(top, float64(b.Min.Y))
	if width <= 0 || height <= 0 {
		return 0
	}
	shared := width * height
	return shared / ((right-left)*(bottom-top) + float64(b.Dx())*float64(b.Dy()) - shared)
}
