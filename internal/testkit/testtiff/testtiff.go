// Package testtiff writes little-endian TIFF files of any layout, for tests.
package testtiff

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"image"
	"maps"
	"math"
	"slices"
)

// Page is one directory and its pixels. Zero values give one strip of 8-bit grey.
type Page struct {
	Size image.Point
	// Block is a tile, or with no width a strip.
	Block          image.Point
	Bands, Bits    int
	Planar, Packed bool
	// Float takes 32 or 64 Bits.
	Float  bool
	Sample func(x, y, band int) float64
	// Numbers and Texts are further tags.
	Numbers map[uint16][]uint32
	Texts   map[uint16]string
}

// Some tags.
const Flags, Photometric, Description, Orientation, ExtraSamples, NoData = 254, 262, 270, 274, 338, 42113

var order = binary.LittleEndian

// Encode returns a file with the pages.
func Encode(pages ...Page) []byte {
	file, link := []byte("II*\x00\x00\x00\x00\x00"), 4
	for _, p := range pages {
		p.Bands, p.Bits = max(p.Bands, 1), cmp.Or(p.Bits, 8)
		var offsets, lengths []uint32
		for _, block := range p.blocks() {
			offsets, lengths = append(offsets, uint32(len(file))), append(lengths, uint32(len(block)))
			file = append(file, block...)
		}
		var table []byte
		file, table = appendValues(file, p.tags(offsets, lengths), p.Texts)
		order.PutUint32(file[link:], uint32(len(file)))
		file = append(append(file, table...), 0, 0, 0, 0)
		link = len(file) - 4
	}
	return file
}

func (p Page) blocks() (blocks [][]byte) {
	size, inBlock := image.Pt(cmp.Or(p.Block.X, p.Size.X), cmp.Or(p.Block.Y, p.Size.Y)), p.Bands
	if p.Planar {
		inBlock = 1
	}
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	for firstBand := 0; firstBand < p.Bands; firstBand += inBlock {
		for top := 0; top < p.Size.Y; top += size.Y {
			for left := 0; left < p.Size.X; left += size.X {
				var block []byte
				for i := range size.X * size.Y * inBlock {
					x, y := min(left+i/inBlock%size.X, p.Size.X-1), min(top+i/inBlock/size.X, p.Size.Y-1)
					block = p.appendSample(block, p.Sample(x, y, firstBand+i%inBlock))
				}
				if p.Packed {
					packed.Reset()
					packer.Reset(&packed)
					_, _ = packer.Write(block) // a buffer cannot fail
					_ = packer.Close()
					block = bytes.Clone(packed.Bytes())
				}
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

func (p Page) appendSample(block []byte, value float64) []byte {
	raw := uint64(int64(value))
	switch {
	case p.Float && p.Bits == 32:
		raw = uint64(math.Float32bits(float32(value)))
	case p.Float:
		raw = math.Float64bits(value)
	}
	return order.AppendUint64(block, raw)[:len(block)+p.Bits/8]
}

func (p Page) tags(offsets, lengths []uint32) map[uint16][]uint32 {
	one := func(value int) []uint32 { return []uint32{uint32(value)} }
	tags := map[uint16][]uint32{256: one(p.Size.X), 257: one(p.Size.Y), 258: one(p.Bits), 277: one(p.Bands)}
	if p.Block.X > 0 {
		tags[322], tags[323], tags[324], tags[325] = one(p.Block.X), one(p.Block.Y), offsets, lengths
	} else {
		tags[278], tags[273], tags[279] = one(cmp.Or(p.Block.Y, p.Size.Y)), offsets, lengths
	}
	if p.Packed {
		tags[259] = one(8)
	}
	if p.Planar {
		tags[284] = one(2)
	}
	if p.Float {
		tags[339] = one(3)
	}
	maps.Copy(tags, p.Numbers)
	return tags
}

// appendValues adds the values that do not fit in the table to the file.
func appendValues(file []byte, numbers map[uint16][]uint32, texts map[uint16]string) (_, table []byte) {
	const ascii, long = 2, 4
	tags := slices.AppendSeq(slices.Collect(maps.Keys(numbers)), maps.Keys(texts))
	slices.Sort(tags)
	table = order.AppendUint16(nil, uint16(len(tags)))
	for _, tag := range tags {
		kind, count, value := ascii, len(texts[tag])+1, []byte(texts[tag]+"\x00")
		if list := numbers[tag]; list != nil {
			kind, count = long, len(list)
			value, _ = binary.Append(nil, order, list) // it takes any list of numbers
		}
		if len(value) > 4 {
			file, value = append(file, value...), order.AppendUint32(nil, uint32(len(file)))
		}
		table = order.AppendUint32(order.AppendUint16(order.AppendUint16(table, tag), uint16(kind)), uint32(count))
		table = append(table, append(value, 0, 0, 0)[:4]...)
	}
	return file, table
}
