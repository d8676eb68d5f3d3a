package job

import (
	"cmp"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/plan"
)

// workload returns the most that one image asks of the decoder, as far as the flags say.
func (c *Config) workload() (w plan.Workload) {
	if !c.IsPrompted() && c.MakesMasks() {
		w.Clicks = cmp.Or(c.ROIPoints, c.Auto.PointsPerSide*c.Auto.PointsPerSide)
	}
	w.Originals = needsOriginal(output.Select(c.Save))
	return w
}

// workload adds the prompts that have been read.
func (j *Job) workload() plan.Workload {
	w := j.Config.workload()
	w.MaskBytes = j.tiledMaskBytes()
	if j.Saves("labeltiff") {
		const pixelsPerByte = 4 // labels compress far better than this, even where objects are dense
		w.WriterBytes = min(output.LabelTIFFBytes, int64(j.meanSize.Pixels)/pixelsPerByte)
	}
	if j.prompts != nil && j.MakesMasks() {
		for _, image := range j.prompts.ByImage {
			w.Given = max(w.Given, len(image.Objects))
		}
	}
	return w
}
