package tiff

import (
	"encoding/binary"
	"math"
)

// Levels returns a row of a colour that is stored as plain bytes, which lie step apart. Otherwise it returns nil.
func (d *Decoder) Levels(y, colour int) (levels []byte, step int) {
	c := d.picture.colours[colour]
	cell := d.cells[c.page]
	if d.computed[colour] != nil || cell.deep() {
		return nil, 0
	}
	return cell.storedRow(c.band, y)
}

// Row gives a colour's values. Those of a deep picture are the file's own numbers, with NaN for nodata.
func (d *Decoder) Row(y, colour int, values []float64) {
	c := d.picture.colours[colour]
	cell := d.cells[c.page]
	if computed := d.computed[colour]; computed != nil {
		scale := 255.0
		if cell.deep() {
			scale = cell.fullScale()
		}
		for x := range values {
			values[x] = computed(x, y) * scale
		}
		return
	}
	cell.numbers(c.band, y, values)
	if test := d.noData[c.page]; test.given && cell.deep() {
		for x, value := range values {
			if test.matches(value) {
				values[x] = math.NaN()
			}
		}
	}
}

// MayLackData reports whether Missing can find anything.
func (d *Decoder) MayLackData() bool { return d.picture.pages[0].mayLackData() }

// Missing marks the pixels of a row that are fully transparent, or are nodata or NaN in every band that is read.
func (d *Decoder) Missing(y int, missing []bool) {
	values := d.values[:len(missing)]
	for x := range missing {
		missing[x] = true
	}
	for i, cell := range d.cells {
		for _, band := range cell.bandsRead() {
			cell.numbers(band, y, values)
			anyLeft := false
			for x, value := range values {
				missing[x] = missing[x] && d.noData[i].matches(value)
				anyLeft = anyLeft || missing[x]
			}
			if !anyLeft {
				break
			}
		}
	}
	if cell := d.cells[0]; cell.alpha > 0 {
		cell.numbers(cell.alpha, y, values)
		for x, opacity := range values {
			missing[x] = missing[x] || opacity == 0
		}
	}
}

func (p *page) mayLackData() bool {
	return p.alpha > 0 || p.sampleFormat == floatSamples || p.has(tagNoData)
}

func (p *page) isUnsigned() bool {
	return p.sampleFormat != signedSamples && p.sampleFormat != floatSamples
}

// fullScale takes a sample's meaning to the file's own number.
func (p *page) fullScale() float64 {
	if p.isUnsigned() {
		return float64(uint64(1)<<p.bits - 1)
	}
	return 1
}

func (p *page) numberOf(raw uint64) float64 {
	if p.isUnsigned() {
		return float64(raw)
	}
	return p.meaning(raw)
}

// storedRow starts at a row's first sample of whole bytes. The next ones lie step bytes apart.
func (p *page) storedRow(sample, y int) (row []byte, step int) {
	size, stride := p.bits/8, p.rowBytes(p.size.X)
	return p.pix[sample%p.planes][y*stride:][sample/p.planes*size : stride], p.samples / p.planes * size
}

// numbers gives a row of one sample as the file's own numbers.
func (p *page) numbers(sample, y int, values []float64) {
	if p.bits%8 != 0 {
		stored := p.stored(sample)
		for x := range values {
			values[x] = p.numberOf(stored(x, y))
		}
		return
	}
	switch row, step := p.storedRow(sample, y); {
	case p.isUnsigned() && p.bits == 8:
		for x := range values {
			values[x] = float64(row[x*step])
		}
	case p.isUnsigned() && p.bits == 16 && p.order == binary.LittleEndian:
		for x := range values {
			values[x] = float64(binary.LittleEndian.Uint16(row[x*step:]))
		}
	default:
		for x := range values {
			values[x] = p.numberOf(unsigned(p.order, row[x*step:][:p.bits/8]))
		}
	}
}

// noDataTest tells the numbers that mark a sample as missing.
type noDataTest struct {
	value          float64
	given, extreme bool
}

func (p *page) noDataTest() noDataTest {
	raw, given := p.noData()
	value := p.numberOf(raw)
	extreme := p.bits == 32 && math.Abs(value) > nearlyGreatest
	return noDataTest{value: value, given: given && !p.holdsYCbCr(), extreme: extreme}
}

func (t noDataTest) matches(value float64) bool {
	return math.IsNaN(value) || t.given && (value == t.value || t.extreme && math.Abs(value) > nearlyGreatest)
}

// IsPacked reports whether the Levels of the first colour are the whole row, as grey or as red, green and blue.
func (d *Decoder) IsPacked() bool {
	cell, colours := d.cells[0], d.picture.colours
	for i, c := range colours {
		if c != (colour{0, i}) {
			return false
		}
	}
	return len(colours) != 2 && cell.samples/cell.planes == len(colours)
}
