package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

func TestAfterAKillAtEachStepTheJournalAndTheFilesAgree(t *testing.T) {
	const save = "--save=coco,amg"
	w := newWorkspace(t, "a.png")
	before, after := map[string]int{"a.png": 11}, map[string]int{"a.png": 20}
	w.prompt(before)
	want := w.fresh(save)
	for _, args := range [][]string{{save}, {save, "--overwrite"}} {
		for step, killed := 1, true; killed; step += parity.PlainOrCI(5, 1) {
			w.prompt(before)
			w.run(save).summary(t)
			w.expectSame(w.results("out"), want)
			w.prompt(after)
			killed = w.kill(step, args...)
			w.expectJournalToAgree()
			if !killed && step < 20 {
				t.Fatalf("the run had only %d steps", step)
			}
		}
	}
	if kept := w.tree("out/.sambatch/kept"); len(kept) > 0 {
		t.Errorf("files of ours were taken for the user's: %v", kept)
	}
}

func TestNoFileOfAKilledRunSurvivesUnderOtherSettings(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.prompt(map[string]int{"a.png": 11, "b.png": 11})
	if !w.kill("amg/a/1.png", "--save=embeddings,amg", "--multimask") {
		t.Fatal("the run was not killed")
	}
	w.expectRefusal("--multimask was true", "--save=amg")
	if !w.kill("amg/a/0.png", "--save=amg", "--overwrite") {
		t.Fatal("the run was not killed")
	}
	w.expect([3]int{2, 0, 0}, "--save=amg", "--overwrite")
	w.expectSame(w.results("out"), w.fresh("--save=amg"))
}

func TestEveryLostOrTruncatedFileIsMadeAgain(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.prompt(map[string]int{"a.png": 11})
	w.write("transforms.json", `{"frames": [{"file_path": "ph/a.png"}]}`)
	w.expect([3]int{1, 0, 0}, everyKind)
	want := w.tree("out")
	for name, text := range want {
		if strings.HasPrefix(name, ".sambatch/l") || name == "run.json" || name == "journal.jsonl" {
			continue
		}
		for _, length := range parity.PlainOrCI([]int{len(text)/2 + 1}, []int{-1, 0, len(text)/2 + 1, len(text) - 1}) {
			w.remove("out/" + name)
			if length >= 0 && !strings.HasPrefix(text, "-> ") {
				w.write("out/"+name, strings.TrimSuffix(text[:length], "\n"))
			}
			if o := w.run(everyKind); o.status != exitDone {
				t.Fatal(name, o.stderr)
			}
			w.expectSame(w.tree("out"), want)
		}
	}
}

func TestLostBookkeepingCostsOnlyTime(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, everyKind)
	want, journal := w.results("out"), w.read("out/journal.jsonl")
	for _, lose := range []func(){
		func() { w.write("out/journal.jsonl", journal[:strings.Index(journal, "\n")+1]) },
		func() { w.write("out/journal.jsonl", journal[:len(journal)/4]) },
		func() { w.remove("out/journal.jsonl") },
		func() { w.remove("out/.sambatch") },
	} {
		lose()
		mustSucceed(t, w.run(everyKind))
		w.expectSame(w.results("out"), want)
	}
}

func TestLinksFollowImagesThatMove(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png", "c.png")
	w.expect([3]int{3, 0, 0}, "--save=yolo,coco")
	w.move("ph", "moved")
	w.images = "moved"
	if o, encodes, decodes := w.stages("--save=yolo,coco"); encodes || decodes || o.counts(t) != [3]int{0, 3, 0} || w.read("out/yolo/images/a.png") == "" {
		t.Error(o.stderr)
	}
	// A folder that has moved may have changed too.
	w.move("moved", "again")
	w.images = "again"
	w.write("again/b.png", smallPicture(t, 9))
	w.remove("again/c.png")
	w.prompt(map[string]int{"a.png": 10, "b.png": 10})
	w.expect([3]int{1, 1, 0}, "--save=yolo,coco", "--prune")
	w.expectSame(w.results("out"), w.fresh("--save=yolo,coco"))
}

func TestMergeNoticesLostAndTruncatedFiles(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png", "c.png")
	const save = "--save=embeddings,labels,amg,preview,masks"
	shards := func() {
		mustSucceed(t, w.run(save, "--shard=0/2"))
		mustSucceed(t, w.run(save, "--shard=1/2"))
	}
	for _, damage := range []func(){
		func() { w.remove("out/masks") },
		func() { w.remove("out/amg/b/0.png") },
		func() { w.must(os.Truncate(w.path("out/embeddings/c.png.npy"), 5000)) },
	} {
		shards()
		damage()
		if o, s := merge(t, w.path("out")); o.status != exitCouldNotRun || s.Left == 0 || len(s.Unfinished) == 0 {
			t.Errorf("%+v: %s", s, o.stderr)
		}
	}
	shards()
	if o, s := merge(t, w.path("out")); s.Done != 3 {
		t.Error(o.stderr)
	}
	w.expectSame(w.results("out"), w.fresh(save))
}

func TestWhatIsOutOfDateIsNamedAndPruned(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, "--save=coco,yolo")
	w.prompt(map[string]int{"a.png": 20, "b.png": 10})
	if o := w.expect([3]int{1, 1, 0}, "--save=masks"); o.summary(t).OutOfDate != 3 || !strings.Contains(o.stderr, "coco.json") {
		t.Error(o.stderr)
	}
	w.remove("ph/b.png")
	w.prompt(map[string]int{"a.png": 20})
	if o := w.expect([3]int{1, 0, 0}, "--save=coco,yolo"); o.summary(t).OutOfDate != 3 || strings.Contains(w.read("out/coco.json"), "b.png") {
		t.Error(o.stderr)
	}
	if record := w.journal()["b.png"]; record.Status != "absent" || w.read("out/yolo/labels/b.txt") == "" {
		t.Errorf("%+v", record)
	}
	if s := w.expect([3]int{0, 1, 0}, "--save=coco,yolo", "--prune").summary(t); s.Pruned != 3 || s.OutOfDate != 0 || len(w.journal()) != 1 {
		t.Errorf("%+v", s)
	}
	w.expectSame(w.results("out"), w.fresh("--save=coco,yolo"))

	// An image that takes an absent one's file needs that pruned first.
	w.move("ph/a.png", "ph/a.jpg")
	w.prompt(map[string]int{"a.jpg": 20})
	w.expectRefusal("add --prune", "--save=yolo")
	w.expect([3]int{1, 0, 0}, "--save=yolo", "--prune")
	w.expectSame(w.results("out"), w.fresh("--save=yolo"))
}

func TestTheManifestNamesThePrecisionOfGivenEmbeddings(t *testing.T) {
	w := newWorkspace(t, "a.png")
	mustSucceed(t, runTinyInto(t, w.path("coarse"), w.path("ph"), "--save=embeddings", "--precision=int8"))
	w.expect([3]int{1, 0, 0}, "--embeddings", w.path("coarse"))
	if !strings.Contains(w.read("out/run.json"), `"embeddings-precision": "int8"`) {
		t.Error(w.read("out/run.json"))
	}
	w.expectRefusal("was int8")
}

func TestNothingIsComputedTwice(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, "--save=embeddings,masks")
	w.prompt(map[string]int{"a.png": 21, "b.png": 10})
	for _, save := range []string{"--save=masks", "--save=embeddings,masks"} {
		if o, encodes, decodes := w.stages(save); encodes || !decodes || o.counts(t)[0] == 0 {
			t.Errorf("a changed prompt: %v, %v: %s", encodes, decodes, o.stderr)
		}
		w.prompt(map[string]int{"a.png": 21, "b.png": 13})
	}
	w.run("--save=masks")
	for _, save := range []string{"--save=yolo,amg", "--save=preview", everyKind} {
		if o, encodes, decodes := w.stages(save); encodes || decodes || o.counts(t)[0] != 2 {
			t.Errorf("%s: %v, %v: %s", save, encodes, decodes, o.stderr)
		}
	}
	w.expectSame(w.results("out"), w.fresh(everyKind))

	w = newWorkspace(t, "a.png")
	w.runAutomatic("--save=masks", "--crop-n-layers=1")
	w.runAutomatic(everyKind, "--crop-n-layers=1")
	w.runAutomatic(everyKind, "--crop-n-layers=1", "--out", w.path("direct"))
	if w.expectSame(w.results("out"), w.results("direct")); w.read("out/amg/a/1.png") == "" {
		t.Error("there were too few automatic masks to compare")
	}
}

func TestADefaultExifMattersOnlyToTurnedImages(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0})
	if o, encodes, _ := w.stages("--save=colmap", "--invert"); encodes || o.status != exitDone || !strings.Contains(w.read("out/run.json"), `"exif": "ignore"`) {
		t.Error(o.stderr)
	}
	w.expectRefusal("--invert was true", "--save=colmap")
	w.expect([3]int{0, 1, 0})
	w.expect([3]int{1, 0, 0}, "--save=colmap", "--embeddings", w.path("out"), "--out", w.path("other"))
	w.expectRefusal("--exif was apply", "--exif=ignore")

	var photo bytes.Buffer
	w.must(jpeg.Encode(&photo, parity.Image(t, "testdata/portrait.png"), nil))
	const quarterTurn = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	w.write("ph/turned.jpg", "\xff\xd8"+quarterTurn+photo.String()[2:])
	w.prompt(map[string]int{"a.png": 10, "turned.jpg": 10})
	w.expect([3]int{1, 1, 0})
	w.expectRefusal("turned.jpg is turned", "--save=colmap", "--invert")
	if o := w.expect([3]int{0, 1, 1}, "--save=colmap", "--embeddings", w.path("out"), "--out", w.path("other")); !strings.Contains(o.stderr, "the same --exif") {
		t.Error(o.stderr)
	}
}

func TestResultsThatWouldNestAreRefusedBeforeAnyWork(t *testing.T) {
	for save, names := range map[string][]string{
		"--save=amg":       {"a.png", "a/0.png.png"},
		"--save=amg,masks": {"a.png", "a/metadata.csv/b.png"},
		"--save=masks":     {"a.png", "a.png.json/b.png"},
		"--save=yolo":      {"a.png", "a.jpg"},
	} {
		newWorkspace(t, names...).expectRefusal("rename one of them", save)
	}
	newWorkspace(t, "a.png", "a/b.png", "a/0.png").expect([3]int{3, 0, 0}, "--save=amg")
}

func TestClassNamesAreEscapedForYAML(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [9, 9, 50, 50], "class": "a\u007f\u0092\u0085é\ufffeb"}]}`)
	w.expect([3]int{1, 0, 0}, "--save=yolo")
	if text := w.read("out/yolo/data.yaml"); !strings.Contains(text, `["a\u007f\u0092\u0085é\ufffeb"]`) {
		t.Errorf("%q", text)
	}
}

func TestNamesThatAreNotUTF8StayApart(t *testing.T) {
	w := newWorkspace(t, "a.png")
	for _, name := range []string{"ph/caf\xe9.png", "ph/caf\xe8.png"} {
		if err := os.WriteFile(w.path(name), []byte(w.read("ph/a.png")), 0o666); err != nil {
			t.Skip("this disk takes only Unicode names")
		}
	}
	w.expect([3]int{3, 0, 0}, "--save=coco,yolo")
	w.expect([3]int{0, 3, 0}, "--save=coco,yolo")
	var coco struct {
		Images []struct {
			Name string `json:"file_name"`
		}
	}
	w.must(json.Unmarshal([]byte(w.read("out/coco.json")), &coco))
	if coco.Images[1].Name != "caf%E8.png" || coco.Images[2].Name != "caf%E9.png" || !strings.Contains(w.read("out/masks/caf\xe9.png.json"), "caf%E9.png") {
		t.Errorf("%+v", coco)
	}
}

func TestTheSummaryCountsWhatWasLeftOut(t *testing.T) {
	w := newWorkspace(t, "a.png")
	for _, name := range []string{"b.pgm", "sub/c.JP2", "d.nii.gz", "notes.txt", ".hidden.pgm"} {
		w.write("ph/"+name, "P5")
	}
	for name, sample := range map[string]string{"bands.tif": "tiff-bands/gdal_4band_u16.tif", "big.btf": "bigtiff/d.btf"} {
		w.write("ph/"+name, string(parity.Read(t, "internal/imageio/testdata/samples/"+sample)))
	}
	var animation bytes.Buffer
	frame := image.NewPaletted(image.Rect(0, 0, 9, 9), palette.Plan9)
	w.must(gif.EncodeAll(&animation, &gif.GIF{Image: []*image.Paletted{frame, frame, frame}, Delay: make([]int, 3)}))
	w.write("ph/frames.gif", animation.String())
	for _, want := range [][3]int{{4, 0, 0}, {0, 4, 0}} {
		o := w.expect(want)
		if s := o.summary(t); s.FilesLeftOut != 3 || s.BandsLeftOut != 1 || s.PagesLeftOut != 2 {
			t.Errorf("%+v", s)
		}
		for _, name := range []string{"b.pgm", "bands.tif", "frames.gif"} {
			if !strings.Contains(o.stderr, name) {
				t.Error(o.stderr)
			}
		}
	}
}

func TestCOCOGoesOutOfDateWithTheMaskFilesThatItWasBuiltFrom(t *testing.T) {
	w := newWorkspace(t, "a.png")
	expectOutOfDate := func(want bool, save string) {
		t.Helper()
		if o := w.run(save); strings.Contains(o.stderr, "coco.json") != want {
			t.Fatal(want, o.stderr)
		}
	}
	edit := func() { w.write("out/masks/a.png.json", w.read("out/masks/a.png.json")+" ") }
	w.expect([3]int{1, 0, 0}, "--save=coco")
	w.remove("out/masks")
	expectOutOfDate(false, "--save=labels")
	expectOutOfDate(false, "--save=masks")
	for range 2 {
		edit()
		expectOutOfDate(true, "--save=masks")
		expectOutOfDate(false, "--save=coco")
	}

	// Edited masks that are out of date leave a gap in it, which shows once they are made again.
	w.prompt(map[string]int{"a.png": 20})
	expectOutOfDate(false, "--save=coco")
	w.remove("out/masks")
	expectOutOfDate(true, "--save=masks")
}

func TestABrokenImageMovesWithItsFolder(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, "--save=masks")
	w.write("ph/b.png", "broken")
	w.expect([3]int{0, 1, 1}, "--save=masks")
	w.move("ph", "moved")
	w.images = "moved"
	if o := w.expect([3]int{1, 0, 1}, "--save=colmap"); o.summary(t).OutOfDate != 1 {
		t.Error(o.stderr)
	}
}

// Reproducible archives give every member the same time, and uncompressed images of one size have one length.
func TestAnArchiveThatIsPackedAgainIsRead(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.images = "set.tar"
	for i, step := range []struct{ picture, done int }{{0, 1}, {0, 0}, {1, 1}} {
		var archive bytes.Buffer
		packer, picture := tar.NewWriter(&archive), make([]byte, 50_000)
		copy(picture, smallPicture(t, step.picture))
		w.must(packer.WriteHeader(&tar.Header{Name: "a.png", Size: int64(len(picture))}))
		_, err := packer.Write(picture)
		w.must(err, packer.Close())
		w.write("set.tar", archive.String())
		w.must(os.Chtimes(w.path("set.tar"), time.Time{}, time.Unix(1e9+int64(i), 0)))
		if o := w.runAutomatic("--save=masks"); o.summary(t).Done != step.done || o.status != exitDone {
			t.Error(i, o.stderr)
		}
	}
}
