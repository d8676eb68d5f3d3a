package tiff

import (
	"encoding/xml"
	"io"
	"iter"
	"slices"
	"strings"
)

// omePixels describes the planes of an OME image: one for each channel (C), slice (Z) and time (T).
type omePixels struct {
	DimensionOrder      string `xml:",attr"`
	SizeC, SizeZ, SizeT int    `xml:",attr"`
	// TiffData says which pages hold which planes. A UUID names the file, since an image may be spread over several.
	TiffData []omeRun
}

type omeRun struct {
	IFD, PlaneCount        *int `xml:",attr"`
	FirstC, FirstZ, FirstT int  `xml:",attr"`
	UUID                   string
}

// omeImages yields the file's UUID with each of its images. It stops before the annotations, which may go on for
// megabytes, and at any damage.
func omeImages(description string) iter.Seq2[string, *omePixels] {
	return func(yield func(string, *omePixels) bool) {
		decoder := xml.NewDecoder(strings.NewReader(description))
		// Only ASCII matters here, which every encoding in use shares.
		decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
		var uuid string
		for anyFound := false; ; {
			token, err := decoder.Token()
			element, _ := token.(xml.StartElement)
			if err != nil || anyFound && element.Name.Local == "StructuredAnnotations" {
				return
			}
			for _, attribute := range element.Attr {
				if element.Name.Local == "OME" && attribute.Name.Local == "UUID" {
					uuid = attribute.Value
				}
			}
			if element.Name.Local == "Pixels" {
				var pixels omePixels
				anyFound = true
				if decoder.DecodeElement(&pixels, &element) != nil || !yield(uuid, &pixels) {
					return
				}
			}
		}
	}
}

// omeChannelPages returns nil unless this file holds the channels of the first image.
func omeChannelPages(description string) []int {
	for uuid, pixels := range omeImages(description) {
		return pixels.channelPages(uuid)
	}
	return nil
}

func (o *omePixels) channelPages(uuid string) (pages []int) {
	for channel := range min(o.SizeC, 3) {
		page := o.pageOf(channel, uuid)
		if page < 0 || slices.Contains(pages, page) {
			return nil
		}
		pages = append(pages, page)
	}
	return pages
}

// plane numbers the planes. The first dimension in the order changes fastest.
func (o *omePixels) plane(c, z, t int) (index int) {
	step := 1
	for _, dimension := range o.DimensionOrder {
		switch dimension {
		case 'C':
			index, step = index+c*step, step*o.SizeC
		case 'Z':
			index, step = index+z*step, step*o.SizeZ
		case 'T':
			index, step = index+t*step, step*o.SizeT
		}
	}
	return index
}

// pageOf finds a channel's first plane in the file with the given UUID, or returns -1.
func (o *omePixels) pageOf(channel int, file string) int {
	wanted := o.plane(channel, 0, 0)
	if len(o.TiffData) == 0 {
		return wanted
	}
	for _, run := range o.TiffData {
		firstPage, firstPlane, count := o.extentOf(run, file)
		if within := wanted - firstPlane; within >= 0 && within < count {
			return firstPage + within
		}
	}
	return -1
}

// extentOf gives a count of 0 for a run in another file. One with neither a page nor a count covers the whole file.
func (o *omePixels) extentOf(run omeRun, file string) (firstPage, firstPlane, count int) {
	if uuid := strings.TrimSpace(run.UUID); uuid != "" && uuid != file {
		return 0, 0, 0
	}
	count = o.SizeC * o.SizeZ * o.SizeT
	if run.IFD != nil {
		firstPage, count = *run.IFD, 1
	}
	if run.PlaneCount != nil {
		count = *run.PlaneCount
	}
	return firstPage, o.plane(run.FirstC, run.FirstZ, run.FirstT), count
}

// pagesByPlane finds the planes that are in this file, and marks their pages as claimed. A run ends at a page that is
// claimed already, so that runs which overlap take no longer than the file has pages.
func (o *omePixels) pagesByPlane(file string, claimed []bool) map[int]int {
	pages, runs := map[int]int{}, o.TiffData
	if len(runs) == 0 {
		runs = []omeRun{{}}
	}
	for _, run := range runs {
		page, plane, count := o.extentOf(run, file)
		for ; count > 0 && page >= 0 && page < len(claimed) && !claimed[page]; count-- {
			pages[plane], claimed[page] = page, true
			page, plane = page+1, plane+1
		}
	}
	return pages
}

// channelOf returns -1 if the description gives the channels no order.
func (o *omePixels) channelOf(plane int) int {
	step := o.plane(1, 0, 0)
	if step < 1 || o.SizeC < 1 {
		return -1
	}
	return plane / step % o.SizeC
}
