package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/prompts"
)

// This file is about scientific images: their bands, their stretch, and the pages of stacks.

// scientificSettings has only the flags that were given, so that a folder from before them still fits.
func (c *Config) scientificSettings() folder.Settings {
	settings, o := folder.Settings{}, &c.Options
	var bands []string
	for _, band := range o.Bands {
		if band > 0 {
			bands = append(bands, strconv.Itoa(band))
		}
	}
	if bands != nil {
		settings["bands"] = strings.Join(bands, ",")
	}
	if o.Stretch != [2]float64{} {
		settings["stretch"] = fmt.Sprintf("%g,%g", o.Stretch[0], o.Stretch[1])
	}
	if c.AllPages {
		settings["pages"] = "all"
	}
	return settings
}

func (c *Config) readerFor(entry inputs.Entry) imageio.Reader {
	reader := c.reader()
	reader.Page = entry.Page
	return reader
}

// stackVersion tells a stack's file from what it was earlier.
type stackVersion struct {
	path            string
	bytes, modified int64
}

// contentOfEntry digests a stack once for all its pages.
func (j *Job) contentOfEntry(entry inputs.Entry) string {
	digest := func() string { return contentOf(j.readerFor(entry), entry.Path) }
	if entry.Page == 0 {
		return digest()
	}
	shared, _ := j.stackDigests.LoadOrStore(stackVersion{entry.Path, entry.Bytes, entry.Modified}, sync.OnceValue(digest))
	return shared.(func() string)()
}

// stackOf returns the name of a page's file, and for any other image its own.
func (c *Config) stackOf(name string) string {
	if c.AllPages {
		name, _ = inputs.StackOf(name)
	}
	return name
}

// pagesByStack is empty without --pages. It goes by names, which are all that a merge has.
func (j *Job) pagesByStack(names []string) map[string][]string {
	pages := map[string][]string{}
	for _, name := range names {
		if stack := j.stackOf(name); stack != name {
			pages[stack] = append(pages[stack], name)
		}
	}
	return pages
}

// spreadOverPages gives the prompts that name a stack to each of its pages, after the page's own.
func (j *Job) spreadOverPages(pagesByStack map[string][]string) error {
	byImage := j.prompts.ByImage
	for stack, pages := range pagesByStack {
		common := byImage[stack]
		if common == nil {
			continue
		}
		if j.Saves("coco") && (j.prompts.COCO != nil || j.prompts.Results) {
			return fmt.Errorf("%s names %s, whose pages would share their ids in coco.json; name each page, as in %s",
				common.File, stack, pages[0])
		}
		delete(byImage, stack)
		for _, page := range pages {
			byImage[page] = joinPrompts(byImage[page], common)
		}
	}
	return nil
}

func joinPrompts(own, common *prompts.Image) *prompts.Image {
	if own == nil {
		return common
	}
	both := *own
	both.Objects, both.Fractions = slices.Concat(own.Objects, common.Objects), false
	// The two may come from files of different formats.
	for i := range both.Objects {
		from := own
		if i >= len(own.Objects) {
			from = common
		}
		both.Objects[i].Fractions = both.Objects[i].Fractions || from.Fractions
	}
	return &both
}
