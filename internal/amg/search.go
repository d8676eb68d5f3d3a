package amg

import (
	"context"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/model"
)

// Mask is in the whole image's coordinates. One that answers a caller's prompt has no Click, and a Crop only in a tile.
type Mask struct {
	engine.Mask
	Click *model.Point
	Crop  image.Rectangle
}

// BytesOf returns the memory that masks hold.
func BytesOf(masks []Mask) (bytes int64) {
	for i := range masks {
		bytes += masks[i].Bytes()
	}
	return bytes
}

// Dropped has the fields of sambatch.Dropped.
type Dropped struct{ ByPredictedIoU, ByStability, AtCropEdge, AsDuplicates int }

// Add counts in another search's.
func (d *Dropped) Add(other Dropped) {
	d.ByPredictedIoU += other.ByPredictedIoU
	d.ByStability += other.ByStability
	d.AtCropEdge += other.AtCropEdge
	d.AsDuplicates += other.AsDuplicates
}

// Search finds the masks of one image.
type Search struct {
	Options *Options
	Pool    *engine.Pool
	// Room is the memory that further masks may take. More end the search with engine.ErrMaskLimit.
	Room int64
	// Dropped is counted as the search goes.
	Dropped Dropped
	// HandedOn holds the clicks that a tile leaves to a coarser one.
	HandedOn []model.Point

	size  image.Point
	masks []Mask
}

// Run searches the image and then its crops. The masks come best first.
func (s *Search) Run(ctx context.Context, whole *engine.Embedding, crops []Crop) ([]Mask, error) {
	s.size = whole.Size
	if err := s.searchIn(ctx, whole, Whole(s.size)); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(crops, s.Pool.First().Batch) {
		if err := s.searchCrops(ctx, batch); err != nil {
			return nil, err
		}
	}
	if len(crops) > 0 {
		s.suppressAcrossCrops()
	}
	s.removeSmallRegions()
	return s.masks, nil
}

// suppressAcrossCrops lets the mask of the smaller crop win.
func (s *Search) suppressAcrossCrops() {
	s.suppress(s.Options.CropNMSThresh, func(i int) float32 {
		return 1 / (float32(s.masks[i].Crop.Dx()) * float32(s.masks[i].Crop.Dy()))
	})
}

// tidiesLogits reports whether the model has small regions removed before its masks are made, and not after.
func (s *Search) tidiesLogits() bool {
	return s.Pool.First().Model.MaskRules().RemoveSmallRegions != nil
}

// removeSmallRegions fills holes and removes islands. Of two masks that this makes alike, the unchanged one is kept.
func (s *Search) removeSmallRegions() {
	if s.Options.MinMaskRegionArea == 0 || s.tidiesLogits() {
		return
	}
	scores := make([]float32, len(s.masks))
	for i := range s.masks {
		tidy, changed := s.masks[i].Tidied(s.Options.MinMaskRegionArea)
		s.masks[i].Counts = slices.Clone(tidy.Counts) // without spare capacity, so that it takes no more room
		if !changed {
			scores[i] = 1
		}
	}
	s.suppress(max(s.Options.BoxNMSThresh, s.Options.CropNMSThresh), func(i int) float32 { return scores[i] })
}

// suppress drops each mask whose box overlaps that of a mask with a better score.
func (s *Search) suppress(threshold float64, score func(i int) float32) {
	order, bounds := make([]int, len(s.masks)), make([]image.Rectangle, len(s.masks))
	for i, m := range s.masks {
		order[i], bounds[i] = i, m.RLE.Bounds()
	}
	var kept []Mask
	for _, i := range mask.Suppress(order, threshold, func(i int) (image.Rectangle, float32) { return bounds[i], score(i) }) {
		kept = append(kept, s.masks[i])
	}
	s.Dropped.AsDuplicates += len(s.masks) - len(kept)
	s.masks = kept
}

func (s *Search) searchCrops(ctx context.Context, crops []Crop) error {
	pictures := make([]*imageio.Picture, len(crops))
	for i, c := range crops {
		pictures[i] = c.Picture
	}
	embeddings, err := s.Pool.Encode(ctx, pictures, s.Pool.First().Request.KeepOnDevice)
	if err != nil {
		return err
	}
	defer s.Pool.Release(embeddings...)
	for i, embedding := range embeddings {
		if embedding == nil {
			return s.Pool.First().Explain(backend.ErrNotFinite)
		}
		embedding.Size = crops[i].Bounds.Size()
		if err := s.searchIn(ctx, embedding, crops[i]); err != nil {
			return err
		}
	}
	return nil
}

// searchIn adds the masks of one crop, which may be the whole image.
func (s *Search) searchIn(ctx context.Context, embedding *engine.Embedding, c Crop) error {
	prompts, err := s.Options.Prompts(c)
	if err != nil {
		return err
	}
	var found []engine.Mask
	err = s.Pool.Decode(ctx, func(e *engine.Engine) (err error) {
		found, err = s.decodeAndFilter(ctx, e, embedding, c, prompts)
		return err
	})
	if err != nil {
		return err
	}
	for i, m := range found {
		if c.Bounds.Size() != s.size {
			found[i].Counts = nil // so that the crop's masks are not held twice
			m.RLE = m.PlacedAt(c.Bounds.Min, s.size)
			m.Counts = slices.Clone(m.Counts)
		}
		click := c.inImage(prompts[m.Prompt].Points[0])
		s.masks = append(s.masks, Mask{m, &click, c.Bounds})
		s.Room -= m.Bytes()
		if s.Room < 0 {
			return engine.ErrMaskLimit
		}
	}
	return nil
}

func (s *Search) withoutDuplicates(masks []engine.Mask) []engine.Mask {
	return mask.Suppress(masks, s.Options.BoxNMSThresh, func(m engine.Mask) (image.Rectangle, float32) { return m.Bounds, m.Score })
}

func (s *Search) decodeAndFilter(
	ctx context.Context, e *engine.Engine, embedding *engine.Embedding, c Crop, prompts []model.Prompt,
) ([]engine.Mask, error) {
	filter := engine.Filter{
		MinScore: float32(s.Options.PredIoUThresh), MinStability: float32(s.Options.StabilityScoreThresh),
		StabilityOffset: float32(s.Options.StabilityScoreOffset), Dropped: &engine.Dropped{},
		MaxBytes: max(s.Room, 1),
	}
	if s.tidiesLogits() {
		filter.MinRegionArea = s.Options.MinMaskRegionArea
	}
	var stable, whole int
	filter.Choose = func(masks []engine.Mask) []engine.Mask {
		stable, s.HandedOn = len(masks), s.clicksToHandOn(c, masks, prompts)
		masks = slices.DeleteFunc(masks, func(m engine.Mask) bool { return c.rejects(m.Bounds, s.size) })
		whole = len(masks)
		return s.withoutDuplicates(masks)
	}
	found, err := e.Decode(ctx, embedding, prompts, filter)
	if err != nil {
		return nil, err // before any counting, since another device may do it all again
	}
	s.Dropped.ByPredictedIoU += int(filter.Dropped.ByScore.Load())
	s.Dropped.ByStability += int(filter.Dropped.ByStability.Load())
	s.Dropped.AtCropEdge += stable - whole
	s.Dropped.AsDuplicates += whole - len(found)
	return found, nil
}
