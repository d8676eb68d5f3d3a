package tiff

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
)

// Contents lists the pictures of a file.
type Contents struct {
	// Slices has one entry for each slice or time point.
	Slices []Slice
	// Pages counts each channel of each slice.
	Pages int
	// Broken says that the file ends before its last page.
	Broken bool
}

// Slice is one page, or in ImageJ's and OME's files a page for each channel.
type Slice []place

// place says where a page is. In a stack of over 4 GiB, ImageJ writes only the first directory, and the pixels of each
// further page follow at a fixed distance.
type place struct{ directory, shift uint64 }

// ReadContents passes through all the file's directories. It returns at least one slice.
func ReadContents(f *File) (*Contents, error) {
	first, err := firstDirectory(f)
	if err != nil {
		return nil, cmp.Or(f.Err(), err)
	}
	p, err := first.page()
	if err != nil {
		return nil, cmp.Or(f.Err(), err)
	}
	if first.next != 0 && first.isCutOff(tagDescription) {
		return nil, io.ErrUnexpectedEOF // it may have said that the next pages are channels
	}
	starts, broken := first.pages(int(f.size))
	places := make([]place, len(starts))
	for i, start := range starts {
		places[i].directory = start
	}
	c := &Contents{Pages: len(places), Broken: broken}
	hasChannelPages := p.isGrey() && len(p.bands) == 1
	channels := 1
	switch description := string(first.raw(tagDescription)); {
	case strings.HasPrefix(description, "ImageJ="):
		c.Pages = max(c.Pages, numberAfter(imageJImages, description))
		if len(places) == 1 {
			places = p.pagesWithoutDirectories(c.Pages, f.size)
		}
		c.Broken = c.Broken || len(places) < c.Pages
		if hasChannelPages {
			channels = max(numberAfter(imageJChannels, description), 1)
		}
	case hasChannelPages && strings.Contains(description, "OME"):
		c.Slices, channels = omeSlices(description, places)
		if c.Slices == nil && !broken {
			channels = 1 // the other channels are in other files
		}
	}
	if c.Slices != nil {
		return c, f.Err()
	}
	if channels > len(places) && broken {
		return nil, io.ErrUnexpectedEOF
	}
	if channels > len(places) {
		channels = 1
	}
	for channelPages := range slices.Chunk(places, channels) {
		c.Slices = append(c.Slices, channelPages)
	}
	return c, f.Err()
}

// pagesWithoutDirectories returns this page, and those of an ImageJ stack whose pixels follow its own.
func (p *page) pagesWithoutDirectories(count int, fileBytes uint64) []place {
	const mostPages = 1 << 20
	places := []place{{directory: p.start}}
	start, pageBytes := p.at(tagStripOffsets, 0), uint64(p.rowBytes(p.size.X))*uint64(p.size.Y)
	if p.compression != uncompressed || p.planes > 1 || start == 0 || start > fileBytes || pageBytes == 0 {
		return places
	}
	for i := uint64(1); i < min(uint64(count), (fileBytes-start)/pageBytes, mostPages); i++ {
		places = append(places, place{p.start, i * pageBytes})
	}
	return places
}

// omeSlices groups pages by the description, and also returns how many channels its first image has. It returns no
// slices unless the file holds each of its slices with all channels. Pages that no image claims stand alone.
func omeSlices(description string, places []place) (found []Slice, channels int) {
	channels = 1
	claimed := make([]bool, len(places))
	for uuid, pixels := range omeImages(description) {
		if found == nil {
			channels = max(pixels.SizeC, 1)
		}
		pages := pixels.pagesByPlane(uuid, claimed)
		var ofImage []Slice
		for _, plane := range slices.Sorted(maps.Keys(pages)) {
			if pixels.channelOf(plane) != 0 {
				continue
			}
			var slice Slice
			for channel := range pixels.SizeC {
				if page, there := pages[plane+pixels.plane(channel, 0, 0)]; there {
					slice = append(slice, places[page])
				} else {
					return nil, channels
				}
			}
			ofImage = append(ofImage, slice)
		}
		if len(ofImage)*pixels.SizeC != len(pages) {
			return nil, channels
		}
		found = append(found, ofImage...)
	}
	for page, isClaimed := range claimed {
		if !isClaimed && found != nil {
			found = append(found, places[page:page+1])
		}
	}
	return found, channels
}
