package output

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"io"
	"iter"
	"slices"

	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/wholefile"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	pngEnd       = "IEND\xae\x42\x60\x82"
)

// layer is a mask, and the value to paint it with.
type layer struct {
	mask.RLE
	value uint16
}

// chunkWriter makes a PNG chunk of each write.
type chunkWriter struct {
	io.Writer
	name string
}

func (w chunkWriter) Write(data []byte) (int, error) {
	body := append([]byte(w.name), data...)
	_, err := w.Writer.Write(binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), body...), crc32.ChecksumIEEE(body)))
	return len(data), err
}

// PNG's numbers for its types of pixel.
const (
	pngGrey = 0
	pngRGBA = 6
)

// encodePNG takes an image row by row, since image/png would need all of it at once.
func encodePNG(w io.Writer, size image.Point, sampleBits, pixelType byte, rows iter.Seq[[]byte]) error {
	const differenceFromAbove = 2
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(size.X)), uint32(size.Y))
	_, err := io.WriteString(w, pngSignature)
	_, headerErr := chunkWriter{w, "IHDR"}.Write(append(header, sampleBits, pixelType, 0, 0, 0))
	chunks := bufio.NewWriterSize(chunkWriter{w, "IDAT"}, 32<<10)
	packer, packerErr := zlib.NewWriterLevel(chunks, zlib.BestSpeed)
	if err := errors.Join(err, headerErr, packerErr); err != nil {
		return err
	}
	var above, line []byte
	for row := range rows {
		if above == nil {
			above, line = make([]byte, len(row)), make([]byte, 1+len(row))
		}
		line[0] = differenceFromAbove
		for i, value := range row {
			line[1+i], above[i] = value-above[i], value
		}
		if _, err := packer.Write(line); err != nil {
			return err
		}
	}
	err = errors.Join(packer.Close(), chunks.Flush())
	_, endErr := chunkWriter{w, "IEND"}.Write(nil)
	return cmp.Or(err, endErr)
}

// writePNG paints layers in order on a grey image of the given size, which may be smaller than theirs.
func writePNG(w io.Writer, size image.Point, depth int, layers ...layer) error {
	return encodePNG(w, size, byte(8*depth), pngGrey, func(yield func([]byte) bool) {
		stride := size.X * depth
		strip := make([]byte, min(stripRows, size.Y)*stride)
		for i, spans := range spansByStrip(size, layers) {
			clear(strip)
			for _, s := range spans {
				for y := int(s.top); y < int(s.bottom); y++ {
					pixel := strip[(y*size.X+int(s.x))*depth:]
					pixel[0], pixel[depth-1] = byte(s.value>>8), byte(s.value)
				}
			}
			for row := range slices.Chunk(strip[:min(stripRows, size.Y-i*stripRows)*stride], stride) {
				if !yield(row) {
					return
				}
			}
		}
	})
}

// stripRows is how many rows of a PNG are painted at a time.
const stripRows = 256

// stripSpan is a part of one column of a strip, whose rows count from the strip's top.
type stripSpan struct {
	x                  int32
	top, bottom, value uint16
}

// spansByStrip passes through each mask once, and keeps their order within each strip. Each pixel gets the mask's
// pixel under its centre.
func spansByStrip(size image.Point, layers []layer) [][]stripSpan {
	strips := make([][]stripSpan, (size.Y+stripRows-1)/stripRows)
	for _, l := range layers {
		l.EachScaledSpan(size, func(x, top, bottom int) {
			for top < bottom {
				i := top / stripRows
				start, end := i*stripRows, min((i+1)*stripRows, bottom)
				strips[i] = append(strips[i], stripSpan{int32(x), uint16(top - start), uint16(end - start), l.value})
				top = end
			}
		})
	}
	return strips
}

// binaryPNG is an 8-bit image of the given size, with 255 on the mask.
func binaryPNG(size image.Point, m mask.RLE) wholefile.Content {
	return func(w io.Writer) error { return writePNG(w, size, 1, layer{m, 255}) }
}
