package output

import (
	"encoding/json"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/prompts"
)

// flatPolygons gives an empty mask one polygon of no area, since pycocotools fails on an empty list, and Label Studio
// on run lengths.
func flatPolygons(m sambatch.Mask, simplify float64) (polygons [][]int) {
	for _, outline := range polygonsOf(m, simplify) {
		var flat []int
		for _, corner := range outline {
			flat = append(flat, corner.X, corner.Y)
		}
		polygons = append(polygons, flat)
	}
	if polygons == nil {
		return [][]int{make([]int, 6)}
	}
	return polygons
}

// outlineGivenMask turns the run lengths of an entry that is passed on, such as a crowd, into polygons.
// Those that do not fit the image stay as they came.
func (c *cocoWriter) outlineGivenMask(fields prompts.Fields, img Outcome) {
	var given struct {
		Size   [2]int
		Counts json.RawMessage
	}
	if json.Unmarshal(fields["segmentation"], &given) != nil || given.Size != [2]int{img.Size.Y, img.Size.X} {
		return
	}
	text := textOf(given.Counts)
	var listed mask.RLE
	if json.Unmarshal(given.Counts, &listed.Counts) == nil {
		text = listed.String()
	}
	if rle, whole := mask.Parse(text, img.Size.X, img.Size.Y); whole {
		m := sambatch.Mask{Width: rle.Width, Height: rle.Height, Counts: rle.Counts}
		fields.Set("segmentation", flatPolygons(m, c.run.Simplify))
	}
}
