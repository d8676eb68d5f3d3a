// Package geo reads where an image lies on a map and how large its pixels are, from the tags of a GeoTIFF, an OME-TIFF
// or an ImageJ file. It converts between pixels and the raster's own coordinates, and never between reference systems.
package geo

import (
	"math"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// Reference is what a file says of its place and scale. The journal stores it, so its fields keep their names.
// Its methods take nil for a file that says nothing.
type Reference struct {
	// Transform is zero unless the raster is on a map. Width and Height are set with it.
	Transform Transform `json:"transform,omitzero"`
	Width     int       `json:"width,omitempty"`
	Height    int       `json:"height,omitempty"`
	System    System    `json:"system,omitzero"`
	// Tags go into a label TIFF as they are, so that it keeps even a system that has no name here.
	Tags tiff.GeoTags `json:"tags,omitzero"`
	// PixelArea is in AreaUnit, such as m2. It is 0 where pixels have no one size.
	PixelArea float64 `json:"pixel_area,omitempty"`
	AreaUnit  string  `json:"area_unit,omitempty"`
	// Unread says why the file's georeferencing cannot be used, and what to do about it.
	Unread string `json:"unread,omitempty"`
	// IsTurned says that the file asks to be shown turned or mirrored, while Transform is for its stored pixels.
	IsTurned bool `json:"turned,omitempty"`
}

// IsMapped reports whether the raster has map coordinates.
func (r *Reference) IsMapped() bool { return r != nil && r.Transform != Transform{} }

// HasArea reports whether areas can be given in the file's units.
func (r *Reference) HasArea() bool { return r != nil && r.PixelArea > 0 }

// Upright returns the reference of the picture that the model sees, which is turned unless that is ignored.
func (r *Reference) Upright(ignoreOrientation bool) *Reference {
	if !r.IsMapped() || !r.IsTurned || ignoreOrientation {
		return r
	}
	return &Reference{
		PixelArea: r.PixelArea, AreaUnit: r.AreaUnit,
		Unread: "its orientation tag turns it, while its map coordinates are for the stored pixels; add --exif ignore",
	}
}

// Transform takes pixels to map coordinates, and has GDAL's order: x = t[0] + column*t[1] + row*t[2], and
// y = t[3] + column*t[4] + row*t[5]. Column 0, row 0 is the outer corner of the first pixel.
type Transform [6]float64

// The conversions to float64 below keep a processor from fusing a product with a sum, so that all give the same digits.

// ToMap returns the map coordinates of a place in the raster.
func (t Transform) ToMap(column, row float64) (x, y float64) {
	return t[0] + float64(column*t[1]) + float64(row*t[2]), t[3] + float64(column*t[4]) + float64(row*t[5])
}

// ToPixels undoes ToMap. It rounds to a ten-thousandth of a pixel, so that a pixel's corner comes back exactly.
func (t Transform) ToPixels(x, y float64) (column, row float64) {
	x, y = x-t[0], y-t[3]
	solve := func(numerator float64) float64 {
		rounded := math.Round(numerator/t.Determinant()*1e4) / 1e4
		if rounded == 0 {
			return 0 // and not its negative
		}
		return rounded
	}
	return solve(float64(x*t[5]) - float64(y*t[2])), solve(float64(y*t[1]) - float64(x*t[4]))
}

// Determinant is a pixel's area on the map. It is negative where rows run south and columns east, as is usual.
func (t Transform) Determinant() float64 { return float64(t[1]*t[5]) - float64(t[2]*t[4]) }

func areFinite(values ...float64) bool {
	for _, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return false
		}
	}
	return true
}
