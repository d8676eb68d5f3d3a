// Package half converts between float32 and the two 16-bit formats.
package half

import (
	"math"
	"sync"

	"github.com/x448/float16"
)

// Format is one kind of 16-bit number.
type Format struct {
	// Round goes to the nearest number, and from a tie to the even one.
	Round func(float32) uint16
	// Values returns the number that each pattern of bits stands for.
	Values func() *[1 << 16]float32
	// Roundoff is the largest relative error of Round, for numbers in the normal range.
	Roundoff float64
}

// The formats.
var (
	Float16 = &Format{
		Round:    func(x float32) uint16 { return float16.Fromfloat32(x).Bits() },
		Values:   tabulate(func(bits uint16) float32 { return float16.Frombits(bits).Float32() }),
		Roundoff: 0x1p-11,
	}
	BFloat16 = &Format{
		Round:    roundToBFloat16,
		Values:   tabulate(func(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }),
		Roundoff: 0x1p-8,
	}
)

func roundToBFloat16(x float32) uint16 {
	if math.IsNaN(float64(x)) {
		return 0x7fff
	}
	bits := math.Float32bits(x)
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func tabulate(value func(uint16) float32) func() *[1 << 16]float32 {
	return sync.OnceValue(func() *[1 << 16]float32 {
		table := new([1 << 16]float32)
		for bits := range table {
			table[bits] = value(uint16(bits))
		}
		return table
	})
}
