package imageio

import (
	"image"
	"image/color"
	"sync"
)

// raster gives a decoded image's rows as RGB, in the order that the file stores them.
type raster struct {
	size image.Point
	// row may fill the buffer, or return memory of its own.
	row     func(y int, buffer []uint8) []uint8
	release func()
	// fourBands is set for a JPEG of four components. It gives a row's samples as stored, since inside a TIFF
	// they need not be inks.
	fourBands func(y int) []uint8
	// sample is set where the levels were scaled from deep samples, and gives those.
	sample func(x, y, channel int) float64
}

func (p *Picture) raster() raster {
	return raster{size: p.Size, row: func(y int, _ []uint8) []uint8 { return p.Row(y) }}
}

// spareBuffers saves clearing and faulting in tens of megabytes for each photo.
var spareBuffers sync.Pool

func borrow(bytes int) (buffer []uint8, giveBack func()) {
	spare, _ := spareBuffers.Get().(*[]uint8)
	if spare == nil || len(*spare) < bytes {
		spare = new(make([]uint8, bytes))
	}
	return (*spare)[:bytes], func() { spareBuffers.Put(spare) }
}

func byPixel(size image.Point, at func(x, y int) (r, g, b uint8)) raster {
	return raster{size: size, row: func(y int, dst []uint8) []uint8 {
		for x := range size.X {
			dst[3*x], dst[3*x+1], dst[3*x+2] = at(x, y)
		}
		return dst
	}}
}

// interleaved reads 8-bit pixels of the given number of channels. Fewer than three are grey.
func interleaved(size image.Point, pix []uint8, stride, channels int) raster {
	next := min(channels/3, 1)
	return raster{size: size, row: func(y int, dst []uint8) []uint8 {
		src := pix[y*stride:][:channels*size.X]
		if channels == 3 {
			return src
		}
		for x := range size.X {
			dst[3*x], dst[3*x+1], dst[3*x+2] = src[channels*x], src[channels*x+next], src[channels*x+2*next]
		}
		return dst
	}}
}

// rasterOf drops alpha and does not blend it, as Meta's loaders do.
func rasterOf(img image.Image) raster {
	corner, size := img.Bounds().Min, img.Bounds().Size()
	switch img := img.(type) {
	case *Picture:
		return img.raster()
	case *image.Gray:
		return interleaved(size, img.Pix, img.Stride, 1)
	case *image.NRGBA:
		return interleaved(size, img.Pix, img.Stride, 4)
	case *image.RGBA:
		if img.Opaque() {
			return interleaved(size, img.Pix, img.Stride, 4)
		}
	case *image.YCbCr:
		return fromYCbCr(img, fullRangeRGB)
	case *image.NYCbCrA:
		return fromYCbCr(&img.YCbCr, fullRangeRGB)
	case *image.Paletted:
		var colours palette
		for i, c := range img.Palette[:min(len(img.Palette), 256)] {
			colours[i][0], colours[i][1], colours[i][2] = straightRGB(c)
		}
		return colours.raster(size, func(x, y int) uint8 { return img.Pix[y*img.Stride+x] })
	case *image.Gray16:
		return deep16(size, img.Pix, img.Stride, 1)
	case *image.NRGBA64:
		return deep16(size, img.Pix, img.Stride, 4)
	case *image.RGBA64:
		if img.Opaque() {
			return deep16(size, img.Pix, img.Stride, 4)
		}
	}
	return byPixel(size, func(x, y int) (r, g, b uint8) { return straightRGB(img.At(corner.X+x, corner.Y+y)) })
}

func rasterOrError(img image.Image, err error) (raster, error) {
	if err != nil {
		return raster{}, err
	}
	return rasterOf(img), nil
}

// palette gives each index its red, green and blue.
type palette [256][3]uint8

func (p *palette) raster(size image.Point, indexAt func(x, y int) uint8) raster {
	return byPixel(size, func(x, y int) (r, g, b uint8) {
		colour := &p[indexAt(x, y)]
		return colour[0], colour[1], colour[2]
	})
}

// straightRGB keeps the colour of a transparent pixel where the type still has it.
func straightRGB(c color.Color) (r, g, b uint8) {
	straight := color.NRGBAModel.Convert(c).(color.NRGBA)
	return straight.R, straight.G, straight.B
}

func deep16(size image.Point, pix []uint8, stride, channels int) raster {
	return deep(size, func(x, y, channel int) float64 {
		sample := pix[y*stride+2*(x*channels+channel%channels):]
		return float64(int(sample[0])<<8 | int(sample[1]))
	})
}

// deep scales samples from the range in use to 0..255, since a 12-bit camera's would otherwise be nearly black.
// NaN and infinite samples take no part in the range.
func deep(size image.Point, sample func(x, y, channel int) float64) raster {
	least, most := 1e308, -1e308
	for y := range size.Y {
		for i := range 3 * size.X {
			if value := sample(i/3, y, i%3); value-value == 0 {
				least, most = min(least, value), max(most, value)
			}
		}
	}
	ramp := rampBetween(least, most)
	levels := byPixel(size, func(x, y int) (r, g, b uint8) {
		return ramp.level(sample(x, y, 0)), ramp.level(sample(x, y, 1)), ramp.level(sample(x, y, 2))
	})
	levels.sample = sample
	return levels
}

// fromYCbCr interpolates halved chroma as libjpeg and libwebp do, where Go's own types would repeat it.
func fromYCbCr(img *image.YCbCr, toRGB func(y, cb, cr uint8) (r, g, b uint8)) raster {
	bounds, ratio := img.Rect, img.SubsampleRatio
	across := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	down := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	// A pixel's second-nearest sample lies before an even position, and after an odd one.
	beside := func(position, low, high int, halved bool) int {
		if !halved {
			return position
		}
		return min(max(position-1+2*(position&1), low), high-1)
	}
	cols := make([][2]int, bounds.Dx())
	for i := range cols {
		x := bounds.Min.X + i
		other := beside(x, bounds.Min.X, bounds.Max.X, across)
		cols[i] = [2]int{img.COffset(x, bounds.Min.Y), img.COffset(other, bounds.Min.Y)}
	}
	return raster{size: bounds.Size(), row: func(y int, dst []uint8) []uint8 {
		y += bounds.Min.Y
		near, far := img.COffset(bounds.Min.X, y), img.COffset(bounds.Min.X, beside(y, bounds.Min.Y, bounds.Max.Y, down))
		for x, luma := range img.Y[img.YOffset(bounds.Min.X, y):][:len(cols)] {
			own, other := cols[x][0], cols[x][1]
			rounding := 8 - x&1
			if !down {
				rounding = 4 + 4*(x&1)
			}
			mix := func(plane []uint8) uint8 {
				sides := int(plane[near+other]) + int(plane[far+own])
				return uint8((9*int(plane[near+own]) + 3*sides + int(plane[far+other]) + rounding) >> 4)
			}
			dst[3*x], dst[3*x+1], dst[3*x+2] = toRGB(luma, mix(img.Cb), mix(img.Cr))
		}
		return dst
	}}
}

func clampLevel(fixed int32) uint8 { return uint8(min(max((fixed+1<<15)>>16, 0), 255)) }

// fullRangeRGB is JPEG's conversion, rounded to the nearest level.
func fullRangeRGB(y, cb, cr uint8) (r, g, b uint8) {
	luma, blue, red := int32(y)<<16, int32(cb)-128, int32(cr)-128
	return clampLevel(luma + 91881*red), clampLevel(luma - 22554*blue - 46802*red), clampLevel(luma + 116130*blue)
}

// videoRangeRGB is BT.601 with luma from 16 to 235, which lossy WebP uses.
func videoRangeRGB(y, cb, cr uint8) (r, g, b uint8) {
	luma, blue, red := 76309*(int32(y)-16), int32(cb)-128, int32(cr)-128
	return clampLevel(luma + 104597*red), clampLevel(luma - 25675*blue - 53279*red), clampLevel(luma + 132201*blue)
}

// onCanvas places an animation's first frame, which may cover only a part of it.
func onCanvas(frame raster, corner, size image.Point) raster {
	if frame.size == size && corner == (image.Point{}) {
		return frame
	}
	buffer := make([]uint8, 3*frame.size.X)
	return raster{size: size, row: func(y int, dst []uint8) []uint8 {
		if clear(dst); y >= corner.Y && y < corner.Y+frame.size.Y && corner.X < size.X {
			copy(dst[3*corner.X:], frame.row(y-corner.Y, buffer))
		}
		return dst
	}}
}
