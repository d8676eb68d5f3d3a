package output

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	labelTileSide  = 256
	labelBytes     = 4
	labelTileBytes = labelTileSide * labelTileSide * labelBytes
)

// tilePainter draws a label image a column of tiles at a time. That is the order of the masks' run lengths, so each run
// is read once, however many tiles its mask covers.
type tilePainter struct {
	img          *Image
	across, down int
	// byColumn lists the masks that reach into each column of tiles, the largest first.
	byColumn [][]int
}

func newTilePainter(img *Image) *tilePainter {
	tilesFor := func(pixels int) int { return (pixels + labelTileSide - 1) / labelTileSide }
	p := &tilePainter{img: img, across: tilesFor(img.Size.X), down: tilesFor(img.Size.Y)}
	p.byColumn = make([][]int, p.across)
	order, areas := make([]int, len(img.Masks)), make([]int64, len(img.Masks))
	for i, m := range img.Masks {
		order[i], areas[i] = i, m.Area()
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(areas[b], areas[a]) })
	for _, i := range order {
		bounds := img.Masks[i].Bounds()
		for column := bounds.Min.X / labelTileSide; column < tilesFor(bounds.Max.X); column++ {
			p.byColumn[column] = append(p.byColumn[column], i)
		}
	}
	return p
}

// stroke is a vertical line of one label in a tile.
type stroke struct {
	x, top, bottom uint16
	label          uint32
}

// tiles yields the number and the pixels of each tile that is not empty. The pixels last until the next.
func (p *tilePainter) tiles(yield func(tile int, pixels []byte) bool) {
	cursors, strokes := make([]runCursor, len(p.img.Masks)), make([][]stroke, p.down)
	pixels := make([]byte, labelTileBytes)
	for column, masks := range p.byColumn {
		for _, i := range masks {
			p.addStrokes(strokes, column, i, &cursors[i])
		}
		for row, inTile := range strokes {
			if len(inTile) == 0 {
				continue
			}
			clear(pixels)
			for _, s := range inTile {
				for y := int(s.top); y < int(s.bottom); y++ {
					binary.LittleEndian.PutUint32(pixels[(y*labelTileSide+int(s.x))*labelBytes:], s.label)
				}
			}
			strokes[row] = inTile[:0]
			if !yield(row*p.across+column, pixels) {
				return
			}
		}
	}
}

// runCursor is a place in a mask's run lengths: a run, and the number of its first pixel.
type runCursor struct {
	run   int
	start int64
}

// addStrokes cuts what a mask has in one column of tiles into strokes, by row of tiles.
func (p *tilePainter) addStrokes(strokes [][]stroke, column, index int, at *runCursor) {
	counts, label := p.img.Masks[index].Counts, uint32(p.img.idOf(index))
	height := int64(p.img.Size.Y)
	first, last := int64(column)*labelTileSide*height, int64(column+1)*labelTileSide*height
	for ; at.run < len(counts); at.run++ {
		end := at.start + counts[at.run]
		isInside := at.run%2 == 1
		for pixel := max(at.start, first); isInside && pixel < min(end, last); {
			x, y := pixel/height, pixel%height
			row, top := y/labelTileSide, y%labelTileSide
			length := min(end-pixel, height-y, labelTileSide-top)
			strokes[row] = append(strokes[row], stroke{uint16(x % labelTileSide), uint16(top), uint16(top + length), label})
			pixel += length
		}
		if end > last {
			return
		}
		at.start = end
	}
}
