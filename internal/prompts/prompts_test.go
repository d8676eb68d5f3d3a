package prompts

import (
	"encoding/json"
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var testImages = []string{"a/é.jpg", "000042.png", "same.jpg", "same.png"}

func read(t *testing.T, name, text string) (*Set, error) {
	root := t.TempDir()
	path := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil || os.WriteFile(path, []byte(text), 0o666) != nil {
		t.Fatal(err)
	}
	if strings.HasSuffix(name, ".txt") {
		path = root
	}
	return Read(path, "data/images", testImages, Options{})
}

func describe(t *testing.T, name, text string) string {
	s, err := read(t, name, text)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, name := range testImages {
		prompts, err := s.ByImage[name].Prompts(image.Pt(200, 100))
		if err != nil {
			return err.Error()
		}
		for i, p := range prompts {
			parts = append(parts, fmt.Sprintf("%s %v %.4g %s", name, p.Points, p.Box, s.ClassNames()[s.ByImage[name].Wanted()[i].Class]))
		}
	}
	return strings.Join(parts, "; ")
}

func TestEveryFormatAsPeopleSaveIt(t *testing.T) {
	const want = "a/é.jpg [] &{10 20.5 50 60.5} 3"
	for name, forms := range map[string][]string{
		"own.jsonl": {
			`{"image": "a/é.jpg", "prompts": [{"box": [10, 20.5, 50, 60.5], "class": 3}]}`,
			`[{"Image": ".\\A\\É.JPG", "PROMPTS": [{"Box": ["10", 2.05e1, 50, 60.5], "class": "3", "note": 1}]}]`,
		},
		"set.json": {`{"annotations": [{"image_id": "7", "category_id": 9, "bbox": [10, 20.5, 40, 40]}, {"image_id": 7, "category_id": 9, "iscrowd": 1}],
			"images": [{"id": 7.0, "file_name": "images/a/é.jpg", "width": "200", "height": 100}, {"id": 8, "file_name": "gone.jpg"}], "categories": [{"id": 9, "name": "3"}]}`},
		"results.json": {`[{"image_id": 1, "file_name": "a/é.jpg", "category_id": 3, "bbox": [10, 20.5, 40, 40], "score": 0.5}]`},
		"a/é.txt":      {"3 0.15 0.405 0.2 0.4", "\n3.0\t0,15 0,405 0,2 0,4 0,93\n\n", "3 0.05 0.205 0.25 0.205 0.1 0.605"},
		"table.csv": {
			"image,left,top,right,bottom,class\na/é.jpg,10,20.5,50,60.5,3",
			"sep=;\nBoxes for May\n\nFile Name;X;Y;W;H;Label;\n\n;;;;;;\n a\\é.jpg ;10;20,5;40;\"40,0\";3;\n",
			"filename\twidth\theight\tclass\txmin\tymin\txmax\tymax\na/é.jpg\t200\t100\t3\t10\t20.500\t50\t60.5",
		},
	} {
		for _, text := range forms {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			western, _ := charmap.Windows1252.NewEncoder().String(text)
			for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", wide, western} {
				if got := describe(t, name, saved); got != want {
					t.Errorf("%s: %q gave %s", name, saved, got)
				}
			}
		}
	}
	for text, want := range map[string]string{
		"image,prompt,x,y,label\nsame.png,p,1,2,1\nsame.png,p,3,4,0\nsame.png,,5,6,": "same.png [{1 2 false} {3 4 true}] <nil> object; same.png [{5 6 false}] <nil> object",
		`[{"image_id": 42, "category_id": 0, "bbox": [-5, 1, 9, 2]}]`:                "000042.png [] &{-5 1 4 3} 0",
	} {
		if got := strings.ReplaceAll(describe(t, "f", text), "%!g(*sambatch.Box=<nil>)", "<nil>"); got != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestBadPromptsNameTheFileLineAndCause(t *testing.T) {
	own := func(prompt string) string { return "\n" + `{"image": "same.jpg", "prompts": [` + prompt + "]}" }
	coco := func(image, annotation string) string {
		return `{"images": [{"id": 1, "file_name": "same.jpg"` + image + "}], \"annotations\": [\n{" + annotation + "}]}"
	}
	const header = "image;x1;y1;x2;y2\n"
	for text, cause := range map[string]string{
		own(`{}`):                                  "neither",
		own(`{"points": [[1, null]]}`):             "point 1 is not",
		own(`{"points": [[1, 2]], "labels": []}`):  "one for each point",
		own(`{"points": [[1, 2]], "labels": [2]}`): "label 1",
		own(`{"points": [[1, 2]], "label": [0]}`):  `it has "label"`,
		own(`{"points": [[1, 103]]}`):              "outside its 200 x 100",
		own(`{"box": [0, 0, 1e999, 1]}`):           "left, top",
		own(`{"box": [0, 0, 1, 1]},`):              "not valid JSON",
		own(strings.Repeat("[", 20000)):            "max depth",
		own(`{"box": [0`)[:45]:                     "ends early",

		coco(``, `"bbox": [0, 0, 1, 1]`):                                            `no "image_id"`,
		coco(``, `"image_id": 1, "bbox": [200, 0, 1, 1]`):                           "outside",
		"\n" + coco(`, "width": 100, "height": 200`, `"image_id": 1, "iscrowd": 1`): "--exif",
		"[\n" + `{"image_id": "same", "bbox": [0, 0, 1, 1]}]`:                       "same.jpg or same.png",

		header + "other.jpg;1;1;2;2":    "not among the images",
		header + "same.jpg;1;1;1.234;2": "decimals or thousands",
		header + "same.jpg;1;1;;2":      "no plain number",
		header + "same.jpg;1;1;2;2;2":   "6 cells",
	} {
		if got := describe(t, "bad.data", text); !strings.Contains(got, cause) || !strings.Contains(got, "line 2") || !strings.Contains(got, "bad.data") {
			t.Errorf("%.90q gave %.200s", text, got)
		}
	}
	if got := describe(t, "000042.txt", "0 .5 .5 .1 .1\n0 100 50 20 20"); !strings.Contains(got, "000042.txt: line 2") || !strings.Contains(got, "0 to 1") {
		t.Error(got)
	}
}

type literal string

func (l literal) Reader() io.Reader { return strings.NewReader(string(l)) }

func FuzzPrompts(f *testing.F) {
	for _, seed := range []string{
		strings.Replace(example, "a.jpg", "same.jpg", 1), "t\nimage;x;y;w;h;class\nsame.png;1,5;2;3;4;7", "1 .5 .5 .2 .2",
		`{"images":[{"id":1,"file_name":"same.jpg"}],"annotations":[{"image_id":1,"bbox":[1,2,3,4]}]}`, `[{"image_id":42,"bbox":[1,2,3,4]}]`,
		"same.png,9,2,3,4,cat\nx/é,1,1,1,1,cat", "ImageID,xyxy,conf\n42,(0 0 .5 .5),1\n*,1 2 3 4", "name,cx,cy,w,h\n*,.5,.5,-1,1",
		"image,x1,y1,x2,y2,x3,y3\n42,1,2,3,4,5,0\n42,1,2,3,4",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r", "\n"), "?") // as textfile gives it
		s := newReader("f", "images", testImages, Options{})
		var objects []Object
		if s.readWith(func() error { return s.parse(literal(text)) }) == nil {
			s.ClassNames()
			for _, img := range s.ByImage {
				objects = append(objects, img.Wanted()...)
			}
			if s.COCO != nil && !json.Valid([]byte(text)) {
				t.Fatal("invalid JSON passed")
			}
		}
		for _, o := range objects {
			if p := o.Prompt; len(p.Points) == 0 && p.Box == nil || p.Box != nil && !(p.Box.X0 < p.Box.X1 && p.Box.Y0 < p.Box.Y1) {
				t.Fatalf("%+v passed", p)
			}
			if o.Fields != "" && !json.Valid([]byte(o.Fields)) {
				t.Fatalf("%s was packed", o.Fields)
			}
		}
	})
}
