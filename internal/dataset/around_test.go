package dataset

import (
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/prompts"
)

func TestImagesWithPromptsGetSplitsAndNames(t *testing.T) {
	indexed := ultralytics.with(files{"data.yaml": "train: images/train\nval: images/val\n" + names})
	const both = "train/a.jpg train 0:cat; val/b.jpg val 1:dog"
	for _, c := range []struct {
		name                           string
		files                          files
		images, prompts, want, warning string
	}{
		{"folders' names", ultralytics, "images", "labels", "train/a.jpg train 0:0; val/b.jpg val 1:1", ""},
		{"data.yaml", indexed, "images", "labels", both, ""},
		{"one split", indexed, "images/val", "labels/val", "b.jpg 1:dog", ""},
		{"a folder for each split", indexed, "images", "labels/train labels/val", both, ""},
		{"a broken data.yaml", ultralytics.with(files{"data.yaml": "names: ["}), "images/val", "labels/val", "b.jpg 1:1", "no splits or class names"},
		{"lists beside the images", files{
			"images/a.jpg": "", "labels/a.txt": cat, "images/b.jpg": "", "labels/b.txt": dog,
			"train.txt": "images/a.jpg", "val.txt": "images/b.jpg", "classes.txt": "cat\ndog",
		}, "images", "labels", "a.jpg train 0:cat; b.jpg val 1:dog", ""},
		{"a class called train", files{"ph/train/a.jpg": "", "ph/bus/b.jpg": "", "p.json": cocoOf("train/a.jpg", "cat")},
			"ph", "p.json", "bus/b.jpg; train/a.jpg 0:cat", ""},
		{"one name in two splits", files{
			"train/a.jpg": "", "train/p.json": cocoOf("a.jpg", "cat"), "valid/a.jpg": "", "valid/p.json": cocoOf("a.jpg", "dog"),
		}, ".", "train/p.json valid/p.json", "train/a.jpg train 0:cat; valid/a.jpg val 1:dog", ""},
		{"two formats for one image", files{
			"ph/a.jpg": "", "p.json": cocoOf("a.jpg", "cat"), "p.csv": "image,x0,y0,x1,y1,class\na.jpg,5,5,20,20,fox\na.jpg,5,5,30,30,dog\n",
		}, "ph", "p.json p.csv", "a.jpg 0:cat 2:fox 1:dog", ""},
		{"one file twice", files{"ph/a.jpg": "", "p.json": cocoOf("a.jpg", "dog")}, "ph", "p.json p.json", "a.jpg 1:dog", ""},
		{"numbers beside names", files{
			"ph/a.jpg": "", "one/classes.txt": "cat\ndog", "one/a.txt": cat, "two/a.txt": dog,
		}, "ph", "one two", "a.jpg 0:cat 3:1", "only numbers"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(c.files.write(t))
			list, err := inputs.Find(c.images, nil)
			if err != nil {
				t.Fatal(err)
			}
			layout, images := Around(c.images, list, strings.Fields(c.prompts), ""), slices.Sorted(list.Names())
			set, err := layout.Read(c.images, images, prompts.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if found := summary(images, layout, set); found != c.want {
				t.Errorf("found %s\nand not %s", found, c.want)
			}
			if c.warning != "" || layout.Warnings != nil {
				expectWarning(t, slices.Concat(layout.Warnings, set.Warnings), c.warning)
			}
		})
	}
}
