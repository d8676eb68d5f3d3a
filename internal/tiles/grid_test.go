package tiles

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachGrid draws layouts and images of every proportion, and an object of any size in each.
func eachGrid(t *testing.T, check func(g Grid, all []Tile, object image.Rectangle)) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		size := MinSize + rng.IntN(1500)
		least := 4 * Layout{Size: size}.edge(0)
		layout, err := NewLayout(size, []int{0, least, size / 2, least + rng.IntN(size/2-least+1)}[rng.IntN(4)])
		if err != nil {
			t.Fatal(err)
		}
		g := Grid{layout, image.Pt(1+rng.IntN(12*size), 1+rng.IntN(12*size))}
		all := slices.Concat(g.Levels()...)
		for range 100 {
			most := 1 << rng.IntN(15)
			extent := image.Pt(1+rng.IntN(min(most, g.Image.X)), 1+rng.IntN(min(most, g.Image.Y)))
			corner := image.Pt(rng.IntN(g.Image.X-extent.X+1), rng.IntN(g.Image.Y-extent.Y+1))
			check(g, all, image.Rectangle{Min: corner, Max: corner.Add(extent)})
		}
	}
}

func TestTilesOfAKnownImage(t *testing.T) {
	got := slices.Concat(Grid{Layout{1024, 128}, image.Pt(2500, 700)}.Levels()...)
	want := []Tile{
		{image.Rect(0, 0, 1024, 700), 0}, {image.Rect(738, 0, 1762, 700), 0}, {image.Rect(1476, 0, 2500, 700), 0},
		{image.Rect(0, 0, 2048, 700), 1}, {image.Rect(452, 0, 2500, 700), 1},
		{image.Rect(0, 0, 2500, 700), 2},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestSomeTileAnswersForEveryObjectAndHoldsItWhole(t *testing.T) {
	eachGrid(t, func(g Grid, all []Tile, object image.Rectangle) {
		answering := slices.DeleteFunc(slices.Clone(all), func(tile Tile) bool { return !g.answersFor(tile, object) })
		if len(answering) == 0 {
			t.Fatalf("%+v: no tile answers for %v", g, object)
		}
		for _, tile := range answering {
			if !object.In(tile.Bounds) {
				t.Fatalf("%+v: %v answers for %v", g, tile, object)
			}
		}
	})
}

func TestAPartOfAnObjectIsNeverKept(t *testing.T) {
	eachGrid(t, func(g Grid, all []Tile, object image.Rectangle) {
		for _, tile := range all {
			if seen := object.Intersect(tile.Bounds); !seen.Empty() && seen != object && g.answersFor(tile, seen) {
				t.Fatalf("%+v: %v keeps %v of %v", g, tile, seen, object)
			}
		}
	})
}

func TestAPromptGetsRoomToSpareAtTheFinestLevelThatHasIt(t *testing.T) {
	eachGrid(t, func(g Grid, _ []Tile, object image.Rectangle) {
		tile, whole := g.For(object), image.Rectangle{Max: g.Image}
		if !tile.Bounds.In(whole) || !object.Inset(-longSide(object)/8).Intersect(whole).In(tile.Bounds) {
			t.Fatalf("%+v: %v is for %v", g, tile, object)
		}
		// With half steps, a tile's centre is at most a quarter of its side away.
		if 3*longSide(object) <= g.Size<<max(tile.Level-1, 0) && tile.Level > 0 {
			t.Fatalf("%+v: %v is too coarse for %v", g, tile, object)
		}
	})
}

func TestSmallPromptsNeedNoTilesBeyondTheGrid(t *testing.T) {
	eachGrid(t, func(g Grid, all []Tile, object image.Rectangle) {
		if 2*longSide(object)+4*g.edge(0)+2 <= g.Overlap && !slices.Contains(all, g.For(object)) {
			t.Fatalf("%+v: %v needs %v", g, object, g.For(object))
		}
	})
}
