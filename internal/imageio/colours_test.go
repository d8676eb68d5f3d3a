package imageio

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/testtiff"
)

func percentilesOf(values []float64, low, high float64) (found [2]float64, passes int) {
	all := must(percentiles(func(visit func(int, []float64)) error {
		passes++
		visit(0, values)
		return nil
	}, [2]float64{low, high}))
	return all[0], passes
}

func TestPercentilesAreNumPys(t *testing.T) {
	// np.nanpercentile([7, -2.5, np.nan, 1e6, 0.25, 3, 3, 40], [1, 99])
	got, _ := percentilesOf([]float64{7, -2.5, math.NaN(), 1e6, 0.25, 3, 3, 40}, 1, 99)
	if !(math.Abs(got[0]+2.335) < 1e-12 && math.Abs(got[1]-940002.4) < 1e-6) {
		t.Errorf("got %v", got)
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for name, c := range map[string]struct {
		draw       func() float64
		mostPasses int
	}{
		"16 bits": {func() float64 { return float64(rng.IntN(1 << 16)) }, 1},
		"signed":  {func() float64 { return float64(rng.IntN(1<<16) - 1<<15) }, 2},
		"float32": {func() float64 { return float64(float32(rng.NormFloat64())) }, 3},
		"narrow":  {func() float64 { return 1e9 + rng.Float64() }, 5},
		"wide":    {func() float64 { return math.Ldexp(rng.NormFloat64(), rng.IntN(2000)-1000) }, 5},
	} {
		values := make([]float64, 10_001)
		for i := range values {
			values[i] = c.draw()
		}
		got, passes := percentilesOf(values, 25, 100)
		if slices.Sort(values); got != [2]float64{values[2500], values[10_000]} || passes > c.mostPasses {
			t.Errorf("%s: %v in %d passes, want %v and %v", name, got, passes, values[2500], values[10_000])
		}
	}
}

func TestAStretchIgnoresAHotPixelAndNodata(t *testing.T) {
	stretched := func(brightest float64, margin int) *Picture {
		return wholeOf(windowsOf(t, Reader{Colours: Colours{Stretch: [2]float64{10, 90}}}, testtiff.Encode(testtiff.Page{
			Size: image.Pt(101+margin, 1), Block: image.Pt(16, 16), Bits: 16, Bands: 2, Texts: map[uint16]string{testtiff.NoData: "5"},
			Numbers: numbers{testtiff.ExtraSamples: {0}},
			Sample: func(x, _, band int) float64 {
				switch {
				case x > 100:
					return 5
				case x == 100:
					return brightest
				}
				return float64(100 + x*(1+band))
			},
		})))
	}
	plain, hot := stretched(300, 0), stretched(65535, 60)
	if !bytes.Equal(plain.Pix, hot.Pix[:3*101]) || slices.Max(hot.Pix[3*101:]) != 0 {
		t.Errorf("%v became %v", plain.Pix, hot.Pix)
	}
	for x, level := range map[int]uint8{10: 0, 11: 3, 30: 64, 89: 252, 90: 255} {
		if got := plain.Pix[3*x:][:3]; !bytes.Equal(got, []uint8{level, level, 0}) {
			t.Errorf("pixel %d is %v, want %d", x, got, level)
		}
	}
}

func TestColoursAreTheSameFromAnyFormat(t *testing.T) {
	deep := image.NewNRGBA64(image.Rect(0, 0, 40, 30))
	shallow := image.NewNRGBA(deep.Rect)
	for i := range 40 * 30 * 4 {
		level := uint8(speckle(i/4%40, i/4/40, i%4))
		if i%4 == 3 {
			level = 255
		}
		shallow.Pix[i], deep.Pix[2*i], deep.Pix[2*i+1] = level, level, level
	}
	for bits, img := range map[int]image.Image{8: shallow, 16: deep} {
		var asPNG bytes.Buffer
		must(0, png.Encode(&asPNG, img))
		asTIFF := testtiff.Encode(testtiff.Page{
			Size: deep.Rect.Size(), Block: image.Pt(16, 16), Bits: bits, Bands: 3, Numbers: numbers{testtiff.Photometric: {2}},
			Sample: func(x, y, band int) float64 { return speckle(x, y, band) * float64((int(1)<<bits-1)/255) },
		})
		for _, c := range []Colours{{}, {Bands: [3]int{2}}, {Bands: [3]int{3, 1}}, {Bands: [3]int{3, 2, 2}, Stretch: [2]float64{2.5, 80}}} {
			r, wrapped := Reader{Colours: c}, Wrap(img)
			must(0, wrapped.Recolour(c))
			want := wholeOf(windowsOf(t, r, asTIFF))
			for i, got := range []*Picture{must(upright(r, asTIFF)), must(upright(r, asPNG.Bytes())), wholeOf(wrapped.Windows())} {
				if most := mostApart(got, want); most > 0 {
					t.Errorf("%d bits with %v: source %d is off by %d", bits, c, i, most)
				}
			}
		}
		for _, data := range [][]byte{asTIFF, asPNG.Bytes()} {
			_, err := upright(Reader{Colours: Colours{Bands: [3]int{4}}}, data)
			wantError(t, err, "no band 4")
		}
	}
}

func TestBandsCountAsInGDAL(t *testing.T) {
	for _, planar := range []bool{false, true} {
		data := testtiff.Encode(testtiff.Page{
			Size: image.Pt(2, 1), Bands: 4, Planar: planar, Numbers: numbers{testtiff.Photometric: {2}, testtiff.ExtraSamples: {2}},
			Sample: func(x, _, band int) float64 { return float64(10 * (3 - band + x)) },
		})
		// The first pixel's fourth band is 0, which as alpha would hide it.
		w := windowsOf(t, Reader{Colours: Colours{Bands: [3]int{4, 3, 2}}}, data)
		if got := must(w.Read(t.Context(), image.Rect(0, 0, 1, 1), 1)); got == nil || !bytes.Equal(pixelsOf(got), []uint8{0, 10, 20}) {
			t.Errorf("planar %v: wrong or no pixels", planar)
		}
	}
}

// numberedPages gives each page the level of its number, from 1.
func numberedPages(count int, description string) []byte {
	pages := make([]testtiff.Page, count)
	for i := range pages {
		pages[i] = testtiff.Page{Size: image.Pt(2, 2), Sample: func(_, _, _ int) float64 { return float64(i + 1) }}
	}
	pages[0].Texts = map[uint16]string{testtiff.Description: description}
	return testtiff.Encode(pages...)
}

func omeImage(order string, channels, depth int, runs string) string {
	return fmt.Sprintf(`<Image><Pixels DimensionOrder=%q SizeC="%d" SizeZ="%d" SizeT="1">%s</Pixels></Image>`, order, channels, depth, runs)
}

func TestAStacksChannelsStayTogether(t *testing.T) {
	withoutDirectories := testtiff.Encode(testtiff.Page{
		Size: image.Pt(2, 8), Sample: func(_, y, _ int) float64 { return float64(y/2 + 1) },
		Numbers: numbers{257: {2}, 279: {4}}, Texts: map[uint16]string{testtiff.Description: "ImageJ=1\nimages=4\nchannels=2\n"},
	})
	twoImages := omeImage("XYCZT", 2, 1, `<TiffData IFD="0" PlaneCount="2"/>`) + omeImage("XYCZT", 3, 1, `<TiffData IFD="2" PlaneCount="3"/>`)
	for name, c := range map[string]struct {
		data  []byte
		bands [3]int
		want  [][3]uint8
	}{
		"plain":               {data: numberedPages(2, ""), want: [][3]uint8{{1, 1, 1}, {2, 2, 2}}},
		"ImageJ":              {numberedPages(8, "ImageJ=1\nimages=8\nchannels=4\n"), [3]int{4, 1, 2}, [][3]uint8{{4, 1, 2}, {8, 5, 6}}},
		"without directories": {data: withoutDirectories, want: [][3]uint8{{1, 2, 0}, {3, 4, 0}}},
		"OME by channel":      {numberedPages(4, "<OME>"+omeImage("XYZCT", 2, 2, "")), [3]int{2}, [][3]uint8{{3, 3, 3}, {4, 4, 4}}},
		"OME by slice":        {data: numberedPages(4, "<OME>"+omeImage("XYCZT", 2, 2, "")), want: [][3]uint8{{1, 2, 0}, {3, 4, 0}}},
		"OME of two images":   {data: numberedPages(5, "<OME>"+twoImages), want: [][3]uint8{{1, 2, 0}, {3, 4, 5}}},
	} {
		path := saved(t, c.data)
		var got [][3]uint8
		for page := range must(CountPages(path)) {
			img := must(must(Reader{Page: page + 1, Colours: Colours{Bands: c.bands}}.Load(path)).Decode())
			got = append(got, [3]uint8(pixelsOf(img)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the pages are %v, want %v", name, got, c.want)
		}
		_, err := Reader{Page: 3}.Load(path)
		wantError(t, err, "no page 3")
	}
	whole := numberedPages(3, "")
	_, err := CountPages(saved(t, whole[:len(whole)-20]))
	wantError(t, err, "ends early")
}

func FuzzStackDescriptions(f *testing.F) {
	f.Add("ImageJ=1\nimages=6\nchannels=2\n")
	f.Add("<OME>" + omeImage("XYZCT", 2, 3, `<TiffData IFD="1" PlaneCount="2" FirstC="1"/><TiffData/>`))
	f.Fuzz(func(t *testing.T, description string) {
		data := numberedPages(6, description)
		seen := map[uint8]bool{}
		for page := 1; ; page++ {
			got, err := upright(Reader{Page: page, Colours: Colours{Bands: [3]int{1}}}, data)
			if err != nil && page > 1 {
				wantError(t, err, "no page")
				return
			}
			if err != nil || seen[got.Pix[0]] {
				t.Fatalf("page %d fails or repeats another: %v", page, err)
			}
			seen[got.Pix[0]] = true
		}
	})
}
