package dataset

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func FuzzIndex(f *testing.F) {
	f.Add("path: ../set\ntrain: [a, b]\nval: v.txt\nnc: 2\nnames:\n  0: cat\n  1: dog\nkpt_shape: [17, 3]\n")
	f.Add("train: &all images\nval: *all\nnames: &n [no, 007, *n]\n")
	f.Fuzz(func(t *testing.T, text string) {
		x, err := parseIndex(text)
		if err != nil {
			return
		}
		for split := range x.splits {
			if !slices.Contains(splitOrder, split) {
				t.Errorf("there is a split called %q", split)
			}
		}
		if shape := x.keypoints; shape != [2]int{} && (shape[0] < 1 || shape[1] < 2 || shape[1] > 3) {
			t.Errorf("kpt_shape is %v", shape)
		}
	})
}

// fuzzTrainingList checks that, whatever the list of training images has, validation keeps its image, and shares it
// with training only after a warning.
func fuzzTrainingList(f *testing.F, set files, list, validated string) {
	root := set.write(f)
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(filepath.Join(root, list), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		c, err := load(root, "")
		if err != nil {
			return
		}
		images := slices.Collect(c.Images.Names())
		i := slices.IndexFunc(images, func(image string) bool { return slices.Contains(c.Layout.Splits.Of(image), val) })
		if i < 0 || filepath.Base(images[i]) != validated {
			t.Fatalf("val has lost %s: %v", validated, c.Layout.Splits)
		}
		if slices.Contains(c.Layout.Splits.Of(images[i]), train) {
			expectWarning(t, c.Layout.Warnings, "in both train and val")
		}
	})
}

func FuzzImageList(f *testing.F) {
	f.Add("./images/train/a.jpg\r\n# note\r\n\"C:\\set\\images\\val\\b.jpg\"\r\nimages/gone.jpg")
	f.Add("images/train/a.jpg\n../gone.jpg")
	fuzzTrainingList(f, ultralytics.with(files{"data.yaml": "train: t.txt\nval: images/val\n" + names}), "t.txt", "b.jpg")
}

func FuzzImageSets(f *testing.F) {
	f.Add("\ufeffa\r\n\r\nb.jpg\r\ngone -1")
	fuzzTrainingList(f, files{
		"JPEGImages/a.jpg": "", "Annotations/a.xml": vocOf("a.jpg", "cat"), "JPEGImages/b.jpg": "", "ImageSets/Main/val.txt": "b",
	}, "ImageSets/Main/train.txt", "b.jpg")
}
