package sambatch

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/mask"
)

// Cleanup says how to tidy masks. Its zero value changes nothing. It works on run lengths, so a mask costs what its
// outline costs, whatever the image's size.
type Cleanup struct {
	// ClipToBox removes the pixels whose centres are outside the box of the mask's prompt, if it has one.
	ClipToBox bool
	// MinRegionArea fills holes and removes islands with fewer pixels than this. A mask keeps its largest part.
	MinRegionArea int64
	// LargestPart keeps only the largest of a mask's parts. Pixels that touch at a corner are of one part.
	LargestPart bool
	// Grow moves the edge outwards by this many pixels, up to 1,000, or inwards if it is negative.
	Grow int
	// MaxArea drops the masks with more pixels than this. A value up to 1 is a fraction of the image.
	MaxArea float64
	// NoOverlap gives each pixel to the smallest mask that has it. A mask does not grow into another.
	NoOverlap bool
}

const maxGrowth = 1000

// Validate returns the error that [Cleanup.Apply] would give for these settings.
func (c Cleanup) Validate() error {
	switch {
	case c.MinRegionArea < 0:
		return errkind.Invalid("least region area %d: use 0 or more", c.MinRegionArea)
	case c.Grow < -maxGrowth || c.Grow > maxGrowth:
		return errkind.Invalid("growth %d: use -%d to %d pixels", c.Grow, maxGrowth, maxGrowth)
	case !(c.MaxArea >= 0) || math.IsInf(c.MaxArea, 0):
		return errkind.Invalid("greatest mask area %g: use a number of pixels, or a fraction of the image up to 1", c.MaxArea)
	}
	return nil
}

// Apply returns one image's masks, tidied in the order of the fields, and leaves those that it was given as they are.
// Prompts are those that [Mask.Prompt] indexes, and matter only to ClipToBox.
//
// An automatic mask that is dropped, or has nothing left, is left out. A prompt's mask becomes empty instead, so that
// masks and prompts stay in step.
func (c Cleanup) Apply(masks []Mask, prompts []Prompt) ([]Mask, error) {
	if c == (Cleanup{}) {
		return masks, nil
	}
	if err := cmp.Or(c.Validate(), c.checkMasks(masks, prompts)); err != nil {
		return nil, err
	}
	shapes := make([]shape, len(masks))
	for i, m := range masks {
		shapes[i] = c.tidyOne(m, prompts)
	}
	if c.NoOverlap {
		c.separate(shapes)
	}
	tidied := make([]Mask, 0, len(masks))
	for i, m := range masks {
		m.Counts = slices.Clone(shapes[i].whole.Counts) // without spare capacity
		if m.Point == nil || m.Area() >= max(c.MinRegionArea, 1) {
			tidied = append(tidied, m)
		}
	}
	return tidied, nil
}

func (c Cleanup) checkMasks(masks []Mask, prompts []Prompt) error {
	for i, m := range masks {
		switch {
		case m.Width < 1 || m.Height < 1 || m.Width > math.MaxInt32 || m.Height > math.MaxInt32:
			return errkind.Invalid("mask %d: %d x %d is no image's size", i+1, m.Width, m.Height)
		case m.Width != masks[0].Width || m.Height != masks[0].Height:
			return errkind.Invalid("mask %d: its size is not the first's; tidy one image's masks at a time", i+1)
		case c.ClipToBox && m.Point == nil && (m.Prompt < 0 || m.Prompt >= len(prompts)):
			return errkind.Invalid("mask %d: its prompt is not among the %d; give the prompts that made the masks", i+1, len(prompts))
		}
	}
	return nil
}

// shape is a mask before and after it has grown, and the rectangle that it must stay in.
type shape struct {
	core, whole mask.RLE
	limit       image.Rectangle
}

func (c Cleanup) tidyOne(m Mask, prompts []Prompt) shape {
	size := image.Pt(m.Width, m.Height)
	limit := image.Rectangle{Max: size}
	if c.ClipToBox && m.Point == nil && prompts[m.Prompt].Box != nil {
		limit = prompts[m.Prompt].Box.pixels(size)
	}
	core := m.rle().Clipped(limit)
	if c.MinRegionArea > 0 {
		core, _ = core.Tidied(c.MinRegionArea)
		core = core.Clipped(limit)
	}
	core = c.withoutSplinters(core)
	whole := core.Grown(c.Grow).Clipped(limit)
	if c.Grow < 0 {
		whole = c.withoutSplinters(whole)
		core = whole
	}
	most := c.MaxArea
	if most <= 1 {
		most *= float64(size.X) * float64(size.Y)
	}
	if most > 0 && float64(whole.Area()) > most {
		nothing := mask.FromSpans(size, nil)
		return shape{nothing, nothing, limit}
	}
	return shape{core, whole, limit}
}

// withoutSplinters follows each step that can break a mask up.
func (c Cleanup) withoutSplinters(r mask.RLE) mask.RLE {
	switch {
	case c.LargestPart:
		return r.LargestPart()
	case c.MinRegionArea > 0:
		return r.WithoutIslands(c.MinRegionArea)
	}
	return r
}

// separate serves all cores before any growth, and the smaller mask before the larger.
func (c Cleanup) separate(shapes []shape) {
	order, areas := make([]int, len(shapes)), make([]int64, len(shapes))
	for i, s := range shapes {
		order[i], areas[i] = i, s.core.Area()
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(areas[a], areas[b]) })
	var claims mask.Claims
	for _, i := range order {
		shapes[i].core = claims.Take(shapes[i].core)
	}
	for _, i := range order {
		s := &shapes[i]
		s.whole = c.withoutSplinters(s.core)
		if c.Grow > 0 {
			// Only what the mask has kept grows, or one that lost everything would come back as a ring.
			growth := claims.Take(s.whole.Grown(c.Grow).Clipped(s.limit))
			s.whole = c.withoutSplinters(mask.Union(image.Pt(growth.Width, growth.Height), []mask.RLE{s.whole, growth}))
		}
	}
}

// pixels returns those of an image whose centres are in the box.
func (b Box) pixels(size image.Point) image.Rectangle {
	edge := func(position float64, length int) int {
		if !(position > 0) {
			return 0
		}
		return int(min(math.Round(position), float64(length)))
	}
	return image.Rect(edge(b.X0, size.X), edge(b.Y0, size.Y), edge(b.X1, size.X), edge(b.Y1, size.Y))
}
