package amg

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/model"
)

// A tiled image has a Search for each tile, and one more that joins their masks.

// TileRules take the place of the filter at a crop's edges. All of it is in the whole image's coordinates.
type TileRules struct {
	// Keeps says whether a mask with these bounds is the tile's to keep, and HandsOn whether a coarser tile should
	// look at its object again.
	Keeps, HandsOn func(bounds image.Rectangle) bool
	// Clicks are those that finer tiles have handed on. They follow the grid's.
	Clicks []model.Point
}

// clicksToHandOn returns one click on each of the objects that a coarser tile should look at.
func (s *Search) clicksToHandOn(c Crop, masks []engine.Mask, prompts []model.Prompt) (clicks []model.Point) {
	if c.Tile == nil {
		return nil
	}
	masks = slices.DeleteFunc(slices.Clone(masks), func(m engine.Mask) bool { return !c.Tile.HandsOn(m.Bounds.Add(c.Bounds.Min)) })
	for _, m := range s.withoutDuplicates(masks) {
		clicks = append(clicks, c.inImage(prompts[m.Prompt].Points[0]))
	}
	return clicks
}

// InTile returns the masks of one part of an image of the given size.
func (s *Search) InTile(ctx context.Context, embedding *engine.Embedding, tile Crop, size image.Point) ([]Mask, error) {
	s.size = size
	err := s.searchIn(ctx, embedding, tile)
	return s.masks, err
}

// Add takes what one tile's search gave.
func (s *Search) Add(masks []Mask, dropped Dropped) {
	s.masks = append(s.masks, masks...)
	s.Dropped.Add(dropped)
}

// suppressByPixels drops the duplicates that a stray speck has given another box. Beside a small object a speck changes
// the box a lot, and they would spoil a count.
func (s *Search) suppressByPixels() {
	kept := mask.SuppressByPixels(s.masks, s.Options.CropNMSThresh, func(m Mask) mask.RLE { return m.RLE })
	s.Dropped.AsDuplicates += len(s.masks) - len(kept)
	s.masks = kept
}

// JoinTiles returns the masks that were added, best first. Of an object that two tiles have, it keeps the finer tile's
// mask, or else the better one.
func (s *Search) JoinTiles() []Mask {
	byScore := func(a, b Mask) int { return cmp.Compare(b.Score, a.Score) }
	if slices.ContainsFunc(s.masks, func(m Mask) bool { return m.Crop != s.masks[0].Crop }) {
		slices.SortStableFunc(s.masks, byScore)
		s.suppressAcrossCrops()
		s.suppressByPixels()
		slices.SortStableFunc(s.masks, byScore)
	}
	s.removeSmallRegions()
	return s.masks
}
