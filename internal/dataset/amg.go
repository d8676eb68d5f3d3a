package dataset

import (
	"fmt"
	"image"
	"io"
	"os"
	"path"
	"strings"

	"github.com/sambatch/sambatch"
)

const amgHeader = "id,area,bbox_x0,bbox_y0,bbox_w,bbox_h,point_input_x,point_input_y,predicted_iou,stability_score,crop_box_x0,crop_box_y0,crop_box_w,crop_box_h"

// WriteAMG stores what Meta's amg.py does: a PNG for each mask, beside the table of the given name, which comes last.
func (f Folder) WriteAMG(table string, size image.Point, masks []sambatch.Mask) error {
	lines := []string{amgHeader}
	for i, m := range masks {
		if err := f.WriteBinary(amgImage(table, i), size, rleOf(m)); err != nil {
			return err
		}
		// As there, a box's width and height are one short.
		box, click, crop := m.Bounds(), ",", image.Rectangle{Max: size}
		if m.Point != nil {
			click, crop = fmt.Sprintf("%v,%v", m.Point.X, m.Point.Y), m.Crop
		}
		lines = append(lines, fmt.Sprintf("%d,%d,%d,%d,%d,%d,%s,%v,%v,%d,%d,%d,%d", i, m.Area(), box.Min.X, box.Min.Y, max(box.Dx()-1, 0), max(box.Dy()-1, 0),
			click, m.PredictedIoU, m.StabilityScore, crop.Min.X, crop.Min.Y, crop.Dx(), crop.Dy()))
	}
	f.TrimAMG(table, len(masks))
	return f.Write(table, func(w io.Writer) error {
		_, err := io.WriteString(w, strings.Join(lines, "\n"))
		return err
	})
}

func amgImage(table string, number int) string {
	return fmt.Sprintf("%s/%d.png", path.Dir(table), number)
}

// TrimAMG removes the masks from a number on, which an earlier run may have left.
func (f Folder) TrimAMG(table string, from int) {
	for os.Remove(f.Join(amgImage(table, from))) == nil {
		from++
	}
}
