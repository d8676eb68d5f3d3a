package amg

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/engine"
)

// A tiled image has a Search for each tile, and one more that joins their masks.

// InTile returns the masks of one part of an image of the given size.
func (s *Search) InTile(ctx context.Context, embedding *engine.Embedding, tile Crop, size image.Point) ([]Mask, error) {
	s.size = size
	err := s.searchIn(ctx, embedding, tile)
	return s.masks, err
}

// Add takes what one tile's search gave.
func (s *Search) Add(masks []Mask, dropped Dropped) {
	s.masks = append(s.masks, masks...)
	s.Dropped.ByPredictedIoU += dropped.ByPredictedIoU
	s.Dropped.ByStability += dropped.ByStability
	s.Dropped.AtCropEdge += dropped.AtCropEdge
	s.Dropped.AsDuplicates += dropped.AsDuplicates
}

// JoinTiles returns the masks that were added, best first. Of an object that two tiles have, it keeps the finer tile's
// mask, or else the better one.
func (s *Search) JoinTiles() []Mask {
	byScore := func(a, b Mask) int { return cmp.Compare(b.Score, a.Score) }
	if slices.ContainsFunc(s.masks, func(m Mask) bool { return m.Crop != s.masks[0].Crop }) {
		slices.SortStableFunc(s.masks, byScore)
		s.suppressAcrossCrops()
		slices.SortStableFunc(s.masks, byScore)
	}
	s.removeSmallRegions()
	return s.masks
}
