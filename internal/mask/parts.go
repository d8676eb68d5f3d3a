package mask

import "image"

// PartCounter gives Measure's bounds and parts for masks by the million, since it keeps its buffers.
type PartCounter struct {
	counts []int64
	// left holds the spans of the column before x, and here those of x. Their numbers index parents.
	left, here []numberedSpan
	parents    []int
	x, parts   int
}

type numberedSpan struct{ top, bottom, number int }

// Count takes counts in COCO's string form, and reports whether they cover the given size exactly.
func (c *PartCounter) Count(text []byte, width, height int) (bounds image.Rectangle, parts int, isWhole bool) {
	c.counts, isWhole = appendCounts(c.counts[:0], text, int64(width)*int64(height))
	if !isWhole || height < 1 {
		return bounds, 0, false
	}
	c.left, c.here, c.parents, c.x, c.parts = c.left[:0], c.here[:0], c.parents[:0], 0, 0
	var x, y, rows int64 = 0, 0, int64(height)
	first, top, bottom := -1, height, 0
	for i := 1; i < len(c.counts); i += 2 {
		// Most gaps end in the next column, which spares a division.
		if y += c.counts[i-1]; y >= 2*rows {
			x, y = x+y/rows, y%rows
		}
		for length := c.counts[i]; length > 0; {
			if y >= rows {
				x, y = x+1, y-rows
			}
			if first < 0 {
				first = int(x)
			}
			end := min(y+length, rows)
			c.add(int(x), int(y), int(end))
			top, bottom = min(top, int(y)), max(bottom, int(end))
			y, length = end, length-(end-y)
		}
	}
	if first < 0 {
		return bounds, 0, true
	}
	c.joinColumns()
	return image.Rect(first, top, c.x+1, bottom), c.parts, true
}

func (c *PartCounter) add(x, top, bottom int) {
	if x != c.x {
		c.joinColumns()
		c.left, c.here = c.here, c.left[:0]
		if x > c.x+1 {
			c.left = c.left[:0]
		}
		c.x = x
	}
	if last := len(c.here) - 1; last >= 0 && c.here[last].bottom == top {
		c.here[last].bottom = bottom // a count of zero has split it
		return
	}
	c.here = append(c.here, numberedSpan{top: top, bottom: bottom})
}

// joinColumns gives each span of this column the part of those that it touches, or a new one.
func (c *PartCounter) joinColumns() {
	left := c.left
	for i := range c.here {
		s := &c.here[i]
		for len(left) > 0 && left[0].bottom < s.top {
			left = left[1:]
		}
		s.number = -1
		for j := 0; j < len(left) && left[j].top <= s.bottom; j++ {
			switch other := c.root(left[j].number); {
			case s.number < 0:
				s.number = other
			case other != s.number:
				c.parents[other] = s.number
				c.parts--
			}
		}
		if s.number < 0 {
			s.number = len(c.parents)
			c.parents = append(c.parents, s.number)
			c.parts++
		}
	}
}

func (c *PartCounter) root(i int) int {
	for c.parents[i] != i {
		c.parents[i] = c.parents[c.parents[i]]
		i = c.parents[i]
	}
	return i
}
