package output

import (
	"image"

	"github.com/sambatch/sambatch/internal/mask"
)

// softMask gives a part of a mask a smooth edge.
type softMask struct {
	// inside has a 1 for each pixel of the mask, row by row, in the part and a margin of one pixel round it.
	inside []uint8
	stride int
}

// newSoftMask has the mask go on beyond the image, so that an object stays opaque where the image cuts it off.
func newSoftMask(m mask.RLE, part image.Rectangle) softMask {
	window := part.Inset(-1)
	s := softMask{make([]uint8, window.Dx()*window.Dy()), window.Dx()}
	m.EachSpan(func(x, top, bottom int) {
		left, right := beyondEnds(x, x+1, m.Width)
		top, bottom = beyondEnds(top, bottom, m.Height)
		span := image.Rect(left, top, right, bottom).Intersect(window).Sub(window.Min)
		for column := span.Min.X; column < span.Max.X; column++ {
			for row := span.Min.Y; row < span.Max.Y; row++ {
				s.inside[row*s.stride+column] = 1
			}
		}
	})
	return s
}

// beyondEnds lengthens a range by one at each end of an axis that it touches.
func beyondEnds(low, high, length int) (int, int) {
	if low == 0 {
		low--
	}
	if high == length {
		high++
	}
	return low, high
}

// alpha is a weighted mean of the 3 x 3 pixels round one of the part. It is at least 128 on the mask and less off it,
// so that a thin line does not fade away, and a threshold gives the mask back.
func (s softMask) alpha(x, y int) uint8 {
	const half, allWeights = 128, 16
	centre := (y+1)*s.stride + x + 1
	across := func(at int) int { return int(s.inside[at-1] + 2*s.inside[at] + s.inside[at+1]) }
	weight := across(centre-s.stride) + 2*across(centre) + across(centre+s.stride)
	mean := uint8((255*weight + allWeights/2) / allWeights)
	if s.inside[centre] == 1 {
		return max(mean, half)
	}
	return min(mean, half-1)
}
