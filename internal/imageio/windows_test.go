package imageio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/testtiff"
)

type numbers = map[uint16][]uint32

func saved(tb testing.TB, data []byte) string {
	path := filepath.Join(tb.TempDir(), "image")
	must(0, os.WriteFile(path, data, 0o600))
	return path
}

func windowsOf(tb testing.TB, r Reader, data []byte) Windows {
	r.ByWindow = true
	w := must(must(r.Load(saved(tb, data))).Windows(tb.Context()))
	tb.Cleanup(func() { must(0, w.Close()) })
	return w
}

func wholeOf(w Windows) *Picture {
	return must(w.Crop(context.Background(), image.Rectangle{Max: w.Size()}))
}

func pixelsOf(img *Image) []uint8 { return turn{}.apply(img.raster).Pix }

func mostApart(a, b *Picture) (most int) {
	if a.Size != b.Size {
		return 256
	}
	for i, level := range a.Pix {
		most = max(most, int(max(level, b.Pix[i])-min(level, b.Pix[i])))
	}
	return most
}

func randomPart(rng *rand.Rand, size image.Point) image.Rectangle {
	corner := image.Pt(rng.IntN(size.X), rng.IntN(size.Y))
	return image.Rect(corner.X, corner.Y, corner.X+1+rng.IntN(size.X-corner.X), corner.Y+1+rng.IntN(size.Y-corner.Y))
}

// speckle gives each sample a value from 0 to 255 that is unlike its neighbours'.
func speckle(x, y, band int) float64 { return float64(uint8((x*x*7 + y*y*13 + x*y + band*77) >> 1)) }

func TestEveryFileGivesItsPictureByWindow(t *testing.T) {
	for name, c := range formatCases(t) {
		// Only reading by cells finds the pages that ImageJ gave no directory.
		if !tiffFormat.matches(c.data) || name == "imagej_one_directory.tif" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			file, err := Reader{ByWindow: true}.Load(saved(t, c.data))
			var w Windows
			var got *Picture
			if err == nil {
				w, err = file.Windows(t.Context())
			}
			if err == nil {
				defer w.Close()
				got, err = w.Crop(t.Context(), image.Rectangle{Max: w.Size()})
			}
			want, wantErr := upright(Reader{}, c.data)
			if err != nil || wantErr != nil {
				if fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Fatalf("by window the error is %v, and whole it is %v", err, wantErr)
				}
				return
			}
			// Windows scale whole numbers, as for a PNG. Decode scales fractions, which may round a half level down.
			allowed := 0
			if strings.HasSuffix(name, "band_u16.tif") {
				allowed = 1
			}
			if most := mostApart(got, want); most > allowed {
				t.Errorf("levels differ by up to %d", most)
			}
			if file.BandsLeftOut != c.Bands || file.PagesLeftOut != c.Pages {
				t.Errorf("%d bands and %d pages are left out, want %d and %d", file.BandsLeftOut, file.PagesLeftOut, c.Bands, c.Pages)
			}
		})
	}
}

// meansOf is the plain form of what Read does.
func meansOf(img *Picture, part image.Rectangle, most int) (means []uint8) {
	across, down := min(part.Dx(), most), min(part.Dy(), most)
	edge := func(i, length, boxes int) int { return (i*length + boxes/2) / boxes }
	for i := range 3 * across * down {
		column, row, sum, count := i/3%across, i/3/across, 0, 0
		for y := edge(row, part.Dy(), down); y < edge(row+1, part.Dy(), down); y++ {
			for x := edge(column, part.Dx(), across); x < edge(column+1, part.Dx(), across); x++ {
				sum, count = sum+int(img.Row(part.Min.Y + y)[3*(part.Min.X+x)+i%3]), count+1
			}
		}
		means = append(means, uint8(math.Round(float64(sum)/float64(count))))
	}
	return means
}

func TestAWindowIsTheSameFromAnyLayout(t *testing.T) {
	layouts := []testtiff.Page{
		{Block: image.Pt(32, 48)},
		{Block: image.Pt(48, 16), Packed: true, Planar: true},
		{Block: image.Pt(0, 7), Packed: true},
		{Block: image.Pt(0, 9), Planar: true},
		{Size: image.Pt(2200, 70), Block: image.Pt(0, 5)},
		{Size: image.Pt(2200, 70), Block: image.Pt(0, 5), Packed: true},
		{Block: image.Pt(16, 16), Bits: 16},
		{Packed: true},
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 2 * len(layouts) {
		page := layouts[i/2]
		if page.Size.X == 0 {
			page.Size = image.Pt(90, 301)
		}
		page.Bands, page.Sample = 1+2*(i%2), speckle
		page.Numbers = numbers{testtiff.Orientation: {uint32(1 + i*3%8)}}
		data := testtiff.Encode(page)
		want := must(upright(Reader{}, data))
		var asPNG bytes.Buffer
		must(0, (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&asPNG, want))
		sources := []Windows{windowsOf(t, Reader{}, data), windowsOf(t, Reader{}, asPNG.Bytes()), Wrap(want).Windows()}
		var readers sync.WaitGroup
		for j, most := range []int{4096, 4096, 200, 31, 1} {
			part := randomPart(rng, want.Size)
			if j%2 == 0 {
				part = want.Bounds()
			}
			readers.Go(func() {
				means := meansOf(want, part, most)
				for k, w := range sources {
					if got := must(w.Read(t.Context(), part, most)); got.Size() != part.Size() || !bytes.Equal(pixelsOf(got), means) {
						t.Errorf("file %d, source %d: %v at %d a side differs", i, k, part, most)
					}
				}
			})
		}
		readers.Wait()
	}
}

func TestAPartWithOnlyNodataIsNil(t *testing.T) {
	noData := func(value string) map[uint16]string { return map[uint16]string{testtiff.NoData: value} }
	alpha := numbers{testtiff.Photometric: {2}, testtiff.ExtraSamples: {2}}
	for name, c := range map[string]struct {
		testtiff.Page
		missing float64
	}{
		"8 bits":       {testtiff.Page{Bands: 3, Texts: noData("255")}, 255},
		"16 bits":      {testtiff.Page{Bits: 16, Texts: noData("0")}, 0},
		"float":        {testtiff.Page{Bits: 32, Float: true, Texts: noData("-9999")}, -9999},
		"NaN":          {testtiff.Page{Bits: 64, Float: true}, math.NaN()},
		"alpha":        {testtiff.Page{Bands: 4, Numbers: alpha}, 0},
		"planar alpha": {testtiff.Page{Bands: 4, Numbers: alpha, Planar: true}, 0},
	} {
		c.Size, c.Block = image.Pt(64, 40), image.Pt(16, 16)
		c.Sample = func(x, y, band int) float64 {
			// One pixel has data in its last band alone.
			if x >= 50 || x == 20 && y == 35 && band == max(c.Bands-1, 0) || c.Bands == 4 && band < 3 {
				return 7
			}
			return c.missing
		}
		w := windowsOf(t, Reader{}, testtiff.Encode(c.Page))
		for part, hasData := range map[image.Rectangle]bool{
			image.Rect(0, 0, 50, 35): false, image.Rect(0, 0, 51, 35): true, image.Rect(0, 0, 50, 36): true,
		} {
			for _, most := range []int{100, 5} {
				if got := must(w.Read(t.Context(), part, most)); (got != nil) != hasData {
					t.Errorf("%s: %v at %d a side has data: %v", name, part, most, got != nil)
				}
			}
		}
	}
}

// hugeTIFF is 100,000 pixels a side, in one uncompressed strip that is black but for its last pixel.
func hugeTIFF(t *testing.T) string {
	const side, start = 100_000, 1 << 10
	header := testtiff.Encode(testtiff.Page{
		Size: image.Pt(1, 1), Sample: speckle,
		Numbers: numbers{256: {side}, 257: {side}, 278: {side}, 273: {start}, 279: {0}},
	})
	return sparseFile(t, start+side*side, map[int64][]byte{0: header, start + side*side - 1: {200}})
}

func TestAHugeTIFFIsReadInPart(t *testing.T) {
	path, reader := hugeTIFF(t), Reader{ByWindow: true}
	size, need := reader.Measure(path)
	spent := allocatedBy(func() {
		w := must(must(reader.Load(path)).Windows(t.Context()))
		defer w.Close()
		got := pixelsOf(must(w.Read(t.Context(), image.Rectangle{Min: size.Sub(image.Pt(1024, 1024)), Max: size}, 2048)))
		if last := len(got) - 3; got[last] != 200 || slices.Max(got[:last]) != 0 {
			t.Error("the corner has other pixels")
		}
	})
	if size.X != 100_000 || spent > need || need > 128<<20 || reader.CheckPath(path) != nil {
		t.Errorf("a window of %v took %d bytes, and is said to need %d", size, spent, need)
	}
	for r, cause := range map[Reader]string{
		{}:                                      "--tile",
		{MaxFileBytes: 1 << 40}:                 "--tile",
		{ByWindow: true, MaxPixels: 1e9}:        "--max-pixels",
		{ByWindow: true, MaxFileBytes: 1 << 30}: "--max-file-size",
	} {
		_, err := r.Load(path)
		wantError(t, err, cause)
	}
}

func TestStripsAreDecodedOnceForARowOfWindows(t *testing.T) {
	page := testtiff.Page{Size: image.Pt(4096, 128), Block: image.Pt(0, 2), Packed: true, Sample: func(_, y, _ int) float64 { return float64(y) }}
	path := saved(t, testtiff.Encode(page))
	w := must(must(Reader{ByWindow: true}.Load(path)).Windows(t.Context()))
	defer w.Close()
	must(w.Read(t.Context(), image.Rect(0, 0, 64, 64), 64))
	must(0, os.Truncate(path, 0))
	if got := must(w.Crop(t.Context(), image.Rect(4000, 0, 4064, 64))); got.Row(63)[0] != 63 {
		t.Errorf("the last row is %d", got.Row(63)[0])
	}
	_, err := w.Read(t.Context(), image.Rect(0, 64, 64, 128), 64)
	wantError(t, err, "ends early")
}

func TestTheCacheKeepsToItsLimit(t *testing.T) {
	c := cache[int, int]{limit: 30}
	var loaded []int
	for _, key := range []int{1, 2, 3, 1, 4, 1, 2} {
		must(c.get(key, 10, func() (int, error) {
			loaded = append(loaded, key)
			return key, nil
		}))
	}
	if kept := slices.Sorted(maps.Keys(c.byKey)); !slices.Equal(loaded, []int{1, 2, 3, 4, 2}) || !slices.Equal(kept, []int{1, 2, 4}) {
		t.Errorf("it loaded %v, and kept %v", loaded, kept)
	}
}

func TestALargeImagesOverviewIsStoredOrSampled(t *testing.T) {
	usual := mostAveragedPixels
	t.Cleanup(func() { mostAveragedPixels = usual })
	mostAveragedPixels = 5000
	flat := func(size image.Point, level float64, flags uint32) testtiff.Page {
		return testtiff.Page{Size: size, Sample: func(_, _, _ int) float64 { return level }, Numbers: numbers{testtiff.Flags: {flags}}}
	}
	data := testtiff.Encode(flat(image.Pt(160, 80), 10, 0), flat(image.Pt(80, 40), 20, 1), flat(image.Pt(40, 20), 30, 1),
		flat(image.Pt(30, 30), 40, 1), flat(image.Pt(10, 5), 50, 1))
	if got := must(windowsOf(t, Reader{}, data).Overview(t.Context(), image.Pt(20, 10))); got.Pix[0] != 30 {
		t.Errorf("the overview is the one of level %d", got.Pix[0])
	}
	ramp := func(x, y, band int) float64 { return float64([]int{x, y, 0}[band]) }
	data = testtiff.Encode(testtiff.Page{Size: image.Pt(250, 200), Block: image.Pt(16, 16), Bands: 3, Sample: ramp, Numbers: numbers{testtiff.Orientation: {6}}})
	got, want := must(windowsOf(t, Reader{}, data).Overview(t.Context(), image.Pt(20, 25))), Resize(must(upright(Reader{}, data)), image.Pt(20, 25))
	if most := mostApart(got, want); most > 1 {
		t.Errorf("the sampled overview of a ramp is off by %d", most)
	}
}

func TestACancelledReadStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := must(must(Reader{ByWindow: true}.Load(hugeTIFF(t))).Windows(ctx))
	defer w.Close()
	cancel()
	if _, err := w.Read(ctx, image.Rectangle{Max: w.Size()}, 64); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func FuzzTIFFWindows(f *testing.F) {
	for name, c := range formatCases(f) {
		if tiffFormat.matches(c.data) && len(c.data) < 4<<10 {
			f.Add(c.data, uint8(len(name)))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		r := Reader{ByWindow: true, MaxPixels: 1 << 14, Page: int(choice % 4), Colours: Colours{Bands: [3]int{int(choice / 4 % 4)}}}
		file, err := r.Inspect(data)
		var w Windows
		if err == nil && file.NeedBytes < 64<<20 {
			w, err = file.Windows(t.Context())
		}
		if err == nil && w != nil {
			w = &windows{source: w.(*windows).source.overview(image.Pt(2, 2))}
			_, err = w.Read(t.Context(), image.Rectangle{Max: w.Size()}, 16)
		}
		if err != nil && bytes.Contains([]byte(err.Error()), []byte("decoder failed")) {
			t.Fatal(err)
		}
	})
}

func BenchmarkACoarseWindow(b *testing.B) {
	for _, bands := range []int{1, 3} {
		page := testtiff.Page{Size: image.Pt(8192, 2560), Block: image.Pt(512, 512), Bands: bands, Sample: speckle}
		w := windowsOf(b, Reader{}, testtiff.Encode(page))
		b.Run(fmt.Sprint(bands, " bands"), func(b *testing.B) {
			for b.Loop() {
				must(w.Read(b.Context(), image.Rectangle{Max: page.Size}, 512))
			}
			b.ReportMetric(float64(b.N*page.Size.X*page.Size.Y)/1e6/b.Elapsed().Seconds(), "Mpixel/s")
		})
	}
}
