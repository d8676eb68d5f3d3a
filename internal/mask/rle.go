// Package mask turns maps of logits into run-length masks, and suppresses duplicates.
package mask

import (
	"image"
	"math"
)

// RLE is a binary mask as COCO stores it: runs down each column in turn, starting with a run of zeros.
type RLE struct {
	Width, Height int
	Counts        []int64
}

// eachRun calls visit with the column-major index of each run of ones, and of the pixel after it.
// Counts may be a caller's own, so it stops at a negative one, and at the end of an image whose size is known.
func (r RLE) eachRun(visit func(start, end int64)) {
	pixels := int64(math.MaxInt64)
	if r.Width > 0 && r.Height > 0 && int64(r.Width) <= pixels/int64(r.Height) {
		pixels = int64(r.Width) * int64(r.Height)
	}
	var position int64
	for i, count := range r.Counts {
		if count < 0 {
			return
		}
		count = min(count, pixels-position)
		if i%2 == 1 && count > 0 {
			visit(position, position+count)
		}
		position += count
	}
}

// EachSpan calls visit for each vertical span of the mask, from top up to but not including bottom.
func (r RLE) EachSpan(visit func(x, top, bottom int)) {
	height := int64(r.Height)
	if height < 1 {
		return
	}
	r.eachRun(func(start, end int64) {
		for x := start / height; x*height < end; x++ {
			visit(int(x), int(max(start-x*height, 0)), int(min(end-x*height, height)))
		}
	})
}

// Area returns the number of pixels in the mask.
func (r RLE) Area() (area int64) {
	r.eachRun(func(start, end int64) { area += end - start })
	return area
}

// Overlap counts the pixels that are in both of two masks of one image, and those that are in either.
func Overlap(a, b RLE) (shared, either int64) {
	var runs [][2]int64
	b.eachRun(func(start, end int64) { runs = append(runs, [2]int64{start, end}) })
	a.eachRun(func(start, end int64) {
		for len(runs) > 0 && runs[0][1] <= start {
			runs = runs[1:]
		}
		for i := 0; i < len(runs) && runs[i][0] < end; i++ {
			shared += min(end, runs[i][1]) - max(start, runs[i][0])
		}
	})
	return shared, a.Area() + b.Area() - shared
}

// Bounds returns the smallest rectangle that holds the mask; for an empty mask, the zero rectangle.
func (r RLE) Bounds() (bounds image.Rectangle) {
	height := int64(r.Height)
	if height < 1 {
		return bounds
	}
	r.eachRun(func(start, end int64) {
		left, right := start/height, (end-1)/height
		top, bottom := start%height, (end-1)%height
		if left < right {
			top, bottom = 0, height-1 // the run leaves one column at the bottom, and enters the next at the top
		}
		bounds = bounds.Union(image.Rect(int(left), int(top), int(right+1), int(bottom+1)))
	})
	return bounds
}

// String returns the counts in COCO's string form: five bits to a character, low bits first, and
// from the fourth count on as the difference from the count two back.
func (r RLE) String() string {
	const more, sign = 0x20, 0x10
	text := make([]byte, 0, 2*len(r.Counts))
	for i, value := range r.Counts {
		if i > 2 {
			value -= r.Counts[i-2]
		}
		for last := false; !last; {
			digit := byte(value & 0x1f)
			value >>= 5
			if last = value == 0 && digit&sign == 0 || value == -1 && digit&sign != 0; !last {
				digit |= more
			}
			text = append(text, '0'+digit)
		}
	}
	return string(text)
}

// Parse reads counts in COCO's string form, and reports whether they cover the given size exactly.
func Parse(text string, width, height int) (RLE, bool) {
	counts, isWhole := appendCounts(nil, []byte(text), int64(width)*int64(height))
	return RLE{width, height, counts}, isWhole
}

// appendCounts takes an empty slice, and the number of pixels that are left to cover.
func appendCounts(counts []int64, text []byte, left int64) (_ []int64, isWhole bool) {
	var value int64
	shift := 0
	for _, character := range text {
		digit := character - '0'
		if digit >= 0x40 || shift > 55 {
			return counts, false
		}
		value |= int64(digit&0x1f) << shift
		if shift += 5; digit&0x20 != 0 {
			continue
		}
		value = value << (64 - shift) >> (64 - shift)
		if n := len(counts); n > 2 {
			value += counts[n-2]
		}
		if value < 0 || value > left {
			return counts, false
		}
		counts, left = append(counts, value), left-value
		value, shift = 0, 0
	}
	return counts, shift == 0 && left == 0
}

// runWriter builds counts from spans of ones, given in column-major order.
type runWriter struct {
	counts []int64
	end    int64
}

func (w *runWriter) set(start, end int64) {
	if last := len(w.counts) - 1; last >= 0 && start == w.end {
		w.counts[last] += end - start
	} else {
		w.counts = append(w.counts, start-w.end, end-start)
	}
	w.end = end
}

// cover adds a span that may be empty, or overlap the one before it.
func (w *runWriter) cover(s Span, height int) {
	column := int64(s.X) * int64(height)
	if start, end := max(column+int64(s.Top), w.end), column+int64(s.Bottom); start < end {
		w.set(start, end)
	}
}

func (w *runWriter) finish(width, height int) RLE {
	if rest := int64(width)*int64(height) - w.end; rest > 0 {
		w.counts = append(w.counts, rest)
	}
	return RLE{width, height, w.counts}
}
