//go:build !purego

package simd

// acrossAVX2 leaves the last pixels to Go, since the assembly touches a byte beyond each.
func acrossAVX2(f *Filter, dst, src []uint8) (done int) {
	if f.paired == nil {
		// Each weight stands four times, once for each channel, and beside its neighbour's.
		f.paired = make([]int32, len(f.Firsts)/2*f.Taps*vectorWidth)
		for i := range f.paired {
			pair, tap := i/vectorWidth/f.Taps, i/vectorWidth%f.Taps
			f.paired[i] = f.Weights[(2*pair+i/4%2)*f.Taps+tap]
		}
	}
	done = len(f.Firsts) - 1
	for done > 0 && 3*(int(f.Firsts[done-1])+f.Taps) >= len(src) {
		done--
	}
	if done -= done % 2; done > 0 {
		filterAcrossAVX2(&dst[0], &src[0], &f.Firsts[0], &f.paired[0], f.Taps, done/2)
	}
	return done
}

func downAVX2(dst []uint8, rows [][]uint8, weights []int32) (done int) {
	filterDownAVX2(&dst[0], &rows[0], &weights[0], len(weights), len(dst)/16)
	return len(dst) / 16 * 16
}
