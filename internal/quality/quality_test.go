package quality

import (
	"math"
	"testing"
)

func TestEachBadSignLowersTheQualityAndIsNamed(t *testing.T) {
	good := Signs{PredictedIoU: 1.02, Stability: 0.98, BoxIoU: 0.95, Parts: 1}
	if quality := good.Quality(); !(quality > 0.9 && quality <= 1) || good.Reasons() != nil {
		t.Errorf("a good mask has %v and %q", quality, good.Reasons())
	}
	for reason, bad := range map[string]Signs{
		"low score (0.50)": {0.5, 0.98, NoBox, 1}, "unstable (0.60)": {1, 0.6, 0.95, 1},
		"does not fit its box (0.00)": {1, 0.98, 0, 1}, "4 parts": {1, 0.98, 0.95, 4}, "empty": {1, 1, NoBox, 0},
	} {
		if reasons := bad.Reasons(); !(bad.Quality() < good.Quality()) || len(reasons) != 1 || reasons[0] != reason {
			t.Errorf("%s: %v, %q", reason, bad.Quality(), reasons)
		}
	}
	if quality := (Signs{float32(math.NaN()), 1, NoBox, 1}).Quality(); quality != 0 {
		t.Errorf("a score that is no number gives %v", quality)
	}
}
