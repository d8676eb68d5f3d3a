package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

func (o outcome) entries(t *testing.T) (e entrySummary) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &e); err != nil {
		t.Fatal(err, o.stderr)
	}
	return e
}

// firstMask returns the box and area of the first annotation in a COCO data set or result list.
func firstMask(t *testing.T, text string) string {
	var file struct{ Annotations []map[string]any }
	if json.Unmarshal([]byte(text), &file) != nil && json.Unmarshal([]byte(text), &file.Annotations) != nil || len(file.Annotations) == 0 {
		t.Fatalf("no annotation in %.200q", text)
	}
	return fmt.Sprint(file.Annotations[0]["bbox"], file.Annotations[0]["area"])
}

func TestExportsGiveTheMaskOfAPlainBox(t *testing.T) {
	w := newWorkspace(t)
	w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [40, 50, 140, 150]}]}`)
	plain := runTiny(t, parity.Path("testdata/cases/csv-normalised/images"), "--prompts", w.path("p.jsonl"), "--save", "coco")
	want := firstMask(t, plain.files["coco.json"])
	for _, c := range []struct {
		name, images, prompts, says, cocoHas string
		status                               int
	}{
		{"csv-corners-swapped", "images", "p.csv", "repaired: 1 box with swapped corners", `"tile"`, exitDone},
		{"csv-label-name", "images", "p.csv", "2 masks", `[{"id":1,"name":"tile"},{"id":2,"name":"disc"}]`, exitDone},
		{"csv-normalised", "images", "p.csv", "taken as fractions", `"tile"`, exitDone},
		{"csv-open-images", "images", "p.csv", "COCO output: Source", `"score":1,`, exitDone},
		{"coco-foreign-path", "images", "p.json", "matched: 1 image", `"tile"`, exitDone},
		{"result-prefixed-name", "images", "p.json", "42 with COCO_val2014_000000000042.png", `"image_id":42`, exitDone},
		{"yolo-list", "train.txt", "labels/train", "1 mask", "train/a.png", exitDone},
		{"coco-zero-height-box", "images", "p.json", "(202.75, 30) has no area", `"tile"`, exitSomeFailed},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(parity.Path("testdata/cases/" + c.name))
			o := runTiny(t, c.images, "--prompts", c.prompts, "--save", "coco")
			if o.status != c.status || !strings.Contains(o.stderr, c.says) || !strings.Contains(o.files["coco.json"], c.cocoHas) {
				t.Fatalf("status %d: %s\n%.600s", o.status, o.stderr, o.files["coco.json"])
			}
			if got := firstMask(t, o.files["coco.json"]); got != want {
				t.Errorf("the mask is %s, and not %s", got, want)
			}
			if _, listed := o.files["skipped.csv"]; listed != (c.status == exitSomeFailed) {
				t.Errorf("skipped.csv is there: %v", listed)
			}
		})
	}
}

func TestSkippedEntriesAreListedUntilTheyAreCorrected(t *testing.T) {
	const good = `{"image": "a.png", "prompts": [{"box": [10, 8, 100, 70]}, {"points": [[97, 40]]}]}` + "\n"
	w := newWorkspace(t, "a.png", "b.png")
	w.write("p.jsonl", good+`{"image": "=gone.png", "prompts": [{"box": [1, 1, 9, 9]}]}`)
	list := "file,line,image,reason\n" + w.path("p.jsonl") + ",2,'=gone.png,this name is not among the images\n"

	w.expectRefusal(`line 2: "=gone.png"`, "--strict")
	w.write("out/skipped.csv", "the user's")
	w.expectRefusal("skipped.csv is in the way")
	w.remove("out")
	for range 2 {
		o := w.run()
		e := o.entries(t)
		counts := [...]int{e.SkippedEntries, e.Repaired, e.OverhangingBoxes, e.ImagesWithoutPrompts}
		if o.status != exitSomeFailed || counts != [...]int{1, 1, 1, 1} || w.read("out/skipped.csv") != list {
			t.Fatalf("status %d, %+v, %q: %s", o.status, e, w.read("out/skipped.csv"), o.stderr)
		}
	}
	w.remove("out/.sambatch/ledger.json")
	w.write("p.jsonl", good)
	if o := w.run(); o.status != exitDone || w.read("out/skipped.csv") != "file,line,image,reason\n" || strings.Contains(o.stderr, "out of date") {
		t.Fatalf("status %d, %q: %s", o.status, w.read("out/skipped.csv"), o.stderr)
	}
}

func TestAMergeListsSkippedEntries(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [10, 8, 5, 60]}, {"box": [10, 8, 0, 60]}]}`)
	for _, shard := range []string{"0/2", "1/2"} {
		w.run("--shard", shard, "--save", "masks", "--box-format", "xywh")
	}
	o := sambatchWith(t, "merge", "--json", w.path("out"))
	if o.status != exitSomeFailed || o.entries(t).SkippedEntries != 1 || !strings.Contains(w.read("out/skipped.csv"), "(10, 68) has no area") {
		t.Fatalf("status %d, %q: %s", o.status, w.read("out/skipped.csv"), o.stderr)
	}
	merged := w.read("out/skipped.csv")
	w.remove("out")
	w.run("--save", "masks", "--box-format", "xywh")
	if single := w.read("out/skipped.csv"); single != merged {
		t.Errorf("a single run lists %q, and a merge %q", single, merged)
	}
}

func TestOtherCoordinatesRedoAnImage(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `{"image": "*", "prompts": [{"box": [0.1, 0.1, 0.6, 0.9]}]}`)
	w.expect([3]int{1, 0, 0}, "--coordinates", "pixels")
	w.expect([3]int{1, 0, 0})
	w.expect([3]int{0, 1, 0}, "--coordinates", "fractions")
}

func TestReadingFlagsAreChecked(t *testing.T) {
	for _, flag := range []string{"--coordinates", "--box-format", "--yolo-lines", "--crowds"} {
		o := runTiny(t, scenes, "--prompts", filepath.Join(scenes, "absent"), flag, "other")
		if o.status != exitUsage || !strings.Contains(o.stderr, flag+": use one of") {
			t.Errorf("%s gave status %d: %s", flag, o.status, o.stderr)
		}
	}
}
