package prompts

import (
	"math"
	"slices"

	"github.com/sambatch/sambatch"
)

const rotatedNote = "rotated boxes, taken by their upright bounds"

// bounds is the smallest box around some points. Its zero value holds none.
type bounds struct {
	left, top, right, bottom float64
	points                   int
}

func (b *bounds) add(x, y float64) {
	if b.points == 0 {
		b.left, b.top, b.right, b.bottom = x, y, x, y
	}
	b.left, b.top, b.right, b.bottom = min(b.left, x), min(b.top, y), max(b.right, x), max(b.bottom, y)
	b.points++
}

// boundsOf takes x and y in turn.
func boundsOf(coordinates ...float64) (b bounds) {
	for point := range slices.Chunk(coordinates[:len(coordinates)&^1], 2) {
		b.add(point[0], point[1])
	}
	return b
}

func (r *reader) boxAround(b bounds) (*sambatch.Box, error) {
	return r.box(b.left, b.top, b.right, b.bottom)
}

// turnedBox returns the upright bounds of a box that is turned about its centre, which are the same either way round.
func (r *reader) turnedBox(x, y, width, height, radians float64) (*sambatch.Box, error) {
	if width != 0 && height != 0 && radians != 0 {
		sin, cos := math.Abs(math.Sin(radians)), math.Abs(math.Cos(radians))
		width, height = math.Abs(width)*cos+math.Abs(height)*sin, math.Abs(width)*sin+math.Abs(height)*cos
		r.note(rotatedNote)
		// Rounding takes away the noise of a sine, which may differ between processors.
		round := func(value float64) float64 { return math.Round(value*1e6) / 1e6 }
		return r.box(round(x-width/2), round(y-height/2), round(x+width/2), round(y+height/2))
	}
	return r.box(x-width/2, y-height/2, x+width/2, y+height/2)
}

func toRadians(degrees float64) float64 { return degrees * math.Pi / 180 }
