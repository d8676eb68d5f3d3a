package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/preview"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

var cardName = regexp.MustCompile(`<figcaption><bdi>(.*?)</bdi>`)

// checkWorstComeFirst compares the page with the journal, and returns the images that lead it.
func (w *workspace) checkWorstComeFirst() (shown []string) {
	w.Helper()
	var records []folder.Record
	for line := range strings.Lines(w.read("out/journal.jsonl")) {
		var record folder.Record
		w.must(json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b folder.Record) int {
		return cmp.Or(cmp.Compare(*a.Worst, *b.Worst), cmp.Compare(a.Image, b.Image))
	})
	for i, match := range cardName.FindAllStringSubmatch(w.read("out/index.html"), preview.MaxWorst) {
		if shown = append(shown, match[1]); match[1] != records[i].Image {
			w.Fatalf("card %d is of %s, and not of %s", i+1, match[1], records[i].Image)
		}
	}
	return shown
}

func TestThePreviewShowsClassesScoresAndTheWorstFirst(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png", "c.png")
	w.write("p.jsonl", strings.ReplaceAll(w.read("p.jsonl"), "cat", "<i>cat"))
	w.expect([3]int{3, 0, 0}, "--save=masks,preview")
	page := w.read("out/index.html")
	labels := regexp.MustCompile(`#1</b> <bdi>&lt;i&gt;cat</bdi> -?\d\.\d\d`).FindAllString(page, -1)
	if len(w.checkWorstComeFirst()) != 3 || len(labels) != 3 || !strings.Contains(page, "sambatch serve") {
		t.Errorf("the page has the labels %q, or lacks a card or the command", labels)
	}
}

func TestThePreviewFindsTheWorstBeyondTheFirstImages(t *testing.T) {
	parity.OnlyInCI(t)
	w, corners := newWorkspace(t), map[string]int{}
	for i := range preview.MaxImages + 3 {
		name := fmt.Sprintf("%03d.png", i)
		w.write("ph/"+name, smallPicture(t, 0))
		corners[name] = 10
	}
	w.prompt(corners)
	// A box of one pixel fits no mask.
	good := w.read("p.jsonl")
	const last, usual, bad = `"102.png", "prompts": [{"box": `, "[10, 8, 60, 70]", "[0, 0, 1, 1]"
	w.write("p.jsonl", strings.Replace(good, last+usual, last+bad, 1))

	for _, shard := range []string{"0/2", "1/2"} {
		if o := w.run("--save=masks,preview", "--shard", shard); o.status != exitDone {
			t.Fatal(o.stderr)
		}
	}
	w.move("ph", "away")
	merge(t, w.path("out"))
	w.move("away", "ph")
	if shown := w.checkWorstComeFirst(); len(shown) != preview.MaxWorst || shown[0] != "102.png" {
		t.Fatalf("after a merge, the worst are %v", shown)
	}
	merged := w.read("out/index.html")
	if w.expect([3]int{0, 103, 0}, "--save=masks,preview"); w.read("out/index.html") != merged {
		t.Error("a run with nothing to do has changed the page")
	}

	w.write("p.jsonl", strings.Replace(good, strings.Replace(last, "102", "101", 1)+usual, strings.Replace(last, "102", "101", 1)+bad, 1))
	w.expect([3]int{2, 101, 0}, "--save=masks,preview")
	if shown := w.checkWorstComeFirst(); shown[0] != "101.png" || slices.Contains(shown, "102.png") {
		t.Errorf("after a resumed run, the worst are %v", shown)
	}
	if cards := len(w.tree("out/.sambatch/preview")); cards != preview.MaxImages+1 {
		t.Errorf("%d cards are on the disk", cards)
	}
}
