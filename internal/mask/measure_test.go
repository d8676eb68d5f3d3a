package mask

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"
)

// measureByPixel fills each part from its first pixel.
func measureByPixel(pixels map[image.Point]bool) (m Measures) {
	seen := map[image.Point]bool{}
	var fill func(image.Point)
	fill = func(p image.Point) {
		if !pixels[p] || seen[p] {
			return
		}
		seen[p] = true
		for i := range 9 {
			fill(p.Add(image.Pt(i%3-1, i/3-1)))
		}
	}
	for p := range pixels {
		m.Area++
		m.Bounds = m.Bounds.Union(image.Rect(p.X, p.Y, p.X+1, p.Y+1))
		m.CentroidX += float64(p.X) + 0.5
		m.CentroidY += float64(p.Y) + 0.5
		if !seen[p] {
			m.Parts++
			fill(p)
		}
	}
	m.CentroidX /= float64(max(m.Area, 1))
	m.CentroidY /= float64(max(m.Area, 1))
	return m
}

func TestMeasuresAreThoseOfThePixels(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		r, pixels := RLE{Width: 1 + rng.IntN(12), Height: 1 + rng.IntN(12)}, map[image.Point]bool{}
		longest := 2 + rng.IntN(20)
		for at := 0; at < r.Width*r.Height; {
			count := min(rng.IntN(longest), r.Width*r.Height-at) // zeros among them
			for i := at; i < at+count && len(r.Counts)%2 == 1; i++ {
				pixels[image.Pt(i/r.Height, i%r.Height)] = true
			}
			r.Counts, at = append(r.Counts, int64(count)), at+count
		}
		if got, want := r.Measure(), measureByPixel(pixels); got != want {
			t.Fatalf("%+v gave %+v, and not %+v", r, got, want)
		}
	}
}

func TestMeasuresOfAHugeImageAreExact(t *testing.T) {
	const side = 40_000
	whole := RLE{side, side, []int64{0, side * side}}
	if got := whole.Measure(); got != (Measures{side * side, image.Rect(0, 0, side, side), side / 2, side / 2, 1}) {
		t.Errorf("%+v", got)
	}
	corners := RLE{side, side, []int64{0, 1, side*side - 2, 1}}
	if got := corners.Measure(); got != (Measures{2, image.Rect(0, 0, side, side), side / 2, side / 2, 2}) {
		t.Errorf("%+v", got)
	}
}

func TestBoxIoU(t *testing.T) {
	m := Measures{Bounds: image.Rect(10, 10, 20, 20)}
	for box, want := range map[[4]float64]float64{
		{10, 10, 20, 20}: 1, {15, 10, 25, 20}: 1.0 / 3, {10, 10, 12.5, 20}: 0.25, {20, 10, 30, 20}: 0, {0, 0, 5, 5}: 0,
	} {
		if got := m.BoxIoU(box[0], box[1], box[2], box[3]); !(math.Abs(got-want) < 1e-12) {
			t.Errorf("%v gave %v, and not %v", box, got, want)
		}
	}
	if got := (Measures{}).BoxIoU(0, 0, 5, 5); got != 0 {
		t.Errorf("an empty mask gave %v", got)
	}
}

// BenchmarkMeasure takes one disc in images of two sizes, which should cost the same.
func BenchmarkMeasure(b *testing.B) {
	const radius = 100
	for name, side := range map[string]int{"small": 400, "huge": 40_000} {
		var spans []Span
		for x := 1 - radius; x < radius; x++ {
			half := int(math.Sqrt(float64(radius*radius - x*x)))
			spans = append(spans, Span{side/2 + x, side/2 - half, side/2 + half})
		}
		disc := FromSpans(image.Pt(side, side), spans)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				disc.Measure()
			}
		})
	}
}
