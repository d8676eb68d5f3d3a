// Package parity gives tests the stored answers of Meta's package, and measures the distance to them.
// scripts/make_testdata.py writes those answers.
package parity

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"image"
	_ "image/png" // the stored images' format
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sambatch/sambatch/internal/mask"
)

// Photos are the lossless images in testdata that have stored embeddings.
var Photos = []string{"landscape.png", "portrait.png"}

// Path turns a name in the repository into a path that works from any package's tests.
func Path(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", name)
}

// TinyModel returns the path of the small trained checkpoint.
func TinyModel() string { return Path("examples/tiny/tiny_sam.pth") }

// Read returns a file of the repository.
func Read(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(Path(name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// Image decodes a file of the repository.
func Image(tb testing.TB, name string) image.Image {
	tb.Helper()
	img, _, err := image.Decode(bytes.NewReader(Read(tb, name)))
	if err != nil {
		tb.Fatal(err)
	}
	return img
}

// Floats returns the values of a float32 .npy file.
func Floats(npy []byte) []float32 {
	npy = npy[10+binary.LittleEndian.Uint16(npy[8:]):]
	values := make([]float32, len(npy)/4)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(npy[4*i:]))
	}
	return values
}

// CheckEmbedding compares every step-th value with Meta's for a model and a photo, by relative L2 distance.
func CheckEmbedding(tb testing.TB, got []float32, model, photo string, step int, limit float64) {
	tb.Helper()
	want := Floats(Read(tb, "testdata/"+model+"."+photo+".npy"))
	if (len(got)+step-1)/step != len(want) {
		tb.Fatalf("%s: the embedding has %d values", photo, len(got))
	}
	var difference, norm float64
	for i, value := range want {
		difference += math.Pow(float64(got[i*step]-value), 2)
		norm += math.Pow(float64(value), 2)
	}
	distance := math.Sqrt(difference / norm)
	tb.Logf("%s on %s: relative L2 distance %.1e", model, photo, distance)
	if !(distance <= limit) {
		tb.Errorf("the distance is over %g", limit)
	}
}

// Answers is what Meta's package finds in one image with the tiny model.
type Answers struct {
	Image   string
	Prompts []struct {
		Points [][2]float64
		Labels []int
		Box    []float64
		// Refine adds the logits of the first prompt's mask.
		Refine, Multimask bool
		Masks             []struct {
			Counts       string
			PredictedIoU float64 `json:"predicted_iou"`
			// Logits is a sample of them, and is stored only for SAM 2.
			Logits []float64
		}
	}
	// Automatic is for 8 points a side, with both thresholds at 0.5.
	Automatic []Automatic
	// Variants adds "crops" (one layer, with half the points a side), "tidy" (regions of 300 pixels) or "both".
	Variants map[string][]Automatic
}

// Automatic is one mask of Meta's generator.
type Automatic struct {
	Segmentation struct{ Counts string }
	PredictedIoU float64      `json:"predicted_iou"`
	Stability    float64      `json:"stability_score"`
	Points       [][2]float64 `json:"point_coords"`
	Crop         [4]float64   `json:"crop_box"`
}

// TinyAnswers returns them for every stored image.
func TinyAnswers(tb testing.TB) []Answers { return AnswersIn(tb, "testdata/tiny.json") }

// AnswersIn returns those in a file of the repository.
func AnswersIn(tb testing.TB, name string) (answers []Answers) {
	tb.Helper()
	if err := json.Unmarshal(Read(tb, name), &answers); err != nil {
		tb.Fatal(err)
	}
	return answers
}

// IoU compares a mask with one in COCO's string form. Two empty masks agree.
func IoU(tb testing.TB, got mask.RLE, counts string) float64 {
	tb.Helper()
	want, ok := mask.Parse(counts, got.Width, got.Height)
	if !ok {
		tb.Fatalf("the stored mask is not %d x %d", got.Width, got.Height)
	}
	shared, either := mask.Overlap(got, want)
	if either == 0 {
		return 1
	}
	return float64(shared) / float64(either)
}

// PlainOrCI returns how much of a slow test to do: a part in a plain run, and all in CI.
func PlainOrCI[T any](plain, ci T) T {
	if os.Getenv("CI") == "" {
		return plain
	}
	return ci
}

// OnlyInCI skips a slow test unless CI is set.
func OnlyInCI(tb testing.TB) {
	if os.Getenv("CI") == "" {
		tb.Skip("slow: it runs with CI=1")
	}
}
