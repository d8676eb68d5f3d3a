package job

import (
	"crypto/sha256"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
)

func (j *Job) findROI(name string) (string, os.FileInfo) {
	if j.ROI == "" {
		return "", nil
	}
	withPNG := func(name string) []string {
		return []string{name + ".png", strings.TrimSuffix(name, path.Ext(name)) + ".png"}
	}
	candidates := append(withPNG(name), name)
	if stack := j.stackOf(name); stack != name {
		candidates = append(candidates, withPNG(stack)...)
	}
	for _, candidate := range candidates {
		file := filepath.Join(j.ROI, filepath.FromSlash(candidate))
		if info, err := os.Stat(file); err == nil {
			return file, info
		}
	}
	return "", nil
}

// insideROI draws from a generator that depends only on the seed and the image's name.
func (j *Job) insideROI(name string, size image.Point) (*sambatch.AutoOptions, error) {
	path, info := j.findROI(name)
	if info == nil {
		return nil, fmt.Errorf("it has no mask in %s; add %s.png there", j.ROI, name)
	}
	region, err := j.readMask(path, size)
	if err != nil {
		return nil, fmt.Errorf("its mask %s: %w", path, err)
	}
	index, auto := mask.NewIndex(region.Spans()), *j.Auto
	auto.Within = index.Has
	if j.ROIPoints > 0 && index.Area() > 0 {
		rng := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %s", j.Seed, name))))
		for range j.ROIPoints {
			pixel := index.Pixel(rng.Int64N(index.Area()))
			auto.Clicks = append(auto.Clicks, sambatch.Point{X: float64(pixel.X), Y: float64(pixel.Y)})
		}
	}
	return &auto, nil
}

// readMask returns what is not black in an image file, which must have the given size.
func (j *Job) readMask(path string, size image.Point) (mask.RLE, error) {
	file, err := j.maskReader().Load(path)
	if err != nil {
		return mask.RLE{}, err
	}
	img, err := file.Decode()
	if err != nil {
		return mask.RLE{}, err
	}
	defer img.Release()
	if img.Size() != size {
		return mask.RLE{}, fmt.Errorf("it is %d x %d, and the image %d x %d; make it the same size", img.Size().X, img.Size().Y, size.X, size.Y)
	}
	// Anything but black is inside, except for the faint noise round the edges in a JPEG.
	var black uint8
	if strings.HasPrefix(string(file.Data[:2]), "\xff\xd8") {
		black = 127
	}
	picture, starts := img.Resize(image.Rectangle{Max: size}, size), make([]int, size.X)
	var spans []mask.Span
	for y := range size.Y + 1 {
		for x, start := range starts {
			inside := y < size.Y && max(picture.Row(y)[3*x], picture.Row(y)[3*x+1], picture.Row(y)[3*x+2]) > black
			if !inside && start < y {
				spans = append(spans, mask.Span{X: x, Top: start, Bottom: y})
			}
			if !inside {
				starts[x] = y + 1
			}
		}
	}
	return mask.FromSpans(size, spans), nil
}
