package output

import (
	"image"
	"testing"
)

// ultralytics agrees with these in scripts/dataset_check.py.
func TestCornersFollowEveryEXIFOrientation(t *testing.T) {
	for orientation, want := range map[int][2]float64{
		1: {0.1, 0.25}, 2: {0.9, 0.25}, 3: {0.9, 0.75}, 4: {0.1, 0.75},
		5: {0.25, 0.1}, 6: {0.75, 0.1}, 7: {0.75, 0.9}, 8: {0.25, 0.9},
	} {
		if x, y := uprightFractions(image.Pt(10, 10), image.Pt(100, 40), orientation); [2]float64{x, y} != want {
			t.Errorf("orientation %d gives %g, %g, and not %v", orientation, x, y, want)
		}
	}
}

func TestYOLONamesHaveNoFolderCalledImages(t *testing.T) {
	for name, want := range map[string]string{
		"train/images/a.jpg": "train/a.jpg", "images/images/val/a.jpg": "val/a.jpg",
		"my_images/images.jpg": "my_images/images.jpg", "Images/a.jpg": "Images/a.jpg",
	} {
		if got := yoloName(name); got != want {
			t.Errorf("%s gives %s, and not %s", name, got, want)
		}
	}
}
