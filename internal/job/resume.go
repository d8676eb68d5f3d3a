package job

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/inputs"
)

func (j *Job) manifest(model *sambatch.Model) *dataset.Manifest {
	plan, o, auto := model.Plan(), j.Options, j.Auto
	m := &dataset.Manifest{
		Model:      dataset.ManifestModel{Name: j.Model, Architecture: plan.Architecture, InputSize: plan.InputSize, Fingerprint: model.Fingerprint()},
		Pixels:     dataset.Settings{"preprocess": o.Preprocess, "exif": map[bool]string{false: "apply", true: "ignore"}[o.IgnoreOrientation], "fast-decode": o.FastDecode},
		Arithmetic: dataset.Settings{"precision": plan.Precision, "attention": plan.Attention},
	}
	if o.ONNX.Encoder+o.ONNX.Decoder != "" {
		m.Arithmetic["onnx-provider"] = o.ONNX.Provider
	}
	switch {
	case !j.MakesMasks():
	case j.prompts != nil:
		m.Masks = dataset.Settings{"prompts": "given", "multimask": j.Multimask, "invert": j.Invert}
	default:
		m.Masks = dataset.Settings{
			"points-per-side": auto.PointsPerSide, "pred-iou-thresh": auto.PredIoUThresh, "stability-score-thresh": auto.StabilityScoreThresh,
			"stability-score-offset": auto.StabilityScoreOffset, "box-nms-thresh": auto.BoxNMSThresh, "crop-n-layers": auto.CropLayers,
			"crop-nms-thresh": auto.CropNMSThresh, "crop-overlap-ratio": auto.CropOverlapRatio, "crop-n-points-downscale-factor": auto.CropPointsDownscaleFactor,
			"min-mask-region-area": auto.MinMaskRegionArea, "invert": j.Invert,
		}
		if j.ROI != "" {
			maps.Copy(m.Masks, dataset.Settings{"roi": "given", "roi-points": j.ROIPoints, "seed": fmt.Sprint(j.Seed)})
		}
	}
	return m
}

// setUp readies the folder for this run or shard.
func (c *claim) setUp(manifest *dataset.Manifest) error {
	stored, err := readSplit(c.folder)
	if err != nil {
		return err
	}
	open, join := func() error { return c.open(manifest) }, func() error { return c.joinSplit(stored) }
	var steps []func() error
	switch {
	case !c.Shard.IsPart():
		steps = append(steps, c.takeFolder, open, c.endSplit)
	case c.Shard.Count != stored.Count:
		steps = append(steps, c.takeFolder, open, c.endSplit, c.takeShard, join)
	default:
		steps = append(steps, c.takeShard, open, join)
	}
	for _, step := range append(steps, c.endSetup) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// open makes sure that the folder's results and this run's belong together.
func (j *Job) open(manifest *dataset.Manifest) error {
	stored, err := j.folder.ReadManifest()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case j.Overwrite || stored == nil:
		// In this order, a crash cannot leave old records under new settings.
		if err := j.clear(); err != nil {
			return err
		}
	case len(stored.Differences(manifest)) > 0:
		return fmt.Errorf("%s holds results made in another way: %s; choose another folder with --out, or replace them with --overwrite",
			j.Out, strings.Join(stored.Differences(manifest), ", "))
	case manifest.Masks == nil:
		manifest.Masks = stored.Masks
	}
	return j.folder.WriteManifest(manifest)
}

// clear forgets the earlier results, and with Overwrite deletes them.
func (j *Job) clear() error {
	if j.Overwrite {
		if err := j.removeResults(); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(j.folder.Join(journalName)), os.RemoveAll(j.folder.Join(shardsFolder)))
}

func (j *Job) removeResults() error {
	records, err := j.folder.ReadJournals(journalsOf(j.folder)...)
	if err != nil {
		return err
	}
	defer records.Close()
	removeCombined := sync.OnceFunc(func() {
		for _, name := range []string{cocoName, previewName, "yolo/data.yaml", "nerfstudio/transforms.json"} {
			_ = os.Remove(j.folder.Join(name)) // most runs have only some of these
		}
	})
	for record := range records.All(j.entries.Names()) {
		removeCombined()
		if err := j.remove(record.Image, record.Saved); err != nil {
			return err
		}
	}
	return records.Err()
}

// holds returns the kinds of file that an earlier run made from this very input, and that are still there.
// The entry needs its Stat if the record is done.
func (j *Job) holds(record *dataset.Record, entry inputs.Entry) (kinds []string) {
	if !record.IsDone() || entry.Err != nil || record.Bytes != entry.Bytes || record.Modified != entry.Modified {
		return nil
	}
	sameRequest := !j.MakesMasks() || record.Request == j.request(entry.Name)
	return slices.DeleteFunc(slices.Clone(record.Saved), func(kind string) bool {
		files := filesOf(kind, entry.Name)
		if files == nil || kind != "embeddings" && !sameRequest {
			return true
		}
		_, err := os.Stat(j.folder.Join(files[0]))
		return err != nil
	})
}

func without(kinds, others []string) []string {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return slices.Contains(others, kind) })
}
