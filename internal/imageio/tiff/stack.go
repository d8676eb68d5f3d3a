package tiff

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// isOverview reports a smaller copy of another page, or a thumbnail.
func (d *directory) isOverview() bool {
	return d.number(tagSubfileFlags, 0)&1 != 0 || d.number(tagSubfileKind, 1) == 2
}

func (d *directory) isMask() bool { return d.number(tagSubfileFlags, 0)&4 != 0 }

// pages lists the offsets of this directory and of the pages after it, without overviews and masks.
// The list is broken if a directory is missing.
func (d *directory) pages(fileBytes int) (starts []uint64, broken bool) {
	starts = []uint64{d.start}
	seen := map[uint64]bool{d.start: true}
	// Directories that overlap could otherwise take far longer to read than the file.
	for entriesLeft := fileBytes / 12; d.next != 0 && !seen[d.next] && entriesLeft > 0; {
		var err error
		if d, err = d.directoryAt(d.next); err != nil {
			return starts, true
		}
		seen[d.start] = true
		entriesLeft -= int(d.entries)
		if !d.isOverview() && !d.isMask() {
			starts = append(starts, d.start)
		}
	}
	return starts, false
}

// stack is what ImageJ's or OME's description says about a file's pages.
type stack struct {
	// channelPages are the pages of up to three channels of the first slice and time. It is nil for one channel.
	channelPages []int
	// images may exceed the directories, since ImageJ can leave out all but the first.
	images int
}

var (
	imageJImages   = regexp.MustCompile(`\nimages=(\d{1,9})`)
	imageJChannels = regexp.MustCompile(`\nchannels=(\d{1,9})`)
)

func numberAfter(pattern *regexp.Regexp, description string) (value int) {
	if match := pattern.FindStringSubmatch(description); match != nil {
		value, _ = strconv.Atoi(match[1]) // the pattern allows only digits
	}
	return value
}

func stackOf(first *page) (s stack) {
	description := first.text(tagDescription)
	switch {
	case strings.HasPrefix(description, "ImageJ="):
		s.channelPages = []int{0, 1, 2}[:min(numberAfter(imageJChannels, description), 3)]
		s.images = numberAfter(imageJImages, description)
	case strings.Contains(description, "OME"):
		s.channelPages = omeChannelPages(description)
	}
	if len(s.channelPages) < 2 || !first.isGrey() || len(first.bands) > 1 {
		s.channelPages = nil
	}
	return s
}

// pagesToRead returns the channel pages, or the first page alone if the file's pages do not fit its description.
func (s stack) pagesToRead(first *page, directories []uint64, broken bool) ([]*page, error) {
	if s.channelPages == nil {
		return []*page{first}, nil
	}
	if slices.Max(s.channelPages) >= len(directories) {
		if broken {
			return nil, io.ErrUnexpectedEOF
		}
		return []*page{first}, nil
	}
	var pages []*page
	for _, index := range s.channelPages {
		d, err := first.directoryAt(directories[index])
		if err != nil {
			return nil, err
		}
		p, err := d.page()
		if err != nil {
			return nil, err
		}
		if p.form != first.form || len(p.bands) > 1 {
			return []*page{first}, nil
		}
		pages = append(pages, p)
	}
	return pages, nil
}
