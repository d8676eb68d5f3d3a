package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/shard"
)

type runFlags struct {
	job.Config
	engine, exif, shard, snapshot, trace string
	json                                 bool
	dataset                              datasetFlags
	scientific                           scientificFlags
	automatic                            *pflag.FlagSet
}

func (f *runFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.Images, "images", "", "a `DIR` with any folders inside it, an image, a tar archive, or a list of paths (- for stdin)")
	flags.StringVar(&f.Out, "out", "sambatch-out", "`DIR` for the results; running again resumes")
	flags.StringSliceVar(&f.Save, "save", job.Kinds[:3], "a `LIST` of "+strings.Join(job.Kinds, ", "))
	flags.BoolVar(&f.Overwrite, "overwrite", false, "delete the folder's earlier results, and start again")
	flags.BoolVar(&f.Prune, "prune", false, "remove the results that are out of date")
	flags.StringVar(&f.shard, "shard", "", "do part `I/N` of the images, from 0; auto asks Slurm or Kubernetes")
	addModelFlags(flags, &f.Model, &f.Options)

	f.addDataset(flags)
	f.addReading(flags)
	flags.BoolVar(&f.Multimask, "multimask", false, "give three masks for each prompt")
	flags.StringVar(&f.Embeddings, "embeddings", "", "decode from the embeddings in an earlier run's `DIR`")
	f.addAutomatic()
	flags.AddFlagSet(f.automatic)
	f.addCleanup(flags)
	f.addTiles(flags)
	f.addScientific(flags)

	flags.StringVar(&f.EmbeddingType, "embedding-type", output.EmbeddingTypes[0], "fp32, or fp16 for saved embeddings of half the size")
	flags.StringVar(&f.COCOForm, "coco-segmentation", "rle", "rle (a string), counts (a list) or polygon")
	flags.StringVar(&f.GeoJSONCoordinates, "geojson-coordinates", output.GeoJSONCoordinates[0],
		"map where the image is georeferenced, or always pixels, as QuPath takes them")
	flags.BoolVar(&f.Invert, "invert", false, "make the objects black in binary, colmap and nerfstudio masks")
	flags.StringVar(&f.Transforms, "transforms", "", "nerfstudio's `FILE`, if it is not in or beside --images")

	f.Options.MaxFileBytes = imageio.MaxFileBytes
	flags.StringVar(&f.Options.Preprocess, "preprocess", "sam", "what the model was trained with: sam, medsam or micro-sam")
	flags.StringVar(&f.exif, "exif", "", "apply or ignore EXIF orientation (default apply, but ignore for colmap and nerfstudio)")
	flags.BoolVar(&f.Options.FastDecode, "fast-decode", false, "decode large JPEGs at a reduced size")
	flags.Int64Var(&f.Options.MaxPixels, "max-pixels", imageio.MaxPixels, "refuse an image with more pixels")
	flags.Var((*byteSize)(&f.Options.MaxFileBytes), "max-file-size", "refuse a larger image file")

	flags.StringVar(&f.engine, "engine", "native", "native, or onnx for exported models")
	flags.StringVar(&f.Options.ONNX.Encoder, "onnx-encoder", "", "exported encoder `FILE`; without it, --model's runs")
	flags.StringVar(&f.Options.ONNX.Decoder, "onnx-decoder", "", "exported decoder `FILE`; without it, --model's runs")
	flags.StringVar(&f.Options.ONNX.Provider, "onnx-provider", "cpu", "cpu, cuda or tensorrt")
	flags.StringVar(&f.Options.ONNX.Library, "onnx-library", "", "`PATH` of ONNX Runtime's shared library")

	addSnapshotFlag(flags, &f.snapshot)
	flags.StringVar(&f.trace, "trace", "", "write the stages and operations to this JSON `FILE`, for Perfetto")
	flags.BoolVar(&f.json, "json", false, "print a summary object on stdout")
}

// addAutomatic's flags have the names and defaults of Meta's amg.py, but for the last three.
func (f *runFlags) addAutomatic() {
	flags, auto := pflag.NewFlagSet("automatic", pflag.ContinueOnError), sambatch.DefaultAutoOptions()
	f.automatic, f.Auto, flags.SortFlags = flags, auto, false
	flags.IntVar(&auto.PointsPerSide, "points-per-side", auto.PointsPerSide, "side of the grid of clicks for automatic masks")
	flags.Float64Var(&auto.PredIoUThresh, "pred-iou-thresh", auto.PredIoUThresh,
		"keep automatic masks whose predicted IoU is over this; SAM 2's own default is 0.8")
	flags.Float64Var(&auto.StabilityScoreThresh, "stability-score-thresh", auto.StabilityScoreThresh,
		"keep automatic masks that are at least this stable")
	flags.Float64Var(&auto.StabilityScoreOffset, "stability-score-offset", auto.StabilityScoreOffset,
		"how far the threshold moves to measure stability")
	flags.Float64Var(&auto.BoxNMSThresh, "box-nms-thresh", auto.BoxNMSThresh,
		"drop a mask whose box has more than this IoU with a better one's")
	flags.IntVar(&auto.CropLayers, "crop-n-layers", auto.CropLayers, "search crops too: 4 in the first layer, 16 in the second")
	flags.Float64Var(&auto.CropNMSThresh, "crop-nms-thresh", auto.CropNMSThresh, "the same threshold between crops")
	flags.Float64Var(&auto.CropOverlapRatio, "crop-overlap-ratio", auto.CropOverlapRatio,
		"how much of the short side the first layer's crops share")
	flags.IntVar(&auto.CropPointsDownscaleFactor, "crop-n-points-downscale-factor", auto.CropPointsDownscaleFactor,
		"divides the grid's side in each further layer")
	flags.StringVar(&f.ROI, "roi", "", "`DIR` with a mask for each image; clicks fall only where it is not black")
	flags.IntVar(&f.ROIPoints, "roi-points", 0, "draw `N` clicks inside each such mask, in place of the grid")
	flags.Uint64Var(&f.Seed, "seed", 0, "for --roi-points")
}

// settle fills in the defaults that depend on other flags, and refuses flags that would have no effect.
func (f *runFlags) settle(flags *pflag.FlagSet) error {
	if err := f.settleDataset(flags); err != nil {
		return err
	}
	return f.settleAllButImages(flags)
}

func (f *runFlags) settleAllButImages(flags *pflag.FlagSet) (err error) {
	if f.Embeddings != "" && f.Dataset == nil && !flags.Changed("save") {
		f.Save = job.Kinds[1:3]
	}
	if err := f.settleTiles(flags); err != nil {
		return err
	}
	if err := f.settleScientific(flags); err != nil {
		return err
	}
	if flags.Changed("shard") {
		if f.Shard, err = shard.Parse(f.shard, os.Getenv); err != nil {
			return usageError("--shard %s: %v", f.shard, err)
		}
	}
	exported := f.Options.ONNX.Encoder+f.Options.ONNX.Decoder != ""
	if f.Options.ONNX.Encoder != "" && f.Options.ONNX.Decoder != "" {
		f.Model = f.Options.ONNX.Encoder
	}
	reconstructs := f.Saves("colmap", "nerfstudio")
	f.ExifGiven = f.exif != ""
	f.ModelsPredIoU = !flags.Changed("pred-iou-thresh")
	f.Options.IgnoreOrientation = f.exif == "ignore" || f.exif == "" && reconstructs
	isUnknownKind := func(kind string) bool { return !slices.Contains(job.Kinds, kind) }
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{f.Overwrite && f.Shard.IsPart(), "--overwrite: each shard would delete the others' results; choose another folder with --out"},
		{f.Out == "", "--out: name a folder"},
		{len(f.Save) == 0 || slices.ContainsFunc(f.Save, isUnknownKind), "--save: use any of " + strings.Join(job.Kinds, ",")},
		{!slices.Contains([]string{"", "apply", "ignore"}, f.exif), "--exif: use apply or ignore"},
		{!slices.Contains(output.EmbeddingTypes, f.EmbeddingType), "--embedding-type: use fp32 or fp16"},
		{!slices.Contains(output.COCOForms, f.COCOForm), "--coco-segmentation: use rle, counts or polygon"},
		{flags.Changed("coco-segmentation") && !f.Saves("coco"), "--coco-segmentation: add coco to --save"},
		{!slices.Contains(output.GeoJSONCoordinates, f.GeoJSONCoordinates), "--geojson-coordinates: use map or pixels"},
		{flags.Changed("geojson-coordinates") && !f.Saves("geojson"), "--geojson-coordinates: add geojson to --save"},
		{f.Multimask && !f.IsPrompted(), "--multimask: it needs --prompts"},
		{f.Multimask && f.Saves("coco", "yolo"), "--multimask: coco and yolo hold one mask for each object; save masks instead"},
		{(f.IsPrompted() || f.ROI+f.Embeddings != "") && !f.MakesMasks(), "--save: nothing would keep the masks; add masks to it"},
		{f.Invert && !reconstructs && !f.Saves("binary"), "--invert: add binary, colmap or nerfstudio to --save"},
		{f.Transforms != "" && !f.Saves("nerfstudio"), "--transforms: add nerfstudio to --save"},
		{flags.Changed("roi-points") && (f.ROI == "" || f.ROIPoints < 1 || f.ROIPoints > 1<<16), "--roi-points: use 1 to 65536, with --roi"},
		{f.engine != "native" && f.engine != "onnx", "--engine: use native or onnx"},
		{exported != (f.engine == "onnx"), "--engine: onnx goes with --onnx-encoder, --onnx-decoder or both"},
		{exported && f.snapshot != "", "--memory-snapshot: ONNX Runtime's memory cannot be planned"},
		{f.Options.MaxPixels < 1, "--max-pixels: use a whole number from 1"},
	} {
		if rule.broken {
			return usageError("%s", rule.message)
		}
	}
	// A limit that is not given is the library's, which is higher for a TIFF that is read in parts.
	if !flags.Changed("max-pixels") {
		f.Options.MaxPixels = 0
	}
	if !flags.Changed("max-file-size") {
		f.Options.MaxFileBytes = 0
	}
	if err := f.checkReading(); err != nil {
		return err
	}
	if err := f.settleCleanup(flags); err != nil {
		return err
	}
	f.automatic.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.IsPrompted() {
			err = usageError("--%s: it is for automatic masks, which --prompts turns off", flag.Name)
		}
	})
	if err != nil {
		return err
	}
	return f.Auto.Validate()
}
