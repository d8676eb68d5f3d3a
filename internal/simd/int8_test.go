package simd

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestNoSetFailsItsSelfCheckAndAWrongOneWould(t *testing.T) {
	wrong := portable
	wrong.matMul = func(p Product) { p.Depth--; matMulGo(p) }
	if len(supported) != len(accelerated())+1 || len(trusted([]kernels{wrong})) > 0 {
		t.Errorf("%d of %d sets are in use", len(supported), len(accelerated())+1)
	}
	t.Log("in use:", InstructionSet())
}

func TestInt8ProductIsWithinItsRoundingError(t *testing.T) {
	const cols, depth = 48, 3 * Group
	rng := rand.New(rand.NewPCG(8, 8))
	in, weight := make([]float32, StripRows*depth), make([]float32, cols*depth)
	for _, values := range [][]float32{in, weight} {
		for i := range values {
			values[i] = float32(2*rng.IntN(2)-1) * (1 - rng.Float32()*float32(i/Group%3)/2) // some groups are all at the limit
		}
	}
	clear(in[:Group])
	in[3*depth+7] = float32(math.NaN())
	packed, strip := make([]uint8, cols/PanelWidth*depth/Group*panelBytes), make([]float32, StripValues(depth))
	PackInt8(packed, weight, depth)
	EachInstructionSet(func(set string) {
		out := make([]float32, StripRows*cols)
		Quantise(strip, Matrix{in, depth}, depth)
		AddInt8(Matrix{out, cols}, strip, packed, 0, cols, depth)
		for i, got := range out {
			var want float64
			for k := range depth {
				want += float64(in[i/cols*depth+k] * weight[i%cols*depth+k])
			}
			// Five standard deviations of the two roundings.
			if limit := 5 * math.Sqrt(depth/12.0) * math.Hypot(1.0/63, 1.0/127); !(math.Abs(float64(got)-want) <= limit) && (!math.IsNaN(want) || !math.IsNaN(float64(got))) {
				t.Fatalf("%s: value %d is %g, not %g", set, i, got, want)
			}
		}
	})
}
