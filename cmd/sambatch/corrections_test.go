package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/review"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

func openReview(t *testing.T, out string) *review.Folder {
	t.Helper()
	f, err := review.Open(t.Context(), out)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (w *workspace) review() *review.Folder { return openReview(w.T, w.path("out")) }

func (w *workspace) correct(changes ...review.Change) {
	w.Helper()
	f := w.review()
	for _, change := range changes {
		_, err := f.Save(change)
		w.must(err)
	}
}

// square is a mask of a workspace's picture that no model would give.
func square(corner, side int) *sambatch.Mask {
	var spans []mask.Span
	for x := range side {
		spans = append(spans, mask.Span{X: corner + x, Top: corner, Bottom: corner + side})
	}
	return &sambatch.Mask{Width: 96, Height: 80, Counts: mask.FromSpans(image.Pt(96, 80), spans).Counts, PredictedIoU: 1, StabilityScore: 1}
}

// threeChanges leave a.png with a dog of 25 pixels as object 2, and a cat of 9 as object 3.
var threeChanges = []review.Change{
	{Image: "a.png", Action: review.Delete, ID: 1},
	{Image: "a.png", Action: review.Replace, ID: 2, Mask: square(10, 5), Prompt: &sambatch.Prompt{Points: []sambatch.Point{{X: 12, Y: 12}}}},
	{Image: "a.png", Action: review.Add, Mask: square(40, 3), Class: "cat"},
}

// reviewedWorkspace has a cat and a dog in a.png, and a cat in b.png.
func reviewedWorkspace(t *testing.T, args ...string) *workspace {
	w := newWorkspace(t, "a.png", "b.png")
	w.prompt(map[string]int{"a.png": 11, "b.png": 10})
	w.expect([3]int{2, 0, 0}, args...)
	return w
}

// annotations gives some fields of a mask file's or a COCO file's objects.
func annotations(t *testing.T, text string, keys ...string) string {
	t.Helper()
	var file struct{ Annotations []map[string]json.RawMessage }
	if json.Unmarshal([]byte(text), &file) != nil && json.Unmarshal([]byte(text), &file.Annotations) != nil {
		t.Fatalf("%q has no annotations", text)
	}
	var objects []string
	for _, a := range file.Annotations {
		var values []string
		for _, key := range keys {
			values = append(values, strings.Trim(string(a[key]), `"`))
		}
		objects = append(objects, strings.Join(values, " "))
	}
	return strings.Join(objects, ", ")
}

func (w *workspace) expectStart(name, want string, keys ...string) {
	w.Helper()
	if got := annotations(w.T, w.read("out/"+name), keys...); !strings.HasPrefix(got, want) {
		w.Errorf("%s has %q, and not %q", name, got, want)
	}
}

func (w *workspace) expectParts(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("there is no %q in %s", part, text)
		}
	}
}

func withoutCorrections(files map[string]string) map[string]string {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "corrections/") })
	return files
}

func TestCorrectionsReachEveryKindWithoutTheModelAndCanBeUndone(t *testing.T) {
	w := reviewedWorkspace(t, everyKind)
	before, prompts, f := w.results("out"), w.read("p.jsonl"), w.review()
	w.correct(review.Change{Image: "b.png", Action: review.Accept, ID: 1})
	w.expect([3]int{0, 2, 0}, everyKind)
	w.expectParts(w.read("out/run.json"), `"format_version": 2`)

	w.correct(append(threeChanges, review.Change{Image: "b.png", Action: review.SetClass, ID: 1, Class: "dog"})...)
	w.must(f.Refresh(t.Context()))
	pending := f.Summary().Pending
	o, encodes, decodes := w.stages(everyKind)
	if encodes || decodes || pending != 2 || f.Summary().Pending != 0 || o.summary(t).Applied != 4 {
		t.Errorf("the model ran (%v, %v), or %d were pending: %s", encodes, decodes, pending, o.stderr)
	}
	after := w.results("out")
	for name, text := range before {
		isOfMasks := strings.Contains(name, "/a.") || strings.Contains(name, "/a/") || !strings.Contains(name, "/")
		isInput := strings.HasPrefix(name, "embeddings/") || strings.HasPrefix(name, "yolo/images/")
		if isOfMasks && !isInput && after[name] == text {
			t.Errorf("%s has not changed", name)
		}
	}
	w.expectStart("masks/a.png.json", "2 dog 25, 3 cat 9", "id", "class", "area")
	w.expectStart("coco.json", "1 2 25, 2 1 9, 3 2 ", "id", "category_id", "area")
	w.expectParts("\n"+after["yolo/labels/a.txt"]+after["yolo/labels/b.txt"], "\n1 0.104167 0.125000", "\n0 0.416667 0.500000")
	w.expectParts(after["table.csv"], "\na.png,,2,dog,,1,1,25,", "\na.png,,3,cat,,1,1,9,", "\nb.png,,1,dog,")
	w.expectParts(after["cutouts/a.png/objects.csv"], "\n1.png,2,dog,,25,", "\n2.png,3,cat,,9,")
	w.expectParts(after["geojson/a.png.geojson"], `"id":3,"class":"cat"`)
	w.expectParts(w.read("out/run.json")+o.stderr, `"format_version": 3`, "applied: 4 corrections")
	labels, err := png.Decode(strings.NewReader(after["labels/a.png.png"]))
	w.must(err)
	if id, _, _, _ := labels.At(41, 41).RGBA(); id != 3 || after["yolo/labels/b.txt"][0] != '1' {
		t.Errorf("the added object has the label %d, and b.txt has %.9q", id, after["yolo/labels/b.txt"])
	}
	w.expectJournalToAgree()

	if s := w.expect([3]int{0, 2, 0}, everyKind, "--prune").summary(t); s.Applied != 4 || s.OutOfDate+s.Pruned > 0 {
		t.Errorf("a rerun gives %+v", s)
	}
	w.expectParts(w.read("out/run.json"), `"format_version": 3`)
	w.expect([3]int{2, 0, 0}, everyKind, "--overwrite")
	w.expectSame(w.results("out"), after)

	for _, name := range []string{"a.png", "a.png", "a.png", "b.png"} {
		_, err := f.Undo(name, "")
		w.must(err)
	}
	if _, _, decodes := w.stages(everyKind); decodes || w.read("p.jsonl") != prompts || len(w.tree("out/corrections")) != 9 {
		t.Error("undoing took the model, or changed the prompts, or removed a file")
	}
	w.expectSame(withoutCorrections(w.results("out")), before)
}

func TestCorrectionsFollowTheirObjectsOrAreSetAside(t *testing.T) {
	w := reviewedWorkspace(t, "--save=masks")
	w.correct(threeChanges...)
	prompt := func(objects ...string) {
		w.write("p.jsonl", `{"image": "a.png", "prompts": [`+strings.Join(objects, ",")+"]}\n")
	}
	cat, dog := `{"box": [11, 8, 61, 70], "class": "cat"}`, `{"box": [40, 30, 90, 75], "class": "dog"}`
	cleanUp := []string{"--save=masks", "--overwrite", "--min-mask-region-area=100", "--grow=2", "--no-overlap"}

	prompt(dog, cat, `{"box": [1, 1, 30, 30], "class": "cow"}`)
	w.run(cleanUp...)
	w.expectStart("masks/a.png.json", "1 dog, 3 cow, 4 cat", "id", "class")
	w.expectParts(annotations(t, w.read("out/masks/a.png.json"), "id", "area"), "1 25, ", ", 4 9")

	prompt(cat, strings.Replace(dog, "90", "91", 1))
	o := w.run(cleanUp...)
	if s := o.summary(t); s.Applied != 2 || s.SetAside != 1 || strings.Contains(w.read("out/masks/a.png.json"), `"area":25,`) {
		t.Errorf("a changed prompt gives %+v", s)
	}
	w.expectParts(o.stderr, "corrections/a.png/000002-", "prompt or mask has changed", "set aside: 1 correction")

	w.write("ph/a.png", smallPicture(t, 5))
	w.write("out/corrections/a.png/notes.txt", "mine")
	w.expectParts(w.run(cleanUp...).stderr, "the picture has changed", "notes.txt is set aside", "set aside: 4 corrections")
	w.expectStart("masks/a.png.json", "1 cat, 2 dog", "id", "class")
	if _, total := w.review().Problems(0, 9); total != 4 {
		t.Errorf("the review lists %d problems", total)
	}

	w.write("ph/a.png", smallPicture(t, 0))
	prompt(cat, dog)
	w.run(cleanUp...)
	w.expectStart("masks/a.png.json", "2 dog 25, 3 cat 9", "id", "class", "area")
}

func TestCorrectionsKeepTheIDsOfCOCOPrompts(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png", "7.png")
	objects := `{"id": 70, "image_id": 5, "category_id": 0, "bbox": [11, 8, 50, 62], "score": 0.5},
		{"id": 40, "image_id": 5, "category_id": 9, "bbox": [40, 30, 50, 45], "score": 0.5}`
	w.write("set.json", `{"images": [{"id": 5, "file_name": "a.png"}, {"id": 6, "file_name": "b.png"}],
		"categories": [{"id": 9, "name": "dog"}, {"id": 0, "name": "cat"}], "annotations": [`+objects+"]}")
	w.write("list.json", "["+strings.ReplaceAll(objects, `"image_id": 5`, `"image_id": "a"`)+"]")
	run := func(prompts string) {
		o := sambatchWith(t, tinyArguments(w.path("out"), w.path("ph"), "--save=coco", "--overwrite", "--prompts", w.path(prompts))...)
		if o.status != exitDone {
			t.Fatal(o.stderr)
		}
	}
	run("set.json")
	w.correct(threeChanges...)
	w.correct(
		review.Change{Image: "a.png", Action: review.SetClass, ID: 2, Class: "cat"},
		review.Change{Image: "b.png", Action: review.Add, Mask: square(1, 2), Class: "dog"},
		review.Change{Image: "7.png", Action: review.Add, Mask: square(1, 1), Class: "dog"},
	)
	run("set.json")
	keys := []string{"id", "image_id", "category_id", "area"}
	w.expectParts(annotations(t, w.read("out/coco.json"), keys...), " 9 1, 40 5 0 25, 72 5 0 9, 73 6 9 4")
	w.expectParts(annotations(t, w.read("out/coco/annotations/instances_default.json"), keys...), " 10 1, 40 5 1 25, 72 5 1 9, 73 6 10 4")
	unlisted := strings.Fields(annotations(t, w.read("out/coco.json"), keys...))[1]
	w.expectParts(w.read("out/coco.json"), `{"file_name":"7.png","height":80,"id":`+unlisted)

	w.remove("out")
	run("list.json")
	w.correct(threeChanges[0], threeChanges[1],
		review.Change{Image: "a.png", Action: review.Add, Mask: square(40, 3), Class: "0"},
		review.Change{Image: "7.png", Action: review.Add, Mask: square(1, 1), Class: "9"},
	)
	run("list.json")
	for _, name := range []string{"coco.json", "coco/segm_results.json"} {
		w.expectStart(name, "7 9 1 1, a 9 25 0.5, a 0 9 1", "image_id", "category_id", "area", "score")
	}
}

func TestMergeWaitsForTheShardsToApplyCorrections(t *testing.T) {
	const kinds = "--save=coco,yolo,table"
	w := reviewedWorkspace(t, kinds)
	runShards := func() {
		w.run(kinds, "--shard=0/2")
		w.run(kinds, "--shard=1/2")
	}
	runShards()
	w.correct(threeChanges...)
	o, s := merge(t, w.path("out"))
	if o.status == exitDone || len(s.Unfinished) != 1 {
		t.Errorf("%+v: %s", s, o.stderr)
	}
	w.expectParts(o.stderr, "new corrections wait for 1 image")
	runShards()
	if o, s = merge(t, w.path("out")); o.status != exitDone || s.Applied != 3 {
		t.Errorf("%+v: %s", s, o.stderr)
	}
	w.expectParts(w.read("out/run.json"), `"format_version": 3`)
	merged := w.results("out")
	w.run(kinds, "--overwrite")
	w.expectSame(merged, w.results("out"))
	w.expectStart("coco.json", "25, 9, ", "area")
}

func TestAnEditedMaskFileKeepsItsCorrectionsAndTakesNoMore(t *testing.T) {
	w := reviewedWorkspace(t, "--save=masks")
	w.correct(threeChanges...)
	w.run("--save=masks")
	w.correct(review.Change{Image: "a.png", Action: review.Delete, ID: 3})
	edited := w.read("out/masks/a.png.json") + "\n"
	w.write("out/masks/a.png.json", edited)
	o := w.run("--save=coco,yolo")
	if s := o.summary(t); s.Applied != 3 || s.SetAside != 1 || w.read("out/masks/a.png.json") != edited {
		t.Errorf("%+v: %s", s, o.stderr)
	}
	w.expectParts(o.stderr+w.read("out/yolo/labels/a.txt"), "delete that file", "\n0 0.416667 0.500000")
	w.remove("out/masks/a.png.json")
	if s := w.run("--save=coco,yolo").summary(t); s.Applied != 4 || strings.Count(w.read("out/yolo/labels/a.txt"), "\n") != 1 {
		t.Errorf("without the edit there is %+v", s)
	}
}

func TestReleasedFoldersTakeCorrections(t *testing.T) {
	for _, version := range []string{"v1", "v2", "v3"} {
		out, images := storedRun(t, parity.Path("testdata/released/"+version), "whole")
		before, f := filesIn(t, out), openReview(t, out)
		if _, err := f.Save(review.Change{Image: "a.png", Action: review.Delete, ID: 1}); err != nil {
			t.Fatal(err)
		}
		o := runTinyInto(t, out, images, automatic("2", "--save=embeddings,masks,preview,coco", "--json")...)
		count := func(files map[string]string) int { return strings.Count(files["coco.json"], `"segmentation"`) }
		if o.counts(t) != [3]int{1, 1, 1} || count(o.files) != count(before)-1 || o.summary(t).SetAside > 0 {
			t.Errorf("%s: %s", version, o.stderr)
		}
		if source, err := f.Source("a.png"); err != nil || filepath.Base(source.Path) != "a.png" || source.InArchive {
			t.Errorf("%s: %+v, %v", version, source, err)
		}
	}
}

func TestTheReviewFindsAnArchivesMemberAndSkippedPrompts(t *testing.T) {
	w := &workspace{T: t, root: t.TempDir(), images: "ph"}
	var archive bytes.Buffer
	members := tar.NewWriter(&archive)
	for i, name := range []string{"a.png", "more/a.png"} {
		w.must(members.WriteHeader(&tar.Header{Name: name, Size: int64(len(smallPicture(t, i))), Mode: 0o666}))
		_, err := members.Write([]byte(smallPicture(t, i)))
		w.must(err)
	}
	w.must(members.Close())
	w.write("ph/sets/one.tar", archive.String())
	w.prompt(map[string]int{"sets/one.tar/more/a.png": 10, "=absent.png": 10})
	w.run("--save=masks")
	f := w.review()
	source, err := f.Source("sets/one.tar/more/a.png")
	w.must(err)
	if input, err := source.Input(imageio.Reader{}); err != nil || string(input.Data) != smallPicture(t, 1) {
		t.Errorf("it read %d bytes: %v", len(input.Data), err)
	}
	if problems, _ := f.Problems(0, 9); len(problems) != 1 || problems[0].Image != "=absent.png" || problems[0].Line != 1 {
		t.Errorf("%+v", problems)
	}
}

func TestReviewersAndRunsShareAFolder(t *testing.T) {
	const kinds = "--save=coco,yolo"
	w := reviewedWorkspace(t, kinds)
	const each = 30
	var reviewers sync.WaitGroup
	for range 2 {
		f := w.review()
		reviewers.Go(func() {
			for saved := 0; saved < each && !t.Failed(); time.Sleep(time.Millisecond) {
				// An image is refused while --overwrite has removed its masks.
				if _, err := f.Save(review.Change{Image: "b.png", Action: review.Add, Mask: square(1, 1)}); err == nil {
					saved++
				}
			}
		})
	}
	for _, flag := range []string{"--prune", "--overwrite", "--prune"} {
		if o := w.run(kinds, flag); o.status != exitDone {
			t.Error(o.stderr)
		}
	}
	reviewers.Wait()
	const count = 2 * each
	if s := w.run(kinds).summary(t); s.Applied != count || strings.Count(w.read("out/yolo/labels/b.txt"), "\n") != count+1 {
		t.Errorf("%d were saved: %+v", count, s)
	}
	w.expectJournalToAgree()
}

func TestAKillWhileCorrectionsAreAppliedLosesNothing(t *testing.T) {
	parity.OnlyInCI(t)
	const kinds = "--save=coco,yolo"
	w := reviewedWorkspace(t, kinds)
	uncorrected := w.results("out")
	w.correct(threeChanges...)
	w.must(os.CopyFS(w.path("start"), os.DirFS(w.path("out"))))
	w.run(kinds)
	corrected := w.results("out")
	for step := 1; ; step++ {
		w.remove("out")
		w.must(os.CopyFS(w.path("out"), os.DirFS(w.path("start"))))
		if !w.kill(step, kinds) {
			if step < 15 {
				t.Errorf("the run had only %d steps", step)
			}
			return
		}
		isCorrected := w.read("out/masks/a.png.json") != uncorrected["masks/a.png.json"]
		if isCorrected && !strings.Contains(w.read("out/run.json"), `"format_version": 3`) {
			t.Fatalf("step %d leaves corrected results that earlier releases would take", step)
		}
		states := w.review().Masks(review.Query{Name: "a.png"}).Entries
		if slices.ContainsFunc(states, func(e review.Entry) bool { return e.State == review.Unreviewed }) {
			t.Fatalf("after step %d the review has %+v", step, states)
		}
		o := w.run(kinds)
		if o.summary(t).Applied != 3 {
			t.Fatalf("after step %d: %s", step, o.stderr)
		}
		w.expectSame(w.results("out"), corrected)
	}
}
