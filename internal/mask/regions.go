package mask

import (
	"image"
	"slices"
)

// Span is the pixels of column X from Top up to but not including Bottom.
type Span struct{ X, Top, Bottom int }

// Spans lists the mask, column by column.
func (r RLE) Spans() (spans []Span) {
	r.EachSpan(func(x, top, bottom int) { spans = append(spans, Span{x, top, bottom}) })
	return spans
}

// FromSpans returns the union of spans in any order, which it sorts.
func FromSpans(size image.Point, spans []Span) RLE {
	start := func(s Span) int64 { return int64(s.X)*int64(size.Y) + int64(s.Top) }
	slices.SortFunc(spans, func(a, b Span) int { return int(start(a) - start(b)) })
	var runs runWriter
	for _, s := range spans {
		runs.cover(s, size.Y)
	}
	return runs.finish(size.X, size.Y)
}

func (r RLE) size() image.Point { return image.Pt(r.Width, r.Height) }

// PlacedAt returns the mask of a crop as a mask of the whole image.
func (r RLE) PlacedAt(corner, size image.Point) RLE {
	spans := r.Spans()
	for i, s := range spans {
		spans[i] = Span{s.X + corner.X, s.Top + corner.Y, s.Bottom + corner.Y}
	}
	return FromSpans(size, spans)
}

// Inverted returns the pixels that are not in the mask.
func (r RLE) Inverted() RLE {
	if len(r.Counts) > 0 && r.Counts[0] == 0 {
		return RLE{r.Width, r.Height, r.Counts[1:]}
	}
	return RLE{r.Width, r.Height, append([]int64{0}, r.Counts...)}
}

// Regions splits the mask into parts whose pixels touch by a side or a corner.
func (r RLE) Regions() (regions [][]Span) {
	spans := r.Spans()
	return groupSpans(spans, firstsOfParts(spans))
}

// groupSpans takes, for each span, the index of the first span of its group.
func groupSpans(spans []Span, firsts []int) (regions [][]Span) {
	numbers := map[int]int{}
	for i, first := range firsts {
		if first == i {
			numbers[i], regions = len(regions), append(regions, nil)
		}
		regions[numbers[first]] = append(regions[numbers[first]], spans[i])
	}
	return regions
}

// firstsOfParts returns, for each span, the index of the first span of its part.
func firstsOfParts(spans []Span) []int { return firstsOfGroups(spans, true) }

// firstsOfGroups is firstsOfParts with a choice of whether pixels that touch only at a corner belong together.
func firstsOfGroups(spans []Span, cornersJoin bool) []int {
	sharedRows := 1
	if cornersJoin {
		sharedRows = 0
	}
	parents := make([]int, len(spans))
	root := func(i int) int {
		for parents[i] != i {
			parents[i], i = parents[parents[i]], parents[i]
		}
		return i
	}
	left := 0
	for i, s := range spans {
		parents[i] = i
		for spans[left].X < s.X-1 || spans[left].X < s.X && spans[left].Bottom < s.Top+sharedRows {
			left++
		}
		for j := left; spans[j].X < s.X && spans[j].Top+sharedRows <= s.Bottom; j++ {
			parents[max(root(i), root(j))] = min(root(i), root(j))
		}
	}
	for i := range parents {
		parents[i] = root(i)
	}
	return parents
}

// AreaOf counts the pixels in spans.
func AreaOf(spans []Span) (pixels int64) {
	for _, s := range spans {
		pixels += int64(s.Bottom - s.Top)
	}
	return pixels
}

// Threshold returns the mask of the logits that are over zero, in a square map.
func Threshold(logits []float32, side int) RLE {
	var runs runWriter
	for x := range side {
		for y := range side {
			if place := int64(x*side + y); logits[y*side+x] > 0 {
				runs.set(place, place+1)
			}
		}
	}
	return runs.finish(side, side)
}
