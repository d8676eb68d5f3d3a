package imageio

import (
	"bytes"
	"regexp"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

const exifPrefix = "Exif\x00\x00"

// metadata holds the two blocks of a file that may give its orientation.
type metadata struct{ exif, xmp []byte }

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

// orientation returns a file's orientation as EXIF numbers it, or 0. As in Pillow, XMP counts only where EXIF gives
// none. Damaged metadata counts as none, as in viewers.
func (f *format) orientation(data []byte) int {
	if f.metadata == nil {
		return 0
	}
	found := f.metadata(data)
	exif, given := found.exifOrientation()
	return orientationOf(exif, given, found.xmp)
}

func orientationOf(exif int, exifGiven bool, xmp []byte) int {
	if exifGiven {
		return exif
	}
	if match := xmpOrientation.FindSubmatch(xmp); match != nil {
		return int(match[1][0] - '0')
	}
	return 0
}

func (m metadata) exifOrientation() (orientation int, given bool) {
	for bytes.HasPrefix(m.exif, []byte(exifPrefix)) {
		m.exif = m.exif[len(exifPrefix):]
	}
	return tiff.Orientation(m.exif)
}

// ExifOrientation returns what OpenCV turns the file by, from 1 to 8, whether or not the reader applies it.
func (f *File) ExifOrientation() int {
	orientation := f.exifOrientation
	if f.Data != nil && f.format.metadata != nil {
		orientation, _ = f.format.metadata(f.Data).exifOrientation()
	}
	if orientation < 1 || orientation > 8 {
		return 1
	}
	return orientation
}

func (f *File) turn() turn {
	switch {
	case f.reader.IgnoreOrientation:
		return turn{}
	case f.Data == nil:
		return f.cellsTurn
	}
	return turns[f.format.orientation(f.Data)]
}
