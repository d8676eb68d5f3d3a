package amg

import (
	"image"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
)

// Crop is a part of an image that is searched by itself. Its Picture is the caller's to make.
type Crop struct {
	Bounds  image.Rectangle
	Picture *imageio.Picture
	// Tile is set for a crop that is one.
	Tile  *TileRules
	layer int
}

// Whole returns layer 0, which is the image itself.
func Whole(size image.Point) Crop { return Crop{Bounds: image.Rectangle{Max: size}} }

// Crops follows Meta's generate_crop_boxes, from layer 1 on.
func (o *Options) Crops(size image.Point) (crops []Crop) {
	for layer := 1; layer <= o.CropLayers; layer++ {
		perSide := 1 << layer
		overlap := int(o.CropOverlapRatio * float64(min(size.X, size.Y)) * (2 / float64(perSide)))
		length := func(whole int) int { return (overlap*(perSide-1) + whole + perSide - 1) / perSide }
		extent := image.Pt(length(size.X), length(size.Y))
		for column := range perSide {
			for row := range perSide {
				corner := image.Pt((extent.X-overlap)*column, (extent.Y-overlap)*row)
				bounds := image.Rectangle{Min: corner, Max: corner.Add(extent)}.Intersect(image.Rectangle{Max: size})
				if !bounds.Empty() {
					crops = append(crops, Crop{Bounds: bounds, layer: layer})
				}
			}
		}
	}
	return crops
}

// inImage takes a click from the crop's coordinates to the image's.
func (c Crop) inImage(click model.Point) model.Point {
	return model.Point{X: click.X + float64(c.Bounds.Min.X), Y: click.Y + float64(c.Bounds.Min.Y)}
}

// inCrop takes clicks the other way.
func (c Crop) inCrop(clicks []model.Point) (moved []model.Point) {
	for _, click := range clicks {
		moved = append(moved, model.Point{X: click.X - float64(c.Bounds.Min.X), Y: click.Y - float64(c.Bounds.Min.Y)})
	}
	return moved
}

// rejects takes a mask's bounds in the crop, and the image's size.
func (c Crop) rejects(mask image.Rectangle, size image.Point) bool {
	if c.Tile != nil {
		return !c.Tile.Keeps(mask.Add(c.Bounds.Min))
	}
	return c.truncates(mask, size)
}

// truncates reports whether a mask of the crop comes near an edge of it that is not the image's too.
func (c Crop) truncates(mask image.Rectangle, size image.Point) bool {
	const near = 20
	if !mask.Empty() {
		mask.Max = mask.Max.Sub(image.Pt(1, 1)) // Meta's boxes end on their last pixel
	}
	mask = mask.Add(c.Bounds.Min)
	isNear := func(a, b int) bool { return max(a-b, b-a) <= near }
	for _, edge := range []struct{ mask, crop, image int }{
		{mask.Min.X, c.Bounds.Min.X, 0}, {mask.Max.X, c.Bounds.Max.X, size.X},
		{mask.Min.Y, c.Bounds.Min.Y, 0}, {mask.Max.Y, c.Bounds.Max.Y, size.Y},
	} {
		if isNear(edge.mask, edge.crop) && !isNear(edge.mask, edge.image) {
			return true
		}
	}
	return false
}
