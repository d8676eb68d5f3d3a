package main

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// These tests pin what scripts/dataset_check.py shows with the real tools.

// splitImages are the images of splitWorkspace, in the layout of Roboflow's exports.
var splitImages = []string{"test/images/d.png", "train/images/a.png", "train/images/b.png", "valid/images/c.png"}

func splitWorkspace(t *testing.T) *workspace { return newWorkspace(t, splitImages...) }

// exportCase copies an input from testdata/cases.
func exportCase(t *testing.T, name, images string) *workspace {
	w := &workspace{T: t, root: t.TempDir(), images: images}
	w.must(os.CopyFS(w.root, os.DirFS(parity.Path("testdata/cases/"+name))))
	return w
}

func (w *workspace) expectText(name, want string) {
	w.Helper()
	if got := w.read(name); got != want {
		w.Errorf("%s has %q, and not %q", name, got, want)
	}
}

func (w *workspace) decodeJSON(name string, value any) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.read(name)), value))
}

// expectListed finds each label as ultralytics does, by swapping the last /images/ in the path.
func (w *workspace) expectListed(split string, images ...string) {
	w.Helper()
	lines := strings.Fields(w.read("out/yolo/" + split + ".txt"))
	if len(lines) != len(images) {
		w.Fatalf("%s lists %q, and not %q", split, lines, images)
	}
	for i, line := range lines {
		link := "out/yolo" + strings.TrimPrefix(line, ".")
		last := strings.LastIndex(link, "/images/")
		labels := link[:last] + "/labels/" + strings.TrimSuffix(link[last+len("/images/"):], ".png") + ".txt"
		if w.read(link) != w.read("ph/"+images[i]) || !strings.HasPrefix(w.read(labels), "0 0.") {
			w.Errorf("%s is not %s, or has no labels in %s", line, images[i], labels)
		}
	}
}

func TestYOLOOutputKeepsTheSplitsApart(t *testing.T) {
	w := splitWorkspace(t)
	w.expect([3]int{4, 0, 0}, "--save=yolo")
	w.expectText("out/yolo/data.yaml",
		"# Each list names the images of one split.\ntrain: train.txt\nval: val.txt\ntest: test.txt\nnames: [\"cat\"]\n")
	w.expectListed("train", "train/images/a.png", "train/images/b.png")
	w.expectListed("val", "valid/images/c.png")
	w.expectListed("test", "test/images/d.png")

	// The link and labels of an image that moves stay until --prune, but must not be trained on.
	w.move("ph/train/images/b.png", "ph/valid/images/b.png")
	w.remove("ph/test")
	w.prompt(map[string]int{"train/images/a.png": 10, "valid/images/b.png": 10, "valid/images/c.png": 10})
	w.expect([3]int{1, 2, 0}, "--save=yolo")
	w.expectListed("train", "train/images/a.png")
	w.expectListed("val", "valid/images/b.png", "valid/images/c.png")
	w.expectListed("test")
}

func TestYOLOOutputWarnsOfAMissingSplit(t *testing.T) {
	for image, want := range map[string][2]string{
		"a.png":       {"train: images\nval: images\n", "no splits"},
		"val/a.png":   {"train: null\nval: val.txt\n", "no train split"},
		"train/a.png": {"train: train.txt\nval: train.txt\n", "no val split"},
	} {
		w := newWorkspace(t, image)
		o := w.expect([3]int{1, 0, 0}, "--save=yolo")
		if index := w.read("out/yolo/data.yaml"); !strings.Contains(index, want[0]) || !strings.Contains(o.stderr, want[1]) {
			t.Errorf("%s gives %s%s", image, index, o.stderr)
		}
	}
}

func TestYOLOFilesUnderTheirFormerNamesAreMovedAndNotRedone(t *testing.T) {
	w := splitWorkspace(t)
	w.expect([3]int{4, 0, 0}, "--save=yolo")
	const mine = "0 0.1 0.1 0.5 0.1 0.5 0.5\n"
	w.write("out/yolo/labels/train/a.txt", mine)
	want := w.results("out")
	for _, folder := range []string{"labels/train", "labels/valid", "images/train", "images/test"} {
		w.move("out/yolo/"+folder, "moved")
		w.must(os.Mkdir(w.path("out/yolo/"+folder), 0o777))
		w.move("moved", "out/yolo/"+folder+"/images")
	}
	w.expect([3]int{0, 4, 0}, "--save=yolo")
	w.expectSame(w.results("out"), want)
}

func TestImagesThatWouldShareAYOLONameAreRefused(t *testing.T) {
	newWorkspace(t, "a.png", "images/a.png").expectRefusal("would both be saved as yolo/labels/a.txt", "--save=yolo")
}

func TestYOLOLabelsFitThePictureThatEXIFTurns(t *testing.T) {
	w := exportCase(t, "yolo-exif-ignore", "images")
	w.move("p.json", "p.jsonl")
	// The second run builds the labels from the stored masks.
	for range 2 {
		w.remove("out/yolo")
		w.expect([3]int{1, 0, 0}, "--save=coco,yolo", "--exif=ignore")
		var coordinates [2][]float64
		for i, text := range strings.Fields(w.read("out/yolo/labels/a.txt"))[1:] {
			value, err := strconv.ParseFloat(text, 64)
			w.must(err)
			coordinates[i%2] = append(coordinates[i%2], value)
		}
		for axis, want := range []float64{0.28, 0.42} {
			if centre := (slices.Min(coordinates[axis]) + slices.Max(coordinates[axis])) / 2; !(math.Abs(centre-want) < 0.02) {
				t.Errorf("the centre is at %g on axis %d, and not %g", centre, axis, want)
			}
		}
	}
}

type exportedCOCO struct {
	Images []struct {
		ID       int
		FileName string `json:"file_name"`
	}
	Categories []struct {
		ID   int
		Name string
	}
	Annotations []map[string]any
}

// describeCOCO gives each annotation as "id file_name category_id name", by following its references.
func (w *workspace) describeCOCO(name string) (lines []string) {
	var file exportedCOCO
	w.decodeJSON(name, &file)
	images, classes := map[any]string{}, map[any]string{}
	for _, img := range file.Images {
		images[float64(img.ID)] = img.FileName
	}
	for _, category := range file.Categories {
		classes[float64(category.ID)] = category.Name
	}
	for _, a := range file.Annotations {
		lines = append(lines, fmt.Sprint(a["id"], " ", images[a["image_id"]], " ", a["category_id"], " ", classes[a["category_id"]]))
	}
	return lines
}

func (w *workspace) expectCOCO(name string, want ...string) {
	w.Helper()
	if got := w.describeCOCO(name); !slices.Equal(got, want) {
		w.Errorf("%s has %q, and not %q", name, got, want)
	}
}

func TestEachSplitGetsACOCOFileAndALinkToItsImages(t *testing.T) {
	w := splitWorkspace(t)
	w.write("ph/train/images/b.png", "no picture")
	w.expect([3]int{3, 0, 1}, "--save=coco")
	for split, image := range map[string]string{"train": splitImages[1], "val": splitImages[3], "test": splitImages[0]} {
		name := filepath.Base(image)
		w.expectCOCO("out/coco/annotations/instances_"+split+".json", "1 "+name+" 1 cat")
		w.expectText("out/coco/images/"+split+"/"+name, w.read("ph/"+image))
	}
	want := w.results("out")

	for _, shard := range []string{"--shard=0/2", "--shard=1/2"} {
		w.run("--save=coco", "--out", w.path("shards"), shard).summary(t)
	}
	merge(t, w.path("shards"))
	w.expectSame(w.results("shards"), want)

	// Without the ledger, the files are still known to be ours.
	w.remove("out/.sambatch/ledger.json")
	w.expect([3]int{0, 3, 1}, "--save=coco")
	w.expectSame(w.results("out"), want)
}

func TestASplitsCOCOFileKeepsTheIDsOfItsSource(t *testing.T) {
	w := newWorkspace(t, "images/train/a.png", "images/val/b.png")
	for split, name := range map[string]string{"train": "a.png", "val": "b.png"} {
		w.write("ph/annotations/instances_"+split+".json", `{"images": [{"id": 7, "file_name": "`+name+`"}],
			"categories": [{"id": 3, "name": "cat"}], "annotations": [{"id": 9, "image_id": 7, "category_id": 3, "bbox": [9, 9, 50, 50]}]}`)
	}
	mustSucceed(t, sambatchWith(t, "run", "--device=cpu", "--model", parity.TinyModel(),
		"--dataset", w.path("ph"), "--out", w.path("out"), "--save=coco"))
	w.expectCOCO("out/coco/annotations/instances_train.json", "9 a.png 3 cat")
	w.expectCOCO("out/coco/annotations/instances_val.json", "9 b.png 3 cat")
	w.expectCOCO("out/coco.json", "9 images/train/a.png 3 cat", "10 images/val/b.png 3 cat")
}

func TestCategoryZeroIsShiftedForToolsThatTakeItForNoLabel(t *testing.T) {
	for class, text := range map[string]string{
		"0": `{"image": "a.png", "prompts": [{"box": [9, 9, 50, 50], "class": 0}]}`,
		"cat": `{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 0, "name": "cat"}],
			"annotations": [{"id": 1, "image_id": 1, "category_id": 0, "bbox": [9, 9, 50, 50]}]}`,
	} {
		w := newWorkspace(t, "a.png")
		w.write("p.jsonl", text)
		if o := w.expect([3]int{1, 0, 0}, "--save=coco"); !strings.Contains(o.stderr, "category 0") {
			t.Error(o.stderr)
		}
		w.expectCOCO("out/coco.json", "1 a.png 0 "+class)
		w.expectCOCO("out/coco/annotations/instances_default.json", "1 a.png 1 "+class)
		w.expectText("out/coco/images/default/a.png", w.read("ph/a.png"))
	}
}

func TestNoLinkLeadsToAFolderThatHoldsTheOutput(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [9, 9, 50, 50], "class": 0}]}`)
	o := w.expect([3]int{1, 0, 0}, "--save=coco", "--out", w.path("ph/out"))
	if len(w.tree("ph/out/coco")) != 1 || !strings.Contains(o.stderr, "coco/images/default cannot be a link") {
		t.Error(w.tree("ph/out/coco"), o.stderr)
	}
}

func TestPolygonOutputHasNoRunLengths(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "cat"}], "annotations": [
		{"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 50, 50]},
		{"id": 2, "image_id": 1, "category_id": 1, "iscrowd": 1, "segmentation": {"size": [80, 96], "counts": [0, 160, 7520]}}]}`)
	w.expect([3]int{1, 0, 0}, "--save=coco", "--coco-segmentation=polygon", "--grow=-200")
	var file struct {
		Annotations []struct{ Segmentation [][]int }
	}
	w.decodeJSON("out/coco.json", &file)
	if empty := file.Annotations[0].Segmentation; !reflect.DeepEqual(empty, [][]int{{0, 0, 0, 0, 0, 0}}) {
		t.Errorf("the empty mask is %v", empty)
	}
	if crowd := slices.Sorted(slices.Values(file.Annotations[1].Segmentation[0])); !slices.Equal(crowd, []int{0, 0, 0, 0, 2, 2, 80, 80}) {
		t.Errorf("the crowd is %v", file.Annotations[1].Segmentation)
	}
}

func TestAConfidenceBecomesTheScoreAndCollidesWithNothing(t *testing.T) {
	for _, text := range []string{
		"image,left,top,right,bottom,confidence\na.png,9,9,50,50,0.25\n",
		`{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "cat"}],
			"annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 50, 50], "confidence": 0.25, "label": "x"}]}`,
	} {
		w := newWorkspace(t, "a.png")
		w.write("p.jsonl", text)
		w.expect([3]int{1, 0, 0}, "--save=coco")
		var file exportedCOCO
		w.decodeJSON("out/coco.json", &file)
		a := file.Annotations[0]
		keepsLabel := a["prompt_label"] == "x" || !strings.Contains(text, "label")
		if a["score"] != 0.25 || a["prompt_confidence"] != 0.25 || a["confidence"] != nil || a["label"] != nil || !keepsLabel {
			t.Error(a)
		}
	}
}

func TestAResultListHasATwinWithoutBoxes(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `[{"image_id": "a", "category_id": 0, "bbox": [9, 9, 50, 50], "score": 0.5}]`)
	w.expect([3]int{1, 0, 0}, "--save=coco")
	var whole, twin []map[string]any
	w.decodeJSON("out/coco.json", &whole)
	w.decodeJSON("out/coco/segm_results.json", &twin)
	if whole[0]["bbox"] == nil {
		t.Error("coco.json has lost its box")
	}
	delete(whole[0], "bbox")
	if !reflect.DeepEqual(whole, twin) {
		t.Error(twin)
	}
}

type exportedTransforms struct {
	Frames []map[string]string
	Train  []string `json:"train_filenames"`
}

// expectFrames checks each frame's file_path, and that it and the mask are there.
func (w *workspace) expectFrames(want ...string) (file exportedTransforms) {
	w.Helper()
	w.decodeJSON("out/nerfstudio/transforms.json", &file)
	var got []string
	for _, frame := range file.Frames {
		got = append(got, frame["file_path"])
		if w.read("out/nerfstudio/"+frame["file_path"]) == "" || w.read("out/nerfstudio/"+frame["mask_path"]) == "" {
			w.Errorf("a file of %v is missing", frame)
		}
	}
	if !slices.Equal(got, want) {
		w.Errorf("the frames are %q, and not %q", got, want)
	}
	return file
}

func TestACameraRigGetsOnlyFullSizeMasks(t *testing.T) {
	w := exportCase(t, "nerf-camera-rig", "scene/images")
	w.expect([3]int{2, 0, 0}, "--save=nerfstudio", "--invert")
	w.expectFrames("images/front/1.png", "images/back/1.png")
	if masks := w.tree("out/nerfstudio/masks"); masks["front/1.png.png"] == masks["back/1.png.png"] || len(w.tree("out/nerfstudio/masks_2")) > 0 {
		t.Error("the cameras share a mask")
	}
	w.expect([3]int{0, 2, 0}, "--save=nerfstudio", "--invert")
}

func TestAFrameMayLackItsExtension(t *testing.T) {
	w := exportCase(t, "nerf-no-extension", "scene/train")
	flags := []string{"--save=nerfstudio", "--transforms", w.path("scene/transforms_train.json")}
	w.expect([3]int{1, 0, 0}, flags...)
	w.expectFrames("./train/r_0.png")
	w.write("scene/train/r_0.jpg", w.read("scene/train/r_0.png"))
	w.expectRefusal("could end in .jpg or .png", flags...)
}

func TestAFailedFrameLeavesItsSplitsList(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.write("ph/b.png", "no picture")
	w.write("transforms.json", `{"frames": [{"file_path": "ph/a.png"}, {"file_path": "ph/b.png"}],
		"train_filenames": ["./ph/a.png", "ph/b.png"]}`)
	w.expect([3]int{1, 0, 1}, "--save=nerfstudio")
	if file := w.expectFrames("ph/a.png"); !slices.Equal(file.Train, []string{"ph/a.png"}) {
		t.Error(file.Train)
	}
}

func TestWhatAFramesOwnMaskLeavesOutStaysOut(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("transforms.json", `{"frames": [{"file_path": "ph/a.png"}]}`)
	// The first run's mask serves as the frame's own in the second, which asks for another object.
	w.expect([3]int{1, 0, 0}, "--save=nerfstudio", "--invert", "--out", w.path("first"))
	w.write("transforms.json", `{"frames": [{"file_path": "ph/a.png", "mask_path": "first/nerfstudio/masks/a.png.png"}]}`)
	w.prompt(map[string]int{"a.png": 44})
	w.expect([3]int{1, 0, 0}, "--save=nerfstudio,colmap", "--invert")
	pixels := func(name string) []uint8 { return decodedPNG(t, w.read(name)).(*image.Gray).Pix }
	own, ours, both := pixels("first/nerfstudio/masks/a.png.png"), pixels("out/colmap/masks/a.png.png"), pixels("out/nerfstudio/masks/a.png.png")
	for at := range both {
		if both[at] != min(own[at], ours[at]) {
			t.Fatalf("pixel %d is wrong", at)
		}
	}
	if slices.Equal(both, own) || slices.Equal(both, ours) {
		t.Error("one mask covers the other, so the test shows nothing")
	}
}
