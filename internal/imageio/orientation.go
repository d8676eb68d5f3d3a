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
	for bytes.HasPrefix(found.exif, []byte(exifPrefix)) {
		found.exif = found.exif[len(exifPrefix):]
	}
	if orientation, given := tiff.Orientation(found.exif); given {
		return orientation
	}
	if match := xmpOrientation.FindSubmatch(found.xmp); match != nil {
		return int(match[1][0] - '0')
	}
	return 0
}

// Orientation returns the file's EXIF orientation, from 1 to 8, whether or not the reader applies it.
func (f *File) Orientation() int { return max(f.format.orientation(f.Data), 1) }
