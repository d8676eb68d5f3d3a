package output

import (
	"fmt"
	"image"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch"
)

// amg is what Meta's amg.py stores: a folder with a table, and a PNG for each mask.
var amg = &Kind{
	Name: "amg", DropsNames: true,
	Files:    func(image string) []string { return []string{amgTable(image)} },
	Numbered: amgImage, NumberOf: amgNumberOf,
	Write: writeAMG,
}

const amgHeader = "id,area,bbox_x0,bbox_y0,bbox_w,bbox_h,point_input_x,point_input_y,predicted_iou,stability_score," +
	"crop_box_x0,crop_box_y0,crop_box_w,crop_box_h"

func amgTable(image string) string { return "amg/" + stem(image) + "/metadata.csv" }

func amgImage(image string, number int) string {
	return fmt.Sprintf("amg/%s/%d.png", stem(image), number)
}

func amgNumberOf(file string) (table string, number int) {
	number, err := strconv.Atoi(strings.TrimSuffix(path.Base(file), ".png"))
	if err != nil || number < 0 || path.Base(file) != fmt.Sprint(number, ".png") {
		return "", 0
	}
	return path.Dir(file) + "/metadata.csv", number
}

func writeAMG(sink Sink, img *Image) error {
	for i, m := range img.Masks {
		if err := sink.File(amgImage(img.Name, i), binaryPNG(img.Size, RLEOf(m))); err != nil {
			return err
		}
	}
	return sink.File(amgTable(img.Name), func(w io.Writer) error {
		_, err := io.WriteString(w, amgHeader)
		for i := 0; i < len(img.Masks) && err == nil; i++ {
			_, err = fmt.Fprintf(w, "\n%d,%s", i, amgRow(img.Masks[i]))
		}
		return err
	})
}

// amgRow makes a box's width and height one short, as Meta's are.
func amgRow(m sambatch.Mask) string {
	box, click, crop := m.Bounds(), ",", image.Rect(0, 0, m.Width, m.Height)
	if m.Point != nil {
		click, crop = fmt.Sprintf("%v,%v", m.Point.X, m.Point.Y), m.Crop
	}
	return fmt.Sprintf("%d,%d,%d,%d,%d,%s,%v,%v,%d,%d,%d,%d",
		m.Area(), box.Min.X, box.Min.Y, max(box.Dx()-1, 0), max(box.Dy()-1, 0),
		click, m.PredictedIoU, m.StabilityScore, crop.Min.X, crop.Min.Y, crop.Dx(), crop.Dy())
}
