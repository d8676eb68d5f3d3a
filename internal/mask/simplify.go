package mask

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// simplify straightens the staircases of a traced outline.
func simplify(path []image.Point) []image.Point {
	const underAPixel = 0.9
	return douglasPeucker(path, underAPixel, false)
}

// douglasPeucker returns all but the last of the points that it keeps. With toSegment, it measures from a chord and not
// from the chord's whole line, which a wide tolerance needs if it is not to cut off spikes.
func douglasPeucker(path []image.Point, tolerance float64, toSegment bool) (kept []image.Point) {
	tree := newHullTree(path, 0, len(path))
	start, ends := 0, []int{len(path) - 1}
	for len(ends) > 0 {
		end := ends[len(ends)-1]
		search := farthestSearch{path: path, start: start, end: end, found: start, most: tolerance, toSegment: toSegment}
		chord := path[end].Sub(path[start])
		search.length = math.Hypot(float64(chord.X), float64(chord.Y))
		search.in(tree)
		if search.found > start {
			ends = append(ends, search.found)
			continue
		}
		kept = append(kept, path[start])
		start, ends = end, ends[:len(ends)-1]
	}
	return kept
}

// hullTree halves a path again and again, and keeps each part's convex hull. A part's farthest point from any line is
// on its hull, so a search need not read the others. Without that, a comb would be read whole for each of its teeth.
type hullTree struct {
	start, end  int // of the part, whose last point is before end
	hull        []image.Point
	left, right *hullTree
}

func newHullTree(path []image.Point, start, end int) *hullTree {
	const leafPoints = 64
	t := &hullTree{start: start, end: end, hull: path[start:end]}
	if end-start > leafPoints {
		middle := (start + end) / 2
		t.left, t.right = newHullTree(path, start, middle), newHullTree(path, middle, end)
		t.hull = convexHull(slices.Concat(t.left.hull, t.right.hull))
	}
	return t
}

// convexHull is Andrew's monotone chain. It reorders the points.
func convexHull(points []image.Point) (hull []image.Point) {
	slices.SortFunc(points, func(a, b image.Point) int { return cmp.Or(a.X-b.X, a.Y-b.Y) })
	for range 2 { // the lower chain, and then the upper one
		chainStart := len(hull)
		for _, point := range points {
			for n := len(hull); n >= chainStart+2 && cross(hull[n-1].Sub(hull[n-2]), point.Sub(hull[n-2])) <= 0; n-- {
				hull = hull[:n-1]
			}
			hull = append(hull, point)
		}
		slices.Reverse(points)
	}
	return hull
}

func cross(a, b image.Point) int { return a.X*b.Y - a.Y*b.X }

// farthestSearch finds the first of the points between start and end that are farthest from the chord of those two.
type farthestSearch struct {
	path       []image.Point
	start, end int
	length     float64 // the chord's
	toSegment  bool
	found      int
	most       float64
}

func (s *farthestSearch) distance(point image.Point) float64 {
	offset, chord := point.Sub(s.path[s.start]), s.path[s.end].Sub(s.path[s.start])
	along := offset.X*chord.X + offset.Y*chord.Y
	switch {
	case s.length == 0, s.toSegment && along < 0:
		return math.Hypot(float64(offset.X), float64(offset.Y))
	case s.toSegment && along > chord.X*chord.X+chord.Y*chord.Y:
		return math.Hypot(float64(offset.X-chord.X), float64(offset.Y-chord.Y))
	}
	return math.Abs(float64(cross(offset, chord))) / s.length
}

func (s *farthestSearch) isBetter(distance float64, index int) bool {
	return distance > s.most || distance == s.most && index < s.found
}

// reach returns the greatest distance in a part, or 0 if the part is outside the search.
func (s *farthestSearch) reach(t *hullTree) (most float64) {
	if t.end <= s.start || t.start > s.end {
		return 0
	}
	for _, point := range t.hull {
		most = max(most, s.distance(point))
	}
	return most
}

func (s *farthestSearch) in(t *hullTree) {
	switch {
	case t.left == nil:
		for i := max(t.start, s.start); i < min(t.end, s.end); i++ {
			if distance := s.distance(s.path[i]); s.isBetter(distance, i) {
				s.found, s.most = i, distance
			}
		}
	case s.end <= t.left.end:
		s.in(t.left)
	case s.start >= t.right.start:
		s.in(t.right)
	default:
		// The half that reaches farther comes first, since it mostly rules out the other.
		first, second := t.left, t.right
		firstReach, secondReach := s.reach(first), s.reach(second)
		if secondReach > firstReach {
			first, second = second, first
			firstReach, secondReach = secondReach, firstReach
		}
		if s.isBetter(firstReach, first.start) {
			s.in(first)
		}
		if s.isBetter(secondReach, second.start) {
			s.in(second)
		}
	}
}
