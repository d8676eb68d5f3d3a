package imageio

import (
	"cmp"
	"errors"
	"fmt"
	"image"
)

// The default limits.
const (
	MaxPixels    = 250_000_000
	MaxFileBytes = 1 << 30
)

// Reader reads image files. Its zero value has the defaults. Both limits are checked before any pixel is decoded.
type Reader struct {
	MaxPixels, MaxFileBytes int64
	IgnoreOrientation       bool
	// EnoughSide, if set, lets a JPEG be decoded at a reduced size whose long side is still at least this.
	EnoughSide int
	// OnShortSide makes that hold for the short side, as a model needs that stretches the image to a square.
	OnShortSide bool
	// ByWindow says that files will be opened with File.Windows.
	ByWindow bool
}

// format is one kind of file. Its header also gives the bytes that decoding takes for each pixel.
type format struct {
	name    string
	matches func(data []byte) bool
	header  func(data []byte) (size image.Point, perPixel int64, err error)
	decode  func(f *File) (raster, error)
	// metadata finds the blocks that may hold an orientation. It is nil for a format that has none.
	metadata func(data []byte) metadata
}

var formats = []*format{jpegFormat, pngFormat, webpFormat, tiffFormat, gifFormat, bmpFormat, heifFormat}

func formatOf(data []byte) *format {
	for _, f := range formats {
		if f.matches(data) {
			return f
		}
	}
	return nil
}

// LooksLikeImage judges by a file's first 32 bytes.
func LooksLikeImage(head []byte) bool { return formatOf(head) != nil }

// File is an image file in memory, with a sound header.
type File struct {
	Data []byte
	// NeedBytes is the memory that taking the file through to a resized picture costs.
	NeedBytes int64
	// BandsLeftOut and PagesLeftOut count what the file holds beyond the picture. Decode sets them.
	BandsLeftOut, PagesLeftOut int

	reader Reader
	format *format
	size   image.Point
}

// While one file is decoded, the next waits and the loader reads a third.
const filesAtOnce = 3

// Inspect is Load for a file that is already in memory. The content decides the format.
func (r Reader) Inspect(data []byte) (*File, error) {
	if err := r.CheckSize(int64(len(data))); err != nil {
		return nil, err
	}
	return r.inspect(data, int64(len(data)))
}

// inspect reads the header of a file of fileBytes, of which head is the first part or all.
func (r Reader) inspect(head []byte, fileBytes int64) (_ *File, err error) {
	defer contain(&err)
	f := &File{Data: head, reader: r, format: formatOf(head)}
	if f.format == nil {
		return nil, whyUnreadable(head)
	}
	size, perPixel, err := f.format.header(head)
	if err != nil {
		// libheif does not say whether it wanted more of the file.
		if int64(len(head)) < fileBytes && (endsEarly(err) || f.format == heifFormat && !isExplained(err)) {
			return nil, errHeadTooShort
		}
		return nil, f.explain(err)
	}
	if err := f.setSize(size, perPixel, fileBytes); err != nil {
		return nil, err
	}
	return f, nil
}

// setSize checks the size that a header gives, and works out NeedBytes from it.
func (f *File) setSize(size image.Point, perPixel, fileBytes int64) error {
	if size.X <= 0 || size.Y <= 0 {
		return errors.New("the image has no pixels; export it again")
	}
	if limit := cmp.Or(f.reader.MaxPixels, MaxPixels); int64(size.X) > limit/int64(size.Y) {
		return fmt.Errorf("the image has %d x %d pixels, over the limit of %d; shrink it, or raise --max-pixels",
			size.X, size.Y, limit)
	}
	f.size = size
	// Rows and filters cost a little for each pixel along a side, which counts in a very long image.
	f.NeedBytes = filesAtOnce*fileBytes + int64(size.X)*int64(size.Y)*perPixel + 64*int64(size.X+size.Y)
	return nil
}

// Decode returns the image, which the caller should Release.
func (f *File) Decode() (_ *Image, err error) {
	defer contain(&err)
	pixels, err := f.format.decode(f)
	if err != nil {
		return nil, f.explain(err)
	}
	img := &Image{raster: pixels, stored: f.size}
	if !f.reader.IgnoreOrientation {
		img.turn = turns[f.format.orientation(f.Data)]
	}
	return img, nil
}
