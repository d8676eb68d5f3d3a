package reviewpage

import (
	"bytes"
	"context"
	"image"
	"image/jpeg"
	"net/http"
	"strconv"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/review"
)

// The pictures in the making have as many pixels together as one of the largest. Each pixel is held as it was read,
// as it was resized, and for the JPEG encoder.
const (
	maxPictureSide = 2560
	picturePixels  = maxPictureSide * maxPictureSide
	pictureBytes   = (3 + 3 + 4) * picturePixels
)

// picture sends a part of an image as a JPEG, whatever the file's own format. No file's bytes are ever sent.
func (p *Page) picture(w http.ResponseWriter, r *http.Request) error {
	query := queryOf(r)
	source, err := p.sourceOf(query.Get("image"))
	if err != nil {
		return err
	}
	part, side := query.window(source.Size), query.number("side", 1, maxPictureSide)
	if query.err != nil {
		return query.err
	}
	// The browser may keep a picture, and asks each time whether the image is still the same.
	tag := strconv.Quote(source.Pixels)
	setCaching := func() {
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "private, no-cache")
	}
	if source.Pixels != "" && r.Header.Get("If-None-Match") == tag {
		setCaching()
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	size := part.Size()
	if max(size.X, size.Y) > int(side) {
		size = imageio.Fit(size, int(side))
	}
	pixels := int64(max(size.X, size.Y)) * int64(max(size.X, size.Y)) // a window is read up to its long side both ways
	if err := p.pictureRoom.Acquire(r.Context(), pixels); err != nil {
		return err
	}
	defer p.pictureRoom.Release(pixels)
	shrink := p.shrinkWhole
	if p.isTiled() {
		shrink = p.shrinkWindow
	}
	picture, err := shrink(r.Context(), source, part, size)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := jpeg.Encode(&file, opaque(picture), &jpeg.Options{Quality: 88}); err != nil {
		return err
	}
	setCaching()
	w.Header().Set("Content-Type", "image/jpeg")
	_, err = file.WriteTo(w)
	return err
}

// shrinkWhole decodes the file for each picture, and so holds no memory between them.
func (p *Page) shrinkWhole(ctx context.Context, source review.Source, part image.Rectangle, size image.Point) (*imageio.Picture, error) {
	reader := p.readerFor(source)
	reader.EnoughSide = max(source.Size.X, source.Size.Y)*size.X/part.Dx() + 1 // a thumbnail needs few of a JPEG's pixels
	file, release, err := p.load(ctx, source, reader)
	if err != nil {
		return nil, err
	}
	defer release()
	img, err := file.Decode()
	if err != nil {
		return nil, unreadable(source, err)
	}
	defer img.Release()
	if img.Size() != source.Size {
		return nil, changed(source)
	}
	return img.Resize(part, size), nil
}

func (p *Page) shrinkWindow(
	ctx context.Context, source review.Source, part image.Rectangle, size image.Point,
) (picture *imageio.Picture, err error) {
	err = p.withWindows(ctx, source, func(windows imageio.Windows) error {
		if part.Size() == windows.Size() {
			picture, err = windows.Overview(ctx, size)
			return err
		}
		window, err := windows.Read(ctx, part, max(size.X, size.Y))
		if err != nil {
			return err
		}
		if window == nil { // it holds only nodata
			picture = &imageio.Picture{Pix: make([]uint8, 3), Size: image.Pt(1, 1)}
			return nil
		}
		defer window.Release()
		picture = window.Resize(image.Rectangle{Max: part.Size()}, size)
		return nil
	})
	return picture, err
}

// opaque gives the form that the JPEG encoder is quick with.
func opaque(picture *imageio.Picture) *image.RGBA {
	img := image.NewRGBA(picture.Bounds())
	for i := range picture.Size.X * picture.Size.Y {
		copy(img.Pix[4*i:], picture.Pix[3*i:3*i+3])
		img.Pix[4*i+3] = 0xff
	}
	return img
}
