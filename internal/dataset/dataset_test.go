package dataset

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/prompts"
)

// files has each file's text by its path. Images may be empty, since nothing here decodes them.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) write(t testing.TB) (root string) {
	root = t.TempDir()
	for name, text := range f {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

const (
	cat   = "0 0.5 0.5 0.2 0.2\n"
	dog   = "1 0.5 0.5 0.4 0.4\n"
	names = "names: [cat, dog]\n"
)

// cocoOf gives one image a box of a class, which is cat or dog. Every such file has the same ids.
func cocoOf(image, class string) string {
	return fmt.Sprintf(`{"info": {}, "categories": [{"id": 3, "name": "cat"}, {"id": 17, "name": "dog"}],
		"images": [{"id": 1, "file_name": %q, "width": 96, "height": 80}],
		"annotations": [{"id": 1, "image_id": 1, "category_id": %d, "bbox": [10, 10, 30, 30]}]}`,
		image, map[string]int{"cat": 3, "dog": 17}[class])
}

func vocOf(image, class string) string {
	return fmt.Sprintf(`<annotation><filename>%s</filename><size><width>96</width><height>80</height></size>
		<object><name>%s</name><bndbox><xmin>10</xmin><ymin>10</ymin><xmax>40</xmax><ymax>40</ymax></bndbox></object>
		</annotation>`, image, class)
}

var ultralytics = files{"images/train/a.jpg": "", "labels/train/a.txt": cat, "images/val/b.jpg": "", "labels/val/b.txt": dog}

const inUltralytics = "images/train/a.jpg train 0:cat; images/val/b.jpg val 1:dog"

func load(path, format string) (*Contents, error) {
	d, err := Open(path, Options{Format: format})
	if err != nil {
		return nil, err
	}
	return d.Load(prompts.Options{})
}

// summary gives each image's name, its splits, and the number and name of each object's class.
func summary(images []string, layout *Layout, set *prompts.Set) string {
	var lines []string
	for _, image := range images {
		words := append([]string{image}, layout.Splits.Of(image)...)
		for _, object := range set.ByImage[image].Wanted() {
			words = append(words, fmt.Sprint(object.Class, ":", set.ClassNames()[object.Class]))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return strings.Join(lines, "; ")
}

func expectWarning(t *testing.T, warnings []string, want string) {
	t.Helper()
	if all := strings.Join(warnings, "\n"); !strings.Contains(all, want) || want == "" && all != "" {
		t.Errorf("the warnings are %q, and should have %q", all, want)
	}
}

func TestRefusalsGiveTheCauseAndTheRemedy(t *testing.T) {
	yaml := func(text string) files { return ultralytics.with(files{"data.yaml": text}) }
	const splits = "train: images/train\nval: images/val\n"
	for _, c := range []struct {
		files       files
		path, wants string
	}{
		{files{"a.jpg": ""}, "", "no data set is there"},
		{files{"a.jpg": ""}, "gone", "name a data.yaml"},
		{files{"set.zip": ""}, "set.zip", "unpack it"},
		{files{"p.json": cocoOf("a.jpg", "cat")}, "p.json", "give this file to --prompts"},
		{files{"p.json": cocoOf("a.jpg", "cat")}, "", "export the images too"},
		{files{"Annotations/a.xml": vocOf("a.jpg", "cat")}, "", "export the images too"},
		{files{"data.yaml": splits + names + "download: echo"}, "", "nothing is ever downloaded"},
		{files{"data.yaml": splits + names, "images/train/a.jpg": ""}, "", "no labels are there"},
		{ultralytics.with(files{"annotations/instances_val.json": cocoOf("b.jpg", "dog")}), "", "--dataset-format yolo or coco"},
		{ultralytics.with(files{"one.yaml": splits + names, "two.yaml": splits + names}), "", "both one.yaml and two.yaml"},
		{files{"a.jpg": "", "v1.json": cocoOf("a.jpg", "cat"), "v2.json": cocoOf("a.jpg", "dog")}, "", "different labels for a.jpg"},
		{yaml(splits + names + "nc: 3"), "", "nc is 3, but there are 2 names"},
		{yaml(splits + "names: cat, dog"), "", "line 3: names: this is one piece of text"},
		{yaml(splits + "names: {0: cat, '0': dog}"), "", "class 0 is named twice"},
		{yaml(splits + "names: {cat: 0, dog: 1}"), "", "use a whole number"},
		{yaml(splits + "names: {999999999: cat}"), "", "use a whole number"},
		{yaml(splits + names + "kpt_shape: [17]"), "", "such as [17, 3]"},
		{yaml(""), "", "neither splits nor class names"},
		{yaml("- a\n- b"), "", "keys such as train"},
		{yaml("train: list.txt\n" + names).with(files{"list.txt": "images/train/a.jpg 0"}), "", "one image's path on each line"},
	} {
		_, err := load(filepath.Join(c.files.write(t), c.path), "")
		if err == nil || !strings.Contains(err.Error(), c.wants) {
			t.Errorf("%v, and not %q", err, c.wants)
		}
	}
}

func TestTheFormatDecidesBetweenTwoKindsOfLabels(t *testing.T) {
	root := ultralytics.with(files{"annotations/instances_val.json": cocoOf("b.jpg", "cat")}).write(t)
	for format, want := range map[string]int{YOLO: 1, COCO: 0} {
		c, err := load(root, format)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Prompts.ByImage["images/val/b.jpg"].Objects[0].Class; got != want {
			t.Errorf("as %s, the class is %d", format, got)
		}
	}
}
