package mask

import "image"

// Shape is a polygon as maps have it: an outline, and then its holes. A ring does not repeat its first point.
// The outline's signed area is positive, and that of a hole negative.
type Shape [][]image.Point

// Shapes returns the mask as a multi-polygon that is valid by the rules of OGC's Simple Features. With a tolerance of
// 0 it follows the pixels' edges exactly, and otherwise it strays by at most that many pixels.
//
// The inside of a valid polygon is connected, so pixels that touch only at a corner are separate shapes.
func (r RLE) Shapes(tolerance float64) (shapes []Shape) {
	spans := r.Spans()
	for _, part := range groupSpans(spans, firstsOfGroups(spans, false)) {
		shapes = append(shapes, ringsOf(part))
	}
	if tolerance > 0 {
		simplifyShapes(shapes, tolerance)
	}
	return shapes
}

// A part's horizontal edges are numbered: 2i is the top of span i, and runs right; 2i+1 is its bottom, and runs left.

func isTop(edge int) bool { return edge%2 == 0 }

func endsOfEdge(spans []Span, edge int) (from, to image.Point) {
	s := spans[edge/2]
	if isTop(edge) {
		return image.Pt(s.X, s.Top), image.Pt(s.X+1, s.Top)
	}
	return image.Pt(s.X+1, s.Bottom), image.Pt(s.X, s.Bottom)
}

// ringsOf takes the spans of pixels that are connected by their sides. The top of the first is on the outline.
func ringsOf(spans []Span) (rings Shape) {
	next, isDone := linkEdges(spans), make([]bool, 2*len(spans))
	for first := range next {
		var corners []image.Point
		for edge := first; !isDone[edge]; edge = next[edge] {
			isDone[edge] = true
			_, end := endsOfEdge(spans, edge)
			if start, _ := endsOfEdge(spans, next[edge]); start != end {
				corners = append(corners, end, start)
			}
		}
		if corners != nil {
			rings = append(rings, corners)
		}
	}
	return rings
}

// linkEdges returns the edge that follows each one. Going down the line between two columns, the edges that touch it
// pair up in turn, and the boundary runs along the line from one of a pair to the other.
//
// Where two pixels meet at a corner, the top edge is taken first. That keeps the empty pixels on either side in rings
// of their own, so that no ring touches itself.
func linkEdges(spans []Span) (next []int) {
	next = make([]int, 2*len(spans))
	order := func(edge int) int {
		from, _ := endsOfEdge(spans, edge)
		return 2*from.Y + edge%2
	}
	// The edges of the column left of the line are those from left up to middle, and the right one's go on up to end.
	left, middle := 0, 0
	for x := spans[0].X; left < len(next); x++ {
		end := middle
		for end < len(next) && spans[end/2].X == x {
			end += 2
		}
		right := middle
		take := func() (edge int, arrives bool) {
			if right == end || left < middle && order(left) <= order(right) {
				left++
				return left - 1, isTop(left - 1)
			}
			right++
			return right - 1, !isTop(right - 1)
		}
		for left < middle || right < end {
			upper, arrives := take()
			lower, _ := take()
			if arrives {
				next[upper] = lower
			} else {
				next[lower] = upper
			}
		}
		middle = end
	}
	return next
}
