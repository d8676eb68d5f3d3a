package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestImagesBehindALinkInTheOutputAreNeverTouched(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.link("out/yolo/images", "ph")
	images := w.tree("ph")
	w.expect([3]int{2, 0, 0}, "--save=yolo")
	w.expect([3]int{2, 0, 0}, "--save=yolo", "--overwrite")
	w.expect([3]int{2, 0, 0}, "--save=masks", "--overwrite", "--prune")
	w.link("out/labels", "ph")
	w.expectRefusal("could overwrite --images", "--save=labels", "--overwrite")
	w.expectSame(w.tree("ph"), images)
}

func TestAResultThatHasBecomeAnInputIsSafe(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=labels,yolo")
	w.link("ph/made.png", "out/labels/a.png.png")
	w.prompt(map[string]int{"a.png": 21})
	w.expectRefusal("would overwrite one of the images", "--save=labels")
	w.expectRefusal("would overwrite one of the images", "--save=labels", "--overwrite")
	w.expect([3]int{2, 0, 0}, "--save=masks", "--prune")
	w.expect([3]int{2, 0, 0}, "--save=masks", "--overwrite")
	if w.read("ph/made.png") == "" {
		t.Error("the image is gone")
	}

	// The links that a run made can be the next one's images.
	w = newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=yolo")
	w.images = "out/yolo/images"
	w.expect([3]int{0, 1, 0}, "--save=yolo")
	w.expect([3]int{1, 0, 0}, "--save=yolo", "--overwrite")
	if w.read("out/yolo/images/a.png") != w.read("ph/a.png") {
		t.Error("the link no longer leads to the image")
	}
}

func TestAnUnmountedDiskRemovesNothing(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.write("list.txt", w.path("ph/a.png")+"\n"+w.path("ph/b.png"))
	w.images = "list.txt"
	const save = "--save=embeddings,preview,coco,yolo"
	w.runAutomatic(save)
	before := w.results("out")
	w.move("ph", "unmounted")
	for _, more := range []string{save, "--prune", "--overwrite"} {
		if o := w.runAutomatic(save, more); o.status == exitDone || len(before) != 11 {
			t.Error(len(before), o.stderr)
		}
		w.expectSame(w.results("out"), before)
	}
	w.move("unmounted", "ph")
	if s := w.runAutomatic(save).summary(t); s.Skipped != 2 || s.OutOfDate != 0 {
		t.Errorf("%+v", s)
	}
	w.expectSame(w.results("out"), before)
}

func TestTheSamePixelsKeepTheirResults(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, "--save=embeddings,masks,labels,coco")
	before := w.results("out")
	for _, change := range []func(){
		func() { w.touch("ph/a.png") },
		func() { w.write("ph/a.png", w.read("ph/a.png")+"a comment") },
		func() {
			w.must(os.CopyFS(w.path("copy"), os.DirFS(w.path("ph"))))
			w.images = "copy"
		},
	} {
		change()
		if o := w.expect([3]int{0, 2, 0}, "--save=masks", "--prune"); o.summary(t).OutOfDate != 0 {
			t.Error(o.stderr)
		}
		w.expectSame(w.results("out"), before)
	}
}

func TestAnROIMaskIsKnownByItsContent(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("roi/a.png", smallPicture(t, 1))
	done := func() int { return w.runAutomatic("--roi", w.path("roi")).summary(t).Done }
	first := done()
	w.touch("roi/a.png")
	touched := done()
	w.write("roi/a.png", smallPicture(t, 2))
	if changed := done(); first != 1 || touched != 0 || changed != 1 {
		t.Error(first, touched, changed)
	}
}

func TestAMistypedPromptLosesNothing(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.expect([3]int{2, 0, 0}, "--save=coco,amg")
	before := w.results("out")
	w.prompt(map[string]int{"a.png": 1000, "b.png": 10})
	o := w.expect([3]int{0, 1, 1}, "--save=coco,amg")
	if w.read("out/masks/a.png.json") != before["masks/a.png.json"] || o.summary(t).OutOfDate != 2 || strings.Contains(w.read("out/coco.json"), "a.png") {
		t.Errorf("the masks are not kept, counted and left out: %s", o.stderr)
	}
	if record := w.journal()["a.png"]; record.Saved != nil || !slices.Equal(record.OutOfDate, []string{"amg", "masks"}) {
		t.Errorf("%+v", record)
	}
	w.prompt(map[string]int{"a.png": 10, "b.png": 10})
	w.expect([3]int{0, 2, 0}, "--save=coco,amg")
	w.expectSame(w.results("out"), before)
}

func TestAnotherImagesFolderCannotReplaceResults(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=coco,preview")
	// The same name, size and time do not make the same picture.
	first, second := smallPicture(t, 0), smallPicture(t, 4)
	size := max(len(first), len(second))
	w.write("ph/a.png", first+strings.Repeat("\x00", size-len(first)))
	w.expect([3]int{0, 1, 0}, "--save=coco,preview")
	w.write("val/a.png", second+strings.Repeat("\x00", size-len(second)))
	info, err := os.Stat(w.path("ph/a.png"))
	w.must(err, os.Chtimes(w.path("val/a.png"), info.ModTime(), info.ModTime()))
	w.images = "val"
	w.expectRefusal("made from another picture", "--save=masks", "--prune")

	w.move("val/a.png", "val/b.png")
	w.prompt(map[string]int{"b.png": 10})
	w.expectRefusal("coco.json covers other pictures", "--save=coco")
	before := w.results("out")
	if o := w.expect([3]int{1, 0, 0}, "--save=masks,preview", "--prune"); o.summary(t).OutOfDate != 0 || !strings.Contains(w.read("out/index.html"), "b.png") {
		t.Error(o.stderr)
	}
	if w.read("out/coco.json") != before["coco.json"] || w.read("out/masks/a.png.json") != before["masks/a.png.json"] {
		t.Error("the other folder's results have changed")
	}
}

func TestTheUsersOwnFilesStopTheRun(t *testing.T) {
	for _, name := range []string{
		"index.html", "coco.json", "journal.jsonl", "run.json", "yolo/data.yaml", "yolo/images/b.png",
		"masks/b.png.json", "embeddings/b.png.npy", "amg/b/7.png", "nerfstudio/masks_4/b.png.png",
		"cutouts/b.png/7.png", "cutouts/b.png/objects.csv", "binary/b.png.png", "table.csv",
	} {
		w := newWorkspace(t, "a.png", "b.png")
		w.write("out/"+name, "mine")
		w.expectRefusal(name, everyKind)
		if w.read("out/"+name) != "mine" {
			t.Errorf("%s has changed", name)
		}
		w.expect([3]int{2, 0, 0}, everyKind, "--overwrite")
		w.expectSame(w.results("out"), w.fresh(everyKind))
		if expendable := name == "index.html" || strings.HasSuffix(name, ".npy"); !expendable && w.read("out/.sambatch/kept/"+name) != "mine" {
			t.Errorf("%s was not kept", name)
		}
	}
	w := newWorkspace(t, "a.png")
	w.write("out/masks/a.png.json/notes.txt", "mine")
	w.expectRefusal("is a folder", "--overwrite")
	w.write("out/labels", "mine")
	w.expectRefusal("is a file", "--save=labels", "--overwrite")
}

func TestATraceOrSnapshotNeverTakesAnInputsOrAResultsPlace(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("labels/a.txt", "0 0.5 0.5 0.4 0.4\n")
	w.link("link.json", "p.jsonl")
	before := w.tree(".")
	for _, name := range []string{"p.jsonl", "link.json", "ph/a.png", "out/coco.json", "out/masks/a.png.json", "out/run.json"} {
		w.expectRefusal("name another file", "--trace", w.path(name))
		w.expectRefusal("name another file", "--memory-snapshot", w.path(name))
	}
	w.expectRefusal("name another file", "--prompts", w.path("labels"), "--trace", w.path("labels/a.txt"))
	w.expectSame(w.tree("."), before)
	w.expect([3]int{1, 0, 0}, "--trace", w.path("out/trace.json"), "--memory-snapshot", w.path("ph/memory.html"))
	w.expect([3]int{0, 1, 0}, "--trace", w.path("out/trace.json"), "--memory-snapshot", w.path("ph/memory.html"))
}

func TestEditedFilesAreKeptWithANotice(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.prompt(map[string]int{"a.png": 11, "b.png": 11})
	w.expect([3]int{2, 0, 0}, everyKind)
	labels := w.read("out/yolo/labels/a.txt")
	edits := map[string]string{
		"yolo/data.yaml":    strings.Replace(w.read("out/yolo/data.yaml"), "val: images", "val: ../val", 1),
		"yolo/labels/a.txt": labels[:strings.Index(labels, "\n")+1],
		"yolo/labels/b.txt": "7" + w.read("out/yolo/labels/b.txt")[1:],
		"coco.json":         "{}",
		"labels/a.png.png":  w.read("out/labels/a.png.png") + "more",
		"amg/b/1.png":       "mine",
	}
	for name, text := range edits {
		w.write("out/"+name, text)
	}
	expectKept := func(o outcome) {
		t.Helper()
		for name, text := range edits {
			if w.read("out/"+name) != text || !strings.Contains(o.stderr, name+" was edited") || o.summary(t).Edited != len(edits) {
				t.Fatalf("%s: %s", name, o.stderr)
			}
		}
	}
	expectKept(w.expect([3]int{0, 2, 0}, everyKind))
	w.prompt(map[string]int{"a.png": 20, "b.png": 20})
	expectKept(w.expect([3]int{2, 0, 0}, everyKind, "--prune"))
	if o := w.expect([3]int{0, 2, 0}, everyKind); o.summary(t).OutOfDate != 6 {
		t.Error(o.stderr)
	}

	w.expect([3]int{2, 0, 0}, everyKind, "--overwrite")
	w.expectSame(w.results("out"), w.fresh(everyKind))
	w.expectSame(w.tree("out/.sambatch/kept"), edits)
}

// Labelling tools often end a file without a line end, which is also how a truncated one looks.
func TestShorterLabelsWithoutALineEndAreAnEdit(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=masks,yolo")
	const mine = "0 0.100000 0.100000 0.500000 0.100000 0.500000 0.500000"
	w.write("out/yolo/labels/a.txt", mine)
	w.run("--save=masks,yolo")
	if o := w.expect([3]int{0, 1, 0}, "--save=masks,yolo"); w.read("out/yolo/labels/a.txt") != mine || o.summary(t).Edited != 1 {
		t.Error(o.stderr)
	}
}

func TestAnEditedMaskFileReachesWhatIsBuiltFromIt(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.prompt(map[string]int{"a.png": 11})
	w.expect([3]int{1, 0, 0}, "--save=masks")
	text := w.read("out/masks/a.png.json")
	head, _, _ := strings.Cut(text, `{"id":1`)
	_, tail, _ := strings.Cut(text, `{"id":2`)
	w.write("out/masks/a.png.json", head+`{"id":2`+tail)
	w.expect([3]int{1, 0, 0}, "--save=coco,yolo")
	if labels, coco := w.read("out/yolo/labels/a.txt"), w.read("out/coco.json"); strings.Count(labels, "\n") != 1 || labels[0] != '1' ||
		strings.Count(coco, `"segmentation"`) != 1 || !strings.Contains(coco, `"category_id":2`) {
		t.Errorf("%.40s, %s", labels, coco)
	}
	w.write("out/masks/a.png.json", text+"not JSON")
	if o := w.expect([3]int{1, 0, 0}, "--save=coco,labels"); !strings.Contains(o.stderr, "left out of coco.json") || w.read("out/masks/a.png.json") != text+"not JSON" {
		t.Error(o.stderr)
	}
}

func TestResultsBesideTheImagesHideNoneOfThem(t *testing.T) {
	w := newWorkspace(t, "a.png", "labels/b.png", "preview/c.png", "amg/d.png")
	args := []string{"--out", w.path("ph"), everyKind}
	images := w.tree("ph")
	w.expect([3]int{4, 0, 0}, args...)
	w.expect([3]int{0, 4, 0}, args...)
	w.expect([3]int{4, 0, 0}, append(args, "--overwrite")...)
	now := w.tree("ph")
	maps.DeleteFunc(now, func(name, _ string) bool { return images[name] == "" })
	w.expectSame(now, images)
}

func TestOverwriteKeepsAnEditThatLooksTruncated(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=yolo")
	const mine = "0 0.100000 0.100000 0.500000 0.100000 0.500000 0.500000"
	w.write("out/yolo/labels/a.txt", mine)
	w.expect([3]int{1, 0, 0}, "--save=yolo", "--overwrite")
	w.expectSame(w.tree("out/.sambatch/kept"), map[string]string{"yolo/labels/a.txt": mine})
}

func TestALostJournalDoesNotCostTheUserTheirOwnArrays(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=masks")
	w.remove("out/journal.jsonl")
	w.write("out/embeddings/a.png.npy", "mine")
	w.expect([3]int{1, 0, 0}, "--save=masks,embeddings")
	w.expectSame(w.tree("out/.sambatch/kept"), map[string]string{"embeddings/a.png.npy": "mine"})
}

func TestOnePipedListLeavesAnothersResults(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	pipe := func(image string, args ...string) outcome {
		command := process(t, tinyArguments(w.path("out"), "-", automatic("2", append(args, "--json", "--prune")...)...)...)
		var stderr strings.Builder
		command.Dir, command.Stdin, command.Stderr = w.path("ph"), strings.NewReader(image), &stderr
		stdout, _ := command.Output() // the summary tells of a failure
		return outcome{stdout: string(stdout), stderr: stderr.String()}
	}
	pipe("a.png", "--save=coco").summary(t)
	if o := pipe("b.png", "--save=masks"); o.summary(t).Pruned+o.summary(t).OutOfDate > 0 || len(w.results("out")) != 3 {
		t.Error(o.stderr)
	}
	if o := pipe("b.png", "--save=coco"); !strings.Contains(o.stderr, "not images such as a.png") {
		t.Error(o.stderr)
	}
	w.remove("ph/a.png")
	if o := pipe("b.png", "--save=coco"); o.summary(t).Pruned != 1 {
		t.Error(o.stderr)
	}
}

func TestARefusalNamesItsTrueCause(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0})
	w.expectRefusal("leave out that flag", "--embeddings", w.path("out"))
	w.remove("out/run.json")
	w.expectRefusal("run.json is missing")
}
