package output

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zlib"
)

// LabelTIFF is a tiled 32-bit image of each mask's id, with the source's georeferencing. Where masks overlap, the
// smaller shows.
var LabelTIFF = &Kind{
	Name: "labeltiff", IsPlaced: true,
	Files: func(image string) []string { return []string{labelTIFFFile(image)} },
	Write: func(sink Sink, img *Image) error {
		return sink.File(labelTIFFFile(img.Name), func(w io.Writer) error { return writeLabelTIFF(w, img, usualTIFFLimits) })
	},
}

func labelTIFFFile(image string) string { return "labeltiff/" + image + ".tif" }

// tiffLimits are in bytes: the compressed tiles that may be held in memory, and the largest file that is no BigTIFF.
type tiffLimits struct{ held, classic int64 }

// LabelTIFFBytes is the most memory that writing a label TIFF takes for its compressed tiles.
const LabelTIFFBytes = 32 << 20

var usualTIFFLimits = tiffLimits{held: LabelTIFFBytes, classic: 1<<32 - 1}

// writeLabelTIFF cannot seek, and the directory at the file's start needs every tile's size. So all tiles are compressed
// first, and those that there was no room to hold are compressed again when their turn comes.
func writeLabelTIFF(w io.Writer, img *Image, limits tiffLimits) error {
	painter := newTilePainter(img)
	var compressor tileCompressor
	// All empty tiles share the first bytes.
	empty := bytes.Clone(compressor.compress(make([]byte, labelTileBytes)))
	layout := newTIFFLayout(img.Size, img.Place, painter.across*painter.down, len(empty))
	held := [][]byte{empty}
	firstDropped := -1
	for tile, pixels := range painter.tiles {
		data := compressor.compress(pixels)
		layout.add(tile, len(data))
		if layout.dataBytes <= limits.held {
			held = append(held, bytes.Clone(data))
		} else if firstDropped < 0 {
			firstDropped = tile
		}
	}
	file := &listWriter{Writer: w}
	file.text("%s", layout.header(limits.classic))
	for _, data := range held {
		file.text("%s", data)
	}
	if firstDropped >= 0 {
		isDue := false
		for tile, pixels := range painter.tiles {
			isDue = isDue || tile == firstDropped
			if isDue && file.err == nil {
				file.text("%s", compressor.compress(pixels))
			}
		}
	}
	file.text(labelTIFFEnd)
	return file.err
}

type tileCompressor struct {
	writer *zlib.Writer
	result bytes.Buffer
}

// compress returns bytes that last until the next call. Nothing here can fail, since it writes to memory.
func (c *tileCompressor) compress(pixels []byte) []byte {
	if c.writer == nil {
		c.writer, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	}
	c.result.Reset()
	c.writer.Reset(&c.result)
	_, _ = c.writer.Write(pixels)
	_ = c.writer.Close()
	return c.result.Bytes()
}
