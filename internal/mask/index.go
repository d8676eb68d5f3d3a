package mask

import (
	"image"
	"sort"
)

// Index finds a mask's pixels by number or by place, without rescanning it.
type Index struct {
	spans  []Span
	before []int64 // the pixels in all earlier spans, and then in all
}

// NewIndex takes spans in column order.
func NewIndex(spans []Span) *Index {
	index := &Index{spans, make([]int64, len(spans)+1)}
	for i, s := range spans {
		index.before[i+1] = index.before[i] + int64(s.Bottom-s.Top)
	}
	return index
}

// Area returns the number of pixels.
func (x *Index) Area() int64 { return x.before[len(x.spans)] }

// Pixel returns the one with the given number, counting from 0.
func (x *Index) Pixel(number int64) image.Point {
	i := sort.Search(len(x.spans), func(i int) bool { return x.before[i+1] > number })
	return image.Pt(x.spans[i].X, x.spans[i].Top+int(number-x.before[i]))
}

// Has reports whether a pixel is in the mask.
func (x *Index) Has(p image.Point) bool {
	i := sort.Search(len(x.spans), func(i int) bool { return x.spans[i].X > p.X || x.spans[i].X == p.X && x.spans[i].Bottom > p.Y })
	return i < len(x.spans) && x.spans[i].X == p.X && x.spans[i].Top <= p.Y
}
