package prompts

import (
	"fmt"
	"image"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func readAs(t *testing.T, text string, reading Reading, classes ...string) (*Set, error) {
	source := Source{Path: filepath.Join(folderOf(t, map[string]string{"f": text}), "f"), Classes: classes}
	return ReadSource(source, "images", []string{"a.jpg", "b.jpg"}, Options{Reading: reading})
}

// inPixels lists the prompts of images of 200 x 100, or gives the error.
func inPixels(t *testing.T, text string, reading Reading) string {
	s, err := readAs(t, text, reading)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, name := range []string{"a.jpg", "b.jpg"} {
		prompts, err := s.ByImage[name].Prompts(image.Pt(200, 100))
		if err != nil {
			return err.Error()
		}
		for i, p := range prompts {
			part := name[:1] + " " + s.ClassNames()[s.ByImage[name].Objects[i].Class]
			if p.Box != nil {
				part += fmt.Sprintf(" %.4g", *p.Box)
			}
			for _, point := range p.Points {
				part += fmt.Sprintf(" %v", point)
			}
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}

func ownLine(name, prompts string) string {
	return fmt.Sprintf(`{"image": %q, "prompts": [%s]}`+"\n", name, prompts)
}

func TestTheUsualLayoutsGiveOneBox(t *testing.T) {
	for text, format := range map[string]string{
		"filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,cat,20,10,60,50":             "",
		"ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\na,xclick,cat,1,0.1,0.3,0.1,0.5":    "",
		"b.jpg,,,,,\n/data/a.jpg,20,10,60,50,cat":                                                    "",
		"label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,20,10,40,40,a.jpg":          "",
		"cat,20,10,40,40,a.jpg,200,100":                                                              "",
		"img,cls,x_center,y_center,width,height\na.jpg,cat,0.2,0.3,0.2,0.4":                          "",
		"name,labels,cx,cy,w,h,width,height\na.jpg,cat,40,30,40,40,200,100":                          "",
		"image,name,xmin,ymin,width,height\na.jpg,cat,20,10,40,40":                                   "",
		"image,category_name,width,height,box_x,box_y,box_w,box_h\na.jpg,cat,200,100,20,10,40,40":    "",
		"image,class,x1,y1,x2,y2\na.jpg,cat,60,50,20,10":                                             "",
		"image,class,x,y,w,h\na.jpg,cat,60,10,-40,40":                                                "",
		"image,class,xyxy\na.jpg,cat,20 10 60 50":                                                    "",
		"image_id,width,height,bbox,class\na,200,100,\"[20.0, 10.0, 40.0, 40.0]\",cat\nb,200,100,[]": "xywh",
		"image,class,x,y,w,h\na.jpg,cat,0.2,0.3,0.2,0.4":                                             "cxcywh",
		"a.jpg,cat,20,10,60,50":         "xyxy",
		"a.jpg,20,10,60,50,cat,200,100": "",
		"Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\na.jpg;200;100;20;10;60;50;cat": "",
		"image,class,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,cat,20,20,50,10,60,40,30,50":                   "",
		"image,class,x0,y0,x1,y1,x2,y2,x3,y3\na.jpg,cat,20,20,50,10,60,50,,":                       "",
	} {
		if got := inPixels(t, text, Reading{BoxFormat: format}); got != "a cat {20 10 60 50}" {
			t.Errorf("%q gave %s", text, got)
		}
		if got := inPixels(t, text, Reading{}); format != "" && !strings.Contains(got, "--box-format") {
			t.Errorf("without the flag, %q gave %s", text, got)
		}
	}
}

func TestWhatAFileMeans(t *testing.T) {
	sizes := ownLine("a.jpg", `{"box": [50, 50, 10, 10]}, {"box": [60, 60, 10, 10]}`)
	mixed := ownLine("a.jpg", `{"box": [0.1, 0.1, 0.5, 0.5]}, {"box": [10, 10, 50, 50]}`)
	for _, c := range []struct {
		text    string
		reading Reading
		want    string
	}{
		{"image,x,y,labels\na.jpg,0.25,0.5,0\nb.jpg,1,1,1", Reading{}, "a object {50 50 true}; b object {200 100 false}"},
		{"image,x,y\na.jpg,0.25,0.5", Reading{Coordinates: "pixels"}, "a object {0.25 0.5 false}"},
		{"image,x,y\na.jpg,1,1", Reading{Coordinates: "fractions"}, "a object {200 100 false}"},
		{"image,x,y\na.jpg,25,50", Reading{Coordinates: "fractions"}, "line 2, has a coordinate well beyond 1"},
		{mixed, Reading{}, "--coordinates pixels"},
		{mixed, Reading{Coordinates: "pixels"}, "a object {0.1 0.1 0.5 0.5}; a object {10 10 50 50}"},
		{sizes, Reading{}, "--box-format xywh"},
		{sizes, Reading{BoxFormat: "xywh"}, "a object {50 50 60 60}"},
		{sizes, Reading{BoxFormat: "xyxy"}, "a object {10 10 50 50}"},

		{"image,x,y\na.jpg,-2,101.5", Reading{}, "a object {0 100 false}"},
		{"image,x,y\na.jpg,-2,50", Reading{Strict: true}, "outside its 200 x 100"},
		{ownLine("a.jpg", `{"box": [-9, 0, 230, 50]}`), Reading{Strict: true}, "a object {-9 0 230 50}"},

		{
			ownLine("*", `{"box": [0, 0, 1, 1], "class": 2}, {"points": [[9, 9]], "class": 1}`) + ownLine("b.jpg", `{"points": [[1, 1]], "class": 0}`),
			Reading{}, "a 2 {0 0 200 100}; a 1 {9 9 false}; b 0 {1 1 false}; b 2 {0 0 200 100}; b 1 {9 9 false}",
		},
		{"image,x,y\n*,0.5,0.5\na.jpg,7,7", Reading{}, "a object {7 7 false}; a object {100 50 false}; b object {100 50 false}"},

		{"Boxes\nimage,xmin,ymin,xmax\na.jpg,1,2,3", Reading{}, "line 2: the header lacks the column ymax"},
		{"picture,xmin,ymin,xmax,ymax,class\na.jpg,1,2,3,4,cat", Reading{}, "no column for the image's name"},
		{"image,a,b,c,d,class\na.jpg,1,2,3,4,cat", Reading{}, "no columns for a box or a point"},
		{"a.jpg,3,10,10,50,50", Reading{}, "line 1: the file has no header"},
		{"image,x,y\na.jpg,5,5\n,6,6", Reading{}, "line 3: image is empty"},
		{"image,xyxy\na.jpg,1 2 3 4 5 6 7 8", Reading{}, "not four numbers"},
		{"filename,file_size,region_shape_attributes\na.jpg,1,{}", Reading{}, "VIA"},
		{"annotation_id,annotator,id,image,label\n1,1,1,a.jpg,[]", Reading{}, "Label Studio"},
	} {
		if got := inPixels(t, c.text, c.reading); !strings.Contains(got, c.want) {
			t.Errorf("%q with %+v gave %s", c.text, c.reading, got)
		}
	}
}

func TestBadEntriesAreSkippedOrAllRefused(t *testing.T) {
	const text = "image,x1,y1,x2,y2,conf,who\na.jpg,9,9,1,1,0.5,kim\ngone.jpg,1,1,9,9\na.jpg,1,5,9,5\nb.jpg,1,1,9,9"
	s, err := readAs(t, text, Reading{})
	if err != nil {
		t.Fatal(err)
	}
	if len(s.Skipped) != 2 || s.Skipped[0].Image != "gone.jpg" || s.Skipped[1].Line != 4 || s.SwappedCorners != 1 {
		t.Errorf("%+v, %+v", s.Skipped, s.Counts)
	}
	objects := s.ByImage["a.jpg"].Objects
	if len(objects) != 1 || objects[0].Fields != `{"conf":0.5,"score":0.5,"who":"kim"}` || !slices.Equal(s.IgnoredColumns, []string{"who"}) {
		t.Errorf("%+v, %v", objects, s.IgnoredColumns)
	}
	_, err = readAs(t, text, Reading{Strict: true})
	if err == nil || !containsAll(err.Error(), `line 2: "a.jpg": the box's corners are swapped`, `line 3: "gone.jpg"`, "line 4") {
		t.Errorf("--strict gave %v", err)
	}
}

func TestBadEntriesInJSON(t *testing.T) {
	entries := strings.Join([]string{
		`{"image_id": "a", "bbox": [9, 9, -8, -8]}`, `{"image_id": "gone", "bbox": [1, 1, 8, 8]}`,
		`{"image_id": "a", "bbox": [1, 5, 8, 0]}`, `{"image_id": "a", "bbox": [1, 1, 8, 8], "iscrowd": 1}`,
	}, ",\n")
	for _, text := range []string{
		"[" + entries + "]",
		`{"images": [{"id": "a", "file_name": "a.jpg"}, {"id": "gone", "file_name": "gone"}], "annotations": [` + entries + "]}",
	} {
		s, err := readAs(t, text, Reading{})
		if err != nil {
			t.Fatal(err)
		}
		if len(s.Skipped) != 2 || s.Skipped[0].Image != "gone" || s.Skipped[1].Line != 3 || s.SwappedCorners != 1 || s.Crowds != 1 {
			t.Errorf("%+v, %+v", s.Skipped, s.Counts)
		}
		if got := inPixels(t, text, Reading{}); got != "a object {1 1 9 9}" {
			t.Error(got)
		}
		if got := inPixels(t, text, Reading{Strict: true}); !containsAll(got, "swapped", `line 2: "gone"`, "line 3") {
			t.Errorf("--strict gave %s", got)
		}
	}
	if got := inPixels(t, `[{"image_id": "a", "bbox": [1, 1, 8, 8]}, {"bbox": [1, 1, 8, 8]}]`, Reading{}); !strings.Contains(got, "names no image") {
		t.Error(got)
	}
}

func TestAnAngleThatIsNotAppliedGivesAWarning(t *testing.T) {
	s, err := readAs(t, "image,cx,cy,w,h,Angle\na.jpg,50,50,20,10,45", Reading{})
	if err != nil || len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], `not turned by the column "Angle"`) {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestASourcesClassesComeFirst(t *testing.T) {
	s, err := readAs(t, "image,x,y,class\na.jpg,5,5,fox\na.jpg,5,5,DOG\na.jpg,5,5,0", Reading{}, "cat", "dog")
	if err != nil {
		t.Fatal(err)
	}
	o := s.ByImage["a.jpg"].Objects
	if got := fmt.Sprint(s.Classes, o[0].Class, o[1].Class, o[2].Class); got != "[cat dog fox] 2 1 0" {
		t.Error(got)
	}
}

func TestPromptsForEveryImageAreNotCopied(t *testing.T) {
	s, err := readAs(t, ownLine("*", `{"points": [[5, 5]]}`), Reading{})
	if err != nil || len(s.ByImage) != 2 || s.ByImage["a.jpg"] != s.ByImage["b.jpg"] {
		t.Errorf("%+v, %v", s, err)
	}
}
