package mask

import (
	"slices"
	"sort"
)

// Claims shares out an image's pixels, each to the first mask that asks for it.
type Claims struct {
	// columns holds the spans that are taken, from the top. They neither overlap nor touch.
	columns map[int][]interval
}

// interval is a span whose column is known.
type interval struct{ top, bottom int }

// Take returns the part of a mask that no earlier one has taken.
func (c *Claims) Take(r RLE) RLE {
	if c.columns == nil {
		c.columns = map[int][]interval{}
	}
	var free runWriter
	r.EachSpan(func(x, top, bottom int) {
		taken := c.columns[x]
		first := sort.Search(len(taken), func(i int) bool { return taken[i].bottom >= top })
		joined, end := interval{top, bottom}, first
		for ; end < len(taken) && taken[end].top <= bottom; end++ {
			free.cover(Span{x, top, taken[end].top}, r.Height)
			top = max(top, taken[end].bottom)
			joined = interval{min(joined.top, taken[end].top), max(joined.bottom, taken[end].bottom)}
		}
		free.cover(Span{x, top, bottom}, r.Height)
		c.columns[x] = slices.Replace(taken, first, end, joined)
	})
	return free.finish(r.Width, r.Height)
}
