package prompts

import (
	"fmt"
	"strings"
	"testing"
)

var labelmeCat = labelmeShape("cat", "rectangle", "null", "[60, 50], [20, 10]")

func labelmeShape(label, kind, group, points string) string {
	return fmt.Sprintf(`{"label": %q, "points": [%s], "group_id": %s, "shape_type": %q, "flags": {}, "mask": null}`, label, points, group, kind)
}

func labelmeOf(shapes ...string) string {
	return `{"version": "5.4.1", "flags": {}, "shapes": [` + strings.Join(shapes, ",\n") +
		`], "imagePath": "..\\images\\a.jpg", "imageData": "AAAA", "imageHeight": 100, "imageWidth": 200}`
}

func TestLabelme(t *testing.T) {
	const cat = "a cat {20 10 60 50}"
	one := func(shapes ...string) map[string]string { return files("a.json", labelmeOf(shapes...)) }
	checkLabels(t, map[string]labelCase{
		"beside the images":  {files: files("a.json", labelmeOf(labelmeCat), "a.jpg", "", "notes.json", "{}"), want: cat + "; stray 1"},
		"one file":           {files: one(labelmeCat), only: "a.json", want: cat},
		"as a pipe is named": {files: files("b", labelmeOf(labelmeCat)), only: "b", want: cat},
		"named inside":       {files: files("7.json", labelmeOf(labelmeCat)), want: cat},
		"a stale copy":       {files: files("a.json", labelmeOf(labelmeCat), "7.json", labelmeOf()), want: cat + "; skipped 7.json:0"},
		"polygon":            {files: one(labelmeShape("cat", "polygon", "null", "[20, 30], [40, 10], [60, 50]")), want: cat},
		"without a type":     {files: one(`{"label": "cat", "points": [[20, 30], [40, 10], [60, 50]]}`), want: cat},
		"circle":             {files: one(labelmeShape("cat", "circle", "null", "[40, 30], [52, 46]")), want: cat},
		"mask":               {files: one(labelmeShape("cat", "mask", "null", "[20, 10], [59, 49]")), want: cat},
		"points and lines": {
			files: one(labelmeShape("eye", "point", "null", "[5, 6]"), labelmeShape("eye", "line", "null", "[1, 2], [3, 4]")),
			want:  "a eye (5 6); a eye (1 2) (3 4)",
		},
		"groups": {
			files: one(
				labelmeShape("nose", "point", "0", "[30, 30]"),
				labelmeShape("cat", "rectangle", "0", "[20, 10], [30, 20]"),
				labelmeShape("cat", "rectangle", "1", "[1, 1], [2, 2]"),
				labelmeShape("cat", "polygon", "0", "[50, 40], [60, 40], [60, 50]"),
				labelmeShape("cat", "point", "0", "[25, 15]"),
			),
			want: cat + ` (25 15) {"group_id":0}; a cat {1 1 2 2} {"group_id":1}`,
		},
		"ignored and flat": {
			files: one(labelmeCat, labelmeShape("__ignore__", "polygon", "null", ""), labelmeShape("cat", "rectangle", "null", "[1, 1], [1, 9]")),
			want:  cat + "; skipped a.json:3",
		},
		"an unknown type": {files: one(labelmeShape("cat", "star", "null", "[1, 1]")), refusal: `a.json: line 1: shape_type "star"`},
		"a bad point":     {files: one(labelmeShape("cat", "point", "null", "[1]")), refusal: "point 1 is not"},
		"cut off":         {files: files("a.json", labelmeOf(labelmeCat)[:200]), refusal: "ends early"},
		"two joined":      {files: files("a.json", labelmeOf(labelmeCat)+labelmeOf()), refusal: "is one object"},
	})
}

func TestAnEmbeddedImageIsNotHeld(t *testing.T) {
	text := strings.Replace(labelmeOf(labelmeCat), "AAAA", strings.Repeat("A", 8<<20), 1)
	folder := folderOf(t, files("a.json", text))
	var err error
	taken := allocatedBy(func() { _, err = Read(folder, "images", []string{"a.jpg"}, Options{}) })
	if err != nil || taken > len(text)/10 {
		t.Errorf("got %v after taking %d bytes", err, taken)
	}
}

func FuzzLabelme(f *testing.F) {
	read := func(r *reader, source text) error { return r.readLabelme(source, r.onlyFile()) }
	fuzzLabels(f, read, labelmeOf(labelmeCat), labelmeOf(labelmeShape("a", "circle", "1", "[4,3],[5,4]"), labelmeShape("a", "point", "1", "[4,3]")))
}
