package sambatch

import (
	"context"
	"image"

	"github.com/sambatch/sambatch/internal/imageio"
)

// crop is a part of an image that automatic mode searches by itself. Layer 0 is the whole image.
type crop struct {
	bounds  image.Rectangle
	layer   int
	picture *imageio.Picture
}

// crops follows Meta's generate_crop_boxes, from layer 1 on.
func (o *AutoOptions) crops(size image.Point) (crops []crop) {
	for layer := 1; layer <= o.CropLayers; layer++ {
		count := 1 << layer
		overlap := int(o.CropOverlapRatio * float64(min(size.X, size.Y)) * (2 / float64(count)))
		length := func(whole int) int { return (overlap*(count-1) + whole + count - 1) / count }
		extent := image.Pt(length(size.X), length(size.Y))
		for i := range count * count {
			corner := image.Pt((extent.X-overlap)*(i/count), (extent.Y-overlap)*(i%count))
			if bounds := (image.Rectangle{corner, corner.Add(extent)}).Intersect(image.Rectangle{Max: size}); !bounds.Empty() {
				crops = append(crops, crop{bounds: bounds, layer: layer})
			}
		}
	}
	return crops
}

// cuts reports whether a mask of the crop comes near an edge of it that is not the image's too.
func (c crop) cuts(mask image.Rectangle, size image.Point) bool {
	const near = 20
	if !mask.Empty() {
		mask.Max = mask.Max.Sub(image.Pt(1, 1)) // Meta's boxes end on their last pixel
	}
	mask = mask.Add(c.bounds.Min)
	at := func(side, edge int) bool { return max(side-edge, edge-side) <= near }
	for _, sides := range [][3]int{
		{mask.Min.X, c.bounds.Min.X, 0}, {mask.Min.Y, c.bounds.Min.Y, 0}, {mask.Max.X, c.bounds.Max.X, size.X}, {mask.Max.Y, c.bounds.Max.Y, size.Y},
	} {
		if at(sides[0], sides[1]) && !at(sides[0], sides[2]) {
			return true
		}
	}
	return false
}

func (s *search) inCrops(ctx context.Context, crops []crop) error {
	pictures := make([]*imageio.Picture, len(crops))
	for i, c := range crops {
		pictures[i] = c.picture
	}
	scenes, err := s.pool.Encode(ctx, pictures, s.options.DiscardEmbeddings)
	defer s.pool.Release(scenes...)
	for i := 0; i < len(scenes) && err == nil; i++ {
		if scenes[i] == nil {
			return s.engine.Explain(ErrNotFinite)
		}
		scenes[i].Size = crops[i].bounds.Size()
		err = s.in(ctx, scenes[i], crops[i])
	}
	return err
}
