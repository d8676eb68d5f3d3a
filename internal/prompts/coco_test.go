package prompts

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// dataSetOf has the images a.jpg, which is 1, gone.jpg and unused.jpg.
func dataSetOf(annotations ...string) string {
	return `{"images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "gone.jpg"}, {"id": 3, "file_name": "unused.jpg"}], ` +
		`"categories": [{"id": 4, "name": "cat"}], "annotations": [` + strings.Join(annotations, ",\n") + "]}"
}

func annotationWith(fields string) string { return `{"image_id": 1, "category_id": 4, ` + fields + "}" }

var (
	cocoCat      = annotationWith(`"bbox": [20, 10, 40, 40]`)
	cocoRotated  = annotationWith(`"bbox": [20, 20, 40, 20], "segmentation": [], "attributes": {"occluded": false, "rotation": 90.0}`)
	cocoBrush    = annotationWith(`"iscrowd": 1, "segmentation": {"size": [4, 4], "counts": [5, 2, 2, 2, 5]}`)
	cocoPanoptic = `{"image_id": 1, "file_name": "a.png", "segments_info": [{"id": 7, "category_id": 4, "bbox": [20, 10, 40, 40]}, ` +
		`{"id": 8, "category_id": 4, "bbox": [1, 1, 2, 2], "iscrowd": 1}]}`
)

func TestCOCOAnnotations(t *testing.T) {
	const cat, turned = "a cat {20 10 60 50}", "a cat {30 10 50 50}"
	cases := map[string]labelCase{}
	add := func(name, want string, reading Reading, annotations ...string) {
		cases[name] = labelCase{files: files("f", dataSetOf(annotations...)), only: "f", reading: reading, want: want}
	}
	add("CVAT's rotation", turned, Reading{}, cocoRotated)
	add("an upright box beside its polygon", "a cat {20 20 60 40}", Reading{}, strings.Replace(cocoRotated, "[]", "[[1, 1, 2, 2, 1, 2]]", 1))
	add("Detectron2's rotation", turned, Reading{BoxFormat: centreAndSize}, annotationWith(`"bbox": [40, 30, 40, 20, -90]`))
	add("perhaps radians", "a cat {19.83 19.65 60.17 40.35}; warnings 1", Reading{BoxFormat: centreAndSize}, annotationWith(`"bbox": [40, 30, 40, 20, 1]`))
	add("a brush mask", "crowds 1", Reading{}, cocoBrush)
	add("a brush mask as a prompt", "a cat {1 1 3 3}", Reading{Crowds: "prompt"}, cocoBrush)
	add("only a polygon", cat, Reading{}, annotationWith(`"bbox": [], "segmentation": [[20, 10, 60, 10, 30, 50]]`))
	add("only keypoints", "a cat (5 6)", Reading{}, annotationWith(`"keypoints": [5, 6, 2, 0, 0, 0, 7, 8, 1]`))
	add("panoptic", cat+"; crowds 1", Reading{}, cocoPanoptic)
	add("bad entries", cat+"; skipped f:2; skipped f:3; skipped f:4", Reading{},
		cocoCat, annotationWith(`"bbox": [1, 1, 9, 0]`), `{"image_id": 2, "bbox": [1, 1, 9, 9]}`, `{"image_id": 9, "bbox": [1, 1, 9, 9]}`)
	cases["five numbers"] = labelCase{
		files: files("f", dataSetOf(annotationWith(`"bbox": [40, 30, 40, 20, 90]`))), only: "f", refusal: "--box-format cxcywh",
	}
	cases["bad results"] = labelCase{
		files: files("f", `[{"image_id": "a", "category_id": 4, "bbox": [20, 10, 40, 40]},
			{"image_id": "b", "bbox": [1, 1, 0, 9]},
			{"image_id": 9, "bbox": [1, 1, 9, 9]}]`),
		only: "f", want: "a 4 {20 10 60 50}; skipped f:2; skipped f:3",
	}
	checkLabels(t, cases)
}

func TestWhatACOCOFilePassesOn(t *testing.T) {
	text := dataSetOf(cocoRotated, cocoPanoptic, cocoPanoptic, `{"image_id": 2}`)
	s, err := labelCase{files: files("f", text), only: "f"}.read(t)
	if err != nil {
		t.Fatal(err)
	}
	objects := s.ByImage["a.jpg"].Objects
	if got := string(objects[0].Fields); !containsAll(got, `"attributes":{"occluded":false}`, `"prompt_bbox":[20,20,40,20]`, `"prompt_rotation":90`) {
		t.Errorf("a rotated box has %s", got)
	}
	if got := string(objects[2].Fields); !containsAll(got, `"id":2`, `"segment_id":7`, `"image_id":1`) {
		t.Errorf("the second segment has %s", got)
	}
	if len(s.Unused) != 1 || !strings.Contains(string(s.Unused[0]), "unused.jpg") {
		t.Errorf("the other images are %s", s.Unused)
	}
}

func TestAnEntryOfAOneLineFileIsNamedByItsID(t *testing.T) {
	s, err := labelCase{files: files("f", dataSetOf(annotationWith(`"id": 918, "bbox": [1, 1, 9, 0]`))), only: "f"}.read(t)
	if err != nil || len(s.Skipped) != 1 || !strings.HasPrefix(s.Skipped[0].Reason, "annotation 918: the box") {
		t.Errorf("got %+v, %v", s, err)
	}
}

// The quick ways through JSON must agree with encoding/json, however the text is cut into pieces.
func FuzzValues(f *testing.F) {
	f.Add(`{"a b" : [1, {"c": "\\\" ] \\"}],`+"\n\t"+`"d": null}`, uint8(11))
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		value := []byte(strings.TrimSpace(strings.ReplaceAll(text, "\r", "\n")))
		var want, got bytes.Buffer
		if json.Compact(&want, value) != nil {
			return
		}
		if writeCompact(&got, value); got.String() != want.String() {
			t.Errorf("got %s", &got)
		}
		var end valueEnd
		place := int(cut) % len(value)
		first, isEarly := end.find(value[:place])
		second, isComplete := end.find([]byte(string(value[place:]) + ",1"))
		if isEarly || !isComplete || first+second != len(value) {
			t.Errorf("it ends after %d bytes", first+second)
		}
	})
}

func FuzzCOCO(f *testing.F) {
	fuzzLabels(f, (*reader).readJSON, dataSetOf(cocoRotated, cocoPanoptic), dataSetOf(cocoBrush),
		dataSetOf(annotationWith(`"bbox": [4, 3, 4, 2, 9]`), annotationWith(`"keypoints": [5, 6, 2]`)),
		dataSetOf(annotationWith(`"segmentation": {"size": [4, 4], "counts": "52203"}`), annotationWith(`"segmentation": [[1, 1, 2, 2]]`)))
}
