package output

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
)

// Table has a row for each mask. It is built from the mask files, so that it is the same however the run was split.
var Table = &Kind{
	Name: "table", With: Masks.Name,
	Combined: tableFile,
	Combine: func(sink Sink, run *Run) error {
		return sink.File(tableFile, func(w io.Writer) error { return writeTable(w, run) })
	},
}

const (
	tableFile = "table.csv"
	// TableHeader is the file's first line. New columns go at the end, since users' scripts may count them.
	TableHeader  = tableColumns + "\n"
	tableColumns = "image,split,id,class,source_id,predicted_iou,stability_score,area," +
		"bbox_x,bbox_y,bbox_width,bbox_height,centroid_x,centroid_y,parts,box_iou"
	// tableHeaderWithUnits is for a run in which some image says how large its pixels are.
	tableHeaderWithUnits = tableColumns + ",physical_area,area_unit\n"
)

func writeTable(w io.Writer, run *Run) error {
	header, withUnits := TableHeader, hasUnits(run)
	if withUnits {
		header = tableHeaderWithUnits
	}
	if _, err := io.WriteString(w, header); err != nil {
		return err
	}
	rows := csv.NewWriter(w)
	for img := range run.Images {
		if !img.Has(Masks.Name) {
			continue
		}
		if err := writeRowsOf(rows, run, img, withUnits); err != nil {
			return err
		}
	}
	rows.Flush()
	return rows.Error()
}

func hasUnits(run *Run) bool {
	for img := range run.Images {
		if img.Has(Masks.Name) && img.Place.HasArea() {
			return true
		}
	}
	return false
}

// writeRowsOf leaves out an image whose mask file was edited into something else.
func writeRowsOf(rows *csv.Writer, run *Run, img Outcome, withUnits bool) error {
	file := MasksFile(img.Name)
	data, err := run.Read(file)
	if err != nil {
		return err
	}
	masks, corrected, err := ParseCorrectedMasks(data, img.Size, -1)
	if err != nil {
		run.Notice(fmt.Sprintf("%s is left out of %s: %v; mend it, or delete it and run again", file, tableFile, err))
	}
	origins := originsOf(run.Prompts, img.Name, img.Size, run.Multimask).with(corrected)
	for _, m := range masks {
		id := m.Prompt + 1
		row := tableRow(img, id, m, origins.of(id))
		if withUnits {
			area, unit := physicalArea(m.Area(), img.Place)
			row = append(row, area, unit)
		}
		if err := rows.Write(row); err != nil {
			return err
		}
	}
	return nil
}

func tableRow(img Outcome, id int, m sambatch.Mask, from origin) []string {
	measures := RLEOf(m).Measure()
	class, sourceID := from.cells()
	var centroidX, centroidY, boxIoU string
	if measures.Area > 0 {
		centroidX, centroidY = fmt.Sprintf("%.2f", measures.CentroidX), fmt.Sprintf("%.2f", measures.CentroidY)
	}
	if from.prompt != nil && from.prompt.Box != nil {
		boxIoU = fmt.Sprintf("%.4f", agreement(measures, *from.prompt.Box, m.Width, m.Height))
	}
	box := measures.Bounds
	return []string{
		plainCell(img.Name), plainCell(img.Split), strconv.Itoa(id), class, sourceID,
		fmt.Sprint(m.PredictedIoU), fmt.Sprint(m.StabilityScore), strconv.FormatInt(measures.Area, 10),
		strconv.Itoa(box.Min.X), strconv.Itoa(box.Min.Y), strconv.Itoa(box.Dx()), strconv.Itoa(box.Dy()),
		centroidX, centroidY, strconv.Itoa(measures.Parts), boxIoU,
	}
}

// agreement takes only the part of the prompt's box that is in the image, since no mask can reach the rest.
func agreement(measures mask.Measures, box sambatch.Box, width, height int) float64 {
	return measures.BoxIoU(max(box.X0, 0), max(box.Y0, 0), min(box.X1, float64(width)), min(box.Y1, float64(height)))
}
