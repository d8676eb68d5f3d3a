package prompts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// labelCase is a folder of label files for a.jpg and b.jpg, which have 200 x 100 pixels.
type labelCase struct {
	files map[string]string
	// only names the one file to read in place of the folder.
	only    string
	source  Source
	reading Reading
	// want is all that summary gives, or else refusal is a part of the error.
	want, refusal string
}

func (c labelCase) read(t *testing.T) (*Set, error) {
	root := t.TempDir()
	for name, text := range c.files {
		path := filepath.Join(root, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	c.source.Path = filepath.Join(root, c.only)
	return ReadSource(c.source, "images", []string{"a.jpg", "b.jpg"}, Options{Reading: c.reading})
}

// summary lists the prompts in pixels, and then what was skipped and counted.
func summary(s *Set) string {
	var parts []string
	for _, name := range []string{"a.jpg", "b.jpg"} {
		prompts, err := s.ByImage[name].Prompts(image.Pt(200, 100))
		if err != nil {
			return err.Error()
		}
		for i, p := range prompts {
			object := s.ByImage[name].Wanted()[i]
			part := name[:1] + " " + s.ClassNames()[object.Class]
			if p.Box != nil {
				part += fmt.Sprintf(" %.4g", *p.Box)
			}
			for _, point := range p.Points {
				part += fmt.Sprintf(" (%g %g)", point.X, point.Y)
			}
			if s.COCO == nil && !s.Results && object.Fields != "" {
				part += " " + string(object.Fields)
			}
			parts = append(parts, part)
		}
	}
	for _, skipped := range s.Skipped {
		parts = append(parts, fmt.Sprintf("skipped %s:%d", filepath.Base(skipped.File), skipped.Line))
	}
	for i, count := range []int{s.SwappedCorners, s.Crowds, s.StrayFiles, len(s.Warnings)} {
		if count > 0 {
			parts = append(parts, fmt.Sprint([]string{"swapped ", "crowds ", "stray ", "warnings "}[i], count))
		}
	}
	return strings.Join(parts, "; ")
}

func checkLabels(t *testing.T, cases map[string]labelCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s, err := c.read(t)
			switch {
			case err != nil && (c.refusal == "" || !strings.Contains(err.Error(), c.refusal)):
				t.Errorf("got %v", err)
			case err == nil && (c.refusal != "" || summary(s) != c.want):
				t.Errorf("got  %s\nwant %s%s", summary(s), c.want, c.refusal)
			}
		})
	}
}

// files takes names and texts in turn.
func files(namesAndTexts ...string) map[string]string {
	byName := map[string]string{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		byName[namesAndTexts[i]] = namesAndTexts[i+1]
	}
	return byName
}

func TestFoldersAsPeopleHaveThem(t *testing.T) {
	const line, flat, box = "0 .2 .3 .2 .4\n", "0 .2 .3 0 .4\n", "a 0 {20 10 60 50}"
	untidy := files("a.txt", line+flat, "gone.txt", line, "README.txt", "Labels of 2019", "labels.cache", "\x00", ".DS_Store", "")
	checkLabels(t, map[string]labelCase{
		"untidy":          {files: untidy, want: box + "; skipped a.txt:2; skipped gone.txt:0; stray 3"},
		"untidy, strict":  {files: untidy, reading: Reading{Strict: true}, refusal: "refuses these entries (3)"},
		"no image fits":   {files: files("gone.txt", line), refusal: "none of its entries matches an image"},
		"beside images":   {files: files("a.txt", line, "a.jpg", "", "b.jpg", ""), want: box},
		"only empty ones": {files: files("a.txt", ""), want: ""},
		"copies": {
			files: files("a.txt", line, ".ipynb_checkpoints/a-checkpoint.txt", line, "out/.sambatch/lock", "", "out/b.txt", line),
			want:  box,
		},
		"YOLO beside VOC":    {files: files("a.txt", line, "a.xml", vocOf("")), want: box + "; stray 1; warnings 1"},
		"VOC beside labelme": {files: files("a.xml", vocOf(""), "b.json", labelmeOf("")), refusal: "move one kind"},
		"a COCO file inside": {files: files("all.json", cocoOf("")), refusal: "name that file"},
		"a failed export":    {files: files("a.xml", ""), refusal: "a.xml is empty"},
		"nothing":            {files: files("notes.md", ""), refusal: "no YOLO, Pascal VOC, labelme or GeoJSON label files"},
	})
}

func TestLabelsAreSoughtInTheSourcesFolder(t *testing.T) {
	for name, text := range files("a.txt", "0 .2 .3 .2 .4", "a.xml", vocOf(vocCat), "a.json", labelmeOf(labelmeCat)) {
		source := Source{Path: folderOf(t, files(name, text)), Folder: "val"}
		s, err := ReadSource(source, "images", []string{"train/a.jpg", "val/a.jpg"}, Options{})
		if err != nil || len(s.ByImage) != 1 || len(s.ByImage["val/a.jpg"].Wanted()) != 1 {
			t.Errorf("%s gave %+v, %v", name, s, err)
		}
	}
}

func TestOtherFormatsAreRefusedByName(t *testing.T) {
	for format, file := range map[string][2]string{
		"CVAT's own XML":      {"annotations.xml", `<?xml version="1.0"?><annotations><version>1.1</version><image name="a.jpg"/></annotations>`},
		"MIT's LabelMe":       {"a.xml", `<annotation><object><polygon><pt><x>1</x><y>1</y></pt></polygon></object></annotation>`},
		"Label Studio's JSON": {"export.json", `[{"id": 1, "annotations": [{"completed_by": 1, "result": []}], "data": {"image": "a.jpg"}}]`},
		"Create ML":           {"all.json", `[{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": {"x": 9, "y": 9}}]}]`},
		"(VIA)":               {"via.json", `{"a.jpg1": {"filename": "a.jpg", "regions": [{"shape_attributes": {"name": "rect"}}]}}`},
		"Datumaro's JSON":     {"default.json", `{"info": {}, "categories": {"label": {"labels": []}}, "items": []}`},
		"Supervisely":         {"a.jpg.json", `{"size": {"width": 200}, "objects": [{"classTitle": "cat", "points": {}}]}`},
		"KITTI":               {"a.txt", "Car 0.00 0 -1.58 58.7 17.3 61.4 20.0 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"},
		"DOTA":                {"a.txt", "10 10 50 10 50 40 10 40 plane 0\n"},
		"MOT":                 {"gt.txt", "1,1,20,10,40,40,1,1,0.8\n"},
		"TFRecord":            {"train.tfrecord", "\x10\x00\x00\x00\x00\x00\x00\x00"},
		"Parquet":             {"boxes.parquet", "PAR1\x15\x00\x15\x00\x00\x00"},
		"workbook":            {"boxes.xlsx", "PK\x03\x04"},
		"an archive":          {"labels.zip", "PK\x03\x04"},
	} {
		for _, only := range []string{"", file[0]} {
			_, err := labelCase{files: files(file[0], file[1]), only: only}.read(t)
			if err == nil || !containsAll(err.Error(), file[0], format, "which sambatch does not read; ") {
				t.Errorf("%s, as %q, gave %v", format, only, err)
			}
		}
	}
}

// fuzzLabels checks that whatever a reader accepts is a usable prompt, with a class and valid fields.
func fuzzLabels(f *testing.F, read func(*reader, text) error, seeds ...string) {
	for i, seed := range seeds {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, content string, options uint8) {
		content = strings.ToValidUTF8(strings.ReplaceAll(content, "\r", "\n"), "?") // as textfile gives it
		r := newReader("a.txt", "images", []string{"a.jpg", "b.jpg"}, Options{Reading: Reading{
			YOLOLines: []string{"", "", "box", "polygon", "obb", "pose", "track"}[options%7],
			BoxFormat: []string{"", cornerAndSize, centreAndSize}[options%3],
			Crowds:    []string{"", "prompt"}[options%2],
		}})
		r.source.Keypoints = [2]int{int(options / 64), 3}
		if r.readWith(func() error { return read(r, literal(content)) }) != nil {
			return
		}
		names := r.ClassNames()
		for _, img := range r.ByImage {
			for _, o := range img.Wanted() {
				if b := o.Prompt.Box; b == nil && o.Prompt.Points == nil || b != nil && !(b.X0 < b.X1 && b.Y0 < b.Y1) {
					t.Fatalf("%+v passed", o.Prompt)
				}
				if o.Class < 0 || o.Class >= len(names) || o.Fields != "" && !json.Valid([]byte(o.Fields)) {
					t.Fatalf("class %d and fields %s passed", o.Class, o.Fields)
				}
			}
		}
	})
}
