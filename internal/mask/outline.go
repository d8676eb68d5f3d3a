package mask

import (
	"image"
	"math"
	"slices"
)

// Polygons returns one outline for each region, along the corners of pixels. A hole is joined to its region's
// outline by a cut of no width, which filling by the even-odd rule does not show.
func (r RLE) Polygons() (polygons [][]image.Point) {
	for _, region := range r.Regions() {
		loops := trace(region)
		corners := 0
		for _, loop := range loops {
			corners += len(loop)
		}
		// Straightening a staircase moves up to a third of a pixel at each step, which a thin region cannot spare.
		if area(region) > 40*int64(corners) {
			for i, loop := range loops {
				if simple := simplify(nil, append(loop, loop[0])); len(simple) > 3 {
					loops[i] = simple
				}
			}
		}
		polygons = append(polygons, Join(loops))
	}
	return polygons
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

// simplify is Douglas and Peucker's method. It appends all but the last of the points that it keeps.
func simplify(kept, path []image.Point) []image.Point {
	const tolerance = 0.9
	chord, farthest, most := path[len(path)-1].Sub(path[0]), 0, tolerance
	length := math.Hypot(float64(chord.X), float64(chord.Y))
	for i, point := range path {
		offset := point.Sub(path[0])
		distance := math.Hypot(float64(offset.X), float64(offset.Y))
		if length > 0 {
			distance = math.Abs(float64(offset.X*chord.Y-offset.Y*chord.X)) / length
		}
		if distance > most {
			farthest, most = i, distance
		}
	}
	if farthest == 0 {
		return append(kept, path[0])
	}
	return simplify(simplify(kept, path[:farthest+1]), path[farthest:])
}

// Join links outlines into one, by short cuts that it walks there and back.
func Join(outlines [][]image.Point) (joined []image.Point) {
	nearest := func(points []image.Point, to image.Point) (best int) {
		least := math.MaxInt
		for i, point := range points {
			if d := point.Sub(to); d.X*d.X+d.Y*d.Y < least {
				best, least = i, d.X*d.X+d.Y*d.Y
			}
		}
		return best
	}
	for _, outline := range outlines {
		if joined == nil {
			joined = slices.Clone(outline)
			continue
		}
		from := nearest(joined, outline[0])
		to := nearest(outline, joined[from])
		joined = slices.Insert(joined, from, slices.Concat(joined[from:from+1], outline[to:], outline[:to+1])...)
	}
	return joined
}
