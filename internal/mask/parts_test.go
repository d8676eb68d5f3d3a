package mask

import (
	"math/rand/v2"
	"testing"
)

func TestCountingPartsAgreesWithMeasuring(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var counter PartCounter
	for range 5000 {
		r := RLE{Width: 1 + random.IntN(12), Height: 1 + random.IntN(12)}
		longest := 2 + random.Int64N(40)
		for left := int64(r.Width * r.Height); left > 0; left -= r.Counts[len(r.Counts)-1] {
			r.Counts = append(r.Counts, min(random.Int64N(longest), left))
		}
		want := r.Measure()
		bounds, parts, isWhole := counter.Count([]byte(r.String()), r.Width, r.Height)
		if !isWhole || bounds != want.Bounds || parts != want.Parts {
			t.Fatalf("%+v has %d parts in %v, and not %d in %v", r, want.Parts, want.Bounds, parts, bounds)
		}
		if _, _, isWhole := counter.Count([]byte(r.String()), r.Width+1, r.Height); isWhole {
			t.Fatalf("%+v passed for a wider mask", r)
		}
	}
}
