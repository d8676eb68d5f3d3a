// Package tiff reads the first image of a TIFF or BigTIFF file, and the orientation in EXIF, which has the same form.
// It exists because x/image/tiff refuses planar, float, CMYK and JPEG files, and BigTIFF.
package tiff

import (
	"encoding/binary"
	"errors"
	"io"
)

// The tags that matter to pixels.
const (
	tagWidth, tagHeight, tagBits, tagCompression, tagPhotometric = 256, 257, 258, 259, 262
	tagFillOrder, tagStripOffsets, tagOrientation, tagSamples    = 266, 273, 274, 277
	tagRowsPerStrip, tagStripBytes, tagPlanar                    = 278, 279, 284
	tagPredictor, tagColourMap, tagTileWidth, tagTileHeight      = 317, 320, 322, 323
	tagTileOffsets, tagTileBytes, tagExtraSamples                = 324, 325, 338
	tagSampleFormat, tagJPEGTables                               = 339, 347
)

// Directory is a file's first table of tags.
type Directory struct {
	data   []byte
	order  binary.ByteOrder
	fields map[uint64]field
}

// field is a list of whole numbers.
type field struct {
	raw  []byte
	size int
}

var integerSizes = map[uint64]uint64{1: 1, 3: 2, 4: 4, 7: 1, 16: 8}

func (d *Directory) section(start, length uint64) []byte {
	if size := uint64(len(d.data)); start > size || length > size-start {
		return nil
	}
	return d.data[start:][:length]
}

func unsigned(order binary.ByteOrder, raw []byte) uint64 {
	switch len(raw) {
	case 1:
		return uint64(raw[0])
	case 2:
		return uint64(order.Uint16(raw))
	case 4:
		return uint64(order.Uint32(raw))
	case 8:
		return order.Uint64(raw)
	}
	return 0
}

// Open reads the tags.
func Open(data []byte) (*Directory, error) {
	d := &Directory{data: data, fields: map[uint64]field{}}
	d.order = map[string]binary.ByteOrder{"II": binary.LittleEndian, "MM": binary.BigEndian}[string(d.section(0, 2))]
	if d.order == nil {
		return nil, errors.New("it has no TIFF header")
	}
	read := func(start, size uint64) uint64 { return unsigned(d.order, d.section(start, size)) }
	word, countSize := uint64(4), uint64(2)
	if big := read(2, 2) == '+'; big {
		word, countSize = 8, 8
	}
	start, entrySize := read(word, word), 4+2*word
	entries := read(start, countSize)
	if entries == 0 || entries > 1<<16 || d.section(start, countSize+entries*entrySize) == nil {
		return nil, io.ErrUnexpectedEOF
	}
	for i := range entries {
		entry := start + countSize + i*entrySize
		size, count, place := integerSizes[read(entry+2, 2)], min(read(entry+4, word), 1<<40), entry+4+word
		if size*count > word {
			place = read(place, word)
		}
		if raw := d.section(place, size*count); len(raw) > 0 {
			d.fields[read(entry, 2)] = field{raw, int(size)}
		}
	}
	return d, nil
}

func (d *Directory) count(tag uint64) int { return len(d.fields[tag].raw) / max(d.fields[tag].size, 1) }

func (d *Directory) at(tag uint64, i int) uint64 {
	if f := d.fields[tag]; i < d.count(tag) {
		return unsigned(d.order, f.raw[i*f.size:][:f.size])
	}
	return 0
}

func (d *Directory) number(tag uint64, absent int) int {
	if d.count(tag) == 0 {
		return absent
	}
	return int(min(d.at(tag, 0), 1<<31-1))
}

// Orientation returns 1 to 8 as EXIF defines them, or something else if none is given.
func (d *Directory) Orientation() int { return d.number(tagOrientation, 0) }
