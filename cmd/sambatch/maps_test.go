package main

import (
	"archive/tar"
	"fmt"
	"os"
	"strings"
	"testing"
)

const mapKinds = "--save=masks,geojson,labeltiff,table"

// raster returns one of several files that have the same 48 x 40 pixels.
func (w *workspace) raster(name string) string {
	data, err := os.ReadFile("../../internal/geo/testdata/" + name + ".tif")
	w.must(err)
	return string(data)
}

func (w *workspace) expectIn(file, text string) {
	w.Helper()
	if !strings.Contains(w.read(file), text) {
		w.Fatalf("%s lacks %s: %.400s", file, text, w.read(file))
	}
}

func newMapWorkspace(t *testing.T, raster string) *workspace {
	w := newWorkspace(t)
	w.write("ph/a.tif", w.raster(raster))
	w.prompt(map[string]int{"a.tif": 10})
	return w
}

func TestNewGeoreferencingNeedsNoModel(t *testing.T) {
	w := newMapWorkspace(t, "north_up")
	w.expect([3]int{1, 0, 0}, "--save=masks")
	w.expectWithoutModel([3]int{1, 0, 0}, mapKinds)
	w.expectIn("out/geojson/a.tif.geojson", "EPSG::32633")
	w.expect([3]int{0, 1, 0}, mapKinds)

	w.write("ph/a.tif", w.raster("south_up"))
	w.expect([3]int{0, 1, 0}, "--save=masks")
	if got := fmt.Sprint(w.journal()["a.tif"].OutOfDate); got != "[geojson labeltiff]" {
		t.Error(got)
	}
	w.expectWithoutModel([3]int{1, 0, 0}, mapKinds)
	w.expectIn("out/table.csv", ",us-ft2\n")
	w.expectSame(w.results("out"), w.fresh(mapKinds))

	w.expectWithoutModel([3]int{1, 0, 0}, mapKinds, "--geojson-coordinates=pixels")
	w.expectIn("out/geojson/a.tif.geojson", `"objectType":"detection"`)
}

func TestMergeNeedsNoRastersForMapPromptsAndAreas(t *testing.T) {
	w := newMapWorkspace(t, "north_up")
	w.write("ph/d.tif", w.raster("rotated"))
	w.write("p.jsonl", `{"type":"FeatureCollection","features":[
		{"type":"Feature","id":7,"geometry":{"type":"Point","coordinates":[500010,4649995]}},
		{"type":"Feature","id":8,"geometry":{"type":"Point","coordinates":[500108.196152423,4649997.803847577]}}]}`)
	want := w.fresh(mapKinds)
	mustSucceed(t, w.run(mapKinds, "--shard=0/2"))
	if o := sambatchWith(t, "merge", w.path("out")); o.status == exitDone || strings.Contains(o.stderr, "prompts") {
		t.Fatal(o.stderr)
	}
	mustSucceed(t, w.run(mapKinds, "--shard=1/2"))
	w.remove("ph")
	merge(t, w.path("out"))
	w.expectSame(w.results("out"), want)
	w.expectIn("out/masks/a.tif.json", `"points":[[20,20]]`)
	w.expectIn("out/masks/d.tif.json", `"points":[[20,20]]`)
	if got := w.column("out/table.csv", "source_id") + " " + w.column("out/table.csv", "area_unit"); got != "7 8 m2 m2" {
		t.Error(got)
	}
}

func TestARasterInAnArchiveKeepsItsPlace(t *testing.T) {
	w := newMapWorkspace(t, "north_up")
	var file strings.Builder
	archive, raster := tar.NewWriter(&file), w.raster("north_up")
	w.must(archive.WriteHeader(&tar.Header{Name: "a.tif", Size: int64(len(raster))}))
	_, err := archive.Write([]byte(raster))
	w.must(err, archive.Close())
	w.write("all.tar", file.String())
	w.images = "all.tar"
	w.expect([3]int{1, 0, 0}, "--save=masks")
	w.expectWithoutModel([3]int{1, 0, 0}, mapKinds)
	w.expectIn("out/table.csv", ",m2\n")
	w.write("p.jsonl", `{"type":"Point","coordinates":[500010,4649995]}`)
	w.expect([3]int{1, 0, 0}, mapKinds)
	w.expectIn("out/journal.jsonl", `"epsg":32633`)
}

func TestPlacesThatAreNotReadGetANotice(t *testing.T) {
	w := newMapWorkspace(t, "control_points")
	w.write("ph/b.png", smallPicture(t, 0))
	w.write("ph/b.pgw", "1\n0\n0\n-1\n5\n5\n")
	o := w.expect([3]int{2, 0, 0}, mapKinds)
	for _, says := range []string{"a.tif are in pixels", "ground control points", "b.pgw"} {
		if !strings.Contains(o.stderr, says) {
			t.Errorf("no %q: %s", says, o.stderr)
		}
	}
}
