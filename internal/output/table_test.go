package output

import (
	"encoding/csv"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/prompts"
)

// tableOf writes an image's mask file, and returns it with the table that is built from it.
func tableOf(t *testing.T, img *Image) (maskFile, table string) {
	t.Helper()
	var stored, written strings.Builder
	if err := writeMasks(&stored, img); err != nil {
		t.Fatal(err)
	}
	if err := writeTable(&written, &Run{
		Prompts: img.Given, Multimask: img.Multimask,
		Images: slices.Values([]Outcome{
			{Name: "failed.png", Error: "it is broken"},
			{Name: img.Name, Split: "val", Done: true, Size: img.Size, Saved: []string{"masks"}},
		}),
		Read: func(string) ([]byte, error) { return []byte(stored.String()), nil },
	}); err != nil {
		t.Fatal(err)
	}
	return stored.String(), written.String()
}

// imageWith has 10 x 4 pixels, and a mask for each list of counts.
func imageWith(name string, given *prompts.Set, counts ...[]int64) *Image {
	img := &Image{Result: sambatch.Result{Name: name, Size: image.Pt(10, 4)}, Given: given}
	for _, own := range counts {
		img.Masks = append(img.Masks, sambatch.Mask{Width: 10, Height: 4, Counts: own, PredictedIoU: 0.9, StabilityScore: 0.75})
	}
	return img
}

// These are columns 1 and 2 whole; the first and the last pixel; and nothing.
var block, corners, nothing = []int64{4, 8, 28}, []int64{0, 1, 38, 1}, []int64{40}

func TestTheTableAndTheMaskFileSayWhereEachMaskCameFrom(t *testing.T) {
	given := &prompts.Set{Classes: []string{"cat", "dog"}, ByImage: map[string]*prompts.Image{"a.png": {Objects: []prompts.Object{
		{Crowd: true, Fields: `{"id":1}`},
		{Prompt: sambatch.Prompt{Box: &sambatch.Box{X0: 0.1, Y0: -0.5, X1: 0.5, Y1: 1}}, Fractions: true, Class: 1, Fields: `{"ID":9007199254740993}`},
		{Prompt: sambatch.Prompt{Points: []sambatch.Point{{X: 1, Y: 2}, {X: 3, Y: 1, Background: true}}}, Fields: `{"id":null,"track_id":4}`},
		{Prompt: sambatch.Prompt{Box: &sambatch.Box{X1: 2, Y1: 2}}},
	}}}}
	maskFile, table := tableOf(t, imageWith("a.png", given, block, corners, nothing))
	want := TableHeader +
		"a.png,val,1,dog,9007199254740993,0.9,0.75,8,1,0,2,4,2.00,2.00,1,0.5000\n" +
		"a.png,val,2,cat,4,0.9,0.75,2,0,0,10,4,5.00,2.00,2,\n" +
		"a.png,val,3,cat,,0.9,0.75,0,0,0,0,0,,,0,0.0000\n"
	if table != want {
		t.Error(table)
	}
	for _, fields := range []string{
		`"stability_score":0.75,"prompt":{"box":[1,-2,5,4]},"class":"dog","source_id":9007199254740993}`,
		`"prompt":{"points":[[1,2],[3,1]],"labels":[1,0]},"class":"cat","source_id":4}`,
		`"prompt":{"box":[0,0,2,2]},"class":"cat"}`,
	} {
		if !strings.Contains(maskFile, fields) {
			t.Errorf("%s lacks %s", maskFile, fields)
		}
	}
}

func TestAnAutomaticMaskHasNoOrigin(t *testing.T) {
	maskFile, table := tableOf(t, imageWith("a.png", nil, block))
	if table != TableHeader+"a.png,val,1,,,0.9,0.75,8,1,0,2,4,2.00,2.00,1,\n" || !strings.HasSuffix(maskFile, `"stability_score":0.75}]}`+"\n") {
		t.Error(maskFile, table)
	}
}

func TestUsersTextStaysTextInTheTable(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "\t=1": "'\t=1",
		`a, "b"`: `a, "b"`, "two\nlines": "two\nlines", "猫": "猫",
	} {
		id := prompts.Fields{}
		id.Set("id", text)
		object := prompts.Object{Fields: prompts.Packed(`{"id":` + string(id["id"]) + `}`)}
		given := &prompts.Set{Classes: []string{text}, ByImage: map[string]*prompts.Image{text: {Objects: []prompts.Object{object}}}}
		_, table := tableOf(t, imageWith(text, given, block))
		rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
		if err != nil || len(rows) != 2 || !slices.Equal(rows[1][:5], []string{want, "val", "1", want, want}) {
			t.Errorf("%q gave %q, %v", text, rows, err)
		}
	}
}
