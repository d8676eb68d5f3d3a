package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

var scenes = parity.Path("examples/tiny/scenes")

type outcome struct {
	status         int
	stdout, stderr string
	files          map[string]string
}

func sambatchWith(t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := execute(t.Context(), args, &stdout, &stderr)
	return outcome{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

func runTiny(t *testing.T, images string, args ...string) outcome {
	return runTinyInto(t, t.TempDir(), images, args...)
}

func tinyArguments(out, images string, args ...string) []string {
	return append([]string{"run", "--device", "cpu", "--model", parity.TinyModel(), "--images", images, "--out", out}, args...)
}

func runTinyInto(t *testing.T, out, images string, args ...string) outcome {
	o := sambatchWith(t, tinyArguments(out, images, args...)...)
	o.files = filesIn(t, out)
	return o
}

var bookkeeping = regexp.MustCompile(`^\.sambatch/(lock|preview|ledger|catalog|review)`)

func filesIn(t *testing.T, out string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(out), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !bookkeeping.MatchString(name) {
			data, readErr := os.ReadFile(filepath.Join(out, name))
			files[name], err = string(data), readErr
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func folderOf(t *testing.T, files map[string][]byte) string {
	root := t.TempDir()
	for name, data := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func automatic(pointsPerSide string, more ...string) []string {
	return append([]string{"--points-per-side", pointsPerSide, "--pred-iou-thresh", "0.5", "--stability-score-thresh", "0.5"}, more...)
}

func storedMasks(t *testing.T, text string) (masks []mask.RLE) {
	var file struct {
		Image       struct{ Width, Height int }
		Annotations []struct {
			Segmentation struct {
				Size   [2]int
				Counts string
			}
			Area int64
		}
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	for _, a := range file.Annotations {
		m, ok := mask.Parse(a.Segmentation.Counts, file.Image.Width, file.Image.Height)
		if !ok || a.Area != m.Area() || a.Segmentation.Size != [2]int{m.Height, m.Width} {
			t.Fatalf("the annotation contradicts itself: %+v", a)
		}
		masks = append(masks, m)
	}
	return masks
}

func TestRunWritesMetasResultsAndSurvivesABadImage(t *testing.T) {
	const hostile, want = `<img src=x onerror="y">.png`, 4
	portrait := parity.Read(t, "testdata/portrait.png")
	images := folderOf(t, map[string][]byte{"a/b.png": portrait, hostile: portrait, "<b>cut.png": portrait[:5000]})
	o := runTiny(t, images, automatic("8", "--batch", "16", "--json")...)

	var summary runSummary
	if err := json.Unmarshal([]byte(o.stdout), &summary); err != nil || o.status != exitSomeFailed {
		t.Fatalf("status %d, %v: %s", o.status, err, o.stderr)
	}
	if summary.Done != 2 || summary.Failed != 1 || summary.Batch != 16 || summary.PlannedBytes == 0 || !strings.Contains(o.stderr, "failed: <b>cut.png: ") {
		t.Errorf("%+v: %s", summary, o.stderr)
	}
	parity.CheckEmbedding(t, parity.Floats([]byte(o.files["embeddings/a/b.png.npy"])), "tiny", "portrait.png", 1, 1e-4)
	masks := storedMasks(t, o.files["masks/a/b.png.json"])
	for i, theirs := range parity.TinyAnswers(t)[want].Automatic {
		if iou := parity.IoU(t, masks[i], theirs.Segmentation.Counts); !(iou >= 0.999) {
			t.Errorf("mask %d has IoU %g", i, iou)
		}
	}
	page := o.files["index.html"]
	if strings.Contains(page, "<img src=x") || strings.Contains(page, "<b>cut") || !strings.Contains(page, "&lt;b&gt;cut.png") || strings.Count(page, "data:image/") != 4 {
		t.Error("the preview does not show two images and a failure, with their names as text")
	}
	if len(o.files) != 7 || !strings.Contains(o.files["run.json"], `"format_version": 2`) {
		t.Errorf("there are %d files, and run.json is %s", len(o.files), o.files["run.json"])
	}
}

func TestFilesDoNotDependOnBatchOrThreads(t *testing.T) {
	want := runTiny(t, scenes, automatic("3", "--batch", "1")...)
	for batch, threads := range map[string]string{"3": "96", "16": "2"} {
		got := runTiny(t, scenes, automatic("3", "--batch", batch, "--threads", threads)...)
		if len(got.files) != 9 || !reflect.DeepEqual(got.files, want.files) {
			t.Errorf("batch %s differs: %s", batch, got.stderr)
		}
	}
}

func TestPromptFile(t *testing.T) {
	files := folderOf(t, map[string][]byte{
		"good":  []byte(`{"image": "scene0001.png", "prompts": [{"points": [[40, 60]]}, {"box": [0, 0, 50, 80]}]}`),
		"stray": []byte(`{"image": "other.png", "prompts": []}`),
	})
	o := runTiny(t, scenes, "--prompts", filepath.Join(files, "good"), "--multimask", "--save", "masks")
	if len(storedMasks(t, o.files["masks/scene0001.png.json"])) != 6 || len(storedMasks(t, o.files["masks/scene0000.png.json"])) != 0 || len(o.files) != 5 {
		t.Errorf("%+v", o)
	}
	if o = runTiny(t, scenes, "--prompts", filepath.Join(files, "stray")); o.status != exitCouldNotRun || !strings.Contains(o.stderr, `"other.png"`) {
		t.Errorf("%+v", o)
	}
}

func TestExitStatusAndMessage(t *testing.T) {
	for _, c := range []struct {
		status int
		says   string
		args   []string
	}{
		{exitUsage, "unknown flag", []string{"--fast"}},
		{exitUsage, "whole number", []string{"--batch", "0"}},
		{exitUsage, "embeddings,masks", []string{"--save", "all"}},
		{exitUsage, "0 to 1", []string{"--pred-iou-thresh", "NaN"}},
		{exitUsage, "fused", []string{"--attention", "flash"}},
		{exitUsage, "0 to N-1", []string{"--shard", "4/4"}},
		{exitUsage, "others' results", []string{"--shard", "0/4", "--overwrite"}},
		{exitUsage, "needs --prompts", []string{"--multimask"}},
		{exitCouldNotRun, "no images", []string{"--images", t.TempDir()}},
		{exitCouldNotRun, "absent", []string{"--images", "absent"}},
		{exitCouldNotRun, "absent.pth", []string{"--model", "absent.pth"}},
		{exitCouldNotRun, "--out", []string{"--out", "main.go"}},
	} {
		if o := runTiny(t, scenes, c.args...); o.status != c.status || !strings.Contains(o.stderr, c.says) || o.stdout != "" || len(o.files) > 0 {
			t.Errorf("%v: %+v", c.args, o)
		}
	}
}
