package mask

import (
	"cmp"
	"image"
	"slices"
)

// Suppress keeps, best score first, each item whose box overlaps no kept box by an IoU over the threshold.
// Equal scores keep their order. It reorders items.
func Suppress[T any](items []T, threshold float64, describe func(T) (bounds image.Rectangle, score float32)) []T {
	slices.SortStableFunc(items, func(a, b T) int {
		_, left := describe(a)
		_, right := describe(b)
		return cmp.Compare(right, left)
	})
	var kept []T
	var boxes []image.Rectangle
	for _, item := range items {
		box, _ := describe(item)
		// Meta's boxes end on their last pixel, not after it. Those with no area suppress nothing.
		box.Max = box.Max.Sub(image.Pt(1, 1))
		if !slices.ContainsFunc(boxes, func(other image.Rectangle) bool { return boxIoU(box, other) > threshold }) {
			kept, boxes = append(kept, item), append(boxes, box)
		}
	}
	return kept
}

func boxIoU(a, b image.Rectangle) float64 {
	area := func(r image.Rectangle) float32 { return float32(r.Dx()) * float32(r.Dy()) }
	shared := area(a.Intersect(b))
	if shared == 0 {
		return 0
	}
	return float64(shared / (area(a) + area(b) - shared))
}
