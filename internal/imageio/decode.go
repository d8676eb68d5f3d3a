package imageio

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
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
	Data []byte
	// NeedBytes is the memory that taking the file through to a resized picture costs.
	NeedBytes int64
	format    string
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
	return &File{data, needBytes(header, format, data, int64(len(data))), format}, nil
}

// Need returns a file's NeedBytes from its header alone, or 0 if it cannot be read.
func Need(path string) int64 {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	defer contain(&err)
	var head bytes.Buffer
	header, format, err := image.DecodeConfig(io.TeeReader(file, &head))
	if err != nil || int64(header.Width)*int64(header.Height) > MaxPixels {
		return 0
	}
	return needBytes(header, format, head.Bytes(), info.Size())
}

// needBytes counts the file three times, since the loader reads two more meanwhile.
func needBytes(header image.Config, format string, head []byte, fileBytes int64) int64 {
	const resizedRowBytes = 3 * 1024
	perPixel := int64(4)
	switch {
	case format == "jpeg" && bytes.Contains(head, []byte{0xff, 0xc2, 0, 17}):
		perPixel = 15 // a progressive file's coefficients
	case format == "jpeg":
		perPixel = 3
	case header.ColorModel == color.RGBA64Model || header.ColorModel == color.NRGBA64Model:
		perPixel = 8
	}
	if orientation(head, format) > 1 {
		perPixel += 4
	}
	return 3*fileBytes + int64(header.Height)*(perPixel*int64(header.Width)+resizedRowBytes)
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
