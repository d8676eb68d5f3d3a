package imageio

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/imageio/tiff"
)

// tiffCells is a cellSource that decodes a TIFF's strips or tiles as they are asked for.
type tiffCells struct {
	picture *tiff.Picture
	ramps   [3]ramp
	// stretches says that missing pixels have no part in the ramps, and are black.
	stretches bool
	// workers holds those that are free.
	workers   chan *cellWorker
	cache     *cache[cellKey, *cell]
	closeFile func() error
}

// cellKey names the picture too, since an overview shares the cache.
type cellKey struct {
	picture *tiff.Picture
	place   image.Point
}

// cellWorker is the memory for decoding one cell. It is taken at the first use.
type cellWorker struct {
	picture *tiff.Picture
	decoder *tiff.Decoder
	values  []float64
	missing []bool
}

func (t *tiffCells) size() image.Point { return t.picture.Size }

func (t *tiffCells) close() error { return t.closeFile() }

func (t *tiffCells) overview(least image.Point) cellSource {
	smaller := *t
	smaller.picture = t.picture.Overview(least)
	return &smaller
}

func (t *tiffCells) withWorker(ctx context.Context, work func(*cellWorker) error) (err error) {
	defer contain(&err)
	select {
	case w := <-t.workers:
		defer func() { t.workers <- w }()
		return work(w)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *tiffCells) read(ctx context.Context, work func(grid) error) error {
	bytesPerPixel := int64(t.picture.Cost().KeptBytes)
	return t.withWorker(ctx, func(w *cellWorker) error {
		return work(grid{t.picture.Cell, func(place image.Point) (*cell, error) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			const bytesBeside = 512
			bounds := t.boundsOf(place)
			cost := bytesBeside + bytesPerPixel*int64(bounds.Dx())*int64(bounds.Dy())
			return t.cache.get(cellKey{t.picture, place}, cost, func() (*cell, error) { return t.decode(w, bounds) })
		}})
	})
}

func (t *tiffCells) boundsOf(place image.Point) image.Rectangle {
	size := t.picture.Cell
	corner := image.Pt(place.X*size.X, place.Y*size.Y)
	return image.Rectangle{Min: corner, Max: corner.Add(size)}.Intersect(image.Rectangle{Max: t.picture.Size})
}

func (t *tiffCells) load(w *cellWorker, bounds image.Rectangle) error {
	if w.picture != t.picture {
		decoder, err := t.picture.NewDecoder(embeddedDecoders)
		if err != nil {
			return explainTIFF(err)
		}
		width := t.picture.Cell.X
		*w = cellWorker{t.picture, decoder, make([]float64, width), make([]bool, width)}
	}
	w.values, w.missing = w.values[:bounds.Dx()], w.missing[:bounds.Dx()]
	if err := w.decoder.Load(bounds); err != nil {
		return explainTIFF(err)
	}
	return nil
}

// findMissing comes before valuesOf for each row.
func (w *cellWorker) findMissing(y int) (anyMissing bool) {
	if !w.decoder.MayLackData() {
		return false
	}
	w.decoder.Missing(y, w.missing)
	return slices.Contains(w.missing, true)
}

func (w *cellWorker) valuesOf(y, colour int, hidesMissing bool) []float64 {
	w.decoder.Row(y, colour, w.values)
	for x := 0; hidesMissing && x < len(w.values); x++ {
		if w.missing[x] {
			w.values[x] = math.NaN()
		}
	}
	return w.values
}

// findRamps passes over the whole image, if its levels depend on that.
func (t *tiffCells) findRamps(ctx context.Context, colours Colours) error {
	return t.withWorker(ctx, func(w *cellWorker) (err error) {
		t.ramps, err = colours.ramps(t.picture.Deep(), func(visit func(int, []float64)) error { return t.scan(ctx, w, visit) })
		return err
	})
}

func (t *tiffCells) scan(ctx context.Context, w *cellWorker, visit func(colour int, values []float64)) error {
	size, cellSize := t.picture.Size, t.picture.Cell
	for row := 0; row*cellSize.Y < size.Y; row++ {
		for column := 0; column*cellSize.X < size.X; column++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			bounds := t.boundsOf(image.Pt(column, row))
			if err := t.load(w, bounds); err != nil {
				return err
			}
			for y := range bounds.Dy() {
				hides := t.stretches && w.findMissing(y)
				for colour := range t.picture.Colours() {
					visit(colour, w.valuesOf(y, colour, hides))
				}
			}
		}
	}
	return nil
}

func (t *tiffCells) decode(w *cellWorker, bounds image.Rectangle) (_ *cell, err error) {
	defer contain(&err)
	if err := t.load(w, bounds); err != nil {
		return nil, err
	}
	c, width := &cell{bounds: bounds, channels: 3}, bounds.Dx()
	if t.picture.Colours() == 1 {
		c.channels = 1
	}
	c.pix = make([]uint8, width*bounds.Dy()*c.channels)
	for y := range bounds.Dy() {
		anyMissing := w.findMissing(y)
		if anyMissing {
			if c.missing == nil {
				c.missing = make([]bool, width*bounds.Dy())
			}
			copy(c.missing[y*width:], w.missing)
		}
		t.fillRow(w, y, anyMissing, c.pix[y*width*c.channels:][:width*c.channels])
	}
	return c, nil
}

func (t *tiffCells) fillRow(w *cellWorker, y int, anyMissing bool, row []uint8) {
	width := len(w.values)
	channels := len(row) / width
	for colour := range t.picture.Colours() {
		levels, step := w.decoder.Levels(y, colour)
		switch {
		case levels == nil || t.stretches:
			ramp := t.ramps[colour]
			for x, value := range w.valuesOf(y, colour, t.stretches && anyMissing) {
				row[x*channels+colour] = ramp.level(value)
			}
		case w.decoder.IsPacked():
			copy(row, levels)
			return
		default:
			for x := range width {
				row[x*channels+colour] = levels[x*step]
			}
		}
	}
}
