package job

import (
	"cmp"
	"math"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/price"
)

// usualPixels stands for images that were not measured, as in the plan's memory.
const usualPixels = 4e6

// TallyWithoutImages counts the work of a run over that many images, from the flags alone.
func (c *Config) TallyWithoutImages(p *plan.Plan, count int64) *price.Job {
	j := &Job{Config: *c, kinds: output.Select(c.Save), layout: &dataset.Layout{}}
	total := j.startTally(p)
	j.tallyImage(total, p, 0, inputs.Entry{})
	total.ScaleTo(c.shareOf(count))
	return total
}

// Tally counts the work of a run into an empty folder. A count other than 0 takes the images as a sample of that many.
// It needs the images' sizes, which Budget measures.
func (j *Job) Tally(p *plan.Plan, count int64) *price.Job {
	total := j.startTally(p)
	for i, entry := range j.entries.All() {
		if count > 0 || j.Shard.Has(entry.Name) {
			j.tallyImage(total, p, i, entry)
		}
	}
	if count > 0 {
		total.ScaleTo(j.shareOf(count))
	}
	return total
}

// shareOf returns how many of the images a shard can expect.
func (c *Config) shareOf(count int64) float64 {
	return math.Ceil(float64(count) / float64(max(c.Shard.Count, 1)))
}

func (j *Job) startTally(p *plan.Plan) *price.Job {
	j.fitToMaps(p.Model.Sizes().Maps)
	return &price.Job{
		InsideROI: j.ROI != "" && j.ROIPoints == 0, FastDecode: j.Options.FastDecode,
		Results: price.Results{Layout: j.outputLayout(p)},
	}
}

func (j *Job) outputLayout(p *plan.Plan) output.Layout {
	size := cmp.Or(j.meanSize, output.SizeOf(usualPixels))
	return output.Layout{
		Size: size, Maps: p.Model.Sizes().Maps, BoxShare: j.meanBoxShare(size.Pixels),
		EmbeddingType: j.EmbeddingType, COCOForm: j.COCOForm, Prompted: j.prompts != nil, Split: len(j.splitNames()) > 0,
	}
}

// meanBoxShare returns how much of an image of so many pixels a prompt's box covers, on average.
func (j *Job) meanBoxShare(pixels float64) float64 {
	const clickShare = 0.12 // gives the mean size of a clicked object's cut-out, in the photos of docs/cost.md
	if j.prompts == nil || !needsOriginal(j.kinds) {
		return 0
	}
	var sum, count float64
	for name := range j.entries.Names() {
		img := j.promptsFor(name)
		for _, object := range img.Wanted() {
			share := clickShare
			if box := object.Prompt.Box; box != nil {
				share = (box.X1 - box.X0) * (box.Y1 - box.Y0)
				if !img.Fractions && !object.Fractions {
					share /= pixels
				}
			}
			sum, count = sum+share, count+1
		}
	}
	return sum / max(count, 1)
}

func (j *Job) tallyImage(total *price.Job, p *plan.Plan, index int, entry inputs.Entry) {
	total.Images++
	total.Add(append(j.kindsFor(index, entry), j.kindsWithoutFiles()...), j.expectedMasks(entry.Name))
	isAutomatic, objects := j.prompts == nil && j.MakesMasks(), j.promptsFor(entry.Name).Wanted()
	if j.Embeddings == "" && (isAutomatic || len(objects) > 0 || j.Saves(output.Embeddings.Name)) {
		total.Encoded++
	}
	if isAutomatic {
		crops, clicks := j.search()
		total.Encoded += crops
		total.Crops += crops
		total.Ask(p.ClickShape(), price.Prompts{Count: clicks, Embeddings: 1 + crops})
	}
	byShape := map[arch.PromptShape]float64{}
	for _, object := range objects {
		prompt := model.Prompt{Points: make([]model.Point, len(object.Prompt.Points)), Box: (*model.Box)(object.Prompt.Box)}
		prompt.Multimask = j.Multimask
		byShape[model.ShapeOf(p.Model, &prompt)]++
	}
	for shape, count := range byShape {
		total.Ask(shape, price.Prompts{Count: count, Embeddings: 1})
	}
}

// kindsWithoutFiles returns those that have nothing but a combined file.
func (j *Job) kindsWithoutFiles() []*output.Kind {
	return slices.DeleteFunc(slices.Clone(j.kinds), func(kind *output.Kind) bool { return kind.Files != nil })
}

// search counts the crops of one image, and the clicks on it and on them.
func (c *Config) search() (crops, clicks float64) {
	grid := amg.Options{PointsPerSide: c.Auto.PointsPerSide, CropPointsDownscaleFactor: c.Auto.CropPointsDownscaleFactor}
	for layer := range 1 + c.Auto.CropLayers {
		parts, side := 1<<(2*layer), grid.GridSide(layer)
		if layer > 0 {
			crops += float64(parts)
		}
		// A drawn click falls in at least one crop of each layer.
		clicks += float64(cmp.Or(c.ROIPoints, parts*side*side))
	}
	return crops, clicks
}

// expectedMasks is exact for prompts, and an estimate for automatic masks.
func (j *Job) expectedMasks(name string) float64 {
	switch {
	case !j.MakesMasks():
		return 0
	case j.prompts == nil:
		_, clicks := j.search()
		return price.AutomaticMasks(clicks)
	}
	_, each := arch.PromptShape{Multimask: j.Multimask}.Masks()
	return float64(each * len(j.promptsFor(name).Wanted()))
}
