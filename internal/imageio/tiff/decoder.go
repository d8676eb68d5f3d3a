package tiff

import (
	"cmp"
	"image"
	"io"
	"slices"
)

// Decoder holds the samples of one cell of a picture. It is not safe for concurrent use.
type Decoder struct {
	picture *Picture
	readers []*blockReader
	// cells holds a copy of each page that is the size of a cell, with that cell's samples.
	cells []*page
	// computed gives each colour that is not simply a sample, and is nil for the others.
	computed []channel
	noData   []noDataTest
	values   []float64
}

// NewDecoder takes the memory that Cost gives.
func (pic *Picture) NewDecoder(embedded Embedded) (*Decoder, error) {
	d := &Decoder{picture: pic, values: make([]float64, pic.Cell.X)}
	for _, p := range pic.pages {
		cell := *p
		cell.size, cell.pix = pic.Cell, make([][]byte, p.planes)
		for _, plane := range p.planesWithAlpha() {
			cell.pix[plane] = make([]byte, pic.Cell.Y*p.rowBytes(pic.Cell.X))
		}
		d.cells = append(d.cells, &cell)
		d.readers = append(d.readers, &blockReader{page: p, onDisk: pic.file, embedded: embedded})
		d.noData = append(d.noData, p.noDataTest())
	}
	for _, c := range pic.colours {
		var computed channel
		switch cell := d.cells[c.page]; {
		case cell.computesColours():
			channels := cell.channels()
			if channels == nil {
				return nil, io.ErrUnexpectedEOF
			}
			computed = channels[c.band]
		case cell.photometric == whiteIsZero || cell.premultiplier > 0 || cell.bits < 8 && !cell.deep():
			computed = cell.bandChannel(c.band)
		}
		d.computed = append(d.computed, computed)
	}
	return d, pic.file.Err()
}

// Load reads a cell, whose bounds are cut to the picture's. Rows then count from its top.
func (d *Decoder) Load(bounds image.Rectangle) error {
	for i, r := range d.readers {
		for plane, pix := range d.cells[i].pix {
			if pix == nil {
				continue
			}
			if err := r.readPart(pix, r.rowBytes(d.picture.Cell.X), bounds, plane); err != nil {
				return cmp.Or(d.picture.file.Err(), err)
			}
		}
	}
	return d.picture.file.Err()
}

// readPart fills rows that are stride bytes apart with a part of a plane.
func (r *blockReader) readPart(pix []byte, stride int, part image.Rectangle, plane int) error {
	isRaw, across := r.isRaw(), ceilDiv(r.size.X, r.block.X)
	for row := part.Min.Y / r.block.Y; row*r.block.Y < part.Max.Y; row++ {
		for column := part.Min.X / r.block.X; column*r.block.X < part.Max.X; column++ {
			corner := image.Pt(column*r.block.X, row*r.block.Y)
			block := image.Rectangle{Min: corner, Max: corner.Add(r.block)}.Intersect(image.Rectangle{Max: r.size})
			shared := block.Intersect(part)
			target := pix[(shared.Min.Y-part.Min.Y)*stride+r.rowBytes(shared.Min.X-part.Min.X):]
			r.visible = block.Size()
			read := r.readPacked
			if isRaw {
				read = r.readRaw
			}
			if err := read(target, stride, shared.Sub(corner), plane*r.blocksInPlane()+row*across+column); err != nil {
				return err
			}
		}
	}
	return nil
}

// readPacked decodes a whole block, and keeps a part of it.
func (r *blockReader) readPacked(target []byte, stride int, part image.Rectangle, index int) error {
	blockStride := r.rowBytes(r.block.X)
	if stride == blockStride && part.Size() == r.visible {
		return r.read(target[:r.visible.Y*stride], index)
	}
	r.buffer = resized(r.buffer, r.visible.Y*blockStride)
	if err := r.read(r.buffer, index); err != nil {
		return err
	}
	for y := range part.Dy() {
		copy(target[y*stride:], r.buffer[(part.Min.Y+y)*blockStride+r.rowBytes(part.Min.X):][:r.rowBytes(part.Dx())])
	}
	return nil
}

// readRaw reads only a part of an uncompressed block.
func (r *blockReader) readRaw(target []byte, stride int, part image.Rectangle, index int) error {
	offset, length, isSparse, err := r.locate(index)
	if err != nil {
		return err
	}
	blockStride, rows, rowBytes := r.rowBytes(r.block.X), part.Dy(), r.rowBytes(part.Dx())
	if length > 0 && length < uint64(r.visible.Y)*uint64(blockStride) {
		return io.ErrUnexpectedEOF
	}
	if stride == blockStride && part.Dx() == r.visible.X {
		rows, rowBytes = 1, rows*stride // the rows follow each other, in the file as in the target
	}
	start := offset + uint64(part.Min.Y)*uint64(blockStride) + uint64(r.rowBytes(part.Min.X))
	for y := range rows {
		row := target[y*stride:][:rowBytes]
		if isSparse {
			r.fillSparse(row)
		} else if err := r.onDisk.fill(row, start+uint64(y)*uint64(blockStride)); err != nil {
			return err
		}
	}
	return nil
}

// mostPackedBytes is more than any codec makes of a block.
func (p *page) mostPackedBytes() uint64 {
	const headers, limit = 256 << 10, 1 << 50
	growth := 2.0
	if p.bits == 1 {
		growth = 16 // the fax codes for a row of single dots
	}
	return uint64(min(growth*float64(p.block.Y)*float64(p.rowBytes(p.block.X))+headers, limit))
}

// planesWithAlpha adds to planesRead the one that marks pixels as missing.
func (p *page) planesWithAlpha() []int {
	planes := slices.Clone(p.planesRead())
	if p.planes > 1 && p.alpha > 0 {
		planes = append(planes, p.alpha)
	}
	slices.Sort(planes)
	return slices.Compact(planes)
}
