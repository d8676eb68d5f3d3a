package output

import (
	"encoding/binary"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// A label TIFF has a text before its directory and another at its end, which readers never look at. They tell a file
// that was cut short from one that another program has saved.
const (
	classicTIFFStart = "II*\x00\x18\x00\x00\x00" + "sambatch labels\x00"
	bigTIFFStart     = "II+\x00\x08\x00\x00\x00\x20\x00\x00\x00\x00\x00\x00\x00" + "sambatch labels\x00"
	labelTIFFEnd     = "end of labels\x00"
)

// tiffLayout says where each tile is among the bytes that follow the header.
type tiffLayout struct {
	size      image.Point
	place     *geo.Reference
	starts    []int64
	lengths   []uint32
	dataBytes int64
}

// newTIFFLayout starts with every tile leading to an empty one.
func newTIFFLayout(size image.Point, place *geo.Reference, tiles, emptyBytes int) *tiffLayout {
	return &tiffLayout{
		size: size, place: place, dataBytes: int64(emptyBytes),
		starts: make([]int64, tiles), lengths: slices.Repeat([]uint32{uint32(emptyBytes)}, tiles),
	}
}

func (l *tiffLayout) add(tile, length int) {
	l.starts[tile], l.lengths[tile] = l.dataBytes, uint32(length)
	l.dataBytes += int64(length)
}

// header returns all that comes before the tiles. It is a BigTIFF's if the file would be too large otherwise.
func (l *tiffLayout) header(mostClassicBytes int64) []byte {
	// A header's length does not depend on the offsets in it.
	length := func(isBig bool) int64 { return int64(len(encodeTIFFHeader(l.fields(0, isBig), isBig))) }
	isBig := length(false)+l.dataBytes+int64(len(labelTIFFEnd)) > mostClassicBytes
	return encodeTIFFHeader(l.fields(length(isBig), isBig), isBig)
}

// tiffField is a tag with its values, which are of the type that TIFF numbers as kind.
type tiffField struct {
	tag, kind uint16
	count     int
	values    []byte
}

func fieldOf[T uint8 | uint16 | uint32 | uint64 | float64](tag uint16, values ...T) tiffField {
	field := tiffField{tag: tag, count: len(values)}
	field.values, _ = binary.Append(nil, binary.LittleEndian, values) // it takes all of these types
	switch any(values).(type) {
	case []uint8:
		field.kind = 2 // text
	case []uint16:
		field.kind = 3
	case []uint32:
		field.kind = 4
	case []float64:
		field.kind = 12
	case []uint64:
		field.kind = 16
	}
	return field
}

func offsetsField[T uint32 | uint64](starts []int64, headerBytes int64) tiffField {
	const tagTileOffsets = 324
	offsets := make([]T, len(starts))
	for i, start := range starts {
		offsets[i] = T(headerBytes + start)
	}
	return fieldOf(tagTileOffsets, offsets...)
}

// fields are in the order of their tags, as TIFF demands.
func (l *tiffLayout) fields(headerBytes int64, isBig bool) []tiffField {
	offsets := offsetsField[uint32]
	if isBig {
		offsets = offsetsField[uint64]
	}
	var tags tiff.GeoTags
	if l.place.IsMapped() {
		tags = l.place.Tags
	}
	return slices.DeleteFunc([]tiffField{
		fieldOf(256, uint32(l.size.X)),
		fieldOf(257, uint32(l.size.Y)),
		fieldOf[uint16](258, 8*labelBytes),  // bits of a sample
		fieldOf[uint16](259, 8),             // compressed by Deflate
		fieldOf[uint16](262, 1),             // grey, from black
		fieldOf[uint16](277, 1),             // samples of a pixel
		fieldOf[uint16](284, 1),             // in one plane
		fieldOf[uint16](322, labelTileSide), // a tile's width
		fieldOf[uint16](323, labelTileSide), // and height
		offsets(l.starts, headerBytes),
		fieldOf(325, l.lengths...),
		fieldOf[uint16](339, 1), // whole numbers without a sign
		fieldOf(tiff.TagPixelScale, tags.PixelScale...),
		fieldOf(tiff.TagTiePoints, tags.TiePoints...),
		fieldOf(tiff.TagMatrix, tags.Matrix...),
		fieldOf(tiff.TagGeoKeys, tags.Keys...),
		fieldOf(tiff.TagGeoDoubles, tags.Doubles...),
		fieldOf(tiff.TagGeoText, tags.Text...),
		fieldOf(42113, []byte("0\x00")...), // GDAL's nodata, which makes the background transparent
	}, func(field tiffField) bool { return field.count == 0 })
}

// encodeTIFFHeader writes the file's start, its one directory, and the values that do not fit in that.
func encodeTIFFHeader(fields []tiffField, isBig bool) []byte {
	header, countBytes, offsetBytes := []byte(classicTIFFStart), 2, 4
	if isBig {
		header, countBytes, offsetBytes = []byte(bigTIFFStart), 8, 8
	}
	put := func(value, bytes int) {
		header = append(header, binary.LittleEndian.AppendUint64(nil, uint64(value))[:bytes]...)
	}
	put(len(fields), countBytes)
	valuesStart := len(header) + len(fields)*(4+2*offsetBytes) + offsetBytes
	var values []byte
	for _, field := range fields {
		put(int(field.tag), 2)
		put(int(field.kind), 2)
		put(field.count, offsetBytes)
		if len(field.values) <= offsetBytes {
			header = append(header, field.values...)
			put(0, offsetBytes-len(field.values))
			continue
		}
		put(valuesStart+len(values), offsetBytes)
		values = append(values, field.values...)
		values = append(values, make([]byte, len(values)%2)...) // values start at even offsets
	}
	put(0, offsetBytes) // no directory follows
	return append(header, values...)
}
