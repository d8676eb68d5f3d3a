package reviewpage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/review"
	"github.com/sambatch/sambatch/internal/tiles"
)

// An outline is good enough to show its object's frame at this many pixels.
const thumbnailDetail, fullDetail = 400, 8192

// object is a mask as the page draws it. Rectangles are x0, y0, x1, y1 in the image's pixels.
type object struct {
	ID        int          `json:"id"`
	Class     string       `json:"class"`
	SourceID  string       `json:"sourceId,omitempty"`
	State     review.State `json:"state"`
	Score     float32      `json:"score"`
	Stability float32      `json:"stability"`
	Area      int64        `json:"area"`
	Reason    string       `json:"reason"`
	// Digest tells whether two masks are the same.
	Digest string              `json:"digest"`
	Prompt output.StoredPrompt `json:"prompt"`
	// Outline is an SVG path.
	Outline string `json:"outline"`
	// Extent holds the mask, or for an empty one its prompt. Frame holds both, with some room around them.
	Extent [4]int `json:"extent"`
	Frame  [4]int `json:"frame"`
}

func findObject(img *review.Image, id int) *review.Object {
	index := slices.IndexFunc(img.Objects, func(o review.Object) bool { return o.ID == id })
	if index < 0 {
		return nil
	}
	return &img.Objects[index]
}

func describe(o *review.Object, detail int) object {
	frame := frameAround(o.Mask.Bounds().Union(promptExtent(o)), sizeOf(o.Mask))
	described := describeAt(o, float64(detail)/float64(max(frame.Dx(), frame.Dy())))
	described.Frame = cornersOf(frame)
	return described
}

// describeAt takes the screen's pixels for each of the image's.
func describeAt(o *review.Object, scale float64) object {
	described := object{
		ID: o.ID, Class: o.Class, SourceID: string(o.SourceID), State: o.State,
		Score: o.Mask.PredictedIoU, Stability: o.Mask.StabilityScore, Area: o.Mask.Area(),
		Reason: cmp.Or(strings.Join(o.Reasons, ", "), "no sign of trouble"), Digest: folder.Digest([]byte(o.Mask.COCO())),
		Prompt: *output.StoredPromptOf(promptOf(o)), Outline: outlineOf(o.Mask, scale), Extent: cornersOf(extentOf(o)),
	}
	_ = json.Unmarshal(o.SourceID, &described.SourceID) // an id that is text loses its quotes, and any other stays
	return described
}

// promptOf takes a mask's bounds for the box of a prompt that its file does not name, so that clicks can build on it.
func promptOf(o *review.Object) *sambatch.Prompt {
	if o.Prompt != nil {
		return o.Prompt
	}
	b := o.Mask.Bounds()
	if b.Empty() {
		return &sambatch.Prompt{}
	}
	return &sambatch.Prompt{Box: &sambatch.Box{X0: float64(b.Min.X), Y0: float64(b.Min.Y), X1: float64(b.Max.X), Y1: float64(b.Max.Y)}}
}

func promptExtent(o *review.Object) image.Rectangle {
	prompt := innerPrompt(*promptOf(o))
	return tiles.Grid{Image: sizeOf(o.Mask)}.Extent(&prompt)
}

func extentOf(o *review.Object) image.Rectangle {
	if bounds := o.Mask.Bounds(); !bounds.Empty() {
		return bounds
	}
	return promptExtent(o)
}

// frameAround returns a part of the image that shows the object in its surroundings, 4 by 3 where there is room.
func frameAround(extent image.Rectangle, size image.Point) image.Rectangle {
	const room, leastHeight = 1.35, 90
	if extent.Empty() {
		return image.Rectangle{Max: size}
	}
	height := max(room*float64(extent.Dy()), room*float64(extent.Dx())*3/4, leastHeight)
	sides := image.Pt(min(int(math.Ceil(height*4/3)), size.X), min(int(math.Ceil(height)), size.Y))
	corner := extent.Min.Add(extent.Max).Sub(sides).Div(2)
	corner = image.Pt(min(max(corner.X, 0), size.X-sides.X), min(max(corner.Y, 0), size.Y-sides.Y))
	return image.Rectangle{Min: corner, Max: corner.Add(sides)}
}

// outlineOf strays by less than one of the screen's pixels. Enlarged, it follows the corners of the image's own.
func outlineOf(m sambatch.Mask, scale float64) string {
	tolerance := 0.0
	if scale < 2 {
		tolerance = 0.75 / scale
	}
	var path []byte
	for _, loop := range output.RLEOf(m).Loops(tolerance) {
		path = append(path, 'M')
		for _, point := range loop {
			path = fmt.Appendf(path, "%d %d ", point.X, point.Y)
		}
		path = append(path, 'Z')
	}
	return string(path)
}

func sizeOf(m sambatch.Mask) image.Point { return image.Pt(m.Width, m.Height) }

func cornersOf(r image.Rectangle) [4]int { return [4]int{r.Min.X, r.Min.Y, r.Max.X, r.Max.Y} }
