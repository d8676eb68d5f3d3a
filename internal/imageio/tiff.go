package imageio

import (
	"errors"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

var tiffFormat = &format{
	name:     "TIFF",
	matches:  startsWith("II*\x00", "MM\x00*", "II+\x00", "MM\x00+"),
	header:   func(data []byte) (image.Point, int64, error) { return tiffHeader(tiff.Bytes(data)) },
	decode:   decodeTIFF,
	metadata: func(data []byte) metadata { return metadata{exif: data, xmp: tiff.XMP(data)} },
}

func tiffHeader(source tiff.Source) (image.Point, int64, error) {
	t, err := openTIFFHeader(source)
	if err != nil {
		return image.Point{}, 0, err
	}
	return t.Size, t.BytesPerPixel(), nil
}

func openTIFFHeader(source tiff.Source) (*tiff.Image, error) {
	if err := refuseCameraRaw(source); err != nil {
		return nil, err
	}
	t, err := tiff.Open(source)
	return t, nameUnsupported(err)
}

func refuseCameraRaw(source tiff.Source) error {
	if string(source.Section(8, 3)) == "CR\x02" {
		return notRead("a camera's raw file")
	}
	return nil
}

var embeddedDecoders = tiff.Embedded{JPEG: decodeJPEGBlock, WebP: decodeWebPBlock}

func nameUnsupported(err error) error {
	if errors.As(err, new(tiff.Unsupported)) {
		return notRead(err.Error())
	}
	return err
}

func decodeTIFF(f *File) (raster, error) {
	t, err := tiff.Open(tiff.Bytes(f.Data))
	if err == nil {
		err = t.Decode(f.Data, embeddedDecoders)
	}
	if err != nil {
		return raster{}, nameUnsupported(err)
	}
	f.BandsLeftOut, f.PagesLeftOut = t.BandsLeftOut, t.PagesLeftOut
	if pix, bytesPerPixel := t.PlainRGB(); pix != nil {
		return interleaved(t.Size, pix, bytesPerPixel*t.Size.X, bytesPerPixel), nil
	}
	if t.Deep() {
		return deep(t.Size, t.Colour), nil
	}
	level := func(x, y, colour int) uint8 {
		if value := t.Colour(x, y, colour); value > 0 {
			return uint8(math.Round(min(value, 1) * 255))
		}
		return 0 // also for NaN
	}
	return byPixel(t.Size, func(x, y int) (r, g, b uint8) { return level(x, y, 0), level(x, y, 1), level(x, y, 2) }), nil
}

func decodeJPEGBlock(data []byte, most image.Point) (tiff.Block, error) {
	frame, err := jpegFrameOf(data)
	if err == nil {
		err = frame.checkKind()
	}
	if err != nil {
		return tiff.Block{}, err
	}
	if size := frame.size; size.X < 1 || size.Y < 1 || size.X > most.X || size.Y > most.Y || frame.bits != 8 {
		return tiff.Block{}, errors.New("a JPEG block has the wrong size")
	}
	pixels, err := decodeJPEG(data, 0)
	return blockOf(pixels), err
}

func decodeWebPBlock(data []byte, most image.Point) (tiff.Block, error) {
	pixels, err := decodeWebPFrame(webpChunks(data), most)
	return blockOf(pixels), err
}

func blockOf(pixels raster) tiff.Block {
	block := tiff.Block{Size: pixels.size, Channels: 4, Row: pixels.fourBands, Release: (&Image{raster: pixels}).Release}
	if pixels.fourBands == nil {
		buffer := make([]uint8, 3*pixels.size.X)
		block.Channels = 3
		block.Row = func(y int) []uint8 { return pixels.row(y, buffer) }
	}
	return block
}
