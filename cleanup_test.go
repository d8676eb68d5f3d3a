package sambatch

import (
	"errors"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sambatch/sambatch/internal/mask"
)

// pixelSet is the plain form of a mask, which the run-length code is compared with.
type pixelSet map[image.Point]bool

func pixelsOf(m Mask) pixelSet {
	set := pixelSet{}
	m.rle().EachSpan(func(x, top, bottom int) {
		for y := top; y < bottom; y++ {
			set[image.Pt(x, y)] = true
		}
	})
	return set
}

func maskWhere(size image.Point, inside func(image.Point) bool) Mask {
	var spans []mask.Span
	for x := range size.X {
		for y := range size.Y {
			if inside(image.Pt(x, y)) {
				spans = append(spans, mask.Span{X: x, Top: y, Bottom: y + 1})
			}
		}
	}
	return Mask{Width: size.X, Height: size.Y, Counts: mask.FromSpans(size, spans).Counts}
}

// speckledBoxes returns masks that overlap, touch the image's edges, and have holes and islands.
func speckledBoxes(rng *rand.Rand) (size image.Point, masks []Mask, prompts []Prompt) {
	size = image.Pt(1+rng.IntN(28), 1+rng.IntN(28))
	for i := range 4 {
		box := image.Rect(rng.IntN(32)-2, rng.IntN(32)-2, rng.IntN(32)-2, rng.IntN(32)-2)
		m := maskWhere(size, func(p image.Point) bool { return p.In(box) != (rng.IntN(30) == 0) })
		m.Prompt = i
		x, y := rng.Float64()*16-2, rng.Float64()*16-2
		masks, prompts = append(masks, m), append(prompts, Prompt{Box: &Box{x, y, x + 20*rng.Float64(), y + 20*rng.Float64()}})
	}
	return size, masks, prompts
}

func mustApply(t *testing.T, c Cleanup, masks []Mask, prompts []Prompt) []Mask {
	t.Helper()
	tidied, err := c.Apply(masks, prompts)
	if err != nil {
		t.Fatal(err)
	}
	return tidied
}

// anyWithin reports whether a pixel of the image at most that far away is inside the set, or outside it.
func (s pixelSet) anyWithin(size, p image.Point, distance int, inside bool) bool {
	for dx := -distance; dx <= distance; dx++ {
		for dy := -distance; dy <= distance; dy++ {
			q := p.Add(image.Pt(dx, dy))
			if dx*dx+dy*dy <= distance*distance && q.In(image.Rectangle{Max: size}) && s[q] == inside {
				return true
			}
		}
	}
	return false
}

// partSizes gives each pixel of the image the size of the part, of the set or of its outside, that it is in.
func (s pixelSet) partSizes(size image.Point) map[image.Point]int64 {
	sizes := map[image.Point]int64{}
	for start := range pixelsOf(maskWhere(size, func(image.Point) bool { return true })) {
		if sizes[start] > 0 {
			continue
		}
		part := []image.Point{start}
		sizes[start] = 1
		for i := 0; i < len(part); i++ {
			for step := range 9 {
				next := part[i].Add(image.Pt(step%3-1, step/3-1))
				if next.In(image.Rectangle{Max: size}) && s[next] == s[start] && sizes[next] == 0 {
					part, sizes[next] = append(part, next), 1
				}
			}
		}
		for _, p := range part {
			sizes[p] = int64(len(part))
		}
	}
	return sizes
}

func TestEachCleanupEqualsItsPlainForm(t *testing.T) {
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 16))
		size, masks, prompts := speckledBoxes(rng)
		distance, least := 1+rng.IntN(4), 2+rng.Int64N(12)
		for i, m := range masks {
			set, box := pixelsOf(m), prompts[i].Box
			sizes := set.partSizes(size)
			filled := pixelsOf(maskWhere(size, func(p image.Point) bool { return set[p] || sizes[p] < least }))
			filledSizes := filled.partSizes(size)
			for c, inside := range map[Cleanup]func(image.Point) bool{
				{Grow: distance}:  func(p image.Point) bool { return set.anyWithin(size, p, distance, true) },
				{Grow: -distance}: func(p image.Point) bool { return !set.anyWithin(size, p, distance, false) },
				{ClipToBox: true}: func(p image.Point) bool {
					x, y := float64(p.X)+0.5, float64(p.Y)+0.5
					return set[p] && x > box.X0 && x < box.X1 && y > box.Y0 && y < box.Y1
				},
				{MaxArea: 0.25}: func(p image.Point) bool { return set[p] && 4*len(set) <= size.X*size.Y },
				{MaxArea: 40}:   func(p image.Point) bool { return set[p] && len(set) <= 40 },
				{NoOverlap: true}: func(p image.Point) bool {
					return set[p] && !slices.ContainsFunc(masks, func(other Mask) bool {
						comesFirst := other.Area() < m.Area() || other.Area() == m.Area() && other.Prompt < i
						return comesFirst && mask.NewIndex(other.rle().Spans()).Has(p)
					})
				},
				{MinRegionArea: least}: func(p image.Point) bool { return filled[p] && filledSizes[p] >= least },
			} {
				got, want := mustApply(t, c, masks, prompts)[i], maskWhere(size, inside)
				sparedAsLargest := c.MinRegionArea > 0 && want.Area() == 0 && len(got.rle().Regions()) == min(len(filled), 1)
				if !slices.Equal(got.Counts, want.Counts) && !sparedAsLargest {
					t.Fatalf("seed %d, mask %d, %+v: %v, and not %v", seed, i, c, got.Counts, want.Counts)
				}
			}
			var most int64
			for p := range set {
				most = max(most, sizes[p])
			}
			if got := mustApply(t, Cleanup{LargestPart: true}, masks, nil)[i]; got.Area() != most {
				t.Fatalf("seed %d: the largest part has %d pixels, and not %d", seed, got.Area(), most)
			}
		}
	}
}

func TestEveryCleanupStillHoldsAfterTheOthers(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 17))
		_, masks, prompts := speckledBoxes(rng)
		c := Cleanup{ClipToBox: true, MinRegionArea: 3, LargestPart: true, Grow: rng.IntN(7) - 2, MaxArea: 150, NoOverlap: true}
		tidied := mustApply(t, c, masks, prompts)
		for i, m := range tidied {
			box := prompts[i].Box.pixels(image.Pt(m.Width, m.Height))
			if m.Prompt != i || !m.Bounds().In(box) || len(m.rle().Regions()) > 1 || m.Area() > 150 {
				t.Fatalf("seed %d, mask %d: %d parts and %d pixels in %v, for %v", seed, i, len(m.rle().Regions()), m.Area(), m.Bounds(), box)
			}
			for _, other := range tidied[:i] {
				if shared, _ := mask.Overlap(m.rle(), other.rle()); shared > 0 {
					t.Fatalf("seed %d: masks %d and %d share %d pixels", seed, other.Prompt, i, shared)
				}
			}
		}
	}
}

func TestAMaskDoesNotGrowIntoAnotherAndAnEmptiedAutomaticOneIsLeftOut(t *testing.T) {
	size := image.Pt(30, 10)
	columns := func(left, right int) Mask {
		m := maskWhere(size, func(p image.Point) bool { return p.X >= left && p.X < right })
		m.Point = &Point{}
		return m
	}
	got := mustApply(t, Cleanup{Grow: 3, NoOverlap: true}, []Mask{columns(5, 8), columns(5, 8), columns(8, 20)}, nil)
	if len(got) != 2 || got[0].Bounds() != image.Rect(2, 0, 8, 10) || got[1].Bounds() != image.Rect(8, 0, 23, 10) {
		t.Fatalf("%d masks: %v", len(got), got)
	}
}

func TestCleanupCostsNothingForTheRestOfTheImage(t *testing.T) {
	size := image.Pt(math.MaxInt32, math.MaxInt32)
	small := maskWhere(image.Pt(9, 9), func(p image.Point) bool { return p != image.Pt(4, 4) })
	huge := Mask{Width: size.X, Height: size.Y, Counts: small.rle().PlacedAt(image.Pt(1e9, 1e9), size).Counts}
	got := mustApply(t, Cleanup{MinRegionArea: 5, LargestPart: true, Grow: -1, NoOverlap: true}, []Mask{huge}, nil)
	if want := image.Rect(1, 1, 8, 8).Add(image.Pt(1e9, 1e9)); got[0].Bounds() != want || got[0].Area() != 49 {
		t.Fatalf("%d pixels in %v", got[0].Area(), got[0].Bounds())
	}
}

func TestCleanupRefusesWhatCannotWork(t *testing.T) {
	one := maskWhere(image.Pt(2, 2), func(image.Point) bool { return true })
	for c, masks := range map[Cleanup][]Mask{
		{MaxArea: math.Inf(1)}: {one}, {MaxArea: math.NaN()}: nil, {Grow: 1001}: {one}, {MinRegionArea: -1}: {one},
		{ClipToBox: true}: {one}, {NoOverlap: true}: {one, {Width: 3, Height: 2}}, {LargestPart: true}: {{}},
	} {
		if _, err := c.Apply(masks, nil); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func distanceToPolygons(p image.Point, polygons [][]image.Point) float64 {
	least := math.Inf(1)
	for _, polygon := range polygons {
		for i, from := range polygon {
			side, offset := polygon[(i+1)%len(polygon)].Sub(from), p.Sub(from)
			along := float64(side.X*offset.X+side.Y*offset.Y) / max(float64(side.X*side.X+side.Y*side.Y), 1)
			along = min(max(along, 0), 1)
			least = min(least, math.Hypot(float64(offset.X)-along*float64(side.X), float64(offset.Y)-along*float64(side.Y)))
		}
	}
	return least
}

func TestSimplePolygonsStayWithinTheirTolerance(t *testing.T) {
	var exactCorners, simpleCorners int
	for seed := range uint64(100) {
		_, masks, _ := speckledBoxes(rand.New(rand.NewPCG(seed, 18)))
		tolerance := 1 + float64(seed%4)
		exact, simple := masks[0].Polygons(0.01), masks[0].Polygons(tolerance)
		for i, polygon := range exact {
			exactCorners, simpleCorners = exactCorners+len(polygon), simpleCorners+len(simple[i])
			for _, corner := range polygon {
				if distance := distanceToPolygons(corner, simple[i:i+1]); !(distance <= tolerance+1e-9) || len(simple[i]) < 3 {
					t.Fatalf("seed %d: %v is %g from %v", seed, corner, distance, simple[i])
				}
			}
		}
	}
	if simpleCorners > exactCorners*9/10 {
		t.Fatalf("%d of %d corners are left", simpleCorners, exactCorners)
	}
}
