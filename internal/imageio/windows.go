package imageio

import (
	"context"
	"fmt"
	"image"
)

// Cropper is an upright image that gives the exact pixels of any part, nodata included.
type Cropper interface {
	Size() image.Point
	Crop(ctx context.Context, part image.Rectangle) (*Picture, error)
}

// Crop implements Cropper.
func (m *Image) Crop(_ context.Context, part image.Rectangle) (*Picture, error) {
	return m.Resize(part, part.Size()), nil
}

// Windows is an upright image whose pixels are read a part at a time. It is safe for concurrent use.
type Windows interface {
	Cropper
	// Read returns a part of the image as an image of its own, or nil if it holds only nodata. Along an axis where the
	// part has more than most pixels, they are averaged down to that many. The image still has the part's Size.
	Read(ctx context.Context, part image.Rectangle, most int) (*Image, error)
	// Overview returns the whole image at the given size, to show it or to tell it from others.
	Overview(ctx context.Context, size image.Point) (*Picture, error)
	Close() error
}

// Windows opens the file for reading in parts. Any file but a TIFF is decoded whole.
func (f *File) Windows(ctx context.Context) (_ Windows, err error) {
	defer contain(&err)
	if f.format == tiffFormat {
		return f.openTIFF(ctx)
	}
	img, err := f.Decode()
	if err != nil {
		return nil, err
	}
	defer img.Release()
	return img.Windows(), nil
}

// Windows copies the pixels.
func (m *Image) Windows() Windows {
	pixels := m.turn.apply(m.raster)
	whole := &cell{bounds: pixels.Bounds(), pix: pixels.Pix, channels: 3}
	return &windows{source: whole}
}

// cellSource holds an image's pixels as they are stored.
type cellSource interface {
	size() image.Point
	// read lends work a grid, and waits if too many are in use.
	read(ctx context.Context, work func(grid) error) error
	// overview returns a smaller copy of at least the given size, or else the source itself.
	overview(least image.Point) cellSource
	close() error
}

// windows gives the same pixels for any source, however it is cut into cells.
type windows struct {
	source cellSource
	turn   turn
}

func (w *windows) Size() image.Point { return w.turn.axes(w.source.size()) }

func (w *windows) Close() error { return w.source.close() }

func (w *windows) Read(ctx context.Context, part image.Rectangle, most int) (*Image, error) {
	pixels, hasData, err := w.average(ctx, part, image.Pt(min(part.Dx(), most), min(part.Dy(), most)))
	if err != nil || !hasData {
		return nil, err
	}
	return &Image{raster: pixels.raster(), stored: part.Size()}, nil
}

func (w *windows) Crop(ctx context.Context, part image.Rectangle) (*Picture, error) {
	pixels, _, err := w.average(ctx, part, part.Size())
	return pixels, err
}

func (w *windows) average(ctx context.Context, part image.Rectangle, size image.Point) (pixels *Picture, hasData bool, err error) {
	if !part.In(image.Rectangle{Max: w.Size()}) || size.X < 1 || size.Y < 1 {
		return nil, false, fmt.Errorf("the part %v has no pixels, or is not inside the image of %v", part, w.Size())
	}
	stored := w.source.size()
	low, high := w.turn.axes(part.Min), w.turn.axes(part.Max)
	pixels = newPicture(w.turn.axes(size))
	columns := edgesOf(low.X, high.X, pixels.Size.X, stored.X, w.turn.mirrorX)
	rows := edgesOf(low.Y, high.Y, pixels.Size.Y, stored.Y, w.turn.mirrorY)
	err = w.source.read(ctx, func(g grid) (err error) {
		if size == part.Size() {
			hasData, err = g.copyTo(pixels, image.Pt(columns[0], rows[0]))
		} else {
			hasData, err = g.averageTo(pixels, columns, rows)
		}
		return err
	})
	return w.upright(pixels), hasData, err
}

func (w *windows) upright(stored *Picture) *Picture {
	if w.turn == (turn{}) {
		return stored
	}
	return w.turn.apply(stored.raster())
}

// mostAveragedPixels is the largest image whose overview is made from every pixel.
var mostAveragedPixels = 1 << 26

// Overview gathers twice the size, and leaves the last halving to the usual filter.
func (w *windows) Overview(ctx context.Context, size image.Point) (gathered *Picture, err error) {
	isLarge := func(w *windows) bool { return w.Size().X*w.Size().Y > mostAveragedPixels }
	if isLarge(w) {
		w = &windows{source: w.source.overview(w.turn.axes(size)), turn: w.turn}
	}
	whole := w.Size()
	double := image.Pt(min(2*size.X, whole.X), min(2*size.Y, whole.Y))
	if isLarge(w) {
		gathered = newPicture(w.turn.axes(double))
		err = w.source.read(ctx, func(g grid) error { return g.sampleTo(gathered, w.source.size()) })
		gathered = w.upright(gathered)
	} else {
		gathered, _, err = w.average(ctx, image.Rectangle{Max: whole}, double)
	}
	if err != nil {
		return nil, err
	}
	return Resize(gathered, size), nil
}
