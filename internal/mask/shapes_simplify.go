package mask

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// shapeSimplifier drops corners without making rings cross, collapse or change sides. Douglas and Peucker's method
// proposes chords. One is taken only if the convex hull of the path that it replaces holds no other corner of the mask,
// since a chord can then sweep over nothing.
type shapeSimplifier struct {
	tolerance float64
	// corners has those of all rings, by column and then by row. One that two rings share is there twice.
	corners []image.Point
	// sides has every side and chord, since two with the same ends would lie on each other.
	sides map[[2]image.Point]bool
}

func byColumn(a, b image.Point) int { return cmp.Or(a.X-b.X, a.Y-b.Y) }

func sideBetween(a, b image.Point) [2]image.Point {
	if byColumn(a, b) > 0 {
		return [2]image.Point{b, a}
	}
	return [2]image.Point{a, b}
}

func simplifyShapes(shapes []Shape, tolerance float64) {
	s := &shapeSimplifier{tolerance: tolerance, sides: map[[2]image.Point]bool{}}
	for _, shape := range shapes {
		for _, corners := range shape {
			s.corners = append(s.corners, corners...)
			for i, corner := range corners {
				s.sides[sideBetween(corner, corners[(i+1)%len(corners)])] = true
			}
		}
	}
	slices.SortFunc(s.corners, byColumn)
	for _, shape := range shapes {
		for i, corners := range shape {
			shape[i] = s.appendSimple(nil, slices.Concat(corners, corners[:1]))
		}
	}
}

// appendSimple adds the points to keep of a path, but for its last.
func (s *shapeSimplifier) appendSimple(kept, path []image.Point) []image.Point {
	proposed := append(douglasPeucker(path, s.tolerance, true), path[len(path)-1])
	for _, end := range proposed[1:] {
		length := 1 + slices.Index(path[1:], end)
		piece := path[:length+1]
		path = path[length:]
		if length == 1 || s.takeChord(piece) {
			kept = append(kept, piece[0])
			continue
		}
		kept = s.appendSimple(kept, piece[:length/2+1])
		kept = s.appendSimple(kept, piece[length/2:])
	}
	return kept
}

// takeChord reports whether a straight line may replace the path, and if so records it.
func (s *shapeSimplifier) takeChord(path []image.Point) bool {
	from, to := path[0], path[len(path)-1]
	if from == to || s.sides[sideBetween(from, to)] {
		return false
	}
	// Other rings may go on touching the chord at its ends.
	allowed := len(path) - 2 + s.countCorners(from.X, from.Y, from.Y) + s.countCorners(to.X, to.Y, to.Y)
	if s.countInHull(convexHull(slices.Clone(path))) > allowed {
		return false
	}
	s.sides[sideBetween(from, to)] = true
	return true
}

// countCorners counts those of one column, from the row top to the row bottom.
func (s *shapeSimplifier) countCorners(x, top, bottom int) int {
	first, _ := slices.BinarySearchFunc(s.corners, image.Pt(x, top), byColumn)
	end, _ := slices.BinarySearchFunc(s.corners, image.Pt(x, bottom+1), byColumn)
	return max(end-first, 0)
}

// countInHull counts the corners inside a hull or on it. The hull starts and ends at its leftmost point.
func (s *shapeSimplifier) countInHull(hull []image.Point) (count int) {
	left, right := hull[0].X, slices.MaxFunc(hull, byColumn).X
	tops := slices.Repeat([]float64{math.Inf(1)}, right-left+1)
	bottoms := slices.Repeat([]float64{math.Inf(-1)}, right-left+1)
	reach := func(x int, y float64) {
		tops[x-left], bottoms[x-left] = min(tops[x-left], y), max(bottoms[x-left], y)
	}
	for i, b := range hull[1:] {
		a := hull[i]
		reach(b.X, float64(b.Y))
		for x := min(a.X, b.X) + 1; x < max(a.X, b.X); x++ {
			reach(x, float64(a.Y)+float64((x-a.X)*(b.Y-a.Y))/float64(b.X-a.X))
		}
	}
	for i := range tops {
		count += s.countCorners(left+i, int(math.Ceil(tops[i])), int(math.Floor(bottoms[i])))
	}
	return count
}
