package imageio

import (
	"errors"
	"image"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// Colours says how a file's samples become red, green and blue. Its zero value takes them as usual.
type Colours struct {
	// Bands count from 1. One is grey, and two are red and green. Zeros end the list.
	Bands [3]int
	// Stretch holds the percentiles of each band that become 0 and 255.
	Stretch [2]float64
}

// Check refuses values that mean nothing.
func (c Colours) Check() error {
	rest := c.Bands[len(c.bands()):]
	if slices.ContainsFunc(rest, func(band int) bool { return band != 0 }) {
		return errors.New("bands: use one to three numbers from 1, such as 4,3,2")
	}
	if low, high := c.Stretch[0], c.Stretch[1]; c.stretches() && !(0 <= low && low < high && high <= 100) {
		return errors.New("stretch: use a lower and a higher percentile from 0 to 100, such as 1,99")
	}
	return nil
}

func (c Colours) bands() (bands []int) {
	for _, band := range c.Bands {
		if band < 1 {
			break
		}
		bands = append(bands, band)
	}
	return bands
}

func (c Colours) stretches() bool { return c.Stretch != [2]float64{} }

// scan passes once over a whole image, and visits each row of each colour.
type scan func(visit func(colour int, values []float64)) error

// ramp takes values to levels.
type ramp struct{ black, scale float64 }

func rampBetween(black, white float64) ramp { return ramp{black, 255 / max(white-black, 1e-300)} }

// level makes NaN black.
func (r ramp) level(value float64) uint8 {
	if !(value > r.black) {
		return 0
	}
	return uint8(min((value-r.black)*r.scale, 255) + 0.5)
}

// ramps finds each colour's from the whole image, so that all its parts agree.
func (c Colours) ramps(isDeep bool, whole scan) (ramps [3]ramp, err error) {
	if c.stretches() {
		ends, err := percentiles(whole, c.Stretch)
		for colour, end := range ends {
			ramps[colour] = rampBetween(end[0], end[1])
		}
		return ramps, err
	}
	least, most := 0.0, 255.0
	if isDeep {
		least, most = 1e308, -1e308
		err = whole(func(_ int, values []float64) {
			for _, value := range values {
				if (value < least || value > most) && isFinite(value) {
					least, most = min(least, value), max(most, value)
				}
			}
		})
	}
	shared := rampBetween(least, most)
	return [3]ramp{shared, shared, shared}, err
}

func isFinite(value float64) bool { return math.Abs(value) <= math.MaxFloat64 }

// Recolour applies colours to an image that was decoded without them. Its bands are red, green and blue.
func (m *Image) Recolour(c Colours) error {
	if c == (Colours{}) {
		return nil
	}
	bands := c.bands()
	if bands == nil {
		bands = []int{1, 2, 3}
	}
	if highest := slices.Max(bands); highest > 3 {
		return tiff.NoSuchBand{Band: highest, Bands: 3}
	}
	source := m.raster
	valuesOf := source.valueReader(bands)
	ramps, err := c.ramps(source.sample != nil, func(visit func(int, []float64)) error {
		for y := range source.size.Y {
			for colour, values := range valuesOf(y) {
				visit(colour, values)
			}
		}
		return nil
	})
	m.raster = raster{size: source.size, release: source.release, row: func(y int, dst []uint8) []uint8 {
		rows := valuesOf(y)
		clear(dst[:3*source.size.X])
		for colour := range 3 {
			from := colour
			if len(rows) == 1 {
				from = 0
			}
			for x := 0; from < len(rows) && x < source.size.X; x++ {
				dst[3*x+colour] = ramps[from].level(rows[from][x])
			}
		}
		return dst
	}}
	return err
}

// valueReader returns a function that gives a row's values for each of the bands, until it is called again.
func (r raster) valueReader(bands []int) func(y int) [][]float64 {
	buffer, rows := newPicture(image.Pt(r.size.X, 1)).Pix, make([][]float64, len(bands))
	for i := range rows {
		rows[i] = make([]float64, r.size.X)
	}
	return func(y int) [][]float64 {
		var levels []uint8
		if r.sample == nil {
			levels = r.row(y, buffer)
		}
		for i, band := range bands {
			for x := range rows[i] {
				if r.sample == nil {
					rows[i][x] = float64(levels[3*x+band-1])
				} else {
					rows[i][x] = r.sample(x, y, band-1)
				}
			}
		}
		return rows
	}
}
