package main

import (
	"fmt"
	"image"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/testtiff"
)

// stackOf has two channels for each slice, with a bright square that starts at the given column.
func stackOf(columns ...int) string {
	var pages []testtiff.Page
	for _, left := range columns {
		page := testtiff.Page{Size: image.Pt(120, 90), Block: image.Pt(32, 32), Bits: 16, Sample: func(x, y, _ int) float64 {
			if image.Pt(x, y).In(image.Rect(left, 20, left+40, 60)) {
				return 3000
			}
			return 100
		}}
		pages = append(pages, page, page)
	}
	pages[0].Texts = map[uint16]string{testtiff.Description: fmt.Sprintf("ImageJ=1\nimages=%d\nchannels=2\n", len(pages))}
	return string(testtiff.Encode(pages...))
}

func stackWorkspace(t *testing.T) *workspace {
	w := newWorkspace(t, "a.png")
	w.write("ph/cells.tif", stackOf(10, 20, 30))
	line := `{"image": %q, "prompts": [{"box": [10, 20, 70, 60], "class": "cell"}]}` + "\n"
	w.write("p.jsonl", fmt.Sprintf(line+line+line, "*", "cells.tif", "cells.tif/page-0002.tif"))
	return w
}

func TestEachPageOfAStackIsAnImage(t *testing.T) {
	w := stackWorkspace(t)
	args := []string{"--pages", "all", "--save", "masks,cutouts"}
	if s := w.expect([3]int{4, 0, 0}, args...).summary(t); s.PagesLeftOut+s.BandsLeftOut != 0 {
		t.Errorf("%+v", s)
	}
	for name, want := range map[string]int{"a.png": 1, "cells.tif/page-0001.tif": 2, "cells.tif/page-0002.tif": 3} {
		if got := len(storedMasks(t, w.read("out/masks/"+name+".json"))); got != want {
			t.Errorf("%s has %d masks, want %d", name, got, want)
		}
	}
	if first := w.read("out/cutouts/cells.tif/page-0001.tif/1.png"); first == "" || first == w.read("out/cutouts/cells.tif/page-0003.tif/1.png") {
		t.Error("the pages have no cut-outs of their own")
	}
	w.expect([3]int{0, 4, 0}, args...)
	w.write("ph/cells.tif", stackOf(10, 25, 30, 40))
	w.expect([3]int{2, 3, 0}, "--pages", "all", "--save", "masks")
}

func TestShardsOfAStackMergeToWhatOneRunGives(t *testing.T) {
	whole, split := stackWorkspace(t), stackWorkspace(t)
	args := []string{"--pages", "all", "--save", "masks,coco", "--tile", "256", "--bands", "2", "--stretch", "1,99"}
	whole.expect([3]int{4, 0, 0}, args...)
	for _, shard := range []string{"0/2", "1/2"} {
		mustSucceed(t, runTinyInto(t, split.path("out"), split.path("ph"), append(args, "--prompts", split.path("p.jsonl"), "--shard", shard)...))
	}
	mustSucceed(t, sambatchWith(t, "merge", split.path("out")))
	if got := split.read("out/coco.json"); !strings.Contains(got, "page-0003") || got != whole.read("out/coco.json") {
		t.Errorf("the shards gave %s", got)
	}
}

func TestScientificFlagsAreAmongAFoldersSettingsOnlyWhenGiven(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.write("ph/cells.tif", stackOf(10, 20))
	if o := w.expect([3]int{2, 0, 0}, "--pages", "first"); !strings.Contains(o.stderr, "--pages all") {
		t.Error(o.stderr)
	}
	for flag, value := range map[string]string{"--bands": "2,1", "--stretch": "0.5,99", "--pages": "all"} {
		o := runTinyInto(t, w.path("out"), w.path("ph"), "--prompts", w.path("p.jsonl"), flag, value)
		if o.status != exitCouldNotRun || !strings.Contains(o.stderr, flag+" was unset and is "+value) {
			t.Errorf("%s: status %d: %s", flag, o.status, o.stderr)
		}
	}
}

func TestScientificFlagsThatMeanNothingAreRefused(t *testing.T) {
	for _, flags := range []string{
		"--bands 0", "--bands 1,2,3,4", "--bands red", "--bands 1,", "--stretch 1", "--stretch 0,0", "--stretch 99,1",
		"--stretch 1,101", "--stretch NaN,5", "--pages 2", "--pages all --save colmap",
	} {
		args := strings.Fields(flags)
		if o := runTiny(t, scenes, args...); o.status != exitUsage || !strings.Contains(o.stderr, args[0]) {
			t.Errorf("%s: status %d: %s", flags, o.status, o.stderr)
		}
	}
}
