package imageio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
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
	// TileSize is the usual side of a window. It says how many of a TIFF's strips are worth keeping.
	TileSize int
	Colours  Colours
	// Page, from 1, picks a slice or time point of a TIFF. 0 takes the first, and counts the others as left out.
	Page int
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

// File is an image file with a sound header.
type File struct {
	// Data is nil for a TIFF that stays on the disk: with the reader's ByWindow, Colours or Page.
	Data []byte
	// NeedBytes is the memory that taking the file through to a resized picture costs.
	NeedBytes int64
	// BandsLeftOut and PagesLeftOut count what the file holds beyond the picture. Decode sets them.
	BandsLeftOut, PagesLeftOut int

	reader Reader
	format *format
	size   image.Point

	// These stand in for the Data of a file that stays on the disk.
	version         version
	exifOrientation int
	cellsTurn       turn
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
	if f.format == tiffFormat && r.readsCells() {
		return f, f.inspectCells(tiff.NewFile(bytes.NewReader(head), fileBytes), fileBytes)
	}
	if r.Page > 1 {
		return nil, noSuchPage(r.Page, 1)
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

// checkPixels refuses the size that a header gives. Only a TIFF is read by window.
func (f *File) checkPixels(size image.Point, byWindow bool) error {
	if size.X <= 0 || size.Y <= 0 {
		return errors.New("the image has no pixels; export it again")
	}
	limit := cmp.Or(f.reader.MaxPixels, MaxPixels)
	if byWindow {
		limit = cmp.Or(f.reader.MaxPixels, MaxWindowedPixels)
	}
	if int64(size.X) <= limit/int64(size.Y) {
		return nil
	}
	return fmt.Errorf("the image has %d x %d pixels, over the limit of %d; %sshrink it, or raise --max-pixels",
		size.X, size.Y, limit, tileAdvice(f.format == tiffFormat && !byWindow))
}

func tileAdvice(helps bool) string {
	if helps {
		return "add --tile 1024 to read it in parts, "
	}
	return ""
}

// setSize checks the size that a header gives, and works out NeedBytes from it.
func (f *File) setSize(size image.Point, perPixel, fileBytes int64) error {
	if err := f.checkPixels(size, false); err != nil {
		return err
	}
	f.size = size
	// Rows and filters cost a little for each pixel along a side, which counts in a very long image.
	f.NeedBytes = filesAtOnce*fileBytes + int64(size.X)*int64(size.Y)*perPixel + 64*int64(size.X+size.Y)
	if f.reader.ByWindow {
		// The windows have their own copy of the pixels, and average an overview from it.
		side := min(size.X, usualWindowSide)
		f.NeedBytes += 3*int64(size.X)*int64(size.Y) + sumBytes(side) + 3*int64(side*min(size.Y, usualWindowSide))
	}
	if f.reader.Colours.stretches() {
		f.NeedBytes += percentileBytes
	}
	return nil
}

// Decode returns the image, which the caller should Release.
func (f *File) Decode() (_ *Image, err error) {
	defer contain(&err)
	if f.format == tiffFormat && f.reader.readsCells() {
		if err := f.checkPixels(f.size, false); err != nil {
			return nil, err
		}
		return f.decodeCells()
	}
	pixels, err := f.format.decode(f)
	if err != nil {
		return nil, f.explain(err)
	}
	img := &Image{raster: pixels, stored: f.size, turn: f.turn()}
	if err := img.Recolour(f.reader.Colours); err != nil {
		img.Release()
		return nil, err
	}
	return img, nil
}
