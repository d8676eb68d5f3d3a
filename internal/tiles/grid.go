// Package tiles segments an image of any size, a tile at a time.
//
// Tiles overlap, so a small object lies whole in one of them. A larger one is seen at a coarser level, whose tiles are
// twice as wide and are shrunk to the same size. The coarsest level has one tile, which is the whole image.
package tiles

import (
	"cmp"
	"image"
	"sort"

	"github.com/sambatch/sambatch/internal/errkind"
)

// The limits of a tile's side.
const MinSize, MaxSize = 32, 1 << 14

// Layout gives the side of the finest tiles, and the least that neighbours share, in pixels.
type Layout struct{ Size, Overlap int }

// NewLayout checks the two numbers. An overlap of 0 stands for an eighth of the size.
func NewLayout(size, overlap int) (Layout, error) {
	l := Layout{size, cmp.Or(overlap, size/8)}
	if size < MinSize || size > MaxSize {
		return l, errkind.Invalid("tile size %d: use %d to %d pixels", size, MinSize, MaxSize)
	}
	if least := 4 * l.edge(0); l.Overlap < least || l.Overlap > size/2 {
		return l, errkind.Invalid("tile overlap %d: use %d to %d pixels with tiles of %d", overlap, least, size/2, size)
	}
	return l, nil
}

// edge returns how near to a tile's edge a mask counts as cut off by it. That is two of SAM's 256 logits.
func (l Layout) edge(level int) int { return max(l.Size/128, 1) << level }

// Tile is a part of an image that is encoded by itself.
type Tile struct {
	Bounds image.Rectangle
	Level  int
}

// Grid is a layout on one image.
type Grid struct {
	Layout
	Image image.Point
}

// axis spreads tiles evenly along one side of the image, with the first and the last at its ends.
type axis struct{ length, side, count int }

func (g Grid) axes(level int) (across, down axis) {
	side, overlap := g.Size<<level, g.Overlap<<level
	along := func(length int) axis {
		if length <= side {
			return axis{length, length, 1}
		}
		step := side - overlap
		return axis{length, side, (length - overlap + step - 1) / step}
	}
	return along(g.Image.X), along(g.Image.Y)
}

func (a axis) start(index int) int { return index * (a.length - a.side) / max(a.count-1, 1) }

// withHalfSteps adds a tile between every two.
func (a axis) withHalfSteps() axis { return axis{a.length, a.side, 2*a.count - 1} }

// nearest returns the start of the tile whose centre is nearest to a position.
func (a axis) nearest(position int) int {
	index := sort.Search(a.count-1, func(i int) bool { return 2*position < a.start(i)+a.start(i+1)+a.side })
	return a.start(index)
}

func tileAt(across, down axis, corner image.Point, level int) Tile {
	return Tile{image.Rectangle{Min: corner, Max: corner.Add(image.Pt(across.side, down.side))}, level}
}

func nearestTile(across, down axis, p image.Point, level int) Tile {
	return tileAt(across, down, image.Pt(across.nearest(p.X), down.nearest(p.Y)), level)
}

func centreOf(r image.Rectangle) image.Point { return r.Min.Add(r.Max).Div(2) }

func longSide(r image.Rectangle) int { return max(r.Dx(), r.Dy()) }

// Levels returns every tile, from the finest level to the whole image, and each level row by row.
func (g Grid) Levels() (levels [][]Tile) {
	for level := 0; ; level++ {
		var tiles []Tile
		across, down := g.axes(level)
		for row := range down.count {
			for column := range across.count {
				tiles = append(tiles, tileAt(across, down, image.Pt(across.start(column), down.start(row)), level))
			}
		}
		levels = append(levels, tiles)
		if len(tiles) == 1 {
			return levels
		}
	}
}

// holds reports whether an object is at least margin pixels from each edge of the tile that is not the image's too.
func (g Grid) holds(t Tile, object image.Rectangle, margin int) bool {
	return object.Inset(-margin).Intersect(image.Rectangle{Max: g.Image}).In(t.Bounds)
}

// Cuts reports whether a mask with these bounds reaches an edge of its tile, beyond which the object may go on.
func (g Grid) Cuts(t Tile, bounds image.Rectangle) bool {
	return !bounds.Empty() && !g.holds(t, bounds, g.edge(t.Level))
}

// For returns the finest tile that holds an object with room to spare. An object that is too wide for a seam gets a
// tile that lies across the seam. The choice does not depend on other objects, and so neither does the mask.
func (g Grid) For(object image.Rectangle) Tile {
	for level := 0; ; level++ {
		margin := max(2*g.edge(level), longSide(object)/8)
		across, down := g.axes(level)
		for _, t := range []Tile{
			nearestTile(across, down, centreOf(object), level),
			nearestTile(across.withHalfSteps(), down.withHalfSteps(), centreOf(object), level),
		} {
			if g.holds(t, object, margin) {
				return t
			}
		}
	}
}

// maySpanSeam reports whether an object is so large that it could be cut in every tile of a level. It errs towards
// yes, since a coarser level may see the object a little smaller.
func (g Grid) maySpanSeam(level int, object image.Rectangle) bool {
	alwaysWhole := g.Overlap<<level - 2*g.edge(level)
	return 4*longSide(object) >= 3*alwaysWhole
}

// answersFor reports whether an object that a search has found in a tile is that tile's to keep. It must be whole, no
// other tile's centre may be nearer, and it must be too large for the finer level to be sure of it.
//
// Two tiles can disagree a little on an object's bounds. So both keep a doubtful one, and suppression drops one of them.
func (g Grid) answersFor(t Tile, object image.Rectangle) bool {
	if g.Cuts(t, object) || t.Level > 0 && !g.maySpanSeam(t.Level-1, object) {
		return false
	}
	across, down := g.axes(t.Level)
	centre, doubt := centreOf(object), g.edge(t.Level)
	isOwn := func(a axis, position, start int) bool {
		return a.nearest(position-doubt) <= start && start <= a.nearest(position+doubt)
	}
	return object.Empty() || isOwn(across, centre.X, t.Bounds.Min.X) && isOwn(down, centre.Y, t.Bounds.Min.Y)
}
