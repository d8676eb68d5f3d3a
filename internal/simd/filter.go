package simd

// FractionBits is the precision of a resizing filter's weights, as in Pillow.
const FractionBits = 22

// Filter gives each output the weighted mean of Taps neighbouring inputs.
type Filter struct {
	Taps    int
	Firsts  []int32
	Weights []int32 // Taps for each output

	paired []int32
}

func toLevel(sum int32) uint8 { return uint8(min((sum+1<<(FractionBits-1))>>FractionBits, 255)) }

// Across filters a row of RGB pixels. A Filter is not for concurrent use.
func (f *Filter) Across(dst, src []uint8) {
	_, _ = dst[3*len(f.Firsts)-1], src[3*(int(f.Firsts[len(f.Firsts)-1])+f.Taps)-1]
	done := 0
	if active.filterAcross != nil {
		done = active.filterAcross(f, dst, src)
	}
	for x := done; x < len(f.Firsts); x++ {
		var r, g, b int32
		pixels := src[3*f.Firsts[x]:]
		for i, weight := range f.Weights[x*f.Taps:][:f.Taps] {
			pixel := pixels[3*i : 3*i+3]
			r += int32(pixel[0]) * weight
			g += int32(pixel[1]) * weight
			b += int32(pixel[2]) * weight
		}
		dst[3*x], dst[3*x+1], dst[3*x+2] = toLevel(r), toLevel(g), toLevel(b)
	}
}

// Down makes row y of the output from its Taps input rows.
func (f *Filter) Down(dst []uint8, y int, rows [][]uint8) {
	weights, done := f.Weights[y*f.Taps:][:f.Taps], 0
	for _, row := range rows[:f.Taps] {
		_ = row[len(dst)-1]
	}
	if active.filterDown != nil {
		done = active.filterDown(dst, rows, weights)
	}
	var sums [256]int32
	for ; done < len(dst); done += len(sums) {
		part := sums[:min(len(sums), len(dst)-done)]
		clear(part)
		for i, weight := range weights {
			for x, level := range rows[i][done:][:len(part)] {
				part[x] += int32(level) * weight
			}
		}
		for x, sum := range part {
			dst[done+x] = toLevel(sum)
		}
	}
}
