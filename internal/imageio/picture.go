// Package imageio finds image files, decodes them upright, and resizes them as Pillow does.
package imageio

import (
	"image"
	"image/color"
)

// Picture is tightly packed RGB. It implements image.Image.
type Picture struct {
	Pix  []uint8
	Size image.Point
	// UnitRange asks the encoder to scale the picture's least and greatest levels to 0 and 1, in place of SAM's normalisation.
	UnitRange bool
}

func newPicture(size image.Point) *Picture {
	return &Picture{Pix: make([]uint8, 3*size.X*size.Y), Size: size}
}

// Row returns one row's bytes.
func (p *Picture) Row(y int) []uint8 { return p.Pix[3*y*p.Size.X:][:3*p.Size.X] }

// ColorModel implements image.Image.
func (p *Picture) ColorModel() color.Model { return color.RGBAModel }

// Bounds implements image.Image.
func (p *Picture) Bounds() image.Rectangle { return image.Rectangle{Max: p.Size} }

// At implements image.Image.
func (p *Picture) At(x, y int) color.Color {
	if !image.Pt(x, y).In(p.Bounds()) {
		return color.RGBA{}
	}
	pixel := p.Row(y)[3*x:]
	return color.RGBA{pixel[0], pixel[1], pixel[2], 0xff}
}

// readRow converts row y, counted from the top of img, to RGB. Alpha is dropped, not blended, as Meta's loaders do.
func readRow(dst []uint8, img image.Image, y int) {
	bounds := img.Bounds()
	y += bounds.Min.Y
	switch img := img.(type) {
	case *Picture:
		copy(dst, img.Row(y))
		return
	case *image.NRGBA:
		dropAlpha(dst, img.Pix[img.PixOffset(bounds.Min.X, y):])
		return
	case *image.RGBA:
		if img.SubImage(image.Rect(bounds.Min.X, y, bounds.Max.X, y+1)).(*image.RGBA).Opaque() {
			dropAlpha(dst, img.Pix[img.PixOffset(bounds.Min.X, y):])
			return
		}
	case *image.Gray:
		for x, level := range img.Pix[img.PixOffset(bounds.Min.X, y):][:bounds.Dx()] {
			dst[3*x], dst[3*x+1], dst[3*x+2] = level, level, level
		}
		return
	case *image.YCbCr:
		for x, luma := range img.Y[img.YOffset(bounds.Min.X, y):][:bounds.Dx()] {
			chroma := img.COffset(bounds.Min.X+x, y)
			dst[3*x], dst[3*x+1], dst[3*x+2] = color.YCbCrToRGB(luma, img.Cb[chroma], img.Cr[chroma])
		}
		return
	}
	for x := range bounds.Dx() {
		dst[3*x], dst[3*x+1], dst[3*x+2] = straightRGB(img.At(bounds.Min.X+x, y))
	}
}

func dropAlpha(dst, src []uint8) {
	for x := range len(dst) / 3 {
		dst[3*x], dst[3*x+1], dst[3*x+2] = src[4*x], src[4*x+1], src[4*x+2]
	}
}

// straightRGB keeps the colour of a transparent pixel where the type still has it.
func straightRGB(c color.Color) (r, g, b uint8) {
	switch c := c.(type) {
	case color.NRGBA64:
		return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
	case color.NYCbCrA:
		return color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
	}
	straight := color.NRGBAModel.Convert(c).(color.NRGBA)
	return straight.R, straight.G, straight.B
}
