package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

const readyKinds = "--save=masks,cutouts,binary,table"

// column returns one of a CSV file's, with spaces between the cells.
func (w *workspace) column(file, name string) string {
	w.Helper()
	rows, err := csv.NewReader(strings.NewReader(w.read(file))).ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], name) {
		w.Fatalf("%s has no column %s: %v", file, name, err)
	}
	var cells []string
	for _, row := range rows[1:] {
		cells = append(cells, row[slices.Index(rows[0], name)])
	}
	return strings.Join(cells, " ")
}

// expectCutouts compares each pixel of an image's cut-outs with its masks and with the upright picture.
func (w *workspace) expectCutouts(name string, upright image.Image) {
	w.Helper()
	masks := storedMasks(w.T, w.read("out/masks/"+name+".json"))
	if len(masks) == 0 {
		w.Fatalf("%s has no masks", name)
	}
	for i, m := range masks {
		cutout := decodedPNG(w.T, w.read(fmt.Sprintf("out/cutouts/%s/%d.png", name, i+1))).(*image.NRGBA)
		box, index := m.Bounds(), mask.NewIndex(m.Spans())
		if cutout.Rect.Size() != box.Size() {
			w.Fatalf("%s: cut-out %d is %v, and its mask %v", name, i+1, cutout.Rect, box)
		}
		cutout.Rect = box
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := box.Min.X; x < box.Max.X; x++ {
				got, want := cutout.NRGBAAt(x, y), color.NRGBAModel.Convert(upright.At(x, y)).(color.NRGBA)
				want.A = got.A
				if got.A >= 128 != index.Has(image.Pt(x, y)) || got.A > 0 && got != want {
					w.Fatalf("%s: cut-out %d has %v at (%d, %d), and not %v", name, i+1, got, x, y, want)
				}
			}
		}
	}
}

// expectWithoutModel is expect for a run that needs neither the encoder nor the decoder.
func (w *workspace) expectWithoutModel(want [3]int, args ...string) {
	w.Helper()
	if o, encodes, decodes := w.stages(args...); encodes || decodes || o.counts(w.T) != want {
		w.Fatalf("encoder %v, decoder %v: %s", encodes, decodes, o.stderr)
	}
}

func TestCutoutsBinaryMasksAndTheTableAgreeWithTheMasks(t *testing.T) {
	w := newWorkspace(t, "a.png", "sub/b.png", "none.png")
	w.prompt(map[string]int{"a.png": 11, "sub/b.png": 10})
	w.expect([3]int{3, 0, 0}, readyKinds)
	var areas []string
	for _, name := range []string{"a.png", "none.png", "sub/b.png"} {
		masks := storedMasks(t, w.read("out/masks/"+name+".json"))
		want := image.NewGray(image.Rect(0, 0, 96, 80))
		for _, m := range masks {
			areas = append(areas, fmt.Sprint(m.Area()))
			m.EachSpan(func(x, top, bottom int) {
				for y := top; y < bottom; y++ {
					want.SetGray(x, y, color.Gray{Y: 255})
				}
			})
		}
		if got := decodedPNG(t, w.read("out/binary/"+name+".png")).(*image.Gray); got.Rect != want.Rect || !bytes.Equal(got.Pix, want.Pix) {
			t.Errorf("%s's binary mask is not the union of its masks", name)
		}
		if len(masks) > 0 {
			w.expectCutouts(name, decodedPNG(t, w.read("ph/"+name)))
		}
	}
	for name, want := range map[string]string{
		"image": "a.png a.png sub/b.png", "id": "1 2 1", "class": "cat dog cat", "area": strings.Join(areas, " "),
	} {
		if got := w.column("out/table.csv", name); got != want {
			t.Errorf("the table's %s is %q, and not %q", name, got, want)
		}
	}
	box := storedMasks(t, w.read("out/masks/sub/b.png.json"))[0].Bounds()
	row := fmt.Sprintf("\n1.png,1,cat,,%s,%d,%d,%d,%d\n", areas[2], box.Min.X, box.Min.Y, box.Dx(), box.Dy())
	if list := w.read("out/cutouts/sub/b.png/objects.csv"); !strings.HasSuffix(list, row) {
		t.Error(list)
	}

	w.expect([3]int{3, 0, 0}, "--save=binary", "--invert", "--out", w.path("inverted"))
	plain, inverted := decodedPNG(t, w.read("out/binary/a.png.png")), decodedPNG(t, w.read("inverted/binary/a.png.png"))
	if !bytes.Equal(imaging.Invert(plain).Pix, imaging.Clone(inverted).Pix) {
		t.Error("--invert did not swap black and white")
	}
}

func TestCutoutsAreUprightAndAtFullSize(t *testing.T) {
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00"
	var photo bytes.Buffer
	w := newWorkspace(t)
	w.must(jpeg.Encode(&photo, imaging.Resize(parity.Image(t, "examples/tiny/scenes/scene0000.png"), 640, 560, imaging.Linear), nil))
	file, err := imageio.Reader{}.Inspect(photo.Bytes())
	w.must(err)
	decoded, err := file.Decode()
	w.must(err)
	stored := decoded.Resize(image.Rect(0, 0, 640, 560), image.Pt(640, 560))

	turns := []func(image.Image) *image.NRGBA{
		imaging.Clone, imaging.FlipH, imaging.Rotate180, imaging.FlipV, imaging.Transpose, imaging.Rotate270, imaging.Transverse, imaging.Rotate90,
	}
	for i := range turns {
		w.write(fmt.Sprintf("ph/%d.jpg", i+1), "\xff\xd8"+fmt.Sprintf(exif, i+1)+photo.String()[2:])
	}
	w.write("p.jsonl", `{"image": "*", "prompts": [{"box": [60, 40, 500, 480]}]}`)
	w.expect([3]int{8, 0, 0}, "--save=masks,cutouts", "--fast-decode")
	for i, turn := range turns {
		w.expectCutouts(fmt.Sprintf("%d.jpg", i+1), turn(stored))
	}
	w.expect([3]int{8, 0, 0}, "--save=masks,cutouts", "--exif=ignore", "--overwrite")
	w.expectCutouts("6.jpg", stored)
}

func TestKindsAddedLaterOrMadeFromEmbeddingsAreTheSame(t *testing.T) {
	for _, images := range []string{"ph", "ph.tgz"} {
		w := newWorkspace(t, "a.png", "b.png", "c.png")
		var packed bytes.Buffer
		compressor := gzip.NewWriter(&packed)
		archive := tar.NewWriter(compressor)
		w.must(archive.AddFS(os.DirFS(w.path("ph"))), archive.Close(), compressor.Close())
		w.write("ph.tgz", packed.String())
		w.write("p.jsonl", `{"image": "*", "prompts": [{"box": [10, 8, 60, 70]}, {"box": [40, 30, 90, 75]}]}`)
		w.images = images
		want := w.fresh(readyKinds)

		w.expect([3]int{3, 0, 0}, "--save=embeddings", "--save=masks", "--out", w.path("earlier"))
		w.expect([3]int{3, 0, 0}, readyKinds, "--embeddings", w.path("earlier"))
		w.expectSame(w.results("out"), want)

		w.remove("out")
		w.expect([3]int{3, 0, 0}, "--save=masks")
		w.expectWithoutModel([3]int{3, 0, 0}, readyKinds)
		w.expectSame(w.results("out"), want)
		name := map[string]string{"ph": "c.png", "ph.tgz": "ph.tgz/c.png"}[images]
		w.expectCutouts(name, decodedPNG(t, w.read("ph/c.png")))

		w.write("out/cutouts/"+name+"/2.png", want["cutouts/"+name+"/2.png"][:50])
		w.write("out/table.csv", want["table.csv"][:len(want["table.csv"])-9])
		w.expectWithoutModel([3]int{1, 2, 0}, readyKinds)
		w.expectSame(w.results("out"), want)
	}
}

func TestShardsMergeIntoTheSameTable(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png", "c.png")
	w.prompt(map[string]int{"a.png": 11, "b.png": 10, "c.png": 10})
	for _, shard := range []string{"--shard=0/2", "--shard=1/2"} {
		mustSucceed(t, w.run(readyKinds, "--multimask", shard))
	}
	merge(t, w.path("out"))
	w.expectSame(w.results("out"), w.fresh(readyKinds, "--multimask"))
	want := "cat cat cat dog dog dog"
	if got := w.column("out/table.csv", "class"); got != want+strings.Repeat(" cat", 6) || w.column("out/cutouts/a.png/objects.csv", "class") != want {
		t.Error(got)
	}
}

func TestNewClassNamesAndIDsNeedNoModel(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.prompt(map[string]int{"a.png": 11, "b.png": 10})
	w.expect([3]int{2, 0, 0}, readyKinds)
	for _, edit := range [][2]string{{`"dog"`, `"wolf"`}, {`"wolf"`, `"wolf", "id": "w7"`}} {
		w.write("p.jsonl", strings.Replace(w.read("p.jsonl"), edit[0], edit[1], 1))
		w.expectWithoutModel([3]int{1, 1, 0}, readyKinds)
		w.expectSame(w.results("out"), w.fresh(readyKinds))
	}
	if masks := w.read("out/masks/a.png.json"); !strings.Contains(masks, `"prompt":{"box":[40,30,90,75]},"class":"wolf","source_id":"w7"`) {
		t.Error(masks)
	}
	w.expect([3]int{0, 2, 0}, readyKinds)
}

func TestMaskFilesWithoutOriginsStayAndGiveAWholeTable(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.expect([3]int{1, 0, 0}, "--save=masks")
	// This makes the folder what releases wrote before mask files had these fields.
	earlier := regexp.MustCompile(`,"prompt":.*"class":"cat"`).ReplaceAllString(w.read("out/masks/a.png.json"), "")
	record := w.journal()["a.png"]
	record.Results["masks"].Labels = ""
	record.Results["masks"].Files[0] = folder.Stamp{Bytes: int64(len(earlier)), Digest: folder.Digest([]byte(earlier))}
	line, err := json.Marshal(record)
	w.must(err)
	w.write("out/masks/a.png.json", earlier)
	w.write("out/journal.jsonl", string(line)+"\n")

	s := w.expect([3]int{0, 1, 0}, "--save=masks,table").summary(t)
	if s.OutOfDate+s.Edited > 0 || w.read("out/masks/a.png.json") != earlier || strings.Contains(earlier, "cat") {
		t.Errorf("%+v", s)
	}
	if w.read("out/table.csv") != w.fresh("--save=table")["table.csv"] || w.column("out/table.csv", "class") != "cat" {
		t.Error(w.read("out/table.csv"))
	}
}

func TestAnEditedMaskFileKeepsItsIDsInAddedKinds(t *testing.T) {
	w := newWorkspace(t, "a.png")
	w.prompt(map[string]int{"a.png": 11})
	w.expect([3]int{1, 0, 0}, "--save=masks")
	w.write("out/masks/a.png.json", regexp.MustCompile(`\{"id":1,.*"class":"cat"\},`).ReplaceAllString(w.read("out/masks/a.png.json"), ""))
	w.expectWithoutModel([3]int{1, 0, 0}, readyKinds)
	for _, file := range []string{"out/table.csv", "out/cutouts/a.png/objects.csv"} {
		if w.column(file, "id") != "2" || w.column(file, "class") != "dog" {
			t.Error(w.read(file))
		}
	}
}

func TestAnImageThatChangedUnseenIsNotCutWithItsOldMasks(t *testing.T) {
	w := newWorkspace(t, "a.png")
	first, second := w.read("ph/a.png"), smallPicture(t, 1)
	padded := func(file string) string { return file + strings.Repeat("\x00", max(len(first), len(second))-len(file)) }
	w.write("ph/a.png", padded(first))
	info, err := os.Stat(w.path("ph/a.png"))
	w.must(err)
	w.expect([3]int{1, 0, 0}, "--save=masks")
	w.write("ph/a.png", padded(second))
	w.must(os.Chtimes(w.path("ph/a.png"), info.ModTime(), info.ModTime()))
	if o := w.expect([3]int{0, 0, 1}, readyKinds); !strings.Contains(o.stderr, "has changed") {
		t.Error(o.stderr)
	}
	w.expect([3]int{1, 0, 0}, readyKinds)
	w.expectSame(w.results("out"), w.fresh(readyKinds))
}

func TestCutoutsFollowAChangeTooFineForTheModel(t *testing.T) {
	w := newWorkspace(t)
	w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [100, 100, 900, 900]}]}`)
	picture := imaging.Resize(parity.Image(t, "examples/tiny/scenes/scene0000.png"), 1024, 1024, imaging.NearestNeighbor)
	w.must(os.Mkdir(w.path("ph"), 0o777), imaging.Save(picture, w.path("ph/a.png")))
	w.expect([3]int{1, 0, 0}, readyKinds)
	inside := mask.NewIndex(storedMasks(t, w.read("out/masks/a.png.json"))[0].Spans())
	pixel := inside.Pixel(inside.Area() / 2)
	picture.Pix[picture.PixOffset(pixel.X, pixel.Y)] ^= 1
	w.must(imaging.Save(picture, w.path("ph/a.png")))
	w.expectWithoutModel([3]int{1, 0, 0}, readyKinds)
	w.expectCutouts("a.png", picture)
}

func TestAnImageCannotTakeACutoutsName(t *testing.T) {
	w := newWorkspace(t)
	var packed bytes.Buffer
	archive, picture := tar.NewWriter(&packed), smallPicture(t, 0)
	for _, name := range []string{"a.png", "a.png/1.png"} {
		w.must(archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(picture))}))
		_, err := archive.Write([]byte(picture))
		w.must(err)
	}
	w.must(archive.Close())
	w.write("ph.tar", packed.String())
	w.images = "ph.tar"
	if o := w.runAutomatic("--save=cutouts"); o.status != exitCouldNotRun || !strings.Contains(o.stderr, "rename one of them") {
		t.Error(o.stderr)
	}
}
