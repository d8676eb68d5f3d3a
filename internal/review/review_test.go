package review

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

var everything = Query{Limit: 1000}

func TestQueriesGiveTheWorstFirst(t *testing.T) {
	f := open(t, syntheticFolder(t, 20))
	all := f.Masks(everything).Entries
	if len(all) != 200 || all[0].Reasons[0] != "empty" {
		t.Fatalf("%d masks, first %+v", len(all), all[0])
	}
	for i, entry := range all[1:] {
		if !(entry.Quality >= all[i].Quality) {
			t.Fatalf("%+v comes after %+v", entry, all[i])
		}
	}
	want := slices.DeleteFunc(all, func(e Entry) bool { return e.Class != "dog" || !strings.HasPrefix(e.Image, "val/00001") })
	got := f.Masks(Query{Class: "dog", Split: "val", Name: "L/00001", State: Unreviewed, Offset: 2, Limit: 3})
	if got.Total != len(want) || !reflect.DeepEqual(got.Entries, want[2:5]) {
		t.Errorf("%+v, and not %+v", got, want)
	}
	if total := f.Masks(Query{Split: "train"}).Total; total != 100 {
		t.Errorf("train has %d masks", total)
	}
}

func TestTheRankingFollowsCorrectionsAsANewReviewerWouldFindIt(t *testing.T) {
	out, random := syntheticFolder(t, 4), rand.New(rand.NewPCG(5, 6))
	f, other := open(t, out), open(t, out)
	for step := range 40 {
		change := Change{Image: syntheticName(random.IntN(4)), ID: 1 + random.IntN(10), Class: "dog"}
		change.Action = []Action{Replace, Add, Delete, Accept, SetClass}[step%5]
		if m, _ := blob(random); step%5 < 2 {
			change.Mask = &m
		}
		_, err := f.Save(change)
		if err == nil && step%7 == 0 {
			_, err = f.Undo(change.Image, "")
		}
		must(t, err)
	}
	want := open(t, out).Masks(everything)
	if !reflect.DeepEqual(f.Masks(everything), want) || !reflect.DeepEqual(other.Masks(everything), want) {
		t.Error("the reviewers disagree")
	}
	s := f.Summary()
	for _, state := range States {
		if total := f.Masks(Query{State: state}).Total; total == 0 || total != s.ByState[state] || s.Pending != 4 {
			t.Errorf("%s: %d masks in %+v", state, total, s)
		}
	}
}

func TestWrongChangesAreRefusedAndSaveNothing(t *testing.T) {
	out, name := syntheticFolder(t, 2), syntheticName(0)
	edited := output.MasksFile(syntheticName(1))
	data, err := os.ReadFile(filepath.Join(out, edited))
	must(t, err)
	write(t, out, edited, append(data, '\n'))
	good, _ := blob(rand.New(rand.NewPCG(1, 1)))
	short, unscored := good, good
	short.Counts, unscored.PredictedIoU = good.Counts[:2], float32(math.NaN())
	f := open(t, out)
	for want, changes := range map[error][]Change{
		ErrNotFound: {{Image: "../a.jpg", Action: Delete, ID: 1}, {Image: name, Action: Delete, ID: 11}},
		ErrConflict: {{Image: name, Action: Delete, ID: 1, Revision: "old"}, {Image: syntheticName(1), Action: Delete, ID: 1}},
		ErrInvalid: {
			{Image: name, Action: Add}, {Image: name, Action: Add, Mask: &short}, {Image: name, Action: Add, Mask: &unscored},
			{Image: name, Action: SetClass, ID: 1, Class: "cow"}, {Image: name, Action: corrections.Undo, ID: 1},
		},
	} {
		for _, change := range changes {
			if _, err := f.Save(change); !errors.Is(err, want) {
				t.Errorf("%+v: %v", change, err)
			}
		}
	}
	if _, err := f.Undo(name, ""); !errors.Is(err, ErrNotFound) || f.store.Changed() != 0 {
		t.Errorf("something was saved or undone: %v", err)
	}
}

func TestTheIndexIsUsedOnlyWhileItIsRight(t *testing.T) {
	out := syntheticFolder(t, 3)
	first := open(t, out)
	want := first.Masks(everything)
	if !reflect.DeepEqual(readIndex(first.out), first.images) {
		t.Fatal("the index does not hold the listing")
	}
	index, err := first.out.Read(folder.ReviewIndexName)
	must(t, err)
	flipped := bytes.Clone(index)
	flipped[len(index)/2] ^= 1
	for _, damaged := range [][]byte{nil, index[:len(index)/2], flipped} {
		write(t, out, folder.ReviewIndexName, damaged)
		if !reflect.DeepEqual(open(t, out).Masks(everything), want) || readIndex(first.out) == nil {
			t.Errorf("an index of %d bytes was not made again", len(damaged))
		}
	}
	write(t, out, output.MasksFile(syntheticName(1)), []byte("{"))
	f := open(t, out)
	if problems, _ := f.Problems(0, 9); f.Masks(everything).Total != 20 || len(problems) != 1 || problems[0].Kind != NoMasks {
		t.Errorf("a damaged mask file gives %+v", problems)
	}

	// A file in the folder's place stops even the superuser from writing an index.
	must(t, os.RemoveAll(filepath.Join(out, ".sambatch")))
	write(t, out, ".sambatch", nil)
	if s := open(t, out).Summary(); s.Masks != 20 || len(s.Classes) != 3 {
		t.Errorf("without an index there is %+v", s)
	}
}

func TestEachFormatVersionOpens(t *testing.T) {
	for _, stored := range []string{"v1/whole", "v2/whole", "v1/formats"} {
		out := t.TempDir()
		must(t, os.CopyFS(out, os.DirFS(parity.Path("testdata/released/"+stored))))
		f := open(t, out)
		worst := f.Masks(Query{}).Entries[0]
		img, err := f.Save(Change{Image: worst.Image, ID: worst.ID, Action: Delete})
		must(t, err)
		if problems, _ := f.Problems(0, 9); img.Objects[worst.ID-1].State != Deleted || len(problems) != 1 || problems[0].Kind != FailedImage {
			t.Errorf("%s: %+v", stored, problems)
		}
		if maps := f.Embedding(worst.Image); (len(maps) == 1) != strings.HasSuffix(stored, "whole") {
			t.Errorf("%s has %d maps", stored, len(maps))
		}
	}
}

// decoded lists a mask file in the slow way.
func decoded(data []byte) (*listed, error) {
	objects, err := output.ParseModelObjects(data, syntheticSize)
	l := &listed{}
	for _, o := range objects {
		object := describeObject(&corrections.Object{Object: o})
		l.add(object.ID, object.Class, Unreviewed, object.Signs)
	}
	return l, err
}

func TestTheScannerTakesWhatRunsWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	var scanner maskScanner
	for i := range 40 {
		data, got := syntheticMaskFile(t, random, i%2 == 0), &listed{}
		want, err := decoded(data)
		if err != nil || !scanner.scan(data, syntheticSize, got) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %+v, and not %+v", err, got, want)
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte(`{"image":{"image_id":1,"width":640,"height":480,"file_name":"a"},"annotations":[{"id":1,"segmentation":` +
		`{"size":[480,640],"counts":"0PP\\9"},"bbox":[0,0,1,1],"area":1,"predicted_iou":0.5,"stability_score":1,` +
		`"prompt":{"box":[1,2,30,40],"points":[[1,2]],"labels":[1]},"class":"a","source_id":3}]}` + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := &listed{}
		if !new(maskScanner).scan(data, syntheticSize, got) {
			return
		}
		// The scanner passes over the numbers that it does not need, so the decoder may find more faults.
		if want, err := decoded(data); err == nil && len(got.Rows) != len(want.Rows) {
			t.Errorf("%+v, and not %+v", got, want)
		}
	})
}

func FuzzIndex(f *testing.F) {
	var e encoder
	e.image(&listed{Name: "a", Classes: []string{"cat"}, Rows: []row{{ID: 1}}, Problems: []Problem{{Kind: SetAside}}})
	f.Add([]byte(e))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, img := range decodeImages(data) {
			for _, r := range img.Rows {
				if int(r.Class) >= len(img.Classes) || int(r.State) >= len(States) {
					t.Errorf("%+v is out of range", r)
				}
			}
		}
	})
}
