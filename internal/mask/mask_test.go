package mask

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// resize is PyTorch's bilinear interpolation, in float64 and on the whole array.
func resize(values []float64, stride int, from, to image.Point) []float64 {
	place := func(pixel, from, to int) (int, int, float64) {
		position := max((float64(pixel)+0.5)*float64(from)/float64(to)-0.5, 0)
		return int(position), min(int(position)+1, from-1), position - math.Floor(position)
	}
	out := make([]float64, to.X*to.Y)
	for i := range out {
		left, right, u := place(i%to.X, from.X, to.X)
		top, bottom, v := place(i/to.X, from.Y, to.Y)
		across := func(y int) float64 { return (1-u)*values[y*stride+left] + u*values[y*stride+right] }
		out[i] = (1-v)*across(top) + v*across(bottom)
	}
	return out
}

func TestProjectorEqualsResizingTwice(t *testing.T) {
	const side, input = 16, 64
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		size, resized := image.Pt(1+rng.IntN(150), 1+rng.IntN(150)), image.Pt(input, 1+rng.IntN(input))
		if rng.IntN(2) == 0 {
			resized.X, resized.Y = resized.Y, resized.X
		}
		logits, exact := make([]float32, side*side), make([]float64, side*side)
		for i := range logits {
			logits[i] = float32(5*math.Sin(float64(i%side)/3+float64(seed))*math.Cos(float64(i/side)/4) + rng.NormFloat64())
			exact[i] = float64(logits[i])
		}
		full := resize(resize(exact, side, image.Pt(side, side), image.Pt(input, input)), input, resized, size)
		got, stability := NewProjector(side, input, resized, size).Project(logits, 1)

		inside := make([]bool, len(full))
		got.EachSpan(func(x, top, bottom int) {
			for y := top; y < bottom; y++ {
				inside[y*size.X+x] = true
			}
		})
		var inner, outer float64
		for i, logit := range full {
			if inside[i] != (logit > 0) && math.Abs(logit) > 1e-4 {
				t.Fatalf("seed %d: pixel %d has logit %g", seed, i, logit)
			}
			if logit > 1 {
				inner++
			}
			if logit > -1 {
				outer++
			}
		}
		if !(math.Abs(float64(stability)*outer-inner) <= 1) {
			t.Fatalf("seed %d: stability %g, not %g / %g", seed, stability, inner, outer)
		}
		if parsed, ok := Parse(got.String(), size.X, size.Y); !ok || !slices.Equal(parsed.Counts, got.Counts) {
			t.Fatalf("seed %d: the string form changes the mask", seed)
		}
	}
}

func TestCountsPassTwoToThe32(t *testing.T) {
	const side, size = 4, 70000
	got, _ := NewProjector(side, 16, image.Pt(16, 16), image.Pt(size, size)).Project(slices.Repeat([]float32{9}, side*side), 1)
	if got.Area() != size*size || got.Bounds() != image.Rect(0, 0, size, size) {
		t.Fatalf("area %d, bounds %v", got.Area(), got.Bounds())
	}
}

func TestSuppressKeepsTheBestOfEachCluster(t *testing.T) {
	boxes := []image.Rectangle{image.Rect(0, 0, 11, 11), image.Rect(1, 0, 11, 11), image.Rect(6, 0, 17, 11), {}, {}}
	scores := []float32{0.5, 0.9, 0.7, 0.1, 0.1}
	kept := Suppress([]int{0, 1, 2, 3, 4}, 0.7, func(i int) (image.Rectangle, float32) { return boxes[i], scores[i] })
	if !slices.Equal(kept, []int{1, 2, 3, 4}) {
		t.Fatal(kept)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(RLE{Counts: []int64{3, 40, 2, 1, 54}}.String(), uint8(10), uint8(10))
	f.Add("ooooooooooooooo0", uint8(1), uint8(1))
	f.Fuzz(func(t *testing.T, text string, width, height uint8) {
		if r, ok := Parse(text, int(width), int(height)); ok {
			again, ok := Parse(r.String(), r.Width, r.Height)
			if !ok || !slices.Equal(again.Counts, r.Counts) || !r.Bounds().In(image.Rect(0, 0, r.Width, r.Height)) {
				t.Fatalf("%v came back as %v", r, again)
			}
		}
	})
}

func randomMask(rng *rand.Rand) (RLE, image.Point) {
	size, density := image.Pt(1+rng.IntN(14), 1+rng.IntN(14)), rng.Float64()
	var spans []Span
	for i := range size.X * size.Y {
		if rng.Float64() < density {
			spans = append(spans, Span{i / size.Y, i % size.Y, i%size.Y + 1})
		}
	}
	return FromSpans(size, spans), size
}

func TestPolygonsAndTheIndexHoldExactlyTheMask(t *testing.T) {
	for seed := range uint64(300) {
		m, size := randomMask(rand.New(rand.NewPCG(seed, 2)))
		index, outline, next := NewIndex(m.Spans()), Join(m.Polygons()), int64(0)
		for i := range size.X * size.Y {
			// The ray's odd start keeps it off every cut between two corners.
			pixel, inside := image.Pt(i/size.Y, i%size.Y), false
			x, y := float64(pixel.X)+0.4871, float64(pixel.Y)+0.5
			for j, a := range outline {
				b := outline[(j+1)%len(outline)]
				if (float64(a.Y) < y) != (float64(b.Y) < y) && x < float64(a.X)+(y-float64(a.Y))*float64(b.X-a.X)/float64(b.Y-a.Y) {
					inside = !inside
				}
			}
			if inside != index.Has(pixel) || inside && index.Pixel(next) != pixel {
				t.Fatalf("seed %d: they differ at %v", seed, pixel)
			}
			if inside {
				next++
			}
		}
		if next != m.Area() || m.Inverted().Area() != int64(size.X*size.Y)-next {
			t.Fatalf("seed %d: %d pixels of %d", seed, next, m.Area())
		}
	}
}
