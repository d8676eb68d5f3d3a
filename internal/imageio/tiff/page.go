package tiff

import (
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
)

// Photometric interpretations.
const whiteIsZero, blackIsZero, rgb, paletted, inks, yCbCr = 0, 1, 2, 3, 5, 6

// Sample formats.
const unsignedSamples, signedSamples, floatSamples, untypedSamples = 1, 2, 3, 4

// colourSamples gives the samples that each photometric interpretation takes. Any others are extra.
var colourSamples = map[int]int{whiteIsZero: 1, blackIsZero: 1, paletted: 1, rgb: 3, yCbCr: 3, inks: 4}

var unreadColours = map[int]string{
	4: "a transparency mask", 8: "CIELAB colours", 9: "CIELAB colours", 10: "CIELAB colours",
	32803: "a camera's raw samples", 34892: "a camera's raw samples", 32844: "LogL colours", 32845: "LogLuv colours",
}

// Unsupported is the error for a sound file that this package does not read. It names what the file has.
type Unsupported string

func (u Unsupported) Error() string { return "a TIFF with " + string(u) }

func unsupported(format string, values ...any) error {
	return Unsupported(fmt.Sprintf(format, values...))
}

// form is what the channel pages of one picture have in common.
type form struct {
	size                                     image.Point
	bits, samples, photometric, sampleFormat int
}

// page is one directory's pixels.
type page struct {
	*directory
	form
	planes, compression, predictor int
	block                          image.Point // a strip or a tile
	// chroma is how many pixels share a pair of YCbCr's colour samples, where no codec hides that.
	chroma image.Point
	// bands are the samples that are not alpha. premultiplier is the alpha that they were multiplied by, or 0.
	bands         []int
	premultiplier int
	// alpha is the first sample that is one, or 0. chosen holds the bands that the user asked for, or is nil.
	alpha  int
	chosen []int
	// shift is added to the offset of each block.
	shift uint64
	// pix holds each plane that is needed, in rows of whole bytes, and in the file's byte order.
	pix [][]byte
}

// page checks that the pixels have a form that decode knows.
func (d *directory) page() (*page, error) {
	p := &page{directory: d, planes: 1, chroma: image.Pt(1, 1), predictor: 1}
	// Without one of these, the pixels would still decode, but to something else.
	for _, tag := range []uint64{tagBits, tagExtraSamples, tagSampleFormat, tagLumaWeights, tagBlackWhite, tagNoData} {
		if d.isCutOff(tag) {
			return nil, io.ErrUnexpectedEOF
		}
	}
	p.form = form{
		size:         image.Pt(d.number(tagWidth, 0), d.number(tagHeight, 0)),
		bits:         d.number(tagBits, 1),
		samples:      d.number(tagSamples, 1),
		photometric:  d.number(tagPhotometric, blackIsZero),
		sampleFormat: d.number(tagSampleFormat, unsignedSamples),
	}
	p.compression = d.number(tagCompression, uncompressed)
	if codecs[p.compression].predicts {
		p.predictor = d.number(tagPredictor, 1)
	}
	stripRows := min(d.number(tagRowsPerStrip, p.size.Y), p.size.Y)
	p.block = image.Pt(d.number(tagTileWidth, p.size.X), d.number(tagTileHeight, stripRows))
	if d.number(tagPlanar, 1) == 2 {
		p.planes = p.samples
	}
	if p.holdsYCbCr() {
		p.chroma = image.Pt(d.number(tagSubsampling, 2), int(d.real(tagSubsampling, 1, 2)))
	}
	for _, check := range []func() error{p.checkCodec, p.checkColours, p.checkSamples, p.checkBlocks} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	p.findBands()
	return p, nil
}

// holdsYCbCr is false where the JPEG decoder gives RGB.
func (p *page) holdsYCbCr() bool {
	return p.photometric == yCbCr && (p.compression != jpegBlocks || p.planes > 1)
}

func (p *page) subsampled() bool { return p.chroma != image.Pt(1, 1) }

func (p *page) checkColours() error {
	const mostSamples = 1024
	colours, known := colourSamples[p.photometric]
	factors := []int{1, 2, 4}
	switch {
	case p.has(tagDNGVersion), p.isOverview() && p.has(tagSubDirectories):
		return unsupported("a camera's raw samples") // the first page is only their thumbnail
	case unreadColours[p.photometric] != "":
		return Unsupported(unreadColours[p.photometric])
	case !known || p.samples < colours || p.samples > mostSamples:
		return unsupported("colour space %d and %d samples a pixel", p.photometric, p.samples)
	case p.photometric == paletted && (p.bits > 16 || p.count(tagColourMap) < 3<<p.bits):
		return errors.New("its palette is missing")
	case p.photometric == yCbCr && (p.bits != 8 || p.samples != 3 || p.sampleFormat != unsignedSamples):
		return unsupported("YCbCr of %d samples of %d bits", p.samples, p.bits)
	case !slices.Contains(factors, p.chroma.X) || !slices.Contains(factors, p.chroma.Y):
		return errors.New("its YCbCr subsampling is impossible")
	case p.subsampled() && (p.planes > 1 || p.predictor > 1):
		return unsupported("subsampled YCbCr in planes or with a predictor")
	}
	return nil
}

func (p *page) checkSamples() error {
	for i := range min(p.count(tagBits), p.samples) {
		if int(p.at(tagBits, i)) != p.bits {
			return unsupported("samples of different sizes")
		}
	}
	switch {
	case p.sampleFormat > untypedSamples:
		return unsupported("complex samples")
	case !slices.Contains([]int{1, 2, 4, 8, 10, 12, 14, 16, 32, 64}, p.bits), p.sampleFormat == floatSamples && p.bits < 16:
		return unsupported("samples of %d bits", p.bits)
	case p.predictor > floatPredictor, p.predictor > 1 && p.bits%8 != 0:
		return unsupported("predictor %d on samples of %d bits", p.predictor, p.bits)
	}
	return nil
}

func (p *page) checkBlocks() error {
	const overhang = 4096
	block, size := p.block, p.size
	switch {
	case block.X < 1 || block.Y < 1 || block.X > size.X+overhang || block.Y > size.Y+overhang,
		block.X < size.X && block.X%8 != 0,
		block.X*block.Y/4 > size.X*size.Y+1<<20/p.samples:
		return errors.New("its strips or tiles have an impossible size")
	}
	return nil
}

// findBands tells alpha from the extra samples that hold data, as GDAL's further bands do.
func (p *page) findBands() {
	const premultipliedAlpha, straightAlpha = 1, 2
	colours := colourSamples[p.photometric]
	for sample := range p.samples {
		kind := uint64(0)
		if sample >= colours {
			kind = p.at(tagExtraSamples, sample-colours)
		}
		if sample == colours && p.samples == colours+1 && !p.has(tagExtraSamples) {
			kind = straightAlpha // what a lone, undeclared extra sample nearly always is
		}
		if kind == premultipliedAlpha && p.premultiplier == 0 {
			p.premultiplier = sample
		}
		if kind != premultipliedAlpha && kind != straightAlpha {
			p.bands = append(p.bands, sample)
		} else if p.alpha == 0 {
			p.alpha = sample
		}
	}
}

func (p *page) isGrey() bool { return p.photometric == whiteIsZero || p.photometric == blackIsZero }

// bandsRead returns the samples that make the picture.
func (p *page) bandsRead() []int {
	if p.chosen != nil {
		return p.chosen
	}
	if p.isGrey() {
		return p.bands[:min(len(p.bands), 3)]
	}
	return p.bands[:colourSamples[p.photometric]]
}

// planesRead lists the planes that hold those samples.
func (p *page) planesRead() []int {
	switch {
	case p.planes == 1:
		return []int{0}
	case p.premultiplier > 0:
		return append(slices.Clone(p.bandsRead()), p.premultiplier)
	}
	return p.bandsRead()
}

func (p *page) rowBytes(width int) int { return (width*(p.samples/p.planes)*p.bits + 7) / 8 }
