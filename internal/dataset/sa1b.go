package dataset

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"os"

	"github.com/sambatch/sambatch"
)

type sa1bFile struct {
	Image       sa1bImage        `json:"image"`
	Annotations []sa1bAnnotation `json:"annotations"`
}

type sa1bImage struct {
	ID       uint64 `json:"image_id"`
	Width    int    `json:"width"`
	Height   int    `json:"height"`
	FileName string `json:"file_name"`
}

type sa1bAnnotation struct {
	ID           int          `json:"id"`
	Segmentation cocoRLE      `json:"segmentation"`
	Box          [4]int       `json:"bbox"`
	Area         int64        `json:"area"`
	PredictedIoU float32      `json:"predicted_iou"`
	Stability    float32      `json:"stability_score"`
	Points       [][2]float64 `json:"point_coords,omitempty"`
	CropBox      []int        `json:"crop_box,omitempty"`
}

type cocoRLE struct {
	Size   [2]int `json:"size"`
	Counts string `json:"counts"`
}

// imageID depends on the name alone, so other files never change it. It has the 53 bits that any JSON reader keeps.
func imageID(name string) uint64 {
	digest := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(digest[:]) >> 11
}

// WriteMasks stores an image's masks in the layout of the SA-1B data set.
func (f Folder) WriteMasks(name string, size image.Point, masks []sambatch.Mask) error {
	file := sa1bFile{sa1bImage{imageID(name), size.X, size.Y, name}, make([]sa1bAnnotation, len(masks))}
	for i, m := range masks {
		box := m.Bounds()
		file.Annotations[i] = sa1bAnnotation{
			ID: i + 1, Segmentation: cocoRLE{[2]int{m.Height, m.Width}, m.COCO()},
			Box: [4]int{box.Min.X, box.Min.Y, box.Dx(), box.Dy()}, Area: m.Area(),
			PredictedIoU: m.PredictedIoU, Stability: m.StabilityScore,
		}
		if m.Point != nil {
			file.Annotations[i].Points = [][2]float64{{m.Point.X, m.Point.Y}}
			file.Annotations[i].CropBox = []int{m.Crop.Min.X, m.Crop.Min.Y, m.Crop.Dx(), m.Crop.Dy()}
		}
	}
	return f.WriteJSON(MasksName(name), file, "")
}

// MasksName returns an image's mask file.
func MasksName(image string) string { return "masks/" + image + ".json" }

func (f Folder) readMasks(image string) (file sa1bFile, err error) {
	data, err := os.ReadFile(f.Join(MasksName(image)))
	if err == nil && json.Unmarshal(data, &file) != nil {
		err = fmt.Errorf("%s is damaged; delete it and run again", f.Join(MasksName(image)))
	}
	return file, err
}
