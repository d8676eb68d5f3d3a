package corrections

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

var picture = Picture{Width: 10, Height: 10, Pixels: "pixels", Content: "content"}

func maskOfArea(area int64) sambatch.Mask {
	return sambatch.Mask{Width: 10, Height: 10, Counts: []int64{0, area, 100 - area}}
}

// imageOf has an object for each word: a letter for its prompt, and then its class. A capital has a mask and no prompt.
func imageOf(words string) Image {
	img := Image{Picture: picture, Request: words, Classes: []string{"cat", "dog"}}
	for i, word := range strings.Fields(words) {
		o := output.Object{ID: i + 1, Mask: maskOfArea(int64(word[0] % 32)), Label: output.Label{Class: word[1:]}}
		if word[0] >= 'a' {
			o.Prompt = &sambatch.Prompt{Points: []sambatch.Point{{X: float64(word[0])}}}
		}
		img.Objects = append(img.Objects, o)
	}
	return img
}

func TestACorrectionFollowsItsObjectOrIsSetAside(t *testing.T) {
	const setAside = 0
	for _, c := range []struct {
		before string
		id     int
		after  string
		want   int
	}{
		{"acat bcat", 2, "acat bcat", 2},
		{"acat bcat", 2, "ccat bcat acat ddog", 2},
		{"acat bcat", 1, "ccat bcat acat", 3},
		{"acat bcat", 1, "ccat bcat", setAside},
		{"acat bcat", 1, "bfeline afeline", 2},
		{"acat", 1, "adog acat", 2},
		{"acat adog", 1, "adog acat", 2},
		{"acat adog", 1, "adog", setAside},
		{"acat", 1, "afeline adog", setAside},
		{"acat acat", 1, "acat", setAside},
		{"acat acat acat", 2, "bcat bcat bcat acat acat acat", 5},
		{"A B", 2, "B C A", 1},
		{"A B", 2, "A C", setAside},
		{"A B", 2, "ccat bcat", 2}, // a mask file from before prompts were stored
		{"A A", 1, "A A", 1},
		{"A A", 1, "A A B", setAside},
	} {
		before := Apply(imageOf(c.before), nil)
		deletion := &Correction{Action: Delete, Picture: picture, Object: before.TargetOf(before.Objects[c.id-1])}
		after := Apply(imageOf(c.after), []*Correction{deletion})
		deleted := 1 + slices.IndexFunc(after.Objects, func(o *Object) bool { return o.Deleted })
		if deleted != c.want || (after.SetAside[deletion] != nil) != (c.want == setAside) {
			t.Errorf("%+v: it deleted object %d: %v", c, deleted, after.SetAside[deletion])
		}
	}
}

// Stored corrections hold these digests, so they may never be computed in another way.
func TestAnObjectKeepsItsDigestsAcrossReleases(t *testing.T) {
	r := Apply(imageOf("acat"), nil)
	target := r.TargetOf(r.Objects[0])
	of, label := folder.Digest([]byte(`{"points":[[97,0]],"labels":[1]}`)), folder.Digest([]byte(`{"Class":"cat","SourceID":null}`))
	if target.Of != "prompt:"+of || target.Label != label {
		t.Errorf("%+v", target)
	}
}

func TestACorrectionNeedsItsPictureAndItsClass(t *testing.T) {
	for name, c := range map[string]struct {
		picture   Picture
		class     string
		isApplied bool
	}{
		"new metadata":  {Picture{10, 10, "pixels", "other", false}, "dog", true},
		"another model": {Picture{10, 10, "other", "content", false}, "dog", true},
		"other pixels":  {Picture{10, 10, "other", "other", false}, "dog", false},
		"turned":        {Picture{10, 10, "other", "content", true}, "dog", false},
		"another size":  {Picture{20, 5, "other", "content", false}, "dog", false},
		"a lost class":  {picture, "cow", false},
	} {
		addition := &Correction{Action: Add, Picture: c.picture, Class: c.class, Mask: MaskOf(maskOfArea(7))}
		masks, _ := Apply(imageOf("acat"), []*Correction{addition}).Masks()
		if (len(masks) == 2) != c.isApplied {
			t.Errorf("%s: there are %d masks", name, len(masks))
		}
	}
}

func TestAnAcceptedMaskMustStillBeTheSame(t *testing.T) {
	img := imageOf("acat")
	before := Apply(img, nil)
	standing := []*Correction{{Action: Accept, Picture: picture, Object: before.TargetOf(before.Objects[0])}}
	if !Apply(img, standing).Objects[0].Accepted {
		t.Error("it is not accepted")
	}
	img.Objects[0].Mask = maskOfArea(50)
	if Apply(img, standing).Objects[0].Accepted {
		t.Error("a mask that nobody has seen is accepted")
	}
}

func TestWritersNeverClash(t *testing.T) {
	out := t.TempDir()
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5 {
				if err := In(out).Save("a/b.jpg", &Correction{Action: Add, Picture: picture, Mask: MaskOf(maskOfArea(1))}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if h := In(out).Read("a/b.jpg"); len(h.Standing) != 20 || h.Unreadable != nil {
		t.Errorf("%d corrections, and %q", len(h.Standing), h.Unreadable)
	}
}

func TestOtherFilesAreNamedWithTheirCause(t *testing.T) {
	store, c := In(t.TempDir()), &Correction{Action: Add, Picture: picture, Mask: MaskOf(maskOfArea(1))}
	if err := store.Save("a.jpg", c); err != nil {
		t.Fatal(err)
	}
	whole, _ := json.Marshal(c)
	for content, says := range map[string]string{
		"": "damaged", string(whole[:40]): "damaged", `{"name": "mine"}`: "another program's", string(whole): "a copy of",
		`{"sambatch_correction": 2, "mask": []}`:                     "update sambatch",
		strings.Replace(string(whole), `"width":10`, `"width":9`, 1): "not of 9 x 10",
	} {
		for _, name := range []string{"other.json", ".DS_Store"} {
			if err := os.WriteFile(filepath.Join(store.folderOf("a.jpg"), name), []byte(content), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		h := store.Read("a.jpg")
		if text := fmt.Sprint(h.Unreadable); len(h.Standing) != 1 || len(h.Unreadable) != 1 || !strings.Contains(text, says) {
			t.Errorf("%q: %d corrections, and %s", content, len(h.Standing), text)
		}
	}
	if store.Save("../a.jpg", c) == nil {
		t.Error("a name led out of the folder")
	}
}

func FuzzCorrection(f *testing.F) {
	img := imageOf("acat bdog")
	before := Apply(img, nil)
	for _, c := range []Correction{
		{Action: Add, Class: "dog", Mask: MaskOf(maskOfArea(9)), Prompt: &output.StoredPrompt{Points: [][2]float64{{1, 2}}}},
		{Action: Replace, Mask: MaskOf(maskOfArea(9))}, {Action: Delete}, {Action: SetClass, Class: "cat"}, {Action: Undo, Undoes: "1"},
	} {
		c.Version, c.Picture, c.Object = Version, picture, before.TargetOf(before.Objects[1])
		data, _ := json.Marshal(c)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data)
		if err != nil || c.Action == Undo {
			return
		}
		masks, corrected := Apply(img, []*Correction{c}).Masks()
		for _, m := range masks {
			if m.Width != 10 || m.Height != 10 {
				t.Errorf("a mask is of %d x %d pixels", m.Width, m.Height)
			}
		}
		if undone := corrected.Undo(masks); len(undone) != 2 || undone[0].Area() != 1 || undone[1].Area() != 2 {
			t.Errorf("the model's masks became %+v", undone)
		}
	})
}
