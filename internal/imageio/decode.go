package imageio

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // these imports register their formats
	_ "image/jpeg"
	_ "image/png"
	"io"
	"os"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// Both limits are checked before any pixel is decoded.
const (
	MaxPixels    = 250_000_000
	MaxFileBytes = 1 << 30
)

// File is an image file in memory, with a sound header.
type File struct {
	Data   []byte
	Pixels int64
	format string
}

// Load reads a file and its header. The content decides the format.
func Load(path string) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > MaxFileBytes:
		return nil, fmt.Errorf("the file has %d MiB, over the limit of %d; shrink it or cut it into tiles", info.Size()>>20, MaxFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Inspect(data)
}

// Inspect is Load for a file that is already in memory.
func Inspect(data []byte) (file *File, err error) {
	defer contain(&err)
	if len(data) == 0 {
		return nil, errors.New("the file is empty; copy or download it again")
	}
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, explain(err, format)
	}
	pixels := int64(header.Width) * int64(header.Height)
	if header.Width <= 0 || header.Height <= 0 {
		return nil, errors.New("the image has no pixels; export it again")
	}
	if max(header.Width, header.Height) > MaxPixels || pixels > MaxPixels {
		return nil, fmt.Errorf("the image has %d x %d pixels, over the limit of %d million; shrink it or cut it into tiles", header.Width, header.Height, MaxPixels/1_000_000)
	}
	return &File{data, pixels, format}, nil
}

// Decode returns the upright image.
func (f *File) Decode() (img image.Image, err error) {
	defer contain(&err)
	if img, _, err = image.Decode(bytes.NewReader(f.Data)); err != nil {
		return nil, explain(err, f.format)
	}
	if img.Bounds().Empty() {
		return nil, errors.New("the image has no pixels; export it again")
	}
	if turn := uprightBy[orientation(f.Data, f.format)]; turn != nil {
		return turn(img), nil
	}
	return img, nil
}

// uprightBy is indexed by EXIF orientation. The library's angles run anticlockwise.
var uprightBy = map[int]func(image.Image) *image.NRGBA{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
	5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

// contain makes a decoder's panic that image's error.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the decoder failed on it (%v); convert it to PNG or JPEG", cause)
	}
}

func explain(err error, format string) error {
	switch {
	case errors.Is(err, image.ErrFormat):
		return errors.New("its content is not JPEG, PNG, WebP, TIFF, BMP or GIF; convert it to one of those")
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s file ends early; copy or download it again", format)
	}
	return fmt.Errorf("%w; the file is damaged or of an unusual kind, so export it again as PNG or JPEG", err)
}
