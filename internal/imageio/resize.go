package imageio

import (
	"image"
	"math"
)

// Pillow filters 8-bit images in fixed point with this many fractional bits, one axis after
// the other, and rounds to 8 bits in between. The same steps give the same bytes.
const fractionBits = 22

// Fit returns the size that SAM gives an image: the long side becomes longSide.
func Fit(size image.Point, longSide int) image.Point {
	scale := float64(longSide) / float64(max(size.X, size.Y))
	side := func(length int) int { return max(1, int(float64(float64(length)*scale)+0.5)) }
	return image.Pt(side(size.X), side(size.Y))
}

// window holds the weights of the sources of one output pixel.
type window struct {
	first   int
	weights []int32
}

// triangleWindows widens the filter when shrinking, which is what antialiases.
func triangleWindows(from, to int) []window {
	scale := float64(from) / float64(to)
	support := max(scale, 1)
	windows := make([]window, to)
	var heights []float64
	for i := range windows {
		// The conversions keep the compiler from fusing a multiply and an add, which would round differently.
		centre := float64((float64(i) + 0.5) * scale)
		first, end := max(int(centre-support+0.5), 0), min(int(centre+support+0.5), from)
		heights = heights[:0]
		var total float64
		for source := first; source < end; source++ {
			height := max(0, 1-math.Abs(float64((float64(source)-centre+0.5)*(1/support))))
			heights, total = append(heights, height), total+height
		}
		windows[i] = window{first, make([]int32, len(heights))}
		for j, height := range heights {
			windows[i].weights[j] = int32(0.5 + height/total*(1<<fractionBits))
		}
	}
	return windows
}

func toLevel(sum int32) uint8 { return uint8(min((sum+1<<(fractionBits-1))>>fractionBits, 255)) }

// Resize applies Pillow's antialiased bilinear filter, bit for bit.
func Resize(img image.Image, size image.Point) *Picture {
	if picture, ok := img.(*Picture); ok && picture.Size == size {
		return picture
	}
	// Pillow 13 filters down first when an image loses over twice as many rows as columns.
	if lost := img.Bounds().Size().Sub(size); lost.Y > max(2*lost.X, 0) {
		img = acrossThenDown(img, image.Pt(img.Bounds().Dx(), size.Y))
	}
	return acrossThenDown(img, size)
}

func acrossThenDown(img image.Image, size image.Point) *Picture {
	from := img.Bounds().Size()
	narrow, row := newPicture(image.Pt(size.X, from.Y)), make([]uint8, 3*from.X)
	across := triangleWindows(from.X, size.X)
	for y := range from.Y {
		readRow(row, img, y)
		filterAcross(narrow.Row(y), row, across)
	}
	if from.Y == size.Y {
		return narrow
	}

	out, sums := newPicture(size), make([]int32, 3*size.X)
	for y, w := range triangleWindows(from.Y, size.Y) {
		clear(sums)
		for i, weight := range w.weights {
			for x, level := range narrow.Row(w.first + i)[:len(sums)] {
				sums[x] += int32(level) * weight
			}
		}
		for x, line := 0, out.Row(y); x < len(sums); x++ {
			line[x] = toLevel(sums[x])
		}
	}
	return out
}

func filterAcross(dst, src []uint8, windows []window) {
	for x, w := range windows {
		var r, g, b int32
		pixels := src[3*w.first:]
		for i, weight := range w.weights {
			pixel := pixels[3*i : 3*i+3]
			r += int32(pixel[0]) * weight
			g += int32(pixel[1]) * weight
			b += int32(pixel[2]) * weight
		}
		dst[3*x], dst[3*x+1], dst[3*x+2] = toLevel(r), toLevel(g), toLevel(b)
	}
}
