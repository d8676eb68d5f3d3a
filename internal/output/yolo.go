package output

import (
	"fmt"
	"image"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/mask"
)

// yolo is a segmentation data set for ultralytics.
var yolo = &Kind{
	Name: "yolo", With: Links.Name, DropsNames: true, Simplifies: true,
	Files:    func(image string) []string { return []string{yoloLabels(image)} },
	Write:    writeYOLOLabels,
	Combined: yoloIndex, Combine: writeYOLOIndex, OnlyClasses: true,
	Companions: yoloLists, CompanionPatterns: []string{yoloList("train"), yoloList("val"), yoloList("test")},
	FormerName: func(image string) string { return "yolo/labels/" + stem(image) + ".txt" },
}

// Links are a YOLO data set's images. They are a kind of their own, since they follow an image that moves.
var Links = &Kind{
	Name: "yolo-images", Unlisted: true, DropsNames: true, Source: FromPath,
	Files: func(image string) []string { return []string{yoloImage(image)} },
	Write: func(sink Sink, img *Image) error { return sink.Link(Link{yoloImage(img.Name), img.Path}) },

	FormerName: func(image string) string { return "yolo/images/" + image },
}

func yoloLabels(image string) string { return "yolo/labels/" + stem(yoloName(image)) + ".txt" }
func yoloImage(image string) string  { return "yolo/images/" + yoloName(image) }

// yoloName leaves out folders called images, since ultralytics looks for labels beside the last of them.
func yoloName(image string) string {
	if !strings.Contains(image, "images/") {
		return image
	}
	isImages := func(folder string) bool { return folder == "images/" }
	return strings.Join(slices.DeleteFunc(strings.SplitAfter(image, "/"), isImages), "")
}

// writeYOLOLabels writes one polygon a line. An empty mask gets none, since ultralytics would misread a box among polygons.
func writeYOLOLabels(sink Sink, img *Image) error {
	orientation, err := img.IgnoredOrientation()
	if err != nil {
		return errkind.Mark(err, ErrUnfit)
	}
	return sink.File(yoloLabels(img.Name), func(w io.Writer) error {
		for _, m := range img.Masks {
			outline, class := mask.Join(polygonsOf(m, img.Simplify)), 0
			if outline == nil {
				continue
			}
			if change := img.Corrected.Changes[m.Prompt+1]; change.Class != nil {
				class = *change.Class
			} else if len(img.Objects) > 0 && !change.Added {
				class = img.Objects[m.Prompt].Class
			}
			line := strconv.AppendInt(nil, int64(class), 10)
			for _, corner := range outline {
				x, y := uprightFractions(corner, image.Pt(m.Width, m.Height), orientation)
				line = fmt.Appendf(line, " %.6f %.6f", x, y)
			}
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	})
}

// uprightFractions places a corner of the stored pixels in the picture that ultralytics sees, since that always applies EXIF.
func uprightFractions(corner, size image.Point, orientation int) (x, y float64) {
	if slices.Contains([]int{2, 3, 7, 8}, orientation) {
		corner.X = size.X - corner.X
	}
	if slices.Contains([]int{3, 4, 6, 7}, orientation) {
		corner.Y = size.Y - corner.Y
	}
	x, y = float64(corner.X)/float64(size.X), float64(corner.Y)/float64(size.Y)
	if orientation >= 5 {
		return y, x
	}
	return x, y
}
