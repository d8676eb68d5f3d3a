package mask

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"testing"
)

// noisyDisc has holes, specks, and pixels that touch at corners.
func noisyDisc(random *rand.Rand) RLE {
	side, noise := 4+random.IntN(16), random.Float64()/2
	var spans []Span
	for i := range side * side {
		x, y := i/side, i%side
		isInDisc := math.Hypot(float64(2*x-side), float64(2*y-side)) < float64(side)
		if isInDisc != (random.Float64() < noise) {
			spans = append(spans, Span{x, y, y + 1})
		}
	}
	return FromSpans(image.Pt(side, side), spans)
}

func sidesOf(shapes ...Shape) (sides [][2]image.Point) {
	for _, shape := range shapes {
		for _, corners := range shape {
			for i, corner := range corners {
				sides = append(sides, [2]image.Point{corner, corners[(i+1)%len(corners)]})
			}
		}
	}
	return sides
}

// windingAt counts how often the sides go round a place.
func windingAt(sides [][2]image.Point, x, y float64) (winding int) {
	for _, s := range sides {
		ax, ay, bx, by := float64(s[0].X), float64(s[0].Y), float64(s[1].X), float64(s[1].Y)
		if (ay < y) != (by < y) && ax+(y-ay)*(bx-ax)/(by-ay) > x {
			winding += int(math.Copysign(1, by-ay))
		}
	}
	return winding
}

func distanceTo(side [2]image.Point, p image.Point) float64 {
	chord := side[1].Sub(side[0])
	search := farthestSearch{path: side[:], end: 1, toSegment: true, length: math.Hypot(float64(chord.X), float64(chord.Y))}
	return search.distance(p)
}

// faultOf checks that rings are simple, wind the right way, and meet others only at their corners.
func faultOf(shapes []Shape) string {
	for _, shape := range shapes {
		for i, corners := range shape {
			seen := map[image.Point]bool{}
			for _, corner := range corners {
				seen[corner] = true
			}
			if area := signedArea(corners); len(seen) < len(corners) || area == 0 || (area > 0) != (i == 0) {
				return fmt.Sprint("ring ", i, " is ", corners)
			}
		}
	}
	sides := sidesOf(shapes...)
	straddles := func(a, b [2]image.Point) bool {
		return cross(a[1].Sub(a[0]), b[0].Sub(a[0]))*cross(a[1].Sub(a[0]), b[1].Sub(a[0])) < 0
	}
	for i, a := range sides {
		for j, b := range sides {
			touches := b[0] != a[0] && b[0] != a[1] && cross(a[1].Sub(a[0]), b[0].Sub(a[0])) == 0 && distanceTo(a, b[0]) == 0
			if i != j && (touches || straddles(a, b) && straddles(b, a) || sideBetween(a[0], a[1]) == sideBetween(b[0], b[1])) {
				return fmt.Sprint(a, " meets ", b)
			}
		}
	}
	return ""
}

func TestShapesAreValidAndCoverTheirPixels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		r := noisyDisc(random)
		shapes, index := r.Shapes(0), NewIndex(r.Spans())
		if fault := faultOf(shapes); fault != "" {
			t.Fatal(r, fault)
		}
		sides := sidesOf(shapes...)
		for i := range r.Width * r.Height {
			p := image.Pt(i/r.Height, i%r.Height)
			if winding := windingAt(sides, float64(p.X)+0.5, float64(p.Y)+0.5); winding != 0 != index.Has(p) {
				t.Fatal(r, p, winding)
			}
		}
	}
}

func TestSimplerShapesStayValidAndNear(t *testing.T) {
	random, before, after := rand.New(rand.NewPCG(3, 4)), 0, 0
	for i := range 150 {
		r, tolerance := noisyDisc(random), []float64{0.8, 2, 50}[i%3]
		shapes := r.Shapes(tolerance)
		if fault := faultOf(shapes); fault != "" {
			t.Fatal(r, tolerance, fault)
		}
		exact, sides := sidesOf(r.Shapes(0)...), sidesOf(shapes...)
		for _, own := range exact {
			nearest := math.Inf(1)
			for _, side := range sides {
				nearest = min(nearest, distanceTo(side, own[0]))
			}
			// A hole outside its outline, or a shape inside another, would wind otherwise.
			winding := windingAt(sides, float64(own[0].X)+0.013, float64(own[0].Y)+0.0071)
			if !(nearest <= tolerance) || winding < 0 || winding > 1 {
				t.Fatal(r, tolerance, own[0], nearest, winding)
			}
		}
		before, after = before+len(exact), after+len(sides)
	}
	if after > before*4/5 {
		t.Errorf("%d of %d corners are left", after, before)
	}
}

func TestPixelsThatTouchAtACorner(t *testing.T) {
	size := image.Pt(3, 3)
	for want, spans := range map[string][]Span{
		"[[[(1,0) (1,1) (0,1) (0,0)]] [[(2,1) (2,2) (1,2) (1,1)]]]":           {{0, 0, 1}, {1, 1, 2}},
		"[[[(3,0) (3,2) (2,2) (2,3) (0,3) (0,0)] [(1,1) (1,2) (2,2) (2,1)]]]": {{0, 0, 3}, {1, 0, 1}, {1, 2, 3}, {2, 0, 2}},
	} {
		if got := fmt.Sprint(FromSpans(size, spans).Shapes(0)); got != want {
			t.Error(got)
		}
	}
}
