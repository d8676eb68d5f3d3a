package output

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"slices"
	"testing"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
)

func colourAt(x, y int) color.NRGBA {
	return color.NRGBA{uint8(x), uint8(y), uint8(x/256 + 16*(y/256)), 255}
}

// cutOut takes the pixels for which inside holds from an image of colourAt.
func cutOut(t *testing.T, size image.Point, inside func(x, y int) bool) *image.NRGBA {
	t.Helper()
	original := image.NewNRGBA(image.Rectangle{Max: size})
	var spans []mask.Span
	for x := range size.X {
		for y := range size.Y {
			original.SetNRGBA(x, y, colourAt(x, y))
			if inside(x, y) {
				spans = append(spans, mask.Span{X: x, Top: y, Bottom: y + 1})
			}
		}
	}
	var file bytes.Buffer
	crop := func(part image.Rectangle) (*imageio.Picture, error) {
		return imageio.Wrap(original).Crop(t.Context(), part)
	}
	if err := writeCutout(&file, crop, mask.FromSpans(size, spans)); err != nil {
		t.Fatal(err)
	}
	decoded, err := png.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	return decoded.(*image.NRGBA)
}

func TestACutoutsEdgeIsSmooth(t *testing.T) {
	for name, c := range map[string]struct {
		inside func(x, y int) bool
		alphas []uint8
	}{
		"nothing":         {func(_, _ int) bool { return false }, []uint8{0}},
		"one pixel":       {func(x, y int) bool { return x == 2 && y == 2 }, []uint8{128}},
		"the whole image": {func(_, _ int) bool { return true }, slices.Repeat([]uint8{255}, 25)},
		"the image's corner": {func(x, y int) bool { return x > 2 && y < 2 }, []uint8{
			191, 255,
			143, 191,
		}},
		"a slope": {func(x, y int) bool { return x <= y }, []uint8{
			207, 96, 16, 0, 0,
			239, 175, 80, 16, 0,
			255, 239, 175, 80, 16,
			255, 255, 239, 175, 96,
			255, 255, 255, 239, 207,
		}},
	} {
		var alphas []uint8
		for pixel := range slices.Chunk(cutOut(t, image.Pt(5, 5), c.inside).Pix, 4) {
			alphas = append(alphas, pixel[3])
		}
		if !slices.Equal(alphas, c.alphas) {
			t.Errorf("%s gave %v", name, alphas)
		}
	}
}

func TestACutoutOfManyStripsHasNoSeams(t *testing.T) {
	inside := func(x, y int) bool {
		distance := (x-330)*(x-330) + (y-310)*(y-310)
		return distance <= 300*300 && distance > 50*50
	}
	cutout := cutOut(t, image.Pt(700, 640), inside)
	if cutout.Rect.Size() != image.Pt(601, 601) {
		t.Fatal(cutout.Rect)
	}
	for i := range 601 * 601 {
		x, y, neighbours := 30+i%601, 10+i/601, 0
		for k := range 9 {
			if inside(x+k%3-1, y+k/3-1) {
				neighbours++
			}
		}
		got, want := cutout.NRGBAAt(i%601, i/601), colourAt(x, y)
		if want.A = got.A; neighbours == 0 {
			want = color.NRGBA{}
		}
		if got != want || got.A >= 128 != inside(x, y) || got.A == 255 != (neighbours == 9) {
			t.Fatalf("(%d, %d) is %v, with %d of 9 pixels in the mask", x, y, got, neighbours)
		}
	}
}
