package sambatch

import (
	"cmp"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/mask"
)

// Mask is the set of an image's pixels that belong to one object.
type Mask struct {
	// Width and Height are the image's.
	Width, Height int
	// Counts is the mask in COCO's run-length form: runs down each column in turn, alternately outside
	// and inside the mask, starting outside. The methods that read pixels stop at a negative count, and at the
	// image's end.
	Counts []int64
	// PredictedIoU is the model's own estimate of the mask's quality.
	PredictedIoU float32
	// StabilityScore is near 1 if the mask hardly changes when the logits' threshold moves.
	StabilityScore float32
	// Prompt is the index of the prompt that gave the mask, or for an automatic one, of its click in its crop.
	Prompt int
	// Point is the click that gave an automatic mask, and nil for others. Crop is the part of the image that was searched.
	Point *Point
	Crop  image.Rectangle
	// Logits is the low-resolution map behind the mask, if [Prompt.KeepLogits] asked for it.
	Logits []float32
}

func newMasks(found []amg.Mask) []Mask {
	if found == nil {
		return nil
	}
	masks := make([]Mask, len(found))
	for i, m := range found {
		masks[i] = Mask{
			Width: m.Width, Height: m.Height, Counts: m.Counts, PredictedIoU: m.Score, StabilityScore: m.Stability,
			Prompt: m.Prompt, Point: (*Point)(m.Click), Crop: m.Crop, Logits: m.Logits,
		}
	}
	return masks
}

func (m Mask) rle() mask.RLE { return mask.RLE{Width: m.Width, Height: m.Height, Counts: m.Counts} }

// Area returns the number of pixels in the mask.
func (m Mask) Area() int64 { return m.rle().Area() }

// Bounds returns the smallest rectangle that holds the mask; for an empty mask, the zero rectangle.
func (m Mask) Bounds() image.Rectangle { return m.rle().Bounds() }

// COCO returns Counts in the string form that pycocotools reads.
func (m Mask) COCO() string { return m.rle().String() }

// Polygons returns an outline for each of the mask's parts, along the corners of its pixels. A hole is joined to its
// outline by a cut of no width. With a positive tolerance they have fewer corners, and stray by at most that many pixels.
func (m Mask) Polygons(tolerance float64) [][]image.Point {
	if m.Width < 1 || m.Height < 1 {
		return nil
	}
	return m.rle().SimplePolygons(min(tolerance, math.MaxInt32))
}

// Image returns the mask at the image's size: opaque on the object, and transparent elsewhere.
// The image is empty if the size is not positive, or if the machine has no room for that many pixels.
func (m Mask) Image() *image.Alpha {
	if m.Width < 1 || m.Height < 1 || !canAllocate(float64(m.Width)*float64(m.Height)) {
		return &image.Alpha{}
	}
	img := image.NewAlpha(image.Rect(0, 0, m.Width, m.Height))
	m.rle().EachSpan(func(x, top, bottom int) {
		for y := top; y < bottom; y++ {
			img.Pix[y*img.Stride+x] = 0xff
		}
	})
	return img
}

// canAllocate is asked beforehand, because Go ends the program when an allocation fails.
func canAllocate(bytes float64) bool {
	const ifUnknown = 16 << 30
	return bytes <= imageio.MaxPixels || bytes <= float64(cmp.Or(machine.AvailableBytes(), ifUnknown))
}
