package output

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/sambatch/sambatch/internal/mask"
)

// yolo is a segmentation data set for ultralytics.
var yolo = &Kind{
	Name: "yolo", With: Links.Name, DropsNames: true, Simplifies: true,
	Files:    func(image string) []string { return []string{yoloLabels(image)} },
	Write:    writeYOLOLabels,
	Combined: yoloIndex, Combine: writeYOLOIndex, OnlyClasses: true,
}

// Links are a YOLO data set's images. They are a kind of their own, since they follow an image that moves.
var Links = &Kind{
	Name: "yolo-images", Unlisted: true, Source: FromPath,
	Files: func(image string) []string { return []string{yoloImage(image)} },
	Write: func(sink Sink, img *Image) error { return sink.Link(Link{yoloImage(img.Name), img.Path}) },
}

const (
	yoloIndex      = "yolo/data.yaml"
	yoloIndexStart = "train: images\nval: images\nnames: ["
)

func yoloLabels(image string) string { return "yolo/labels/" + stem(image) + ".txt" }
func yoloImage(image string) string  { return "yolo/images/" + image }

// writeYOLOLabels writes one polygon a line. An empty mask gets none, since ultralytics would misread a box among polygons.
func writeYOLOLabels(sink Sink, img *Image) error {
	return sink.File(yoloLabels(img.Name), func(w io.Writer) error {
		for _, m := range img.Masks {
			outline, class := mask.Join(polygonsOf(m, img.Simplify)), 0
			if outline == nil {
				continue
			}
			if len(img.Objects) > 0 {
				class = img.Objects[m.Prompt].Class
			}
			line := strconv.AppendInt(nil, int64(class), 10)
			for _, corner := range outline {
				line = fmt.Appendf(line, " %.6f %.6f", float64(corner.X)/float64(m.Width), float64(corner.Y)/float64(m.Height))
			}
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	})
}

// notYAML matches what JSON may hold as it is, and YAML only when escaped. Otherwise JSON is valid YAML.
var notYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

func writeYOLOIndex(sink Sink, run *Run) error {
	list, err := json.Marshal(run.Prompts.ClassNames())
	if err != nil {
		return err
	}
	names := notYAML.ReplaceAllStringFunc(string(list), func(character string) string {
		return fmt.Sprintf(`\u%04x`, []rune(character)[0])
	})
	return sink.File(yoloIndex, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "train: images\nval: images\nnames: %s\n", names)
		return err
	})
}
