package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/imageio"
)

// scientificFlags holds the flags for images with many bands, deep samples or many pages, as they were typed.
type scientificFlags struct{ bands, stretch, pages string }

func (f *runFlags) addScientific(flags *pflag.FlagSet) {
	s := &f.scientific
	flags.StringVar(&s.bands, "bands", "", "a `LIST` of the bands or channels for red, green and blue, such as 4,3,2; one gives grey")
	flags.StringVar(&s.stretch, "stretch", "", "the percentiles `LOW,HIGH` of each band that become black and full brightness, such as 1,99")
	flags.StringVar(&s.pages, "pages", "first", "first, or all to take each slice or time point of a TIFF stack as an image")
}

func (f *runFlags) settleScientific(flags *pflag.FlagSet) error {
	s, o := &f.scientific, &f.Options
	f.AllPages = s.pages == "all"
	switch {
	case flags.Changed("bands") && !parseBands(s.bands, &o.Bands):
		return usageError("--bands %s: use one to three numbers from 1, such as 4,3,2", s.bands)
	case flags.Changed("stretch") && !parseStretch(s.stretch, &o.Stretch):
		return usageError("--stretch %s: use a lower and a higher percentile from 0 to 100, such as 1,99", s.stretch)
	case !slices.Contains(flagChoices["pages"], s.pages):
		return usageError("--pages: use first or all")
	case f.AllPages && f.Dataset != nil:
		return usageError("--pages all: a data set's labels are for whole files; use --images and --prompts")
	case f.AllPages && f.Saves("yolo", "colmap", "nerfstudio"):
		return usageError("--pages all: yolo, colmap and nerfstudio need a file for each image; save other kinds, or split the stacks")
	}
	return nil
}

func parseBands(text string, bands *[3]int) (ok bool) {
	for i, field := range strings.Split(text, ",") {
		band, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || band < 1 || i >= len(bands) {
			return false
		}
		bands[i] = band
	}
	return true
}

func parseStretch(text string, stretch *[2]float64) (ok bool) {
	lowText, highText, _ := strings.Cut(text, ",")
	low, lowErr := strconv.ParseFloat(strings.TrimSpace(lowText), 64)
	high, highErr := strconv.ParseFloat(strings.TrimSpace(highText), 64)
	*stretch = [2]float64{low, high}
	return lowErr == nil && highErr == nil && low < high && imageio.Colours{Stretch: *stretch}.Check() == nil
}
