package job

import (
	"image"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/ort"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/segmenter"
)

// Devices returns what the flags ask for.
func (c *Config) Devices() (devices.Choice, error) {
	return segmenter.ChooseDevices(c.Options.Device, c.Options.Precision, ort.Files(c.Options.ONNX))
}

// BudgetWithoutImages tells the model what the flags alone say of a run's memory.
func (c *Config) BudgetWithoutImages() sambatch.Options {
	o := c.Options
	o.DiscardEmbeddings = !c.Saves("embeddings")
	if !c.IsPrompted() && c.MakesMasks() { // only automatic masks have crops
		o.CropLayers = c.Auto.CropLayers
	}
	plan.Expect(&o, c.workload())
	return o
}

// Budget adds what this job's images and lists will take.
func (j *Job) Budget(liveBytes int64) sambatch.Options {
	o := j.BudgetWithoutImages()
	o.ImageBytes, j.meanSize = j.measureImages()
	var readingPeak int64
	if j.prompts != nil {
		readingPeak = j.prompts.PeakBytes
	}
	o.OtherBytes += plan.JobBytes(j.entries.Len(), liveBytes, readingPeak)
	plan.Expect(&o, j.workload())
	return o
}

// measureImages reads the headers of up to a thousand images, evenly spread. One that alone would take half the
// cap is left out of the largest, so that it fails by itself.
func (j *Job) measureImages() (largestBytes int64, mean output.Size) {
	const samples = 1000
	most := int64(plan.MostBytes)
	if j.Options.MaxMemory > 0 {
		most = min(most, j.Options.MaxMemory/2)
	}
	if j.Options.MaxMemory > 0 && needsOriginal(j.kinds) {
		most /= 2 // a writer holds one as well
	}
	var archives inputs.Sampler
	defer archives.Close()
	largest, stride, measured := int64(1), 1+j.entries.Len()/(samples+1), 0.0
	for i, entry := range j.entries.All() {
		if i%stride != 0 || entry.Err != nil {
			continue
		}
		size, need := j.measure(entry, &archives)
		if one := output.SizeOf(float64(size.X) * float64(size.Y)); one.Pixels > 0 {
			measured++
			mean.Side += (one.Side - mean.Side) / measured
			mean.Pixels += (one.Pixels - mean.Pixels) / measured
		}
		if j.ROI != "" {
			need *= 2 // its mask is as large
		}
		if need <= most {
			largest = max(largest, need)
		}
	}
	return largest, mean
}

// measure returns an image's size, and what decoding it takes. What cannot be found out is 0.
func (j *Job) measure(entry inputs.Entry, archives *inputs.Sampler) (size image.Point, needBytes int64) {
	if entry.Member == 0 {
		return j.readerFor(entry).Measure(entry.Path)
	}
	if content := archives.Open(entry); content != nil {
		return j.reader().MeasureStream(content, entry.Bytes)
	}
	const usualExpansion = 24 // of a photo, from its JPEG file to its pixels
	return image.Point{}, usualExpansion * entry.Bytes
}
