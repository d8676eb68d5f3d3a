package tiff

import (
	"math"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/sambatch/sambatch/internal/half"
)

func (p *page) deep() bool {
	return p.bits > 8 && p.photometric != paletted && p.photometric != inks || p.sampleFormat == signedSamples
}

// stored returns a reader of one sample's bits.
func (p *page) stored(sample int) func(x, y int) uint64 {
	pix, step, stride, bits := p.pix[sample%p.planes], p.samples/p.planes, p.rowBytes(p.size.X), p.bits
	sample /= p.planes
	if bits%8 == 0 {
		return func(x, y int) uint64 { return unsigned(p.order, pix[y*stride+(x*step+sample)*bits/8:][:bits/8]) }
	}
	return func(x, y int) (value uint64) {
		row, first := pix[y*stride:], (x*step+sample)*bits
		for bit := first; bit < first+bits; bit++ {
			value = value<<1 | uint64(row[bit/8]>>(7-bit%8)&1)
		}
		return value
	}
}

// meaning turns a sample's bits into a number. Unsigned samples run from 0 to 1.
func (p *page) meaning(raw uint64) float64 {
	switch {
	case p.sampleFormat == signedSamples:
		return float64(int64(raw<<(64-p.bits)) >> (64 - p.bits))
	case p.sampleFormat != floatSamples:
		return float64(raw) / float64(uint64(1)<<p.bits-1)
	case p.bits == 16:
		return float64(half.Float16.Values()[uint16(raw)])
	case p.bits == 32:
		return float64(math.Float32frombits(uint32(raw)))
	}
	return math.Float64frombits(raw)
}

// noData returns the bits of the value with which GDAL marks a sample as missing.
func (p *page) noData() (raw uint64, given bool) {
	value, err := strconv.ParseFloat(strings.TrimSpace(p.text(tagNoData)), 64)
	if err != nil {
		return 0, false
	}
	switch {
	case p.sampleFormat != floatSamples:
		least, end := 0.0, math.Ldexp(1, p.bits)
		if p.sampleFormat == signedSamples {
			least, end = -end/2, end/2
		}
		return uint64(int64(value)), value == math.Trunc(value) && value >= least && value < end
	case p.bits == 16:
		return uint64(float16.Fromfloat32(float32(value)).Bits()), true
	case p.bits == 32:
		return uint64(math.Float32bits(float32(value))), true
	}
	return math.Float64bits(value), true
}

// nearlyGreatest allows for writers that print the greatest float32 with too few digits to give its exact bits back.
const nearlyGreatest = 3.4028e38

// sample returns a reader of one sample's value. In a deep image, whose range counts, a missing value is NaN.
func (p *page) sample(sample int) channel {
	stored := p.stored(sample)
	raw, given := p.noData()
	if !given || !p.deep() {
		return func(x, y int) float64 { return p.meaning(stored(x, y)) }
	}
	missing := p.meaning(raw)
	extreme := p.bits == 32 && math.Abs(missing) > nearlyGreatest
	return func(x, y int) float64 {
		value := p.meaning(stored(x, y))
		if value == missing || extreme && math.Abs(value) > nearlyGreatest {
			return math.NaN()
		}
		return value
	}
}

// channels returns the page's colours after decode, or nil if the file lacks its palette.
func (p *page) channels() (channels []channel) {
	switch {
	case p.photometric == paletted:
		return p.paletteChannels()
	case p.holdsYCbCr():
		return p.yCbCrChannels()
	}
	for _, band := range p.bandsRead() {
		if p.photometric != inks || band < 3 {
			channels = append(channels, p.bandChannel(band))
		}
	}
	return channels
}

func (p *page) bandChannel(band int) channel {
	value := p.sample(band)
	switch {
	case p.photometric == whiteIsZero:
		return func(x, y int) float64 { return 1 - value(x, y) }
	case p.photometric == inks:
		black := p.sample(3)
		return func(x, y int) float64 { return (1 - value(x, y)) * (1 - black(x, y)) }
	case p.premultiplier > 0:
		alpha := p.sample(p.premultiplier)
		return func(x, y int) float64 {
			if opacity := alpha(x, y); opacity > 0 {
				return value(x, y) / opacity
			}
			return value(x, y)
		}
	}
	return value
}

func (p *page) paletteChannels() (channels []channel) {
	if p.raw(tagColourMap) == nil {
		return nil
	}
	index := p.stored(0)
	for colour := range 3 {
		levels := make([]uint8, 1<<p.bits)
		for i := range levels {
			levels[i] = uint8(p.at(tagColourMap, colour*len(levels)+i) >> 8)
		}
		channels = append(channels, func(x, y int) float64 { return float64(levels[index(x, y)]) / 255 })
	}
	return channels
}
