package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/textfile"
)

// addReading's flags decide what a prompt file means.
func (f *runFlags) addReading(flags *pflag.FlagSet) {
	flags.StringVar(&f.Encoding, "encoding", "", "`NAME` of the prompt file's encoding, such as gbk or shift_jis")
	flags.BoolVar(&f.Reading.Strict, "strict", false, "refuse to start if any prompt would be repaired or skipped")
	flags.StringVar(&f.Reading.Coordinates, "coordinates", "", "pixels, fractions from 0 to 1, or map for GeoJSON, if the file does not show which")
	flags.StringVar(&f.Reading.BoxFormat, "box-format", "", "xyxy, xywh or cxcywh, if the file does not show which")
	flags.StringVar(&f.Reading.YOLOLines, "yolo-lines", "", "box, polygon, obb, pose or track, if YOLO labels do not show which")
	flags.StringVar(&f.Reading.Crowds, "crowds", "", "keep COCO's crowd entries as they are (the default), or prompt with them")
}

func (f *runFlags) checkReading() error {
	if f.Reading.Strict && !f.IsPrompted() {
		return usageError("--strict: it needs --prompts")
	}
	for _, flag := range []struct{ name, value string }{
		{"encoding", f.Encoding}, {"coordinates", f.Reading.Coordinates}, {"box-format", f.Reading.BoxFormat},
		{"yolo-lines", f.Reading.YOLOLines}, {"crowds", f.Reading.Crowds},
	} {
		switch choices := flagChoices[flag.name]; {
		case flag.value == "":
		case choices != nil && !slices.Contains(choices, flag.value):
			return usageError("--%s: use one of %s", flag.name, strings.Join(choices, ", "))
		case !f.IsPrompted():
			return usageError("--%s: it needs --prompts", flag.name)
		}
	}
	if err := textfile.CheckEncoding(f.Encoding); err != nil {
		return usageError("--encoding: %v", err)
	}
	return nil
}
