package sambatch

import (
	"cmp"
	"context"
	"image"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/segmenter"
)

// AutoOptions configures automatic masks, as the arguments of the same names do in Meta's
// SamAutomaticMaskGenerator. Start from [DefaultAutoOptions]: a zero here means zero.
type AutoOptions struct {
	// PointsPerSide is the side of the grid of clicks, from 1 to 256.
	PointsPerSide int
	// PredIoUThresh drops masks whose predicted IoU is not over it. Zero keeps all.
	PredIoUThresh float64
	// StabilityScoreThresh drops masks that are less stable. Zero keeps all.
	StabilityScoreThresh float64
	// StabilityScoreOffset is how far the logits' threshold moves to measure stability.
	StabilityScoreOffset float64
	// BoxNMSThresh drops a mask whose box has more than this IoU with a better mask's.
	BoxNMSThresh float64

	// CropLayers, up to 4, searches crops of the image too: layer i has 4^i. It needs [Model.Run].
	CropLayers int
	// CropNMSThresh is BoxNMSThresh between crops, where the smaller crop's mask wins.
	CropNMSThresh float64
	// CropOverlapRatio is how much of the image's short side the first layer's crops share.
	CropOverlapRatio float64
	// CropPointsDownscaleFactor divides PointsPerSide in each further layer.
	CropPointsDownscaleFactor int
	// MinMaskRegionArea fills holes and removes islands with fewer pixels than this. SAM 2 counts in its map of
	// logits, which is 256 x 256, and takes regions of just this size too.
	MinMaskRegionArea int64

	// Clicks, if not nil, stands in for the grid. A crop gets those that fall inside it.
	Clicks []Point
	// Within, if set, keeps only the clicks on pixels for which it is true. With tiles, calls may be concurrent.
	Within func(pixel image.Point) bool
}

// Dropped counts the automatic masks that each filter removed.
type Dropped struct{ ByPredictedIoU, ByStability, AtCropEdge, AsDuplicates int }

// DefaultAutoOptions returns Meta's defaults for SAM 1. [Model.DefaultAutoOptions] has those of any model.
func DefaultAutoOptions() *AutoOptions {
	return &AutoOptions{
		PointsPerSide: 32, PredIoUThresh: 0.88, BoxNMSThresh: 0.7,
		StabilityScoreThresh: 0.95, StabilityScoreOffset: segmenter.StabilityOffset,
		CropNMSThresh: 0.7, CropOverlapRatio: 512.0 / 1500, CropPointsDownscaleFactor: 1,
	}
}

// DefaultAutoOptions returns Meta's defaults for this model. SAM 2's differ in PredIoUThresh, which is 0.8.
func (m *Model) DefaultAutoOptions() *AutoOptions {
	o := DefaultAutoOptions()
	if m.isOpened() {
		o.PredIoUThresh = m.loaded.Engine().Model.MaskRules().PredIoUThresh
	}
	return o
}

// Validate returns the error that [Model.Run] would give for these options.
func (o *AutoOptions) Validate() error {
	if o == nil {
		return nil
	}
	return o.inner().Validate()
}

func (o *AutoOptions) inner() *amg.Options {
	if o == nil {
		return nil
	}
	return &amg.Options{
		PointsPerSide: o.PointsPerSide, PredIoUThresh: o.PredIoUThresh, BoxNMSThresh: o.BoxNMSThresh,
		StabilityScoreThresh: o.StabilityScoreThresh, StabilityScoreOffset: o.StabilityScoreOffset,
		CropLayers: o.CropLayers, CropNMSThresh: o.CropNMSThresh, CropOverlapRatio: o.CropOverlapRatio,
		CropPointsDownscaleFactor: o.CropPointsDownscaleFactor, MinMaskRegionArea: o.MinMaskRegionArea,
		Clicks: innerPoints(o.Clicks), Within: o.Within,
	}
}

// SegmentAll finds every object, by clicking on a grid. The masks come best first. Nil options mean the
// model's defaults.
func (m *Model) SegmentAll(ctx context.Context, e *Embedding, opts *AutoOptions) ([]Mask, error) {
	if err := m.checkCall(ctx); err != nil {
		return nil, err
	}
	masks, err := m.loaded.SegmentAll(ctx, e.inner(), cmp.Or(opts, m.DefaultAutoOptions()).inner())
	return newMasks(masks), err
}
