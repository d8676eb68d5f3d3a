package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"golang.org/x/image/vp8"
	"golang.org/x/image/vp8l"
	"golang.org/x/image/webp"
)

var webpFormat = &format{"WebP", func(data []byte) bool { return startsWith("RIFF")(data) && string(section(data, 8, 4)) == "WEBP" }, webpHeader, decodeWebP}

// riffChunk returns the body of the first chunk with the given name, or nil if it is not all there.
func riffChunk(chunks []byte, name string) []byte {
	for len(chunks) >= 8 {
		length := int64(binary.LittleEndian.Uint32(chunks[4:]))
		if string(chunks[:4]) == name {
			return section(chunks, 8, length)
		}
		chunks = skip(chunks, 8+length+length%2)
	}
	return nil
}

func point24(data []byte) image.Point {
	return image.Pt(int(data[0])|int(data[1])<<8|int(data[2])<<16, int(data[3])|int(data[4])<<8|int(data[5])<<16)
}

func webpHeader(data []byte) (image.Point, int64, error) {
	if extended := riffChunk(data[12:], "VP8X"); len(extended) >= 10 {
		return point24(extended[4:]).Add(image.Pt(1, 1)), 5, nil
	}
	return headerBy(webp.DecodeConfig)(data)
}

// decodeWebP takes the colours of the first frame straight from their chunk. Alpha, which has another, is never read.
func decodeWebP(f *File) (raster, error) {
	chunks, corner := f.Data[12:], image.Point{}
	if frame := riffChunk(chunks, "ANMF"); len(frame) >= 16 {
		chunks, corner = frame[16:], point24(frame).Mul(2)
	}
	// The limits were checked against the canvas.
	fits := func(width, height int, err error) error {
		if err == nil && (width > f.size.X || height > f.size.Y) {
			return errors.New("a frame is larger than the image")
		}
		return err
	}
	if lossless := riffChunk(chunks, "VP8L"); lossless != nil {
		config, err := vp8l.DecodeConfig(bytes.NewReader(lossless))
		if err := fits(config.Width, config.Height, err); err != nil {
			return raster{}, err
		}
		frame, err := rasterOrError(vp8l.Decode(bytes.NewReader(lossless)))
		return onCanvas(frame, corner, f.size), err
	}
	lossy, decoder := riffChunk(chunks, "VP8 "), vp8.NewDecoder()
	if lossy == nil {
		return raster{}, io.ErrUnexpectedEOF
	}
	decoder.Init(bytes.NewReader(lossy), len(lossy))
	header, err := decoder.DecodeFrameHeader()
	if err := fits(header.Width, header.Height, err); err != nil {
		return raster{}, err
	}
	frame, err := decoder.DecodeFrame()
	if err != nil {
		return raster{}, err
	}
	return onCanvas(fromYCbCr(frame, videoRangeRGB), corner, f.size), nil
}
