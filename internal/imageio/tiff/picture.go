package tiff

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"slices"
)

// Picture is up to three bands of one slice, which a Decoder reads a cell at a time.
type Picture struct {
	Size image.Point
	// Cell is the size of the parts that are cheapest to read: tiles, some strips, or pieces of uncompressed strips.
	Cell image.Point
	// BandsLeftOut counts the bands of a page that are not read, and PagesRead the pages that are.
	BandsLeftOut, PagesRead int

	file    *File
	pages   []*page
	colours []colour
	bands   []int
}

// colour says where red, green or blue comes from. Its band is a sample, unless the page's colours are computed.
type colour struct{ page, band int }

// NoSuchBand is the error for a band that the picture lacks.
type NoSuchBand struct{ Band, Bands int }

func (e NoSuchBand) Error() string {
	return fmt.Sprintf("it has no band %d, only %d; choose others with --bands", e.Band, e.Bands)
}

// OpenPicture takes bands that count from 1, or nil for the first three.
func OpenPicture(f *File, slice Slice, bands []int) (*Picture, error) {
	first, err := firstDirectory(f)
	if err != nil {
		return nil, err
	}
	channels := []int{1, 2, 3}[:min(len(slice), 3)]
	if len(slice) > 1 && bands != nil {
		channels = bands
	}
	var pages []*page
	for _, channel := range channels {
		if channel > len(slice) {
			return nil, NoSuchBand{channel, len(slice)}
		}
		p, err := first.pageAt(slice[channel-1])
		if err != nil {
			return nil, cmp.Or(f.Err(), err)
		}
		pages = append(pages, p)
	}
	if len(slice) > 1 {
		isOdd := func(p *page) bool { return p.form != pages[0].form || len(p.bands) > 1 || !p.isGrey() }
		if slices.ContainsFunc(pages, isOdd) {
			return OpenPicture(f, slice[:1], bands) // the pages do not fit the description
		}
		bands = nil
	}
	return pictureOf(f, pages, bands)
}

func (f *file) pageAt(at place) (*page, error) {
	d, err := f.directoryAt(at.directory)
	if err != nil {
		return nil, err
	}
	p, err := d.page()
	if err == nil {
		p.shift = at.shift
	}
	return p, err
}

func pictureOf(f *File, pages []*page, bands []int) (*Picture, error) {
	first := pages[0]
	pic := &Picture{Size: first.size, Cell: first.cell(), PagesRead: len(pages), file: f, pages: pages, bands: bands}
	if bands == nil {
		pic.BandsLeftOut = len(first.bands) - len(first.bandsRead())
	}
	for i, p := range pages {
		chosen, err := p.choose(bands)
		if err != nil {
			return nil, err
		}
		for _, band := range chosen {
			pic.colours = append(pic.colours, colour{i, band})
		}
		if blocks := p.blocksInPlane() * p.planes; blocks > 0 && !p.listsBlock(blocks-1) {
			return nil, cmp.Or(f.Err(), io.ErrUnexpectedEOF)
		}
	}
	return pic, f.Err()
}

// computesColours reports a page whose samples are not its colours.
func (p *page) computesColours() bool {
	return p.photometric == paletted || p.photometric == inks || p.holdsYCbCr()
}

// choose numbers bands as GDAL does, with alpha among them. Near infrared is often labelled as alpha, so a band that is
// chosen does not count as that.
func (p *page) choose(bands []int) (chosen []int, err error) {
	count, usual := p.samples, p.bandsRead()
	if p.computesColours() {
		count, usual = 3, []int{0, 1, 2}
	}
	if bands == nil {
		return usual, nil
	}
	for _, band := range bands {
		if band > count {
			return nil, NoSuchBand{band, count}
		}
		chosen = append(chosen, band-1)
	}
	if !p.computesColours() {
		p.chosen = chosen
		if slices.Contains(chosen, p.alpha) {
			p.alpha, p.premultiplier = 0, 0
		}
	}
	return chosen, nil
}

// isRaw reports blocks of which any part can be read alone.
func (p *page) isRaw() bool {
	return p.compression == uncompressed && !p.subsampled() && p.number(tagFillOrder, 1) != 2
}

func (p *page) cell() image.Point {
	const usualPixels, rawWidth, largeTile = 1 << 17, 2048, 1 << 20
	pixels, isStrip := p.block.X*p.block.Y, p.block.X >= p.size.X
	switch {
	case p.isRaw() && (isStrip || pixels > largeTile):
		width := max(min(p.size.X, rawWidth), 1)
		return image.Pt(width, max(min(usualPixels/width, p.size.Y), 1))
	case isStrip:
		strips := min(usualPixels/pixels, ceilDiv(p.size.Y, p.block.Y))
		return image.Pt(p.block.X, p.block.Y*max(strips, 1))
	}
	return p.block
}

// Colours returns 1 for grey, 2 for red and green, or 3.
func (pic *Picture) Colours() int { return len(pic.colours) }

// Deep reports whether the values have no fixed range. Otherwise they run from 0 to 255.
func (pic *Picture) Deep() bool { return pic.pages[0].deep() }

// Metadata returns the first page's orientation, if it gives one, and its XMP packet.
func (f *File) Metadata() (orientation int, given bool, xmp []byte) {
	d, _ := firstDirectory(f)
	if d == nil {
		return 0, false, nil
	}
	return d.number(tagOrientation, 0), d.has(tagOrientation), d.raw(tagXMP)
}

// Cost is what reading by cells takes.
type Cost struct {
	Size, Cell image.Point
	// KeptBytes is what a pixel takes as levels, with a byte to mark nodata where there may be some.
	KeptBytes    int
	DecoderBytes float64
}

// Cost is this picture's.
func (pic *Picture) Cost() Cost { return costOf(pic.file.size, len(pic.colours), pic.pages) }

// Cost estimates from the first page alone, which is all that a stream shows.
func (t *Image) Cost(fileBytes int64) Cost {
	return costOf(uint64(fileBytes), 3, slices.Repeat([]*page{t.first}, max(len(t.stack.channelPages), 1)))
}

func costOf(fileBytes uint64, colours int, pages []*page) Cost {
	c := Cost{Size: pages[0].size, Cell: pages[0].cell(), KeptBytes: 3}
	if colours == 1 {
		c.KeptBytes = 1
	}
	if pages[0].mayLackData() {
		c.KeptBytes++
	}
	for _, p := range pages {
		c.DecoderBytes += float64(p.rowBytes(c.Cell.X)) * float64(c.Cell.Y) * float64(len(p.planesWithAlpha()))
		if p.isRaw() {
			continue
		}
		codec, blockBytes := codecs[p.compression], float64(p.rowBytes(p.block.X))*float64(p.block.Y)
		copies, packed := codec.copies, float64(min(p.mostPackedBytes(), fileBytes))
		if p.block.X != c.Cell.X || c.Cell.Y%p.block.Y != 0 {
			copies++
		}
		if p.subsampled() {
			copies++
		}
		if p.number(tagFillOrder, 1) == 2 {
			packed *= 2
		}
		c.DecoderBytes += packed + copies*blockBytes + codec.perPixel*float64(p.block.X)*float64(p.block.Y) + codec.fixed
	}
	return c
}

// Overview returns the smallest stored copy that has at least the given size, or else the picture itself.
func (pic *Picture) Overview(least image.Point) *Picture {
	var pages []*page
	for _, p := range pic.pages {
		smaller := p.overview(least)
		if smaller == nil || len(pages) > 0 && smaller.size != pages[0].size {
			return pic
		}
		pages = append(pages, smaller)
	}
	overview, err := pictureOf(pic.file, pages, pic.bands)
	const slack = 8 << 20
	if err != nil || overview.Colours() != pic.Colours() || overview.Cost().DecoderBytes > pic.Cost().DecoderBytes+slack {
		return pic
	}
	return overview
}

// overview looks where OME puts them, in subdirectories, and where GDAL does, after the page.
func (p *page) overview(least image.Point) (best *page) {
	const mostLevels = 64
	var starts []uint64
	for i := range min(p.count(tagSubDirectories), mostLevels) {
		starts = append(starts, p.at(tagSubDirectories, i))
	}
	for next := p.next; len(starts) < mostLevels; {
		d, err := p.directoryAt(next)
		if err != nil || !d.isOverview() && !d.isMask() {
			break
		}
		starts, next = append(starts, next), d.next
	}
	for _, start := range starts {
		other, err := p.pageAt(place{directory: start})
		if err != nil || other.isMask() || other.size.X < least.X || other.size.Y < least.Y {
			continue
		}
		enlarged := other.form
		enlarged.size = p.size
		// A slide's label is marked as an overview too, but has another shape.
		skew := other.size.X*p.size.Y - other.size.Y*p.size.X
		if enlarged == p.form && max(skew, -skew) <= p.size.X+p.size.Y && other.size.X < cmp.Or(best, p).size.X {
			best = other
		}
	}
	return best
}
