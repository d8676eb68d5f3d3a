package main

import (
	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/textfile"
)

// addReading's flags decide what a prompt file means.
func (f *runFlags) addReading(flags *pflag.FlagSet) {
	flags.StringVar(&f.Encoding, "encoding", "", "`NAME` of the prompt file's encoding, such as gbk or shift_jis")
	flags.BoolVar(&f.Reading.Strict, "strict", false, "refuse to start if any prompt would be repaired or skipped")
	flags.StringVar(&f.Reading.Coordinates, "coordinates", "", "pixels, or fractions from 0 to 1, if the file does not show which")
	flags.StringVar(&f.Reading.BoxFormat, "box-format", "", "xyxy, xywh or cxcywh, if the file does not show which")
	flags.StringVar(&f.Reading.YOLOLines, "yolo-lines", "", "box, polygon, obb, pose or track, if YOLO labels do not show which")
	flags.StringVar(&f.Reading.Crowds, "crowds", "", "keep COCO's crowd entries as they are (the default), or prompt with them")
}

func (f *runFlags) checkReading() error {
	if f.Encoding != "" && !f.IsPrompted() {
		return usageError("--encoding: it needs --prompts")
	}
	if err := textfile.CheckEncoding(f.Encoding); err != nil {
		return usageError("--encoding: %v", err)
	}
	return nil
}
