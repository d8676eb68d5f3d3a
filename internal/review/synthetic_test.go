package review

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/wholefile"
)

var syntheticSize = image.Pt(640, 480)

// blob is a rough ellipse, 40 to 300 pixels wide. A few have a gap, and a few are empty.
func blob(random *rand.Rand) (sambatch.Mask, *sambatch.Box) {
	width, height := 40+random.IntN(260), 40+random.IntN(260)
	left, top := random.IntN(syntheticSize.X-width), 3+random.IntN(syntheticSize.Y-height-6)
	gap, isEmpty := random.IntN(4*width), random.IntN(50) == 0
	var spans []mask.Span
	for x := 0; x < width && !isEmpty; x++ {
		across := 2*(float64(x)+0.5)/float64(width) - 1
		half := 1 + int(float64(height)/2*math.Sqrt(1-across*across)) + random.IntN(2)
		if x != gap {
			spans = append(spans, mask.Span{X: left + x, Top: top + height/2 - half, Bottom: top + height/2 + half})
		}
	}
	m := sambatch.Mask{
		Width: syntheticSize.X, Height: syntheticSize.Y, Counts: mask.FromSpans(syntheticSize, spans).Counts,
		PredictedIoU: 1 - random.Float32()/3, StabilityScore: 1 - random.Float32()/5,
	}
	return m, &sambatch.Box{X0: float64(left) - random.Float64(), Y0: float64(top), X1: float64(left + width), Y1: float64(top + height)}
}

type memorySink struct{ bytes.Buffer }

func (s *memorySink) File(_ string, content wholefile.Content) error { return content(s) }
func (s *memorySink) Link(output.Link) error                         { return errors.ErrUnsupported }

// syntheticMaskFile has ten masks, and comes from the writer that runs use.
func syntheticMaskFile(t testing.TB, random *rand.Rand, isPrompted bool) []byte {
	img, given := &output.Image{Result: sambatch.Result{Name: "a.jpg", Size: syntheticSize}}, &prompts.Image{}
	for i := range 10 {
		m, box := blob(random)
		object := prompts.Object{Prompt: sambatch.Prompt{Box: box}, Class: random.IntN(3), Fields: prompts.Packed(fmt.Sprintf(`{"id":%d}`, i))}
		if i == 0 {
			object.Prompt.Points, object.Fields = []sambatch.Point{{X: box.X1, Y: box.Y1, Background: true}}, `{"id":"x"}`
		}
		if !isPrompted {
			m.Point = &sambatch.Point{X: box.X0, Y: box.Y0}
		}
		img.Masks, given.Objects = append(img.Masks, m), append(given.Objects, object)
	}
	if isPrompted {
		img.Given = &prompts.Set{Classes: []string{"cat", "dog", `é "1"`}, ByImage: map[string]*prompts.Image{img.Name: given}}
	}
	var sink memorySink
	must(t, output.Masks.Write(&sink, img))
	return sink.Bytes()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, out, name string, data []byte) {
	path := filepath.Join(out, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666))
}

func syntheticName(number int) string {
	return fmt.Sprintf("%s/%06d.jpg", []string{"train", "val"}[number%2], number)
}

// syntheticFolder repeats a few hundred mask files, so that making a large folder takes little more than writing it.
func syntheticFolder(t testing.TB, images int) (out string) {
	out = t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	files := make([][]byte, min(images, 300))
	for i := range files {
		files[i] = syntheticMaskFile(t, random, true)
	}
	var journal []byte
	for i := range images {
		name, data := syntheticName(i), files[i%len(files)]
		digest := folder.Digest(data)
		record := folder.Record{
			Image: name, Status: folder.Done, Source: "/data/images", Width: syntheticSize.X, Height: syntheticSize.Y,
			Seen: folder.Seen{Bytes: 1e5, Modified: 1e18, Content: digest}, Pixels: "640x480-" + digest, Request: digest,
		}
		recipe := folder.Digest([]byte(record.Pixels + " " + record.Request))
		result := &folder.Result{Of: recipe, Labels: digest, Files: []folder.Stamp{{Bytes: int64(len(data)), Digest: digest}}}
		record.Results = map[string]*folder.Result{"masks": result, "yolo": result, "embeddings": result}
		journal = append(journal, record.Line()...)
		write(t, out, output.MasksFile(name), data)
	}
	write(t, out, folder.JournalName, journal)
	write(t, out, folder.ManifestName, []byte(`{"format_version": 2, "pixels": {}, "arithmetic": {}, "masks": {"prompts": "given"}}`))
	write(t, out, ".sambatch/catalog.json", []byte(`{"source": "/data/images", "classes": ["cat", "dog", "é \"1\""],
		"splits": [{"name": "train", "folders": ["train"]}, {"name": "val", "folders": ["val"]}]}`))
	return out
}

func open(t testing.TB, out string) *Folder {
	t.Helper()
	f, err := Open(t.Context(), out)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

var benchmarkImages = flag.Int("images", 10_000, "how many images the benchmark's folder has, with ten masks each")

// The peak is the whole process's, so it includes making the folder. For a million masks:
//
//	go test ./internal/review -run '^$' -bench LargeFolder -benchtime 3x -images 100000
func BenchmarkLargeFolder(b *testing.B) {
	out := syntheticFolder(b, *benchmarkImages)
	measure := func(name string, step func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				step(b)
			}
			b.ReportMetric(float64(machine.PeakResidentBytes()>>20), "peak-MiB")
		})
	}
	openAndClose := func(b *testing.B) {
		f, err := Open(b.Context(), out)
		must(b, err)
		if total := f.Masks(Query{}).Total; total != 10**benchmarkImages {
			b.Fatalf("it has %d masks", total)
		}
		must(b, f.Close())
	}
	measure("first open", func(b *testing.B) {
		must(b, wholefile.Remove(filepath.Join(out, folder.ReviewIndexName)))
		openAndClose(b)
	})
	measure("later open", openAndClose)
	f := open(b, out)
	measure("query", func(*testing.B) { f.Masks(Query{Class: "dog", Split: "val", Name: "7", State: Unreviewed}) })
	measure("summary", func(*testing.B) { f.Summary() })
	measure("save", func(b *testing.B) {
		m, _ := blob(rand.New(rand.NewPCG(3, 4)))
		_, err := f.Save(Change{Image: syntheticName(0), Action: Add, Mask: &m})
		must(b, err)
	})
}
