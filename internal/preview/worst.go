package preview

import (
	"cmp"
	"slices"
)

// MaxWorst is how many of the worst images the page shows.
const MaxWorst = 24

// Ranked is an image by its place among the inputs, with the quality of its worst mask.
type Ranked struct {
	Index   int
	Name    string
	Quality float32
}

// Worst holds the worst of the images that were added, worst first. The order of adding them makes no difference.
type Worst []Ranked

// Add takes each image once.
func (w *Worst) Add(image Ranked) {
	place, _ := slices.BinarySearchFunc(*w, image, func(a, b Ranked) int {
		return cmp.Or(cmp.Compare(a.Quality, b.Quality), a.Index-b.Index)
	})
	if place < MaxWorst {
		*w = slices.Insert((*w)[:min(len(*w), MaxWorst-1)], place, image)
	}
}
