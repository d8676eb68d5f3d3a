package imageio

import (
	"image"
	"slices"
	"sort"
)

// edges divides a range of stored pixels into boxes. Box i runs from edges[i] up to edges[i+1].
type edges []int

// edgesOf divides the upright range from low to high, so that the boxes do not depend on how the file is mirrored.
func edgesOf(low, high, boxes, length int, mirrored bool) edges {
	e := make(edges, boxes+1)
	for i := range e {
		e[i] = low + (i*(high-low)+boxes/2)/boxes
		if mirrored {
			e[i] = length - e[i]
		}
	}
	if mirrored {
		slices.Reverse(e)
	}
	return e
}

func (e edges) boxOf(position int) int { return sort.SearchInts(e, position+1) - 1 }

func (e edges) end() int { return e[len(e)-1] }

// summedRows is how many rows of boxes are summed at a time.
const summedRows = 128

// sumBytes returns the memory that averaging to a width takes beside its picture.
func sumBytes(width int) int64 { return summedRows * 3 * 8 * int64(width) }

// boxSums holds the totals of red, green and blue in a ring of rows of boxes.
type boxSums struct {
	columns, rows edges
	totals        []uint64
}

func (s *boxSums) row(box int) []uint64 {
	width := 3 * (len(s.columns) - 1)
	return s.totals[box%summedRows*width:][:width]
}

// averageTo gives each pixel of a picture the mean of its box. It goes down the image a row of cells at a time.
func (g grid) averageTo(out *Picture, columns, rows edges) (hasData bool, err error) {
	sums := boxSums{columns, rows, make([]uint64, min(summedRows, out.Size.Y)*3*out.Size.X)}
	for top, finished := rows[0], 0; top < rows.end(); {
		bottom := min((top/g.cellSize.Y+1)*g.cellSize.Y, rows[min(finished+summedRows, out.Size.Y)])
		found, err := g.each(image.Rect(columns[0], top, columns.end(), bottom), sums.add)
		if err != nil {
			return false, err
		}
		hasData, top = hasData || found, bottom
		for ; finished < out.Size.Y && rows[finished+1] <= bottom; finished++ {
			sums.finish(finished, out.Row(finished))
		}
	}
	return hasData, nil
}

func (s *boxSums) add(c *cell, part image.Rectangle) {
	firstBox := s.columns.boxOf(part.Min.X)
	for y := part.Min.Y; y < part.Max.Y; y++ {
		totals, levels := s.row(s.rows.boxOf(y)), c.row(part.Min.X, part.Max.X, y)
		for box, left := firstBox, part.Min.X; left < part.Max.X; box++ {
			right := min(s.columns[box+1], part.Max.X)
			red, green, blue := sumOf(levels[(left-part.Min.X)*c.channels:(right-part.Min.X)*c.channels], c.channels)
			total := (*[3]uint64)(totals[3*box:])
			total[0] += red
			total[1] += green
			total[2] += blue
			left = right
		}
	}
}

func sumOf(levels []uint8, channels int) (red, green, blue uint64) {
	if channels == 1 {
		for _, level := range levels {
			red += uint64(level)
		}
		return red, red, red
	}
	for ; len(levels) >= 3; levels = levels[3:] {
		red += uint64(levels[0])
		green += uint64(levels[1])
		blue += uint64(levels[2])
	}
	return red, green, blue
}

// finish turns a row of totals into means, and clears it for another.
func (s *boxSums) finish(box int, means []uint8) {
	totals, height := s.row(box), s.rows[box+1]-s.rows[box]
	for i, total := range totals {
		count := uint64(height * (s.columns[i/3+1] - s.columns[i/3]))
		means[i] = uint8((total + count/2) / count)
	}
	clear(totals)
}
