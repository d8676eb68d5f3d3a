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
	boxes := make([]image.Rectangle, len(items))
	for i, item := range items {
		boxes[i], _ = describe(item)
		boxes[i].Max = boxes[i].Max.Sub(image.Pt(1, 1)) // Meta's boxes end on their last pixel, not after it
	}
	var kept []T
	tree := newBoxTree(boxes)
	for i, item := range items {
		if tree.overlaps(tree.root, boxes[i], threshold) {
			continue
		}
		kept = append(kept, item)
		if !boxes[i].Empty() { // one with no area suppresses nothing
			tree.add(i)
		}
	}
	return kept
}

// SuppressByPixels keeps, in the given order, each item whose mask has no IoU over the threshold with a kept one's.
func SuppressByPixels[T any](items []T, threshold float64, maskOf func(T) RLE) (kept []T) {
	boxes, areas := make([]image.Rectangle, len(items)), make([]float64, len(items))
	for i, item := range items {
		boxes[i], areas[i] = maskOf(item).Bounds(), float64(maskOf(item).Area())
	}
	tree := newBoxTree(boxes)
	for i, item := range items {
		isAlike := func(other int) bool {
			if min(areas[i], areas[other]) <= threshold*max(areas[i], areas[other]) {
				return false
			}
			shared, either := Overlap(maskOf(item), maskOf(items[other]))
			return float64(shared) > threshold*float64(either)
		}
		if tree.root.anyTouching(boxes[i], isAlike) {
			continue
		}
		kept = append(kept, item)
		if !boxes[i].Empty() {
			tree.add(i)
		}
	}
	return kept
}

// anyTouching tries at least those boxes below a node that overlap the given one.
func (n *boxNode) anyTouching(box image.Rectangle, matches func(index int) bool) bool {
	return n.outer.Overlaps(box) && (slices.ContainsFunc(n.added, matches) ||
		slices.ContainsFunc(n.children, func(child *boxNode) bool { return child.anyTouching(box, matches) }))
}

// overlaps reports whether any box below a node has an IoU over the threshold with the given one.
func (t *boxTree) overlaps(node *boxNode, box image.Rectangle, threshold float64) bool {
	if node.greatestIoU(box) <= threshold {
		return false
	}
	return slices.ContainsFunc(node.added, func(i int) bool { return boxIoU(box, t.boxes[i]) > threshold }) ||
		slices.ContainsFunc(node.children, func(child *boxNode) bool { return t.overlaps(child, box, threshold) })
}

// greatestIoU is at least the IoU of the given box with any of the node's.
func (n *boxNode) greatestIoU(box image.Rectangle) float64 {
	const rounding = 1 + 1e-5 // boxIoU works in float32, as Meta's code does
	mostShared := boxArea(box.Intersect(n.outer))
	if mostShared == 0 {
		return 0
	}
	leastOutside := max(n.leastArea-mostShared, boxArea(n.inner)-boxArea(n.inner.Intersect(box)))
	return min(rounding*mostShared/(boxArea(box)+leastOutside), 1)
}

func boxIoU(a, b image.Rectangle) float64 {
	area := func(r image.Rectangle) float32 { return float32(r.Dx()) * float32(r.Dy()) }
	shared := area(a.Intersect(b))
	if shared == 0 {
		return 0
	}
	return float64(shared / (area(a) + area(b) - shared))
}
