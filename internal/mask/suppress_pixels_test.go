package mask

import (
	"image"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestSuppressionByPixelsAgreesWithComparingAllPairs(t *testing.T) {
	rng, size := rand.New(rand.NewPCG(3, 4)), image.Pt(120, 90)
	masks := []RLE{FromSpans(size, nil)}
	for range 400 {
		left, top, side := rng.IntN(100), rng.IntN(70), 8+rng.IntN(12)
		spans := []Span{{rng.IntN(size.X), 3, 4}} // a speck, which spoils the box
		for x := range side {
			spans = append(spans, Span{left + x, top, top + side})
		}
		masks = append(masks, FromSpans(size, spans))
	}
	for _, threshold := range []float64{0, 0.3, 0.7, 1} {
		var want []RLE
		for _, m := range masks {
			if !slices.ContainsFunc(want, func(kept RLE) bool {
				shared, either := Overlap(m, kept)
				return float64(shared) > threshold*float64(either)
			}) {
				want = append(want, m)
			}
		}
		got := SuppressByPixels(masks, threshold, func(m RLE) RLE { return m })
		if !reflect.DeepEqual(got, want) || threshold < 1 && len(got) == len(masks) {
			t.Errorf("threshold %g keeps %d masks, and not %d", threshold, len(got), len(want))
		}
	}
}
