package imageio

import (
	"context"
	"image"
)

// Windows is an upright image whose pixels are read a part at a time. It is safe for concurrent use.
type Windows interface {
	Size() image.Point
	// Read returns a part of the image as an image of its own, or nil if it holds only nodata. Along an axis where the
	// part has more than most pixels, they are averaged down to that many. The image still has the part's Size.
	Read(ctx context.Context, part image.Rectangle, most int) (*Image, error)
	// Overview returns the whole image at the given size, to show it or to tell it from others.
	Overview(ctx context.Context, size image.Point) (*Picture, error)
	Close() error
}

// Windows opens the file for reading in parts.
func (f *File) Windows(context.Context) (Windows, error) {
	img, err := f.Decode()
	if err != nil {
		return nil, err
	}
	defer img.Release()
	return img.Windows(), nil
}

// Windows copies the pixels.
func (m *Image) Windows() Windows { return inMemory{m.turn.apply(m.raster)} }

type inMemory struct{ pixels *Picture }

func (m inMemory) Size() image.Point { return m.pixels.Size }

func (m inMemory) Close() error { return nil }

func (m inMemory) Overview(_ context.Context, size image.Point) (*Picture, error) {
	return Resize(m.pixels, size), nil
}

func (m inMemory) Read(_ context.Context, part image.Rectangle, most int) (*Image, error) {
	size := image.Pt(min(part.Dx(), most), min(part.Dy(), most))
	return &Image{raster: Wrap(m.pixels).Resize(part, size).raster(), stored: part.Size()}, nil
}
