package output

import (
	"image"

	"github.com/sambatch/sambatch"
)

// polygonsOf returns an outline for each part of a mask, with its holes joined to it.
func polygonsOf(m sambatch.Mask, simplify float64) [][]image.Point {
	return RLEOf(m).SimplePolygons(simplify)
}
