package imageio

import (
	"errors"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

var tiffFormat = &format{"TIFF", startsWith("II*\x00", "MM\x00*", "II+\x00", "MM\x00+"), tiffHeader, decodeTIFF}

func openTIFF(data []byte) (*tiff.Image, error) {
	directory, err := tiff.Open(data)
	if err != nil {
		return nil, err
	}
	return directory.Image()
}

func tiffHeader(data []byte) (image.Point, int64, error) {
	t, err := openTIFF(data)
	if err != nil {
		return image.Point{}, 0, err
	}
	return t.Size, t.BytesPerPixel(), nil
}

func decodeTIFF(f *File) (raster, error) {
	t, err := openTIFF(f.Data)
	if err == nil {
		err = t.Decode(decodeJPEGBlock)
	}
	switch {
	case err != nil:
		return raster{}, err
	case t.Deep():
		return deep(t.Size, t.Colour), nil
	case t.PlainRGB() != nil:
		return interleaved(t.Size, t.PlainRGB(), 3*t.Size.X, 3), nil
	}
	level := func(x, y, channel int) uint8 { return uint8(math.Round(min(t.Colour(x, y, channel), 1) * 255)) }
	return byPixel(t.Size, func(x, y int) (r, g, b uint8) { return level(x, y, 0), level(x, y, 1), level(x, y, 2) }), nil
}

func decodeJPEGBlock(data []byte, most image.Point, row func(y int, rgb []uint8)) error {
	if size, _, err := jpegFrame(data); err != nil || size.X < 1 || size.Y < 1 || size.X > most.X || size.Y > most.Y {
		return errors.New("a JPEG block has the wrong size")
	}
	block, err := decodeJPEG(data, 0)
	if err != nil {
		return err
	}
	for y, buffer := 0, make([]uint8, 3*block.size.X); y < block.size.Y; y++ {
		row(y, block.row(y, buffer))
	}
	(&Image{raster: block}).Release()
	return nil
}
