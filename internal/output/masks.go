package output

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
)

// Masks has the layout of the SA-1B data set. It holds all that the other kinds need to know of a mask.
var Masks = &Kind{
	Name: "masks", HasLabels: true,
	Files: func(image string) []string { return []string{MasksFile(image)} },
	Write: func(sink Sink, img *Image) error {
		return sink.File(MasksFile(img.Name), func(w io.Writer) error { return writeMasks(w, img) })
	},
}

// MasksFile names an image's masks.
func MasksFile(image string) string { return "masks/" + image + ".json" }

type sa1bFile struct {
	Image       sa1bImage        `json:"image"`
	Annotations []readAnnotation `json:"annotations"`
	Uncorrected []readAnnotation `json:"uncorrected"`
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

// promptedAnnotation adds the fields that earlier releases' files lack.
type promptedAnnotation struct {
	sa1bAnnotation
	Prompt    *StoredPrompt   `json:"prompt,omitempty"`
	Class     string          `json:"class,omitempty"`
	SourceID  json.RawMessage `json:"source_id,omitempty"`
	Corrected *Change         `json:"corrected,omitempty"`
}

// StoredPrompt has the form of a prompt in JSON Lines.
type StoredPrompt struct {
	Box    []float64    `json:"box,omitempty"`
	Points [][2]float64 `json:"points,omitempty"`
	Labels []int        `json:"labels,omitempty"`
}

// StoredPromptOf returns nil for nil.
func StoredPromptOf(prompt *sambatch.Prompt) *StoredPrompt {
	if prompt == nil {
		return nil
	}
	stored := &StoredPrompt{}
	if box := prompt.Box; box != nil {
		stored.Box = []float64{box.X0, box.Y0, box.X1, box.Y1}
	}
	for _, point := range prompt.Points {
		label := 1
		if point.Background {
			label = 0
		}
		stored.Points = append(stored.Points, [2]float64{point.X, point.Y})
		stored.Labels = append(stored.Labels, label)
	}
	return stored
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

// RLEOf returns a mask's run lengths, without copying them.
func RLEOf(m sambatch.Mask) mask.RLE {
	return mask.RLE{Width: m.Width, Height: m.Height, Counts: m.Counts}
}

// writeMasks encodes one mask at a time, so that thousands of them are not held twice.
func writeMasks(w io.Writer, img *Image) error {
	list := &listWriter{Writer: w}
	list.text(`{"image":`)
	list.compact(sa1bImage{imageID(img.Name), img.Size.X, img.Size.Y, AsText(img.Name)})
	list.text(`,"annotations":[`)
	origins := img.origins()
	writeAnnotations(list, img.Masks, img.idOf, origins)
	if before := img.Corrected.Uncorrected; len(before) > 0 {
		list.text(`],"uncorrected":[`)
		writeAnnotations(list, before, func(i int) int { return before[i].Prompt + 1 }, origins.with(Corrected{}))
	}
	list.text("]}\n")
	return list.err
}

func writeAnnotations(list *listWriter, masks []sambatch.Mask, idOf func(index int) int, origins origins) {
	for i, m := range masks {
		if i > 0 {
			list.text(",")
		}
		id := idOf(i)
		from := origins.of(id)
		list.compact(promptedAnnotation{annotationOf(id, m), StoredPromptOf(from.prompt), AsText(from.Class), from.SourceID, from.change})
	}
}

func annotationOf(id int, m sambatch.Mask) sa1bAnnotation {
	box := m.Bounds()
	a := sa1bAnnotation{
		ID: id, Segmentation: cocoRLE{[2]int{m.Height, m.Width}, m.COCO()},
		Box: [4]int{box.Min.X, box.Min.Y, box.Dx(), box.Dy()}, Area: m.Area(),
		PredictedIoU: m.PredictedIoU, Stability: m.StabilityScore,
	}
	if m.Point != nil {
		a.Points = [][2]float64{{m.Point.X, m.Point.Y}}
		a.CropBox = []int{m.Crop.Min.X, m.Crop.Min.Y, m.Crop.Dx(), m.Crop.Dy()}
	}
	return a
}

// ParseMasks reads a mask file, which someone may have edited. A mask's Prompt is its id less one.
// Prompts is the highest id that can have a prompt, or negative for automatic masks.
func ParseMasks(data []byte, size image.Point, prompts int) ([]sambatch.Mask, error) {
	masks, _, err := ParseCorrectedMasks(data, size, prompts)
	return masks, err
}

// ParseCorrectedMasks is ParseMasks for a caller that needs the objects' classes, which corrections may have changed.
func ParseCorrectedMasks(data []byte, size image.Point, prompts int) (masks []sambatch.Mask, c Corrected, err error) {
	file, err := parseMaskFile(data)
	if err != nil {
		return nil, c, err
	}
	masks = make([]sambatch.Mask, len(file.Annotations))
	previous := 0
	for i, a := range file.Annotations {
		if masks[i], err = a.mask(size); err != nil {
			return nil, Corrected{}, err
		}
		isAdded := a.Corrected != nil && a.Corrected.Added
		if prompts >= 0 && (a.ID <= previous || a.ID > prompts && !isAdded) {
			return nil, Corrected{}, fmt.Errorf("the id %d is out of order, or belongs to no prompt", a.ID)
		}
		previous = a.ID
		if a.Corrected == nil {
			continue
		}
		if c.Changes == nil {
			c.Changes = map[int]Change{}
		}
		a.Corrected.ClassName, a.Corrected.Prompt = a.className(), a.prompt()
		c.Changes[a.ID] = *a.Corrected
	}
	for _, a := range file.Uncorrected {
		m, err := a.mask(size)
		if err != nil {
			return nil, Corrected{}, err
		}
		c.Uncorrected = append(c.Uncorrected, m)
	}
	return masks, c, nil
}

func parseMaskFile(data []byte) (file sa1bFile, err error) {
	if err = json.Unmarshal(data, &file); err == nil && file.Annotations == nil {
		err = errors.New(`it has no list of "annotations"`)
	}
	return file, err
}

func (a sa1bAnnotation) mask(size image.Point) (sambatch.Mask, error) {
	rle, whole := mask.Parse(a.Segmentation.Counts, size.X, size.Y)
	if !whole || a.Segmentation.Size != [2]int{size.Y, size.X} {
		return sambatch.Mask{}, fmt.Errorf("annotation %d is no run-length mask of %d x %d pixels", a.ID, size.X, size.Y)
	}
	m := sambatch.Mask{
		Width: size.X, Height: size.Y, Counts: rle.Counts,
		PredictedIoU: a.PredictedIoU, StabilityScore: a.Stability, Prompt: a.ID - 1,
	}
	if len(a.Points) > 0 && len(a.CropBox) == 4 {
		corner := image.Pt(a.CropBox[0], a.CropBox[1])
		m.Point = &sambatch.Point{X: a.Points[0][0], Y: a.Points[0][1]}
		m.Crop = image.Rectangle{Min: corner, Max: corner.Add(image.Pt(a.CropBox[2], a.CropBox[3]))}
	}
	return m, nil
}
