package sambatch

import (
	"context"
	"image"
	"image/color"
	"image/draw"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/imageio"
)

// byColour stands in for a model that makes no mistake, so that any mistake is the tiling's. An object is the pixels
// of one colour, and black is none.
type byColour struct{}

func (byColour) Encode(_ context.Context, pictures []*imageio.Picture, _ bool) (embeddings []*engine.Embedding, _ error) {
	for _, p := range pictures {
		colours := make([]float32, p.Size.X*p.Size.Y)
		for i := range colours {
			colours[i] = float32(int(p.Pix[3*i])<<8 | int(p.Pix[3*i+1]))
			if p.Pix[3*i+2] != 255 {
				colours[i] = 0 // black, or mixed with it at an edge
			}
		}
		embeddings = append(embeddings, &engine.Embedding{Maps: [][]float32{colours}, Resized: p.Size})
	}
	return embeddings, nil
}

func (byColour) Decode(_ context.Context, d *engine.Decoding) error {
	const cell = 4
	e, side := d.Embedding, d.Model.Sizes().MaskSide()
	colourAt := func(x, y int) float32 { return e.Maps[0][min(y, e.Resized.Y-1)*e.Resized.X+min(x, e.Resized.X-1)] }
	for i, p := range d.Prompts {
		var x, y float64
		tokens := slices.Concat(p.PointTokens(), p.BoxTokens())
		for _, token := range tokens {
			x, y = x+token.X/float64(len(tokens)), y+token.Y/float64(len(tokens))
		}
		wanted := colourAt(int(x)*e.Resized.X/e.Size.X, int(y)*e.Resized.Y/e.Size.Y)
		if wanted == 0 {
			continue
		}
		logits := slices.Repeat([]float32{-100 * cell * cell / 2}, side*side)
		for pixel := range cell * side * cell * side {
			if x, y := pixel%(cell*side), pixel/(cell*side); colourAt(x, y) == wanted {
				logits[y/cell*side+x/cell] += 100
			}
		}
		if err := d.Add(i, 0, 0.9, logits); err != nil {
			return err
		}
	}
	return nil
}

// scatteredObjects has rectangles from an eighth of a tile to over two tiles wide, which do not touch.
func scatteredObjects(seed uint64) (img *image.RGBA, objects []image.Rectangle) {
	rng := rand.New(rand.NewPCG(seed, 0))
	img = image.NewRGBA(image.Rect(0, 0, 1300, 900))
	draw.Draw(img, img.Rect, image.Black, image.Point{}, draw.Src)
	for try := range 2000 {
		least := max(28, 560>>(try/3))
		size := image.Pt(least+rng.IntN(least/2), least+rng.IntN(least/2))
		corner := image.Pt(rng.IntN(img.Rect.Dx()-size.X+1), rng.IntN(img.Rect.Dy()-size.Y+1))
		object := image.Rectangle{Min: corner, Max: corner.Add(size)}
		if len(objects) < 120 && !slices.ContainsFunc(objects, object.Inset(-12).Overlaps) {
			objects = append(objects, object)
			draw.Draw(img, object, image.NewUniform(color.RGBA{uint8(len(objects)), 77, 255, 255}), image.Point{}, draw.Src)
		}
	}
	return img, objects
}

// isWhole allows each edge to be off by one of the tile's 64 logits.
func isWhole(m Mask, object image.Rectangle) bool {
	logit := max(m.Crop.Dx(), m.Crop.Dy()) / 64
	return object.In(m.Crop) && m.Bounds().In(object.Inset(-logit)) && object.Inset(logit).In(m.Bounds())
}

func faultlessModel(t *testing.T) *Model {
	model := openTiny(t, tinyTiles)
	model.loaded.Engine().Runner = byColour{}
	return model
}

func TestPromptedObjectsOfAnySizeComeOutWhole(t *testing.T) {
	img, objects := scatteredObjects(1)
	prompts := boxesAround(objects...)
	for _, o := range objects {
		prompts = append(prompts, Prompt{Points: []Point{{X: float64(o.Min.X+o.Max.X) / 2, Y: float64(o.Min.Y+o.Max.Y) / 2}}})
	}
	for i, m := range runAll(t, faultlessModel(t), []Input{{Image: img, Prompts: prompts}})[0].Masks {
		if object := objects[i%len(objects)]; m.Prompt != i || !isWhole(m, object) {
			t.Errorf("prompt %d, for %v, gave %v in %v", i, object, m.Bounds(), m.Crop)
		}
	}
}

func TestAutomaticObjectsOfAnySizeComeOutOnceAndWhole(t *testing.T) {
	auto := DefaultAutoOptions()
	auto.PointsPerSide, auto.StabilityScoreThresh = 12, 0
	for seed := range uint64(2) {
		img, objects := scatteredObjects(seed)
		masks := runAll(t, faultlessModel(t), []Input{{Image: img, Auto: auto}})[0].Masks
		if len(masks) != len(objects) {
			t.Errorf("seed %d: %d objects gave %d masks", seed, len(objects), len(masks))
		}
		for _, object := range objects {
			if !slices.ContainsFunc(masks, func(m Mask) bool { return isWhole(m, object) }) {
				t.Errorf("seed %d: %v was not found", seed, object)
			}
		}
	}
}
