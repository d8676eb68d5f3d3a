// Package amg is the automatic mask generator: it clicks on a grid, filters the answers and removes the duplicates.
package amg

import (
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/model"
)

// MaxCropLayers bounds Options.CropLayers.
const MaxCropLayers = 4

// Options has the fields of sambatch.AutoOptions, which says what each means.
type Options struct {
	PointsPerSide                                             int
	PredIoUThresh, StabilityScoreThresh, StabilityScoreOffset float64
	BoxNMSThresh                                              float64

	CropLayers                      int
	CropNMSThresh, CropOverlapRatio float64
	CropPointsDownscaleFactor       int
	MinMaskRegionArea               int64

	Clicks []model.Point
	Within func(pixel image.Point) bool
}

// Validate refuses a value that is out of range.
func (o *Options) Validate() error {
	for _, field := range []struct {
		name               string
		value, least, most float64
	}{
		{"points per side", float64(o.PointsPerSide), 1, 256},
		{"predicted IoU threshold", o.PredIoUThresh, 0, 1},
		{"stability score threshold", o.StabilityScoreThresh, 0, 1},
		{"stability score offset", o.StabilityScoreOffset, 0, math.MaxInt16},
		{"box NMS threshold", o.BoxNMSThresh, 0, 1},
		{"number of crop layers", float64(o.CropLayers), 0, MaxCropLayers},
		{"crop NMS threshold", o.CropNMSThresh, 0, 1},
		{"crop overlap ratio", o.CropOverlapRatio, 0, 1},
		{"crop points downscale factor", float64(o.CropPointsDownscaleFactor), float64(min(o.CropLayers, 1)), 256},
		{"least region area", float64(o.MinMaskRegionArea), 0, 1e12},
	} {
		if !(field.value >= field.least && field.value <= field.most) {
			return errkind.Invalid("%s %g: use %g to %g", field.name, field.value, field.least, field.most)
		}
	}
	return nil
}

// Prompts returns a crop's clicks, in its own coordinates.
func (o *Options) Prompts(c Crop) (prompts []model.Prompt, err error) {
	corner := c.Bounds.Min
	err = errkind.CallersCode("Within", func() {
		for _, click := range o.clicksFor(c) {
			pixel := image.Pt(int(math.Floor(click.X+float64(corner.X))), int(math.Floor(click.Y+float64(corner.Y))))
			if pixel.In(c.Bounds) && (o.Within == nil || o.Within(pixel)) {
				prompts = append(prompts, model.Prompt{Points: []model.Point{click}, Multimask: true, OnGrid: true})
			}
		}
	})
	return prompts, err
}

// clicksFor returns the given clicks or else the grid's, whether they are inside the crop or not.
func (o *Options) clicksFor(c Crop) (clicks []model.Point) {
	if o.Clicks != nil {
		return c.inCrop(o.Clicks)
	}
	side := o.GridSide(c.layer)
	centre := func(cell, length int) float64 { return (float64(cell) + 0.5) / float64(side) * float64(length) }
	for row := range side {
		for column := range side {
			clicks = append(clicks, model.Point{X: centre(column, c.Bounds.Dx()), Y: centre(row, c.Bounds.Dy())})
		}
	}
	if c.Tile != nil {
		clicks = append(clicks, c.inCrop(c.Tile.Clicks)...)
	}
	return clicks
}

// GridSide returns the side of the grid of clicks in each crop of a layer.
func (o *Options) GridSide(layer int) int {
	return max(1, int(float64(o.PointsPerSide)/math.Pow(float64(o.CropPointsDownscaleFactor), float64(layer))))
}
