package output

import (
	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/quality"
)

// SignsOf returns what ranks a mask. The prompt may be nil. Only the part of its box that is in the image counts.
func SignsOf(m sambatch.Mask, prompt *sambatch.Prompt) quality.Signs {
	measures := RLEOf(m).Measure()
	signs := quality.Signs{PredictedIoU: m.PredictedIoU, Stability: m.StabilityScore, BoxIoU: quality.NoBox, Parts: int32(measures.Parts)}
	if prompt != nil && prompt.Box != nil {
		box, width, height := prompt.Box, float64(m.Width), float64(m.Height)
		signs.BoxIoU = float32(measures.BoxIoU(max(box.X0, 0), max(box.Y0, 0), min(box.X1, width), min(box.Y1, height)))
	}
	return signs
}
