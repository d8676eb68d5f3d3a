package tiff

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/half"
)

// Photometric interpretations, and sample formats.
const (
	whiteIsZero, blackIsZero, rgb, paletted, inks, yCbCr = 0, 1, 2, 3, 5, 6
	unsignedSamples, signedSamples, floatSamples         = 1, 2, 3
)

// Image is a directory's pixels.
type Image struct {
	*Directory
	Size image.Point

	bits, samples, planes, photometric, sampleFormat, compression int
	block                                                         image.Point // a strip or a tile
	premultiplied                                                 bool
	// pix holds plane after plane, in rows of whole bytes, and in the file's byte order.
	pix []byte
}

// Image checks that the pixels have a form that Decode knows.
func (d *Directory) Image() (*Image, error) {
	t := &Image{
		Directory: d, Size: image.Pt(d.number(tagWidth, 0), d.number(tagHeight, 0)), bits: d.number(tagBits, 1), samples: d.number(tagSamples, 1), planes: 1,
		photometric: d.number(tagPhotometric, blackIsZero), sampleFormat: d.number(tagSampleFormat, unsignedSamples), compression: d.number(tagCompression, uncompressed),
	}
	t.block = image.Pt(d.number(tagTileWidth, t.Size.X), d.number(tagTileHeight, min(d.number(tagRowsPerStrip, t.Size.Y), t.Size.Y)))
	if d.number(tagPlanar, 1) == 2 {
		t.planes = t.samples
	}
	colours, known := map[int]int{whiteIsZero: 1, blackIsZero: 1, paletted: 1, rgb: 3, yCbCr: 3, inks: 4}[t.photometric]
	t.premultiplied = t.samples > colours && d.number(tagExtraSamples, 0) == 1
	switch {
	case !known || t.samples < colours || t.samples > 64 || t.photometric == yCbCr && t.compression != jpegBlocks:
		return nil, fmt.Errorf("colour space %d with %d samples is not supported", t.photometric, t.samples)
	case !slices.Contains([]int{1, 2, 4, 8, 10, 12, 14, 16, 32, 64}, t.bits) || t.sampleFormat == floatSamples && t.bits < 16:
		return nil, fmt.Errorf("samples of %d bits are not supported", t.bits)
	case t.compression == jpegBlocks && (t.bits != 8 || t.planes > 1 || t.samples != 1 && t.samples != 3):
		return nil, errors.New("that form of JPEG compression is not supported")
	case t.photometric == paletted && (t.bits > 16 || d.count(tagColourMap) < 3<<t.bits):
		return nil, errors.New("its palette is missing")
	case t.block.X < 1 || t.block.Y < 1 || t.block.X > t.Size.X+4096 || t.block.Y > t.Size.Y+4096 || t.block.X < t.Size.X && t.block.X%8 != 0,
		t.block.X*t.block.Y > 4*t.Size.X*t.Size.Y+1<<22/t.samples:
		return nil, errors.New("its strips or tiles have an impossible size")
	}
	return t, nil
}

// BytesPerPixel is what Decode takes at most: the image, and a block that may be as large.
func (t *Image) BytesPerPixel() int64 {
	own := int64(t.samples*t.bits+7) / 8
	return own + (own+3)*int64(t.block.X)*int64(t.block.Y)/max(int64(t.Size.X)*int64(t.Size.Y), 1)
}

func (t *Image) rowBytes(width int) int { return (width*(t.samples/t.planes)*t.bits + 7) / 8 }

// Deep reports whether Colour's values have no fixed range. Otherwise they run from 0 to 1.
func (t *Image) Deep() bool {
	return t.bits > 8 && t.photometric != paletted && t.photometric != inks || t.sampleFormat == signedSamples
}

// PlainRGB returns the pixels if they are three bytes each, and otherwise nil.
func (t *Image) PlainRGB() []byte {
	if t.bits != 8 || t.samples != 3 || t.planes != 1 || t.photometric < rgb || t.photometric == paletted {
		return nil
	}
	return t.pix
}

func (t *Image) raw(x, y, sample int) uint64 {
	plane, index := 0, x*t.samples+sample
	if t.planes > 1 {
		plane, index = sample, x
	}
	row := t.pix[(plane*t.Size.Y+y)*t.rowBytes(t.Size.X):]
	if t.bits%8 == 0 {
		return unsigned(t.order, row[index*t.bits/8:][:t.bits/8])
	}
	var value uint64
	for bit := index * t.bits; bit < (index+1)*t.bits; bit++ {
		value = value<<1 | uint64(row[bit/8]>>(7-bit%8)&1)
	}
	return value
}

func (t *Image) value(x, y, sample int) float64 {
	raw := t.raw(x, y, sample)
	switch {
	case t.sampleFormat == signedSamples:
		return float64(int64(raw<<(64-t.bits)) >> (64 - t.bits))
	case t.sampleFormat != floatSamples:
		return float64(raw) / float64(uint64(1)<<t.bits-1)
	case t.bits == 16:
		return float64(half.Float16.Values()[uint16(raw)])
	case t.bits == 32:
		return float64(math.Float32frombits(uint32(raw)))
	}
	return math.Float64frombits(raw)
}

// Colour returns a pixel's red, green or blue, after Decode.
func (t *Image) Colour(x, y, channel int) float64 {
	colours := 3
	switch t.photometric {
	case whiteIsZero:
		return 1 - t.value(x, y, 0)
	case paletted:
		return float64(t.at(tagColourMap, channel<<t.bits+int(t.raw(x, y, 0)))>>8) / 255
	case inks:
		return (1 - t.value(x, y, channel)) * (1 - t.value(x, y, 3))
	case blackIsZero:
		colours, channel = 1, 0
	}
	if t.premultiplied && t.value(x, y, colours) > 0 {
		return t.value(x, y, channel) / t.value(x, y, colours)
	}
	return t.value(x, y, channel)
}
