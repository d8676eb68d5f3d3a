package sambatch

import (
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
	"github.com/sambatch/sambatch/internal/testkit/smallhiera"
	"github.com/sambatch/sambatch/internal/trace"
)

// The tiny model's input is 256 pixels. With this overlap, 704 pixels make three tiles, which start 224 apart.
var tinyTiles = Options{TileSize: 256, TileOverlap: 32}

// squaresOn paints rectangles on a plain ground.
func squaresOn(size image.Point, objects ...image.Rectangle) *image.RGBA {
	img := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(img, img.Rect, image.NewUniform(color.RGBA{30, 40, 90, 255}), image.Point{}, draw.Src)
	for _, object := range objects {
		draw.Draw(img, object, image.NewUniform(color.RGBA{240, 200, 40, 255}), image.Point{}, draw.Src)
	}
	return img
}

func boxesAround(objects ...image.Rectangle) (prompts []Prompt) {
	for _, o := range objects {
		prompts = append(prompts, Prompt{Box: &Box{float64(o.Min.X), float64(o.Min.Y), float64(o.Max.X), float64(o.Max.Y)}})
	}
	return prompts
}

// runCounting also returns the number of tiles that were encoded.
func runCounting(ctx context.Context, t *testing.T, model *Model, input Input) (only Result, encoded int64) {
	t.Helper()
	var count atomic.Int64
	ctx = trace.With(ctx, trace.Stages, func(span trace.Span) {
		if span.Track == "encoder" {
			count.Add(1)
		}
	})
	for result, err := range model.Run(ctx, slices.Values([]Input{input})) {
		if err != nil || result.Err != nil {
			t.Fatal(err, result.Err)
		}
		only = result
	}
	return only, count.Load()
}

func TestAPromptInATileGivesTheMaskOfThatTileCutOut(t *testing.T) {
	for family, path := range map[string]string{"SAM 1": parity.TinyModel(), "SAM 2": smallhiera.Write(t, smallhiera.Variant{})} {
		t.Run(family, func(t *testing.T) {
			objects := []image.Rectangle{image.Rect(600, 30, 660, 90), image.Rect(20, 20, 70, 60), image.Rect(580, 120, 640, 200)}
			img, prompts := squaresOn(image.Pt(704, 480), objects...), boxesAround(objects...)
			prompts[2].Multimask = true
			got, encoded := runCounting(t.Context(), t, openPath(t, path, tinyTiles), Input{Image: img, Prompts: prompts})
			if encoded != 2 || len(got.Masks) != 5 || got.Embedding != nil || got.Size != img.Rect.Max {
				t.Fatalf("%d tiles gave %d masks of %v", encoded, len(got.Masks), got.Size)
			}

			tile := image.Rect(448, 0, 704, 256)
			inside := boxesAround(objects[0].Sub(tile.Min), objects[2].Sub(tile.Min))
			inside[1].Multimask = true
			cutOut := runAll(t, openPath(t, path, Options{}), []Input{{Image: img.SubImage(tile), Prompts: inside}})[0]
			for i, m := range slices.Delete(got.Masks, 1, 2) {
				want := cutOut.Masks[i]
				if m.Crop != tile || m.Prompt != 2*want.Prompt || m.PredictedIoU != want.PredictedIoU ||
					!slices.Equal(m.Counts, want.rle().PlacedAt(tile.Min, got.Size).Counts) {
					t.Errorf("mask %d of prompt %d in %v differs", i, m.Prompt, m.Crop)
				}
			}
		})
	}
}

func TestAnImageWithinOneTileGivesWhatItGivesWhole(t *testing.T) {
	auto := tinyAuto(4)
	auto.MinMaskRegionArea = 30
	inputs := []Input{{Path: scene, Prompts: []Prompt{box}, Auto: auto}}
	got, want := runAll(t, openTiny(t, Options{TileSize: 512}), inputs)[0], runAll(t, openTiny(t, Options{}), inputs)[0]
	got.Masks[0].Crop = image.Rectangle{}
	if len(want.Masks) < 3 || !reflect.DeepEqual(got.Masks, want.Masks) || got.Dropped != want.Dropped {
		t.Errorf("got %d masks and %+v; want %d and %+v", len(got.Masks), got.Dropped, len(want.Masks), want.Dropped)
	}
}

var inACorner = image.Rect(40, 300, 110, 370)

func TestTiledMasksDoNotDependOnTheBatchOrThreads(t *testing.T) {
	objects := []image.Rectangle{image.Rect(200, 60, 280, 130), image.Rect(30, 100, 100, 170), image.Rect(380, 20, 440, 90)}
	inputs := []Input{{Image: squaresOn(image.Pt(480, 200), objects...), Prompts: boxesAround(objects...), Auto: tinyAuto(4)}}
	result := runAll(t, openTiny(t, tinyTiles), inputs)[0]
	if len(result.Masks) <= len(objects) {
		t.Fatal("the search found nothing")
	}
	other := tinyTiles
	other.Batch, other.PromptBatch, other.Threads = 3, 5, 70
	for _, again := range runAll(t, openTiny(t, other), slices.Repeat(inputs, 2)) {
		if !reflect.DeepEqual(again.Masks, result.Masks) || again.Dropped != result.Dropped {
			t.Error("another batch gives other masks")
		}
	}
}

func TestTilesWithoutClicksAreNotEncoded(t *testing.T) {
	auto := tinyAuto(8)
	auto.Within = func(p image.Point) bool { return p.In(inACorner) }
	_, encoded := runCounting(t.Context(), t, openTiny(t, tinyTiles), Input{Image: squaresOn(image.Pt(704, 480), inACorner), Auto: auto})
	if encoded != 3 {
		t.Errorf("%d tiles were encoded, and not one of each level", encoded)
	}
}

func TestTwoGPUsShareTheTilesOfOneImage(t *testing.T) {
	objects := []image.Rectangle{image.Rect(20, 20, 90, 90), image.Rect(320, 60, 390, 130), image.Rect(600, 100, 670, 170)}
	inputs := []Input{{Image: squaresOn(image.Pt(704, 200), objects...), Prompts: boxesAround(objects...)}}
	want := runAll(t, openTiny(t, tinyTiles), inputs)[0]

	machine, opts := trustedGPUs(t, smallAndLarge...), tinyTiles
	opts.Device = "cuda"
	model := openTiny(t, opts)
	machine.ResetTotals()
	for i, m := range runAll(t, model, inputs)[0].Masks {
		if iou := parity.IoU(t, m.rle(), want.Masks[i].COCO()); !(iou >= 0.99) {
			t.Errorf("mask %d has IoU %g", i, iou)
		}
	}
	if waits := machine.Totals().Waits; waits[0] == 0 || waits[1] == 0 {
		t.Errorf("a GPU was idle: %v", waits)
	}
}

func TestWhatTilesCannotDoIsInvalid(t *testing.T) {
	for _, opts := range []Options{{TileSize: 31}, {TileSize: -1}, {TileOverlap: 32}, {TileSize: 256, TileOverlap: 129}, {TileSize: 256, TileOverlap: 7}} {
		if _, err := Open(t.Context(), parity.TinyModel(), &opts); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
	model, crops := openTiny(t, tinyTiles), tinyAuto(1)
	crops.CropLayers = 1
	for cause, input := range map[string]Input{
		"embedding":    {Path: scene, Embedding: embed(t, model, scene)},
		"logits":       {Path: scene, Prompts: []Prompt{{Box: box.Box, KeepLogits: true}}},
		"crop layers":  {Path: scene, Auto: crops},
		"empty prompt": {Path: scene, Prompts: []Prompt{{}}},
	} {
		if err := failureOf(t, model, input); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}
