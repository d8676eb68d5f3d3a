package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"io"
	"iter"
	"slices"
	"strings"

	"golang.org/x/image/bmp"
)

// These formats need only small repairs round Go's decoders.
var (
	pngFormat = &format{"PNG", startsWith("\x89PNG\r\n\x1a\n"), pngHeader, decodePNG}
	gifFormat = &format{"GIF", startsWith("GIF87a", "GIF89a"), headerBy(gif.DecodeConfig), decodeGIF}
	bmpFormat = &format{"BMP", func(data []byte) bool {
		return startsWith("BM")(data) && string(section(data, 15, 3)) == "\x00\x00\x00"
	},
		headerBy(bmp.DecodeConfig), func(f *File) (raster, error) { return rasterOrError(bmp.Decode(bytes.NewReader(f.Data))) }}
)

func headerBy(read func(io.Reader) (image.Config, error)) func([]byte) (image.Point, int64, error) {
	return func(data []byte) (image.Point, int64, error) {
		config, err := read(bytes.NewReader(data))
		perPixel := int64(4)
		if config.ColorModel == color.RGBA64Model || config.ColorModel == color.NRGBA64Model {
			perPixel = 8
		}
		return image.Pt(config.Width, config.Height), perPixel, err
	}
}

func rasterOrError(img image.Image, err error) (raster, error) {
	if err != nil {
		return raster{}, err
	}
	return rasterOf(img), nil
}

// pngChunks yields each chunk's name, and all its bytes that the file has.
func pngChunks(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for data := skip(data, 8); len(data) >= 8; {
			rest := skip(data, 12+int64(binary.BigEndian.Uint32(data)))
			if !yield(string(data[4:8]), data[:len(data)-len(rest)]) {
				return
			}
			data = rest
		}
	}
}

// essentialPNG leaves out the optional chunks. None changes a stored colour, and editors get their checksums wrong.
func essentialPNG(data []byte) io.Reader {
	parts := []io.Reader{bytes.NewReader(data[:8])}
	for name, chunk := range pngChunks(data) {
		if name[0] < 'a' {
			parts = append(parts, bytes.NewReader(chunk))
		}
	}
	return io.MultiReader(parts...)
}

func pngHeader(data []byte) (image.Point, int64, error) {
	size, perPixel, err := headerBy(func(io.Reader) (image.Config, error) { return png.DecodeConfig(essentialPNG(data)) })(data)
	if interlaced := err == nil && data[28] != 0; interlaced {
		perPixel *= 2
	}
	return size, perPixel, err
}

func decodePNG(f *File) (raster, error) {
	img, err := png.Decode(essentialPNG(f.Data))
	if err != nil && strings.Contains(err.Error(), "not enough pixel data") {
		err = errors.Join(err, io.ErrUnexpectedEOF)
	}
	return rasterOrError(img, err)
}

// decodeGIF first clears the flag for transparency, since Go would blacken that colour.
func decodeGIF(f *File) (raster, error) {
	const extension, graphicControl = 0x21, 0xf9
	data, at := slices.Clone(f.Data), 13
	if hasPalette := data[10]&0x80 != 0; hasPalette {
		at += 6 << (data[10] & 7)
	}
	for ; at+3 < len(data) && data[at] == extension; at++ {
		if data[at+1] == graphicControl {
			data[at+3] &^= 1
		}
		for at += 2; at < len(data) && data[at] != 0; {
			at += 1 + int(data[at])
		}
	}
	frame, err := gif.Decode(bytes.NewReader(data))
	if err != nil {
		// A transparent index may lie outside the palette.
		if frame, err = gif.Decode(bytes.NewReader(f.Data)); err != nil {
			return raster{}, err
		}
	}
	return onCanvas(rasterOf(frame), frame.Bounds().Min, f.size), nil
}
