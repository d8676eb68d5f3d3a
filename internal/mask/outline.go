package mask

import (
	"image"
	"slices"
)

// Polygons returns one outline for each region, along the corners of pixels. A hole is joined to its region's
// outline by a cut of no width, which filling by the even-odd rule does not show.
func (r RLE) Polygons() [][]image.Point { return r.SimplePolygons(0) }

// SimplePolygons is Polygons with fewer corners: the mask's edge is at most tolerance pixels from its polygon.
func (r RLE) SimplePolygons(tolerance float64) (polygons [][]image.Point) {
	for _, region := range r.Regions() {
		loops := trace(region)
		if tolerance > 0 {
			simplifyLoops(loops, tolerance)
		} else {
			straighten(loops, AreaOf(region))
		}
		polygons = append(polygons, Join(loops))
	}
	return polygons
}

// Loops returns the edge of each region and of each hole by itself, for drawing. Each is at most tolerance pixels off.
func (r RLE) Loops(tolerance float64) (all [][]image.Point) {
	for _, region := range r.Regions() {
		loops := trace(region)
		if tolerance > 0 {
			simplifyLoops(loops, tolerance)
		}
		all = append(all, loops...)
	}
	return all
}

// straighten leaves a thin region as it is, which cannot spare the third of a pixel that each step of a staircase moves.
func straighten(loops [][]image.Point, area int64) {
	corners := 0
	for _, loop := range loops {
		corners += len(loop)
	}
	if area <= 40*int64(corners) {
		return
	}
	for i, loop := range loops {
		if simple := simplify(append(loop, loop[0])); len(simple) > 3 {
			loops[i] = simple
		}
	}
}

// simplifyLoops gives a loop that would collapse to a line a finer tolerance.
func simplifyLoops(loops [][]image.Point, tolerance float64) {
	for i, loop := range loops {
		closed := slices.Concat(loop, loop[:1])
		for finer := tolerance; finer > tolerance/(1<<20); finer /= 2 {
			if simple := douglasPeucker(closed, finer, true); signedArea(simple)*signedArea(loop) > 0 {
				loops[i] = simple
				break
			}
		}
	}
}

// signedArea is positive for a loop that has its inside on the right.
func signedArea(loop []image.Point) (area float64) {
	for i := 2; i < len(loop); i++ {
		area += float64(cross(loop[i-1].Sub(loop[0]), loop[i].Sub(loop[0]))) / 2
	}
	return area
}

// trace follows the region's boundary. Each edge has the region on its right.
func trace(spans []Span) (loops [][]image.Point) {
	edges, ends := map[image.Point][]image.Point{}, map[int][][2]int{}
	for _, s := range spans {
		edges[image.Pt(s.X, s.Top)] = append(edges[image.Pt(s.X, s.Top)], image.Pt(s.X+1, s.Top))
		edges[image.Pt(s.X+1, s.Bottom)] = append(edges[image.Pt(s.X+1, s.Bottom)], image.Pt(s.X, s.Bottom))
		ends[s.X] = append(ends[s.X], [2]int{s.Top, -1}, [2]int{s.Bottom, 1})
		ends[s.X+1] = append(ends[s.X+1], [2]int{s.Top, 1}, [2]int{s.Bottom, -1})
	}
	// Between two columns, an edge runs down where only the left one is inside, and up where only the right one is.
	for x, changes := range ends {
		slices.SortFunc(changes, func(a, b [2]int) int { return a[0] - b[0] })
		balance := 0
		for i, change := range changes[:len(changes)-1] {
			from, to := image.Pt(x, change[0]), image.Pt(x, changes[i+1][0])
			if balance += change[1]; balance < 0 {
				from, to = to, from
			}
			if balance != 0 && from != to {
				edges[from] = append(edges[from], to)
			}
		}
	}
	for _, s := range spans {
		var loop []image.Point
		for at, heading := image.Pt(s.X, s.Top), image.Pt(0, 0); len(edges[at]) > 0; {
			next := edges[at][0]
			edges[at] = edges[at][1:]
			if step := next.Sub(at); loop == nil || step.X*heading.Y != step.Y*heading.X {
				loop, heading = append(loop, at), step
			}
			at = next
		}
		if loop != nil {
			loops = append(loops, loop)
		}
	}
	return loops
}
