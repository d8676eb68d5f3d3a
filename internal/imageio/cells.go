package imageio

import (
	"context"
	"image"
	"slices"
	"sort"
)

// cell is a rectangle of an image, as levels of grey or of RGB.
type cell struct {
	bounds   image.Rectangle
	pix      []uint8
	channels int
	// missing marks the pixels that are nodata. It is nil if there are none.
	missing []bool
}

func (c *cell) index(x, y int) int { return (y-c.bounds.Min.Y)*c.bounds.Dx() + x - c.bounds.Min.X }

// row returns the levels from left up to right.
func (c *cell) row(left, right, y int) []uint8 {
	return c.pix[c.index(left, y)*c.channels:][:(right-left)*c.channels]
}

func (c *cell) hasDataIn(part image.Rectangle) bool {
	for y := part.Min.Y; y < part.Max.Y; y++ {
		if c.missing == nil || slices.Contains(c.missing[c.index(part.Min.X, y):][:part.Dx()], false) {
			return true
		}
	}
	return false
}

// A cell that covers an image in memory is that image's cellSource.
func (c *cell) size() image.Point { return c.bounds.Size() }

func (c *cell) overview(image.Point) cellSource { return c }

func (c *cell) close() error { return nil }

func (c *cell) read(ctx context.Context, work func(grid) error) error {
	return work(grid{c.size(), func(image.Point) (*cell, error) { return c, ctx.Err() }})
}

// grid gives the cells of an image by column and row.
type grid struct {
	cellSize image.Point
	at       func(place image.Point) (*cell, error)
}

// each visits the cells that a part touches, with what they share.
func (g grid) each(part image.Rectangle, visit func(c *cell, shared image.Rectangle)) (hasData bool, err error) {
	for row := part.Min.Y / g.cellSize.Y; row*g.cellSize.Y < part.Max.Y; row++ {
		for column := part.Min.X / g.cellSize.X; column*g.cellSize.X < part.Max.X; column++ {
			c, err := g.at(image.Pt(column, row))
			if err != nil {
				return false, err
			}
			shared := c.bounds.Intersect(part)
			hasData = hasData || c.hasDataIn(shared)
			visit(c, shared)
		}
	}
	return hasData, nil
}

// toRGB repeats grey.
func toRGB(dst, levels []uint8, channels int) {
	if channels == 3 {
		copy(dst, levels)
		return
	}
	for x, level := range levels {
		*(*[3]uint8)(dst[3*x:]) = [3]uint8{level, level, level}
	}
}

// copyTo fills a picture with the part that starts at a corner.
func (g grid) copyTo(out *Picture, corner image.Point) (hasData bool, err error) {
	return g.each(out.Bounds().Add(corner), func(c *cell, shared image.Rectangle) {
		for y := shared.Min.Y; y < shared.Max.Y; y++ {
			toRGB(out.Row(y - corner.Y)[3*(shared.Min.X-corner.X):], c.row(shared.Min.X, shared.Max.X, y), c.channels)
		}
	})
}

// sampleTo gives each pixel of a picture the image's pixel under its centre. It skips the cells that have none.
func (g grid) sampleTo(out *Picture, whole image.Point) error {
	under := func(position, to, from int) int { return (2*position + 1) * from / (2 * to) }
	// next returns the first position that lies beyond the cell of the given one.
	next := func(position, to, from, cellSide int) int {
		end := (under(position, to, from)/cellSide + 1) * cellSide
		return sort.Search(to, func(i int) bool { return under(i, to, from) >= end })
	}
	for top, bottom := 0, 0; top < out.Size.Y; top = bottom {
		bottom = next(top, out.Size.Y, whole.Y, g.cellSize.Y)
		for left, right := 0, 0; left < out.Size.X; left = right {
			right = next(left, out.Size.X, whole.X, g.cellSize.X)
			c, err := g.at(image.Pt(under(left, out.Size.X, whole.X)/g.cellSize.X, under(top, out.Size.Y, whole.Y)/g.cellSize.Y))
			if err != nil {
				return err
			}
			for y := top; y < bottom; y++ {
				for x := left; x < right; x++ {
					column := under(x, out.Size.X, whole.X)
					toRGB(out.Row(y)[3*x:], c.row(column, column+1, under(y, out.Size.Y, whole.Y)), c.channels)
				}
			}
		}
	}
	return nil
}
