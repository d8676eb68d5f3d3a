// Package quality ranks masks, so that a person can look at the worst first.
package quality

import (
	"fmt"
	"math"
)

// NoBox is the BoxIoU of a mask whose prompt has no box.
const NoBox = -1

// Signs are what is known of a mask without looking at its picture.
type Signs struct {
	PredictedIoU, Stability float32
	// BoxIoU is how well the mask's bounds agree with its prompt's box, or NoBox.
	BoxIoU float32
	// Parts is 0 for an empty mask.
	Parts int32
}

// Quality runs from 0, for an empty mask, to 1. It is a product, so that one bad sign is enough to bring a mask forward.
func (s Signs) Quality() float32 {
	if s.Parts == 0 {
		return 0
	}
	quality := share(s.PredictedIoU) * share(s.Stability)
	if s.BoxIoU != NoBox {
		quality *= share(s.BoxIoU)
	}
	// Something in front of an object can split a good mask, so each doubling of the parts costs only a little.
	const costOfDoubling = 0.08
	return quality / float32(1+costOfDoubling*math.Log2(float64(s.Parts)))
}

// share keeps a score between 0 and 1. The model's estimate can be a little over 1.
func share(score float32) float32 {
	if score > 0 {
		return min(score, 1)
	}
	return 0
}

// Reasons says in a few words each what speaks against the mask.
func (s Signs) Reasons() (reasons []string) {
	const goodScore, goodStability, goodBoxIoU = 0.85, 0.9, 0.75
	if s.Parts == 0 {
		return []string{"empty"}
	}
	if s.PredictedIoU < goodScore {
		reasons = append(reasons, fmt.Sprintf("low score (%.2f)", s.PredictedIoU))
	}
	if s.Stability < goodStability {
		reasons = append(reasons, fmt.Sprintf("unstable (%.2f)", s.Stability))
	}
	if s.BoxIoU != NoBox && s.BoxIoU < goodBoxIoU {
		reasons = append(reasons, fmt.Sprintf("does not fit its box (%.2f)", s.BoxIoU))
	}
	if s.Parts > 1 {
		reasons = append(reasons, fmt.Sprintf("%d parts", s.Parts))
	}
	return reasons
}
