package output

import (
	"math"

	"github.com/sambatch/sambatch/internal/model"
)

// Size is the mean of some images' sizes. Side is that of a square with an image's pixels.
type Size struct{ Side, Pixels float64 }

// SizeOf returns the Size of one image.
func SizeOf(pixels float64) Size { return Size{math.Sqrt(pixels), pixels} }

// Layout holds the settings that the files' sizes depend on.
type Layout struct {
	Size                    Size
	Maps                    []model.Map
	EmbeddingType, COCOForm string
	// Prompted says that the masks answer prompts, and are not automatic.
	Prompted bool
	// BoxShare is the mean share of its image that a prompted object's box covers.
	BoxShare float64
	// Split says that COCO output has each image twice: in coco.json, and in its split's file.
	Split bool
}

// growth gives bytes from an image's size. An outline grows with the side, and a PNG's empty space with the pixels.
type growth struct{ fixed, bySide, byMegapixel float64 }

func (g growth) at(s Size) float64 { return g.fixed + g.bySide*s.Side + g.byMegapixel*s.Pixels/1e6 }

// estimate is a kind's bytes for each image, and for each mask. A combined file is shared out among them.
type estimate struct {
	image, mask growth
	// prompted multiplies the outline of a prompt's mask, which is mostly a whole object. Most automatic masks are small parts.
	prompted float64
}

// These are fitted to trained ViT-B's masks of the six photos that docs/cost.md describes.
var (
	estimates = map[*Kind]estimate{
		Masks:      {growth{100, 0, 0}, growth{204, 0.36, 0}, 4.3},
		Preview:    {growth{136_000, 0, 0}, growth{}, 1}, // a thumbnail, in its card and again in the page
		yolo:       {growth{}, growth{2, 2.36, 0}, 5.8},
		Links:      {growth{60, 0, 0}, growth{}, 1}, // a path
		amg:        {growth{150, 0, 0}, growth{370, 1.4, 1580}, 1.8},
		labels:     {growth{100, 6, 2000}, growth{0, 0.22, 0}, 3.5},
		colmap:     {growth{100, 6, 1000}, growth{0, 0.107, 0}, 2.7},
		Nerfstudio: {growth{400, 10, 1300}, growth{0, 0.19, 0}, 2.8},
		binaryMask: {growth{100, 6, 1000}, growth{0, 0.107, 0}, 2.7},
		GeoJSON:    {growth{50, 0, 0}, growth{330, 2, 0}, 5},
		LabelTIFF:  {growth{800, 6, 8000}, growth{0, 0.5, 0}, 3.5},
		Table:      {growth{}, growth{85, 0, 0}, 1},
	}
	cocoEstimates = map[string]estimate{
		"rle":     {growth{90, 0, 0}, growth{200, 0.36, 0}, 4.5},
		"counts":  {growth{90, 0, 0}, growth{200, 1.12, 0}, 4.5},
		"polygon": {growth{90, 0, 0}, growth{175, 0.99, 0}, 5.8},
	}
)

// cutoutBytes is fitted to trained SAM 2.1's masks of the same photos.
func cutoutBytes(l Layout) (forImage, forMask float64) {
	const fileAndRowBytes, bytesPerBoxPixel, bytesPerImagePixel = 200, 0.92, 1.1
	forImage = float64(len(cutoutHeader))
	if l.Prompted {
		return forImage, fileAndRowBytes + bytesPerBoxPixel*l.BoxShare*l.Size.Pixels
	}
	// Automatic masks share the image out among them, however many there are.
	return forImage + bytesPerImagePixel*l.Size.Pixels, fileAndRowBytes
}

// originBytes is a box, a class and an id in a mask file.
const originBytes = 60

// Bytes returns what a kind takes for each image and for each mask, and whether that is exact or an estimate.
func (k *Kind) Bytes(l Layout) (forImage, forMask float64, exact bool) {
	for _, m := range l.Maps {
		if MapKind(m.Name) == k {
			return float64(npyBytes(m, l.EmbeddingType)), 0, true
		}
	}
	e := estimates[k]
	switch {
	case k == coco:
		e = cocoEstimates[l.COCOForm]
	case k == Cutouts:
		forImage, forMask = cutoutBytes(l)
		return forImage, forMask, false
	case k == Masks && l.Prompted:
		e.mask.fixed += originBytes
	}
	if l.Prompted {
		e.mask.bySide *= e.prompted
	}
	if k == coco && l.Split {
		return 2 * e.image.at(l.Size), 2 * e.mask.at(l.Size), false
	}
	return e.image.at(l.Size), e.mask.at(l.Size), false
}

func npyBytes(m model.Map, embeddingType string) int {
	descr, oneValue, _ := encodeValues([]float32{0}, embeddingType) // zero fits every type
	return len(npyHeader(descr, []int{1, m.Channels, m.Side, m.Side})) + len(oneValue)*m.Values()
}
