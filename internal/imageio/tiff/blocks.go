package tiff

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"image"
	"io"
	"slices"

	"golang.org/x/image/ccitt"
	"golang.org/x/image/tiff/lzw"
)

// Compression schemes.
const uncompressed, fax3, fax4, lzwBlocks, jpegBlocks, deflate, oldDeflate, packBits = 1, 3, 4, 5, 7, 8, 32946, 32773

// JPEGDecoder gives each row of a JPEG stream that is no larger than most.
type JPEGDecoder func(data []byte, most image.Point, row func(y int, rgb []uint8)) error

// Decode reads every strip or tile.
func (t *Image) Decode(jpeg JPEGDecoder) error {
	offsets, lengths := uint64(tagStripOffsets), uint64(tagStripBytes)
	if t.count(tagTileOffsets) > 0 {
		offsets, lengths = tagTileOffsets, tagTileBytes
	}
	across, down := (t.Size.X+t.block.X-1)/t.block.X, (t.Size.Y+t.block.Y-1)/t.block.Y
	if min(t.count(offsets), t.count(lengths)) < across*down*t.planes {
		return io.ErrUnexpectedEOF
	}
	stride, blockStride := t.rowBytes(t.Size.X), t.rowBytes(t.block.X)
	t.pix = make([]byte, t.planes*t.Size.Y*stride)
	buffer := make([]byte, t.block.Y*blockStride)
	for i := range across * down * t.planes {
		data, top := t.section(t.at(offsets, i), t.at(lengths, i)), i/across%down*t.block.Y
		if data == nil {
			return io.ErrUnexpectedEOF
		}
		block := buffer[:min(t.block.Y, t.Size.Y-top)*blockStride]
		// Sparse files leave out blocks that are all zeros.
		if clear(block); len(data) > 0 {
			if err := t.expand(block, data, jpeg); err != nil {
				return err
			}
		}
		for y := range len(block) / blockStride {
			row := block[y*blockStride:][:blockStride]
			t.unpredict(row)
			copy(t.pix[(i/across/down*t.Size.Y+top+y)*stride:][i%across*blockStride:stride], row)
		}
	}
	return nil
}

func (t *Image) expand(block, data []byte, jpeg JPEGDecoder) (err error) {
	var stream io.Reader = bytes.NewReader(data)
	switch t.compression {
	case uncompressed:
	case lzwBlocks:
		stream = lzw.NewReader(stream, lzw.MSB, 8)
	case deflate, oldDeflate:
		if stream, err = zlib.NewReader(stream); err != nil {
			return err
		}
	case packBits:
		return unpackBits(block, data)
	case fax3, fax4:
		// The reader gives 1 for what the codes call white, where TIFF stores 0.
		order, scheme := map[int]ccitt.Order{1: ccitt.MSB, 2: ccitt.LSB}[t.number(tagFillOrder, 1)], map[int]ccitt.SubFormat{fax3: ccitt.Group3, fax4: ccitt.Group4}[t.compression]
		stream = ccitt.NewReader(stream, order, scheme, t.block.X, len(block)/t.rowBytes(t.block.X), &ccitt.Options{Invert: true})
	case jpegBlocks:
		return t.expandJPEG(block, data, jpeg)
	default:
		return fmt.Errorf("compression %d is not supported", t.compression)
	}
	_, err = io.ReadFull(stream, block)
	return err
}

func (t *Image) expandJPEG(block, data []byte, jpeg JPEGDecoder) error {
	var tables, colours []byte
	if shared := t.fields[tagJPEGTables].raw; len(shared) > 4 {
		tables = shared[2 : len(shared)-2]
	}
	if t.photometric == rgb {
		colours = []byte("\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00") // says that the components are not YCbCr
	}
	stride := t.rowBytes(t.block.X)
	return jpeg(slices.Concat([]byte("\xff\xd8"), colours, tables, data[min(2, len(data)):]), t.block, func(y int, pixels []uint8) {
		for i := 0; i < len(pixels)/3*t.samples && y*stride < len(block); i++ {
			block[y*stride+i] = pixels[i*3/t.samples]
		}
	})
}

func unpackBits(block, data []byte) error {
	for len(block) > 0 {
		if len(data) < 2 {
			return io.ErrUnexpectedEOF
		}
		switch count := int(int8(data[0])); {
		case count >= 0:
			literal := data[1:min(count+2, len(data))]
			block, data = block[copy(block, literal):], data[1+len(literal):]
		case count == -128:
			data = data[1:]
		default:
			block, data = block[copy(block, bytes.Repeat(data[1:2], 1-count)):], data[2:]
		}
	}
	return nil
}

// unpredict undoes differences from the pixel to the left. Floats are differenced by bytes, with all high bytes first.
func (t *Image) unpredict(row []byte) {
	size, step := t.bits/8, t.samples/t.planes
	switch predictor := t.number(tagPredictor, 1); {
	case predictor < 2 || t.bits%8 != 0 || t.compression != lzwBlocks && t.compression != deflate && t.compression != oldDeflate:
	case predictor == 2 && size > 1:
		for i := step * size; i < len(row); i += size {
			t.store(row[i:][:size], unsigned(t.order, row[i:][:size])+unsigned(t.order, row[i-step*size:][:size]))
		}
	default:
		for i := step; i < len(row); i++ {
			row[i] += row[i-step]
		}
		for i, planes := 0, slices.Clone(row[:len(row)*min(size-1, 1)]); i < len(planes)/size; i++ {
			var value uint64
			for b := range size {
				value = value<<8 | uint64(planes[b*len(planes)/size+i])
			}
			t.store(row[i*size:][:size], value)
		}
	}
}

func (t *Image) store(raw []byte, value uint64) {
	for i := range raw {
		raw[i] = byte(value >> (8 * i))
	}
	if t.order == binary.BigEndian {
		slices.Reverse(raw)
	}
}
