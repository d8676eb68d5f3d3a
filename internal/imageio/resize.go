package imageio

import (
	"image"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/simd"
)

// Image is a decoded image. Its pixels stay as stored; only what Resize makes of them is turned upright.
type Image struct {
	raster
	// stored is the file's size, which the raster falls short of after a reduced decode.
	stored image.Point
	turn   turn
}

// turn takes stored pixels upright: first the mirrors, and then the swap of rows with columns.
type turn struct{ mirrorX, mirrorY, swap bool }

// turns is indexed by EXIF orientation.
var turns = map[int]turn{
	2: {mirrorX: true}, 3: {mirrorX: true, mirrorY: true}, 4: {mirrorY: true},
	5: {swap: true}, 6: {mirrorY: true, swap: true}, 7: {true, true, true}, 8: {mirrorX: true, swap: true},
}

func (t turn) axes(p image.Point) image.Point {
	if t.swap {
		return image.Pt(p.Y, p.X)
	}
	return p
}

// Wrap takes an image that is upright already.
func Wrap(img image.Image) *Image { return &Image{raster: rasterOf(img), stored: img.Bounds().Size()} }

// Size returns the upright image's.
func (m *Image) Size() image.Point { return m.turn.axes(m.stored) }

// Release lets the next image reuse this one's memory.
func (m *Image) Release() {
	if m.release != nil {
		m.release()
	}
	m.raster = raster{}
}

// StretchChannels scales each channel from its own range to 0..255, rounding down.
func (m *Image) StretchChannels() {
	inner, buffer := m.row, make([]uint8, 3*m.size.X)
	least, most := [3]uint8{255, 255, 255}, [3]uint8{}
	for y := range m.size.Y {
		for i, level := range inner(y, buffer) {
			least[i%3], most[i%3] = min(least[i%3], level), max(most[i%3], level)
		}
	}
	var levels [3][256]uint8
	for c := range levels {
		for level := int(least[c]); level <= int(most[c]); level++ {
			levels[c][level] = uint8(float32(float32(level-int(least[c]))/(float32(most[c]-least[c])+1e-7)) * 255)
		}
	}
	m.row = func(y int, dst []uint8) []uint8 {
		for i, level := range inner(y, dst) {
			dst[i] = levels[i%3][level]
		}
		return dst
	}
}

// Fit returns the size that SAM gives an image: the long side becomes longSide.
func Fit(size image.Point, longSide int) image.Point {
	scale := float64(longSide) / float64(max(size.X, size.Y))
	side := func(length int) int { return max(1, int(float64(float64(length)*scale)+0.5)) }
	return image.Pt(side(size.X), side(size.Y))
}

// triangle is Pillow's bilinear filter from pixels low to high of an axis. It widens when shrinking, which
// is what antialiases. For a mirrored axis of the given length, the outputs come in reverse.
func triangle(low, high, to, length int, mirrored bool) *simd.Filter {
	from := high - low
	scale := float64(from) / float64(to)
	support := max(scale, 1)
	f := &simd.Filter{Taps: min(int(math.Ceil(2*support)), from), Firsts: make([]int32, to)}
	if from == to {
		f.Taps = 1
	}
	f.Weights = make([]int32, to*f.Taps)
	heights := make([]float64, f.Taps)
	for i := range to {
		// The conversions keep the compiler from fusing a multiply and an add, which would round differently.
		centre := float64((float64(i) + 0.5) * scale)
		first := min(max(int(centre-support+0.5), 0), from-f.Taps)
		var total float64
		for j := range heights {
			heights[j] = max(0, 1-math.Abs(float64((float64(first+j)-centre+0.5)*(1/support))))
			total += heights[j]
		}
		for j, height := range heights {
			f.Weights[i*f.Taps+j] = int32(0.5 + height/total*(1<<simd.FractionBits))
		}
		if f.Firsts[i] = int32(low + first); mirrored {
			f.Firsts[i] = int32(length - low - first - f.Taps)
		}
	}
	if mirrored {
		slices.Reverse(f.Firsts)
		slices.Reverse(f.Weights)
	}
	return f
}

func (r raster) across(f *simd.Filter) raster {
	buffer := make([]uint8, 3*r.size.X)
	return raster{size: image.Pt(len(f.Firsts), r.size.Y), row: func(y int, dst []uint8) []uint8 {
		f.Across(dst, r.row(y, buffer))
		return dst
	}}
}

// down must be read from top to bottom. It keeps only the rows under its filter.
func (r raster) down(f *simd.Filter) raster {
	ring, held, under := newPicture(image.Pt(r.size.X, f.Taps)), make([][]uint8, f.Taps), make([][]uint8, f.Taps)
	next := 0
	return raster{size: image.Pt(r.size.X, len(f.Firsts)), row: func(y int, dst []uint8) []uint8 {
		first := int(f.Firsts[y])
		for next = max(next, first); next < first+f.Taps; next++ {
			held[next%f.Taps] = r.row(next, ring.Row(next%f.Taps))
		}
		for i := range under {
			under[i] = held[(first+i)%f.Taps]
		}
		f.Down(dst, y, under)
		return dst
	}}
}

// Resize is Image.Resize for the whole of an upright image.
func Resize(img image.Image, size image.Point) *Picture {
	return Wrap(img).Resize(image.Rectangle{Max: img.Bounds().Size()}, size)
}

// Resize returns a part of the upright image, as Pillow would after turning and cropping it: bit for bit.
// That means fixed point, one axis after the other, and 8 bits in between.
func (m *Image) Resize(part image.Rectangle, size image.Point) *Picture {
	low, high, to := m.decodedPoint(part.Min), m.decodedPoint(part.Max), m.turn.axes(size)
	across := triangle(low.X, max(high.X, low.X+1), to.X, m.size.X, m.turn.mirrorX)
	down := triangle(low.Y, max(high.Y, low.Y+1), to.Y, m.size.Y, m.turn.mirrorY)
	// Pillow 13 filters down first when an image loses over twice as many rows as columns.
	var rows raster
	if lost := m.turn.axes(high.Sub(low)).Sub(size); lost.Y > max(2*lost.X, 0) != m.turn.swap {
		rows = m.down(down).across(across)
	} else {
		rows = m.across(across).down(down)
	}
	return m.turn.apply(rows)
}

// decodedPoint takes a point of the upright image to the stored axes and the decoded size. It does not mirror it.
func (m *Image) decodedPoint(p image.Point) image.Point {
	p = m.turn.axes(p)
	return image.Pt(p.X*m.size.X/m.stored.X, p.Y*m.size.Y/m.stored.Y)
}

// steps says where stored pixels go in the upright picture: pixel (x, y) goes to index start + x*stepX + y*stepY.
func (t turn) steps(size image.Point) (start, stepX, stepY int) {
	stepX, stepY = 3, 3*size.X
	if t.swap {
		stepX, stepY = 3*size.Y, 3
	}
	if t.mirrorX {
		start, stepX = start+(size.X-1)*stepX, -stepX
	}
	if t.mirrorY {
		start, stepY = start+(size.Y-1)*stepY, -stepY
	}
	return start, stepX, stepY
}

// apply stores the rows upright.
func (t turn) apply(rows raster) *Picture {
	size := rows.size
	out, buffer := newPicture(t.axes(size)), make([]uint8, 3*size.X)
	start, stepX, stepY := t.steps(size)
	for y := range size.Y {
		at := start + y*stepY
		if stepX == 3 {
			row := out.Pix[at:][:3*size.X]
			copy(row, rows.row(y, row))
			continue
		}
		for row, x := rows.row(y, buffer), 0; x < len(row); x, at = x+3, at+stepX {
			*(*[3]uint8)(out.Pix[at:]) = [3]uint8(row[x:])
		}
	}
	return out
}
