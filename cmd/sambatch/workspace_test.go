package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/disintegration/imaging"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

const everyKind = "--save=embeddings,masks,preview,coco,yolo,amg,labels,colmap,nerfstudio,cutouts,binary,geojson,labeltiff,table"

// workspace is a user's working folder: images in ph/, prompts in p.jsonl and results in out/.
type workspace struct {
	*testing.T
	root, images string
}

// newWorkspace has a box for each image.
func newWorkspace(t *testing.T, names ...string) *workspace {
	w := &workspace{T: t, root: t.TempDir(), images: "ph"}
	boxes := map[string]int{}
	for i, name := range names {
		w.write("ph/"+name, smallPicture(t, i))
		boxes[name] = 10
	}
	w.prompt(boxes)
	return w
}

// smallPicture gives another 96 x 80 pixels for each number.
func smallPicture(t *testing.T, number int) string {
	scene := parity.Image(t, fmt.Sprintf("examples/tiny/scenes/scene%04d.png", number%3))
	var file bytes.Buffer
	if err := png.Encode(&file, imaging.Resize(imaging.Crop(scene, image.Rect(number, 0, 300, 300)), 96, 80, imaging.Box)); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// prompt gives each image a box from the given corner, and one more box if that is odd.
func (w *workspace) prompt(corners map[string]int) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(corners)) {
		more := strings.Repeat(`, {"box": [40, 30, 90, 75], "class": "dog"}`, corners[name]%2)
		fmt.Fprintf(&text, `{"image": %q, "prompts": [{"box": [%d, 8, %d, 70], "class": "cat"}%s]}`+"\n", name, corners[name], corners[name]+50, more)
	}
	w.write("p.jsonl", text.String())
}

func (w *workspace) path(name string) string { return filepath.Join(w.root, name) }

func (w *workspace) must(errs ...error) {
	w.Helper()
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) write(name, text string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o777), os.WriteFile(w.path(name), []byte(text), 0o666))
}

// read gives "" for a file that is not there.
func (w *workspace) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *workspace) link(name, target string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o777))
	if err := os.Symlink(w.path(target), w.path(name)); err != nil {
		w.Skip("this disk has no links: ", err)
	}
}

func (w *workspace) move(from, to string) { w.must(os.Rename(w.path(from), w.path(to))) }
func (w *workspace) remove(name string)   { w.must(os.RemoveAll(w.path(name))) }

func (w *workspace) touch(name string) {
	info, err := os.Stat(w.path(name))
	w.must(err)
	w.must(os.Chtimes(w.path(name), time.Time{}, info.ModTime().Add(time.Hour)))
}

// tree returns the files under a folder, and for a link where it leads.
func (w *workspace) tree(name string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(w.path(name)), ".", func(file string, entry fs.DirEntry, err error) error {
		if target, linkErr := os.Readlink(w.path(name + "/" + file)); linkErr == nil {
			files[file] = "-> " + target
		} else if err == nil && entry.Type().IsRegular() {
			files[file] = w.read(name + "/" + file)
		}
		return nil
	})
	return files
}

// results returns an output folder's files, less its bookkeeping.
func (w *workspace) results(out string) map[string]string {
	files := w.tree(out)
	maps.DeleteFunc(files, func(name, _ string) bool {
		return strings.HasPrefix(name, ".sambatch/") || name == "run.json" || name == "journal.jsonl"
	})
	return files
}

func (w *workspace) arguments(args ...string) []string {
	return tinyArguments(w.path("out"), w.path(w.images), append([]string{"--json", "--prompts", w.path("p.jsonl")}, args...)...)
}

func (w *workspace) run(args ...string) outcome { return sambatchWith(w.T, w.arguments(args...)...) }

// runAutomatic runs without prompts.
func (w *workspace) runAutomatic(args ...string) outcome {
	return sambatchWith(w.T, tinyArguments(w.path("out"), w.path(w.images), automatic("2", append(args, "--json")...)...)...)
}

// expect checks the counts of images that are done, were done earlier, and failed.
func (w *workspace) expect(want [3]int, args ...string) outcome {
	w.Helper()
	o := w.run(args...)
	if o.counts(w.T) != want {
		w.Fatalf("%v, and not %v: %s", o.counts(w.T), want, o.stderr)
	}
	return o
}

// expectRefusal also checks that no result has changed.
func (w *workspace) expectRefusal(says string, args ...string) {
	w.Helper()
	before := w.results("out")
	if o := w.run(args...); o.status != exitCouldNotRun || !strings.Contains(o.stderr, says) {
		w.Fatalf("status %d, and no %q: %s", o.status, says, o.stderr)
	}
	w.expectSame(w.results("out"), before)
}

// kill reports whether the run got as far as the step. See killAtStep.
func (w *workspace) kill(step any, args ...string) (killed bool) {
	command := process(w.T, w.arguments(args...)...)
	command.Env = append(command.Env, fmt.Sprint("KILL_AT_STEP=", step))
	stdout, _ := command.Output()
	return len(stdout) == 0 && (!command.ProcessState.Exited() || command.ProcessState.ExitCode() == 1 && os.PathSeparator == '\\')
}

// fresh returns the results of a run in a new folder.
func (w *workspace) fresh(args ...string) map[string]string {
	w.Helper()
	defer w.remove("fresh")
	w.run(append(args, "--out", w.path("fresh"))...).summary(w.T)
	return w.results("fresh")
}

func (w *workspace) expectSame(got, want map[string]string) {
	w.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for name := range all {
		ours, isThere := got[name]
		if theirs, isWanted := want[name]; ours != theirs || isThere != isWanted {
			w.Errorf("%s (there: %v, wanted: %v) has %d bytes, %.80q, and not %d, %.80q", name, isThere, isWanted, len(ours), ours, len(theirs), theirs)
		}
	}
	if w.Failed() {
		w.FailNow()
	}
}

// stages runs with a trace, and says whether the encoder and the decoder ran.
func (w *workspace) stages(args ...string) (o outcome, encodes, decodes bool) {
	o = w.run(append(args, "--trace", w.path("trace.json"))...)
	trace := w.read("trace.json")
	return o, strings.Contains(trace, `"encoder"`) || strings.Contains(trace, "image_encoder"), strings.Contains(trace, "decoder")
}

// journal returns the last record of each image, in the folder's journal and its shards'.
func (w *workspace) journal() map[string]folder.Record {
	text, records := w.read("out/journal.jsonl"), map[string]folder.Record{}
	for name, own := range w.tree("out/.sambatch/shards") {
		if strings.HasSuffix(name, ".jsonl") {
			text += own
		}
	}
	for line := range strings.Lines(text) {
		var record folder.Record
		w.must(json.Unmarshal([]byte(line), &record))
		records[record.Image] = record
	}
	return records
}

// expectJournalToAgree checks that each kind that is called saved has the files that were written for it.
func (w *workspace) expectJournalToAgree() {
	w.Helper()
	for name, record := range w.journal() {
		for _, kind := range record.Saved {
			stamps := record.Results[kind].Files
			for i, file := range output.Named(kind).FileNames(name, len(stamps)) {
				if !stamps[i].Edited && folder.Digest([]byte(w.read("out/"+file))) != stamps[i].Digest {
					w.Fatalf("the journal has %s as saved, and %s is not what was written", kind, file)
				}
			}
		}
	}
}
