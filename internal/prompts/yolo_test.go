package prompts

import (
	"fmt"
	"math"
	"math/rand/v2"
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

		"classes.txt":        {files: files("a.txt", yoloBox, "classes.txt", "cat\ndog\n"), want: "a cat {120 40 180 80}"},
		"spaces after names": {files: files("a.txt", yoloBox, "classes.txt", "\ncat \ndog\n\n"), want: "a cat {120 40 180 80}"},
		"a blank name":       {files: files("a.txt", "2 .75 .6 .3 .4", "classes.txt", "cat\n\ndog"), want: "a dog {120 40 180 80}; warnings 1"},
		"two lists":          {files: files("a.txt", yoloBox, "classes.txt", "cat", "z/classes.txt", "dog"), want: "a dog {120 40 180 80}; warnings 1"},
		"the data set's names": {
			files: files("a.txt", yoloBox, "classes.txt", "cat"), source: Source{Classes: []string{"fox"}},
			want: "a fox {120 40 180 80}",
		},
	})
}

// randomLines gives 30 lines for objects anywhere in the image. Shape returns the numbers after the class.
func randomLines(random *rand.Rand, shape func(x, y, width, height float64) []float64) string {
	var lines strings.Builder
	for range 30 {
		width, height := 0.03+0.6*random.Float64(), 0.03+0.6*random.Float64()
		x, y := width/2+(1-width)*random.Float64(), height/2+(1-height)*random.Float64()
		fmt.Fprintln(&lines, 0, strings.Trim(fmt.Sprintf("%.5f", shape(x, y, width, height)), "[]"))
	}
	return lines.String()
}

func readLines(lines string) error {
	return newReader("a.txt", "images", []string{"a.jpg"}, Options{}).readYOLOFile(literal(lines))
}

func TestPosesAreNeverTakenForPolygons(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for keypoints := 1; keypoints <= 24; keypoints++ {
		for _, hasConfidences := range []bool{false, true} {
			lines := randomLines(random, func(x, y, width, height float64) []float64 {
				numbers := []float64{x, y, width, height}
				for range keypoints {
					numbers = append(numbers, x+width*(random.Float64()-0.5), y+height*(random.Float64()-0.5))
					if hasConfidences {
						numbers = append(numbers, random.Float64())
					}
				}
				return numbers
			})
			if err := readLines(lines); err == nil || !strings.Contains(err.Error(), "--yolo-lines pose") {
				t.Errorf("%d keypoints, with confidences %v, gave %v", keypoints, hasConfidences, err)
			}
		}
	}
}

func TestPolygonsOfOneLengthNeedNoFlag(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for count := 4; count <= 60; count++ {
		lines := randomLines(random, func(x, y, width, height float64) (numbers []float64) {
			for corner := range count {
				sin, cos := math.Sincos(2 * math.Pi * (float64(corner) + random.Float64()/2) / float64(count))
				reach := 0.25 + random.Float64()/4
				numbers = append(numbers, x+width*reach*cos, y+height*reach*sin)
			}
			return numbers
		})
		if err := readLines(lines); err != nil {
			t.Errorf("%d corners gave %v", count, err)
		}
	}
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
