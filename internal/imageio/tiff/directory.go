// Package tiff reads a TIFF or BigTIFF file, whole or in parts, and the parts of EXIF and MPO that have the same form.
// It exists because x/image/tiff refuses planar, float, CMYK and JPEG files, and BigTIFF.
package tiff

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
)

// The tags that matter to pixels.
const (
	tagSubfileFlags, tagSubfileKind                              = 254, 255
	tagWidth, tagHeight, tagBits, tagCompression, tagPhotometric = 256, 257, 258, 259, 262
	tagFillOrder, tagDescription, tagStripOffsets                = 266, 270, 273
	tagOrientation, tagSamples, tagRowsPerStrip, tagStripBytes   = 274, 277, 278, 279
	tagPlanar, tagGroup3Options, tagPredictor, tagColourMap      = 284, 292, 317, 320
	tagTileWidth, tagTileHeight, tagTileOffsets, tagTileBytes    = 322, 323, 324, 325
	tagSubDirectories, tagExtraSamples, tagSampleFormat          = 330, 338, 339
	tagJPEGTables, tagLumaWeights, tagSubsampling, tagBlackWhite = 347, 529, 530, 532
	tagXMP, tagNoData, tagDNGVersion                             = 700, 42113, 50706
)

// Source gives the parts of a file. A directory may lie anywhere, and is read without the pixels before it.
type Source interface {
	// Section returns nil unless the file has all of the part.
	Section(start, length uint64) []byte
}

// Bytes is a Source in memory.
type Bytes []byte

// Section implements Source.
func (b Bytes) Section(start, length uint64) []byte {
	if size := uint64(len(b)); start > size || length > size-start {
		return nil
	}
	return b[start:][:length]
}

// file is a source and how it stores numbers.
type file struct {
	Source
	order binary.ByteOrder
	// offsetBytes and countBytes are the sizes of an offset, and of the number of entries in a directory.
	offsetBytes, countBytes uint64
}

func (f *file) read(start, size uint64) uint64 { return unsigned(f.order, f.Section(start, size)) }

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

// directory is one page's table of tags.
type directory struct {
	*file
	fields map[uint64]field
	// start is the table's offset, entries its length, and next the following table's offset or 0.
	start, entries, next uint64
}

// field is a list of values of one type.
type field struct {
	kind, count, start uint64
	// inline holds the values if they fit in the table itself.
	inline []byte
}

// The types of field that are not whole numbers.
const rational, signedRational, float, double = 5, 10, 11, 12

// valueBytes is indexed by a field's type.
var valueBytes = map[uint64]uint64{
	1: 1, 2: 1, 3: 2, 4: 4, 6: 1, 7: 1, 8: 2, 9: 4, 13: 4, 16: 8, 17: 8, 18: 8,
	rational: 8, signedRational: 8, float: 4, double: 8,
}

// firstDirectory may return the first entries of a table that is cut short, together with the error.
func firstDirectory(source Source) (*directory, error) {
	f := &file{Source: source, offsetBytes: 4, countBytes: 2}
	switch string(source.Section(0, 2)) {
	case "II":
		f.order = binary.LittleEndian
	case "MM":
		f.order = binary.BigEndian
	default:
		return nil, errors.New("it has no TIFF header")
	}
	if big := f.read(2, 2) == '+'; big {
		f.offsetBytes, f.countBytes = 8, 8
	}
	return f.directoryAt(f.read(f.offsetBytes, f.offsetBytes))
}

func (f *file) directoryAt(start uint64) (*directory, error) {
	d := &directory{file: f, fields: map[uint64]field{}, start: start, entries: f.read(start, f.countBytes)}
	if start == 0 || d.entries == 0 || d.entries > 1<<16 {
		return nil, io.ErrUnexpectedEOF
	}
	table, entryBytes := start+f.countBytes, 4+2*f.offsetBytes
	for i := range d.entries {
		entry := f.Section(table+i*entryBytes, entryBytes)
		if entry == nil {
			return d, io.ErrUnexpectedEOF
		}
		count, value := entry[4:][:f.offsetBytes], entry[4+f.offsetBytes:]
		found := field{kind: unsigned(f.order, entry[2:4]), count: min(unsigned(f.order, count), 1<<40)}
		length := found.count * valueBytes[found.kind]
		if length <= f.offsetBytes {
			found.inline = value[:length]
		} else {
			found.start = unsigned(f.order, value)
		}
		if length > 0 {
			d.fields[unsigned(f.order, entry[:2])] = found
		}
	}
	d.next = f.read(table+d.entries*entryBytes, f.offsetBytes)
	return d, nil
}

func (d *directory) count(tag uint64) int { return int(d.fields[tag].count) }

func (d *directory) has(tag uint64) bool { return d.count(tag) > 0 }

// values returns the bytes of some of a field's values, or nil if the file lacks them.
func (d *directory) values(tag uint64, first, count int) []byte {
	f := d.fields[tag]
	start, length := uint64(first)*valueBytes[f.kind], uint64(count)*valueBytes[f.kind]
	switch {
	case count == 0 || first+count > d.count(tag):
		return nil
	case f.inline != nil:
		return f.inline[start:][:length]
	}
	return d.Section(f.start+start, length)
}

func (d *directory) raw(tag uint64) []byte { return d.values(tag, 0, d.count(tag)) }

// leading returns a field's first million values. No more are needed of any that describes the image.
func (d *directory) leading(tag uint64) []byte { return d.values(tag, 0, min(d.count(tag), 1<<20)) }

func (d *directory) isCutOff(tag uint64) bool { return d.has(tag) && d.leading(tag) == nil }

func (d *directory) text(tag uint64) string { return strings.TrimRight(string(d.leading(tag)), "\x00") }

// at returns a whole number from a list, or 0.
func (d *directory) at(tag uint64, i int) uint64 { return unsigned(d.order, d.values(tag, i, 1)) }

// real returns a number of any type from a list.
func (d *directory) real(tag uint64, i int, absent float64) float64 {
	raw := d.values(tag, i, 1)
	if raw == nil {
		return absent
	}
	switch d.fields[tag].kind {
	case rational, signedRational:
		return float64(d.order.Uint32(raw)) / float64(max(d.order.Uint32(raw[4:]), 1))
	case float:
		return float64(math.Float32frombits(d.order.Uint32(raw)))
	case double:
		return math.Float64frombits(d.order.Uint64(raw))
	}
	return float64(unsigned(d.order, raw))
}

// number returns a field's first value as a whole number that is not negative.
func (d *directory) number(tag uint64, absent int) int {
	value := d.real(tag, 0, float64(absent))
	if !(value > 0) {
		return 0
	}
	return int(min(value, math.MaxInt32))
}
