package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
)

var jpegFormat = &format{"JPEG", startsWith("\xff\xd8\xff"), jpegHeader, func(f *File) (raster, error) { return decodeJPEG(f.Data, f.reader.EnoughSide) }}

// JPEG's markers.
const (
	progressiveFrame, huffmanTables, restartInterval = 0xc2, 0xc4, 0xdd
	startOfScan, app1                                = 0xda, 0xe1
	endOfImage                                       = "\xff\xd9"
)

// jpegSegments yields the marker and body of each segment before the pixels.
func jpegSegments(data []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for data := skip(data, 2); len(data) >= 4; {
			if data[0] != 0xff || data[1] == 0xff || data[1] == 0 {
				data = data[1:]
				continue
			}
			length := int64(binary.BigEndian.Uint16(data[2:]))
			if data[1] == startOfScan || !yield(data[1], section(data, 4, length-2)) {
				return
			}
			data = skip(data, 2+length)
		}
	}
}

func jpegHas(data []byte, wanted byte) bool {
	for marker := range jpegSegments(data) {
		if marker == wanted {
			return true
		}
	}
	return false
}

func jpegFrame(data []byte) (size image.Point, components int, err error) {
	for marker, body := range jpegSegments(data) {
		if marker&0xf0 == 0xc0 && (marker&3 != 0 || marker == 0xc0) && len(body) >= 6 {
			return image.Pt(int(binary.BigEndian.Uint16(body[3:])), int(binary.BigEndian.Uint16(body[1:]))), int(body[5]), nil
		}
	}
	return size, 0, io.ErrUnexpectedEOF
}

func jpegHeader(data []byte) (image.Point, int64, error) {
	size, components, err := jpegFrame(data)
	perPixel := int64(3)
	if components != 3 {
		perPixel = 2*int64(components) + 1
	}
	if jpegHas(data, progressiveFrame) {
		perPixel += 4 * int64(components) // its coefficients
	}
	return size, perPixel, err
}

// standardTables are those that Motion-JPEG leaves out. Go's encoder writes the same.
var standardTables = sync.OnceValue(func() (tables []byte) {
	var file bytes.Buffer
	_ = jpeg.Encode(&file, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer takes any write
	for marker, body := range jpegSegments(file.Bytes()) {
		if marker == huffmanTables {
			tables = append(binary.BigEndian.AppendUint16(append(tables, 0xff, marker), uint16(len(body)+2)), body...)
		}
	}
	return tables
})

// decodeJPEG forgives missing tables and a missing end marker, but no missing pixel.
func decodeJPEG(data []byte, enoughSide int) (raster, error) {
	if !jpegHas(data, huffmanTables) {
		data = slices.Concat(data[:2], standardTables(), data[2:])
	}
	unfinished := !bytes.HasSuffix(data, []byte(endOfImage)) && bytes.LastIndex(data, []byte(endOfImage)) < bytes.LastIndex(data, []byte{0xff, startOfScan})
	if unfinished {
		data = append(slices.Clip(data), endOfImage...)
	}
	if turbo, _ := loadTurbo(); turbo != nil {
		return turbo.decode(data, enoughSide, unfinished)
	}
	img, err := jpeg.Decode(bytes.NewReader(data))
	switch {
	case err == nil:
		return rasterOf(img), nil
	case errors.As(err, new(jpeg.UnsupportedError)), jpegHas(data, progressiveFrame) && jpegHas(data, restartInterval):
		return raster{}, explained{fmt.Errorf("this form of JPEG needs libjpeg-turbo (%w); install the package libturbojpeg0, or libjpeg-turbo", err)}
	case unfinished || strings.Contains(err.Error(), "short Huffman"):
		err = io.ErrUnexpectedEOF
	}
	return raster{}, err
}
