package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

const catLine, dogLine = "0 0.4 0.5 0.5 0.7\n", "1 0.6 0.5 0.6 0.6\n"

// newDataset has, in set/, an image for training and one for validation with the same name, as Roboflow lays them out.
func newDataset(t *testing.T) *workspace {
	w := newWorkspace(t)
	w.write("set/data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [cat, dog, fox]\n")
	w.write("set/train/images/a.png", smallPicture(t, 0))
	w.write("set/train/labels/a.txt", catLine)
	w.write("set/valid/images/a.png", smallPicture(t, 1))
	w.write("set/valid/labels/a.txt", dogLine)
	return w
}

func (w *workspace) runDataset(status int, args ...string) outcome {
	w.Helper()
	start := []string{"run", "--json", "--device", "cpu", "--model", parity.TinyModel(), "--dataset", w.path("set"), "--out", w.path("out")}
	o := sambatchWith(w.T, append(start, args...)...)
	if o.status != status {
		w.Fatalf("status %d, and not %d: %s", o.status, status, o.stderr)
	}
	return o
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("there is no %q in %.800q", part, text)
		}
	}
}

func expectFiles(t *testing.T, got, want map[string]string) {
	t.Helper()
	for name, text := range want {
		if got[name] != text {
			t.Errorf("%s is %q, and not %q", name, got[name], text)
		}
	}
}

func TestYOLOCasesKeepSplitsAndNames(t *testing.T) {
	run := func(name, images, labels string) outcome {
		t.Chdir(parity.Path("testdata/cases/" + name))
		return mustSucceed(t, runTiny(t, images, "--prompts", labels, "--save", "yolo,coco"))
	}
	o := run("yolo-all-splits", "images", "labels")
	expectParts(t, o.files["yolo/data.yaml"], "train: train.txt\nval: val.txt\n")
	expectFiles(t, o.files, map[string]string{"yolo/train.txt": "./images/train/a.png\n", "yolo/val.txt": "./images/val/b.png\n"})

	o = run("yolo-list", "train.txt", "labels/train")
	if masks := strings.Count(o.files["yolo/labels/train/a.txt"], "\n"); masks != 1 {
		t.Errorf("%d masks: %s", masks, o.stderr)
	}

	o = run("yolo-names-data-yaml", "images/train", "labels/train")
	expectParts(t, o.files["yolo/data.yaml"], `names: ["disc","tile","ring"]`)
	expectParts(t, o.files["coco.json"], `"name":"ring"`)
	expectParts(t, o.stderr, "for both training and validation")
}

func TestADatasetKeepsItsSplitsWhenRunAgainAndInShards(t *testing.T) {
	w := newDataset(t)
	before := w.tree("set")
	o := w.runDataset(exitDone)
	expectParts(t, o.stderr, "YOLO, 2 images (train 1, val 1), 3 classes (cat, dog, fox)")
	whole := w.results("out")
	expectParts(t, whole["yolo/data.yaml"], "train: train.txt\nval: val.txt\n", `["cat","dog","fox"]`)
	expectFiles(t, whole, map[string]string{"yolo/train.txt": "./images/train/a.png\n", "yolo/val.txt": "./images/valid/a.png\n"})
	if !strings.HasPrefix(whole["yolo/labels/train/a.txt"], "0 ") || !strings.HasPrefix(whole["yolo/labels/valid/a.txt"], "1 ") {
		t.Errorf("the classes are wrong: %.20q, %.20q", whole["yolo/labels/train/a.txt"], whole["yolo/labels/valid/a.txt"])
	}

	for shard := range 2 {
		w.runDataset(exitDone, "--out", w.path("sharded"), "--shard", fmt.Sprint(shard, "/2"))
	}
	merged, _ := merge(t, w.path("sharded"))
	mustSucceed(t, merged)
	w.expectSame(w.results("sharded"), whole)
	w.expectSame(w.tree("set"), before)

	w.write("set/data.yaml", "train: ../valid/images\nval: ../train/images\nnames: [cat, dog, fox]\n")
	if counts := w.runDataset(exitDone).counts(t); counts != [3]int{0, 2, 0} {
		t.Errorf("swapping the splits gives %v", counts)
	}
	expectFiles(t, w.results("out"), map[string]string{"yolo/train.txt": "./images/valid/a.png\n", "yolo/val.txt": "./images/train/a.png\n"})
}

func TestACOCODatasetKeepsEachSplitsIDs(t *testing.T) {
	w := newWorkspace(t)
	for i, split := range []string{"train", "valid"} {
		w.write("set/"+split+"/a.png", smallPicture(t, i))
		w.write("set/"+split+"/_annotations.coco.json", fmt.Sprintf(`{"categories": [{"id": 3, "name": "cat"}, {"id": 4, "name": "dog"}],
			"images": [{"id": 7, "file_name": "a.png"}],
			"annotations": [{"id": 5, "image_id": 7, "category_id": %d, "bbox": [10, 8, 50, 60]}]}`, 3+i))
	}
	w.runDataset(exitDone)
	for name, want := range map[string]string{
		"coco/annotations/instances_train.json": "[{7 a.png}] [{5 7 3}]",
		"coco/annotations/instances_val.json":   "[{7 a.png}] [{5 7 4}]",
		"coco.json":                             "[{7 train/a.png} {8 valid/a.png}] [{5 7 3} {6 8 4}]",
	} {
		var file struct {
			Images []struct {
				ID   int
				Name string `json:"file_name"`
			}
			Annotations []struct {
				ID       int
				Image    int `json:"image_id"`
				Category int `json:"category_id"`
			}
		}
		w.must(json.Unmarshal([]byte(w.read("out/"+name)), &file))
		if got := fmt.Sprint(file.Images, file.Annotations); got != want {
			t.Errorf("%s has %s, and not %s", name, got, want)
		}
	}
}

func TestOneFolderAsTrainAndValRunsWithAWarning(t *testing.T) {
	w := newDataset(t)
	w.write("set/data.yaml", "train: train/images\nval: train/images\nnames: [cat, dog]\n")
	w.write("set/train/images/unlabelled.png", smallPicture(t, 2))
	w.write("set/train/labels/gone.txt", catLine)
	w.write("set/train/labels/.DS_Store", "\x00\x00\x00\x01Bud1")
	o := w.runDataset(exitSomeFailed)
	expectParts(t, o.stderr, "2 images in both train and val")
	expectParts(t, w.read("out/skipped.csv"), "gone.txt")
	const both = "./images/train/a.png\n./images/train/unlabelled.png\n"
	expectFiles(t, w.results("out"), map[string]string{"yolo/train.txt": both, "yolo/val.txt": both})
}

func TestNoFileOfADatasetIsOverwritten(t *testing.T) {
	w := newDataset(t)
	w.write("set/README.txt", "About the set")
	before := w.tree("set")
	for _, out := range []string{"set", "set/valid", "set/valid/images", "set/valid/labels"} {
		expectParts(t, w.runDataset(exitCouldNotRun, "--out", w.path(out)).stderr, "one of the data set's own folders")
	}
	for file := range maps.Keys(before) {
		expectParts(t, w.runDataset(exitCouldNotRun, "--trace", w.path("set/"+file)).stderr, "would overwrite")
	}
	w.link("out/yolo/labels", "set/train/labels")
	w.runDataset(exitCouldNotRun)
	w.expectSame(w.tree("set"), before)

	for _, want := range [][3]int{{2, 0, 0}, {0, 2, 0}} {
		if counts := w.runDataset(exitDone, "--out", w.path("set/masks")).counts(t); counts != want {
			t.Errorf("a new folder inside the data set gives %v, and not %v", counts, want)
		}
	}
}

func TestPlanTakesADataset(t *testing.T) {
	o := sambatchWith(t, "plan", "--device", "cpu", "--model", parity.TinyModel(), "--dataset", newDataset(t).path("set"))
	expectParts(t, mustSucceed(t, o).stdout, "2 images, 2 prompts")
	expectParts(t, o.stderr, "(train 1, val 1)")
}
