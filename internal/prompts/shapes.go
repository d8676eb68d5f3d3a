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

// turn replaces a box by the upright bounds that it has when it is turned about its centre, either way round.
func (r *reader) turn(box *sambatch.Box, radians float64) error {
	if radians == 0 {
		return nil
	}
	x, y := (box.X0+box.X1)/2, (box.Y0+box.Y1)/2
	halfWidth, halfHeight := (box.X1-box.X0)/2, (box.Y1-box.Y0)/2
	sin, cos := math.Abs(math.Sin(radians)), math.Abs(math.Cos(radians))
	across, down := halfWidth*cos+halfHeight*sin, halfWidth*sin+halfHeight*cos
	// Rounding takes away the noise of a sine, which may differ between processors.
	round := func(value float64) float64 { return math.Round(value*1e6) / 1e6 }
	upright, err := r.box(round(x-across), round(y-down), round(x+across), round(y+down))
	if err != nil {
		return err
	}
	*box = *upright
	r.note(rotatedNote)
	return nil
}

func toRadians(degrees float64) float64 { return degrees * math.Pi / 180 }
