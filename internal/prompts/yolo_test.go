package prompts

import (
	"strings"
	"testing"
)

const (
	yoloBox     = "0 .75 .6 .3 .4"
	yoloPolygon = "0 .6 .4 .9 .4 .85 .8 .7 .8 .62 .7"
	yoloRotated = "0 .6 .5 .8 .4 .9 .7 .7 .8"
	yoloPose    = yoloBox + " .7 .55 .8 .7"
)

func TestYOLOLines(t *testing.T) {
	const box, score = "a 0 {120 40 180 80}", ` {"score":0.9}`
	one := func(lines ...string) map[string]string { return files("a.txt", strings.Join(lines, "\n")) }
	as := func(kind string) Reading { return Reading{YOLOLines: kind} }
	checkLabels(t, map[string]labelCase{
		"one file":           {files: one(yoloBox), only: "a.txt", want: box},
		"boxes and polygons": {files: one(yoloBox, yoloPolygon, yoloPolygon+" .9"), want: box + "; " + box + "; " + box + score},
		"rotated":            {files: one(yoloRotated, yoloRotated+" .9"), want: box + "; " + box + score},
		"a confidence of 1":  {files: one(yoloBox + " 1"), want: box + ` {"score":1}`},
		"on the lower edge":  {files: one("0 .6 .4 .9 .4 .9 1 .6 1"), want: "a 0 {120 40 180 100}"},
		"just outside":       {files: one("0 -.02 .4 .9 .4 .9 .8"), want: "a 0 {-4 40 180 80}"},

		"tracked": {files: one(yoloBox+" 1", yoloBox+" 27"), want: box + ` {"track_id":1}; ` + box + ` {"track_id":27}`},
		"tracked, with confidence": {
			files: one(yoloBox+" .9 1", yoloRotated+" .9 2", yoloBox+" .9"),
			want:  box + ` {"score":0.9,"track_id":1}; ` + box + ` {"score":0.9,"track_id":2}; ` + box + score,
		},
		"only the first id":   {files: one(yoloBox + " .9 1"), refusal: "a.txt: line 1: the last two numbers could be"},
		"the first id, named": {files: one(yoloBox + " .9 1"), reading: as("track"), want: box + ` {"score":0.9,"track_id":1}`},

		"visibilities":         {files: one(yoloBox+" .7 .55 2 0 0 0", yoloBox+" .7 .55 1 .8 .7 2"), want: box + "; " + box},
		"pose or polygon":      {files: one(yoloPose), refusal: "--yolo-lines pose or --yolo-lines polygon"},
		"a pose model's lines": {files: one(yoloBox + " .7 .55 .98 .8 .7 .93 .75 .5 .8"), refusal: "--yolo-lines pose"},
		"pose, named":          {files: one(yoloPose), reading: as("pose"), want: box},
		"polygon, named":       {files: one(yoloPose), reading: as("polygon"), want: "a 0 {60 40 160 70}"},
		"kpt_shape": {
			files: one(yoloPose, yoloPose+" .9", yoloPose+" .9 1"), source: Source{Keypoints: [2]int{2, 2}},
			want: box + "; " + box + score + "; " + box + ` {"score":0.9,"track_id":1}`,
		},
		"another kpt_shape": {files: one(yoloPose), source: Source{Keypoints: [2]int{17, 3}}, refusal: "kpt_shape"},

		"not rotated": {files: one(yoloPolygon), reading: as("obb"), refusal: "do not fit --yolo-lines obb"},
		"not a box":   {files: one(yoloPolygon), reading: as("box"), refusal: "do not fit --yolo-lines box"},
		"too short":   {files: one("0 .5 .5 .1"), refusal: "a box needs 5"},

		"classes.txt": {files: files("a.txt", yoloBox, "classes.txt", "cat\ndog\n"), want: "a cat {120 40 180 80}"},
		"the data set's names": {
			files: files("a.txt", yoloBox, "classes.txt", "cat"), source: Source{Classes: []string{"fox"}},
			want: "a fox {120 40 180 80}",
		},
	})
}

func FuzzYOLO(f *testing.F) {
	fuzzLabels(f, (*reader).readYOLOFile, yoloBox+" .9 2", yoloPolygon+"\n"+yoloRotated, yoloPose, yoloBox+" .7 .5 2")
}

func FuzzClassNames(f *testing.F) {
	f.Add("\n cat\n\ndog \n")
	f.Fuzz(func(t *testing.T, text string) {
		y := newYOLOReader(newReader("f", "images", testImages, Options{}))
		if err := y.readClasses(literal(text)); err != nil || len(y.Classes) == 0 {
			t.Fatalf("got %q, %v", y.Classes, err)
		}
		if names := strings.Join(y.Classes, "\n"); strings.Join(strings.Fields(names), "") != strings.Join(strings.Fields(text), "") {
			t.Fatalf("got %q", y.Classes)
		}
	})
}
