package job

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

const embeddingType = "embedding-type"

func (j *Job) manifest(model *sambatch.Model) *folder.Manifest {
	plan, o := model.Plan(), j.Options
	m := &folder.Manifest{
		Model: folder.ManifestModel{
			Name: j.Model, Architecture: plan.Architecture, InputSize: plan.InputSize, Fingerprint: model.Fingerprint(),
		},
		Pixels:     folder.Settings{"preprocess": o.Preprocess, "exif": exifFlag(o.IgnoreOrientation), "fast-decode": o.FastDecode},
		Arithmetic: folder.Settings{"precision": plan.Precision, "attention": plan.Attention},
		ExifGiven:  j.ExifGiven,
	}
	maps.Copy(m.Pixels, j.tileSettings())
	maps.Copy(m.Pixels, j.scientificSettings())
	if plan.Precision == "int8" && plan.Device.ID != "cpu" {
		m.Arithmetic["device"] = "cuda" // a GPU's int8 rounds differently from the CPU's
	}
	if o.ONNX.Encoder+o.ONNX.Decoder != "" {
		m.Arithmetic["onnx-provider"] = o.ONNX.Provider
	}
	if j.EmbeddingType == "fp16" {
		m.Arithmetic[embeddingType] = j.EmbeddingType // masks may be decoded from what is stored
	}
	if j.earlier != nil && j.earlier.precision() != plan.Precision {
		m.Arithmetic[folder.EmbeddingPrecision] = j.earlier.precision()
	}
	if j.MakesMasks() {
		m.Masks = j.maskSettings()
		maps.Copy(m.Masks, j.cleanupSettings())
	}
	if slices.ContainsFunc(j.kinds, func(kind *output.Kind) bool { return kind.Inverts }) {
		m.Masks["invert"] = j.Invert
	}
	return m
}

func exifFlag(ignored bool) string {
	if ignored {
		return "ignore"
	}
	return "apply"
}

func (j *Job) maskSettings() folder.Settings {
	if j.prompts != nil {
		return folder.Settings{"prompts": "given", "multimask": j.Multimask}
	}
	settings := folder.Settings{
		"points-per-side":                j.Auto.PointsPerSide,
		"pred-iou-thresh":                j.Auto.PredIoUThresh,
		"stability-score-thresh":         j.Auto.StabilityScoreThresh,
		"stability-score-offset":         j.Auto.StabilityScoreOffset,
		"box-nms-thresh":                 j.Auto.BoxNMSThresh,
		"crop-n-layers":                  j.Auto.CropLayers,
		"crop-nms-thresh":                j.Auto.CropNMSThresh,
		"crop-overlap-ratio":             j.Auto.CropOverlapRatio,
		"crop-n-points-downscale-factor": j.Auto.CropPointsDownscaleFactor,
		"min-mask-region-area":           j.Auto.MinMaskRegionArea,
	}
	if j.ROI != "" {
		maps.Copy(settings, folder.Settings{"roi": "given", "roi-points": j.ROIPoints, "seed": fmt.Sprint(j.Seed)})
	}
	return settings
}
