package tiff

import (
	"encoding/binary"
	"image"
	"io"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// blockReader reads the strips or tiles of one page.
type blockReader struct {
	*page
	// data is the whole file, unless that stays onDisk.
	data     []byte
	onDisk   *File
	embedded Embedded
	// visible is the part of the current block that lies inside the image.
	visible image.Point

	// These are kept from one block to the next.
	buffer, packed, units, reversed, row []byte
	inflater                             io.Reader
	zstdDecoder                          *zstd.Decoder
	zstdOutput                           []byte
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// decodesInPlace reports blocks that are as wide as the image, and so need no buffer.
func (p *page) decodesInPlace() bool { return p.block.X == p.size.X }

func (p *page) blocksInPlane() int {
	return ceilDiv(p.size.X, p.block.X) * ceilDiv(p.size.Y, p.block.Y)
}

// blockTags returns those that say where each block is.
func (p *page) blockTags() (offsets, lengths uint64) {
	if p.has(tagTileOffsets) {
		return tagTileOffsets, tagTileBytes
	}
	return tagStripOffsets, tagStripBytes
}

func (p *page) listsBlock(index int) bool {
	_, _, _, err := p.entryOf(index)
	return err == nil
}

func (p *page) entryOf(index int) (offset, length uint64, isSparse bool, err error) {
	offsets, lengths := p.blockTags()
	rawOffset, rawLength := p.values(offsets, index, 1), p.values(lengths, index, 1)
	if rawOffset == nil || rawLength == nil && p.has(lengths) {
		return 0, 0, false, io.ErrUnexpectedEOF
	}
	offset, length = unsigned(p.order, rawOffset), unsigned(p.order, rawLength)
	return offset, length, offset == 0 && length == 0 && p.has(lengths), nil
}

// locate gives a length of 0 where the file has none.
func (p *page) locate(index int) (offset, length uint64, isSparse bool, err error) {
	offset, length, isSparse, err = p.entryOf(index)
	if err == nil && offset == 0 && !isSparse {
		err = io.ErrUnexpectedEOF
	}
	return offset + p.shift, length, isSparse, err
}

// decode reads the planes that the picture needs.
func (p *page) decode(data []byte, embedded Embedded) error {
	r := &blockReader{page: p, data: data, embedded: embedded}
	across, down := ceilDiv(p.size.X, p.block.X), ceilDiv(p.size.Y, p.block.Y)
	if blocks := across * down * p.planes; blocks == 0 || !p.listsBlock(blocks-1) {
		return io.ErrUnexpectedEOF
	}
	if !p.decodesInPlace() {
		r.buffer = make([]byte, p.block.Y*p.rowBytes(p.block.X))
	}
	p.pix = make([][]byte, p.planes)
	for _, plane := range p.planesRead() {
		p.pix[plane] = make([]byte, p.size.Y*p.rowBytes(p.size.X))
		for i := range across * down {
			corner := image.Pt(i%across*p.block.X, i/across*p.block.Y)
			if err := r.place(p.pix[plane], corner, plane*across*down+i); err != nil {
				return err
			}
		}
	}
	return nil
}

// place reads one block into its plane.
func (r *blockReader) place(plane []byte, corner image.Point, index int) error {
	r.visible = image.Pt(min(r.block.X, r.size.X-corner.X), min(r.block.Y, r.size.Y-corner.Y))
	stride, blockStride := r.rowBytes(r.size.X), r.rowBytes(r.block.X)
	if r.decodesInPlace() {
		return r.read(plane[corner.Y*stride:][:r.visible.Y*stride], index)
	}
	if err := r.read(r.buffer[:r.visible.Y*blockStride], index); err != nil {
		return err
	}
	for y := range r.visible.Y {
		row := plane[(corner.Y+y)*stride:][:stride]
		copy(row[r.rowBytes(corner.X):], r.buffer[y*blockStride:][:blockStride])
	}
	return nil
}

// read fills a block's visible rows with samples.
func (r *blockReader) read(block []byte, index int) error {
	offset, length, isSparse, err := r.locate(index)
	if err != nil {
		return err
	}
	if isSparse {
		r.fillSparse(block)
		return nil
	}
	data, err := r.packedAt(offset, length)
	if err != nil {
		return err
	}
	if r.number(tagFillOrder, 1) == 2 && r.compression != jpegBlocks {
		data = r.reverseBits(data)
	}
	target := block
	if r.subsampled() {
		r.units = resized(r.units, r.subsampledBytes(r.visible.Y))
		target = r.units
	}
	if err := codecs[r.compression].expand(r, target, data); err != nil {
		return err
	}
	if r.subsampled() {
		r.spreadChroma(block, r.units)
	}
	for row := range slices.Chunk(block, r.rowBytes(r.block.X)) {
		r.unpredict(row)
	}
	return nil
}

// packedAt returns a block's bytes. A length that is absent or too great does no harm, since every codec fails if it
// runs out of data.
func (r *blockReader) packedAt(offset, length uint64) ([]byte, error) {
	fileBytes := uint64(len(r.data))
	if r.onDisk != nil {
		fileBytes = r.onDisk.size
	}
	if offset >= fileBytes {
		return nil, io.ErrUnexpectedEOF
	}
	if length == 0 || length > fileBytes-offset {
		length = fileBytes - offset
	}
	if r.onDisk == nil {
		return r.data[offset:][:length], nil
	}
	r.packed = resized(r.packed, int(min(length, r.mostPackedBytes())))
	return r.packed, r.onDisk.fill(r.packed, offset)
}

func resized(buffer []byte, length int) []byte { return slices.Grow(buffer[:0], length)[:length] }

// fillSparse stands in for a block that GDAL left out because it held only the nodata value, or only zeros.
func (r *blockReader) fillSparse(block []byte) {
	clear(block)
	if raw, given := r.noData(); given && r.bits%8 == 0 {
		for sample := range slices.Chunk(block, r.bits/8) {
			r.store(sample, raw)
		}
	}
}

// reverseBits undoes FillOrder 2, which puts each byte's lowest bit first. It applies to the compressed bytes.
func (r *blockReader) reverseBits(data []byte) []byte {
	// Without a true length, the data runs to the file's end. No codec makes a block this much larger.
	data = data[:min(len(data), 16*r.block.Y*r.rowBytes(r.block.X)+4096)]
	r.reversed = resized(r.reversed, len(data))
	for i, b := range data {
		r.reversed[i] = bits.Reverse8(b)
	}
	return r.reversed
}

const differencePredictor, floatPredictor = 2, 3

// unpredict undoes differences from the pixel to the left. Floats are differenced by bytes, with all high bytes first.
func (r *blockReader) unpredict(row []byte) {
	size, step := r.bits/8, r.samples/r.planes
	switch {
	case r.predictor < differencePredictor:
	case size == 1:
		addUp(row, step)
	case r.predictor == differencePredictor:
		for i := step * size; i < len(row); i += size {
			sample, left := row[i:][:size], row[i-step*size:][:size]
			r.store(sample, unsigned(r.order, sample)+unsigned(r.order, left))
		}
	default:
		addUp(row, step)
		r.row = append(r.row[:0], row...)
		count := len(row) / size
		for i := range count {
			var value uint64
			for b := range size {
				value = value<<8 | uint64(r.row[b*count+i])
			}
			r.store(row[i*size:][:size], value)
		}
	}
}

// addUp undoes differences between bytes that lie the given distance apart.
func addUp(data []byte, distance int) {
	for i := distance; i < len(data); i++ {
		data[i] += data[i-distance]
	}
}

func (f *file) store(raw []byte, value uint64) {
	for i := range raw {
		raw[i] = byte(value >> (8 * i))
	}
	if f.order == binary.BigEndian {
		slices.Reverse(raw)
	}
}
