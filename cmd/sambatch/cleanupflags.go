package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/output"
)

// area is a number of pixels, or a share of the image as a fraction or a percentage.
type area float64

func (a *area) Type() string { return "AREA" }

func (a *area) String() string {
	if *a == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*a), 'f', -1, 64)
}

func (a *area) Set(text string) error {
	number, isPercentage := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if isPercentage {
		value /= 100
	}
	isWhole := value == float64(int64(value))
	if err != nil || !(value >= 0) || value > 1 && (isPercentage || !isWhole) {
		return errors.New("use pixels such as 5000, or a share of the image such as 0.5 or 50%")
	}
	*a = area(value)
	return nil
}

func (f *runFlags) addCleanup(flags *pflag.FlagSet) {
	c := &f.Cleanup
	flags.BoolVar(&c.ClipToBox, "clip-to-box", false, "keep each mask inside its prompt's box")
	flags.Int64Var(&c.MinRegionArea, "min-mask-region-area", 0, "fill holes and remove islands of fewer than `N` pixels")
	flags.BoolVar(&c.LargestPart, "largest-part", false, "keep only the largest part of each mask")
	flags.IntVar(&c.Grow, "grow", 0, "move each mask's edge out by this many `PIXELS`, or in if negative")
	flags.Var((*area)(&c.MaxArea), "max-mask-area", "drop masks over this many pixels, or over a share of the image such as 50%")
	flags.BoolVar(&c.NoOverlap, "no-overlap", false, "give each pixel to the smallest mask that has it")
	flags.Float64Var(&f.Simplify, "simplify", 0, "let polygons stray this many `PIXELS`, for fewer corners")
}

func (f *runFlags) settleCleanup(flags *pflag.FlagSet) error {
	const mostSimplify = 1000
	c := &f.Cleanup
	if err := c.Validate(); err != nil {
		return err
	}
	if !f.IsPrompted() {
		// The search removes small regions as Meta's does. That is done again only to masks that are cut afterwards.
		f.Auto.MinMaskRegionArea = c.MinRegionArea
		if !c.NoOverlap && c.Grow >= 0 {
			c.MinRegionArea = 0
		}
	}
	savesPolygons := f.Saves("coco") && f.COCOForm == "polygon" ||
		slices.ContainsFunc(output.Select(f.Save), func(kind *output.Kind) bool { return kind.Simplifies })
	switch {
	case *c != (sambatch.Cleanup{}) && !f.MakesMasks():
		return usageError("--save: there would be no masks to clean up; add masks to it")
	case c.ClipToBox && !f.IsPrompted():
		return usageError("--clip-to-box: automatic masks have no box; it needs --prompts or --dataset")
	case c.NoOverlap && f.Multimask:
		return usageError("--no-overlap: the three masks of --multimask overlap by design; leave out one of the two")
	case !(f.Simplify >= 0 && f.Simplify <= mostSimplify):
		return usageError("--simplify: use 0 to %d pixels", mostSimplify)
	case flags.Changed("simplify") && !savesPolygons:
		return usageError("--simplify: it is for polygons; add yolo or geojson to --save, or coco with --coco-segmentation polygon")
	}
	return nil
}
