package sambatch

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/ort"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/segmenter"
	"github.com/sambatch/sambatch/internal/tiles"
)

// Options configures a [Model]. The zero value of each field is its default.
type Options struct {
	// Batch is the most images that are encoded together. Zero picks one for the device.
	// The CPU takes no more than one for every 32 threads, rounded up, since more would only cost memory.
	Batch int
	// PromptBatch is the most prompts that are decoded together. Zero picks one for the device.
	PromptBatch int
	// Device is "cpu", "cuda" for every usable GPU, or a list such as "cuda:0" or "cuda:0,2".
	// "auto" is "cuda" if any GPU is usable, and else "cpu". If one of several GPUs fails, the others take over.
	Device string
	// Precision is "auto", "fast", "fp32", "int8", on a GPU "fp16" or "bf16", or on the CPU "int16".
	// "auto" is fp16 on a GPU, and fp32 on the CPU. "fast" is the device's fastest format that is as accurate as fp16.
	// "int8" takes a GPU only if Device names one, since its results there differ from the CPU's.
	Precision string
	// Attention is "fused", or "unfused" for the plain form that serves as a baseline.
	Attention string
	// Threads is the number of CPU threads. Zero means all that the process may use.
	Threads int
	// Preprocess is "sam", or what a fine-tuned model was trained with. "medsam" stretches the image to a square
	// and scales its levels to 0..1. "micro-sam" first stretches each channel to 0..255.
	Preprocess string
	// IgnoreOrientation takes files' pixels as they are stored, whatever their EXIF says.
	IgnoreOrientation bool
	// Bands picks those that become red, green and blue, counting from 1: {4, 3, 2}, or {4} for grey. They are a
	// TIFF's bands, the channels of an OME or ImageJ file, or another image's red, green and blue.
	Bands [3]int
	// Stretch holds two percentiles, such as {1, 99}. In each band of a whole image, without its nodata, they become
	// black and full brightness.
	Stretch [2]float64
	// FastDecode lets libjpeg-turbo decode a large JPEG at a reduced size, which changes the results a little.
	FastDecode bool
	// MaxPixels and MaxFileBytes refuse larger images before they are decoded. Zero means 250 million, and 1 GiB.
	// For a TIFF with TileSize it means 250 billion, and 1 TiB. The latter also holds with [Input.Page].
	// MaxPixels holds for an [image.Image] and for [Model.NewEmbedding] too.
	MaxPixels, MaxFileBytes int64
	// MaxMemory caps each [Plan.PlannedBytes]. On the CPU, an image whose pixels or masks would break the cap
	// fails with [ErrNoRoom]. To hold garbage within it too, use [runtime/debug.SetMemoryLimit].
	MaxMemory int64
	// ImageBytes is the memory that reading and decoding the largest image takes: 4 or 5 bytes a pixel for
	// most. Zero allows for about 4 megapixels. A larger image is decoded alone.
	ImageBytes int64
	// OtherBytes is the main memory that the rest of the program holds, for the plan to allow for.
	OtherBytes int64
	// CropLayers is the largest [AutoOptions.CropLayers] that [Model.Run] will get, for the plan to allow for the crops.
	CropLayers int
	// TileSize, from 32 to 16,384, has [Model.Run] cut images into tiles of that side, so that small objects keep their
	// pixels. A tiled image has no embedding, no logits and no crop layers. Zero takes each image whole.
	TileSize int
	// TileOverlap is how many pixels neighbouring tiles share, up to half of TileSize. Zero means an eighth of it.
	TileOverlap int
	// DiscardEmbeddings leaves [Result.Embedding] nil, so that embeddings need not leave a GPU, and an
	// image with nothing to segment skips the encoder.
	DiscardEmbeddings bool
	// ONNX hands parts of the model to ONNX Runtime.
	ONNX ONNXOptions
	// Logger hears of each device that is loaded, and as a warning of each GPU that is left out or fails. Nil means silence.
	Logger *slog.Logger
	// OnDownload, if set, hears how many of a checkpoint's bytes have arrived.
	OnDownload func(done, total int64)

	hint
}

type hint = plan.Hint

// ONNXOptions gives the encoder, the decoder or both to ONNX Runtime. The model that is named to [Open] supplies
// the other part, if any. This needs a build with cgo. ONNX Runtime's own memory is not in the [Plan].
type ONNXOptions struct {
	// Encoder takes (1, 3, S, S) normalised, or (H, W, 3) levels, and gives SAM's embedding.
	// Decoder is what Meta's export_onnx_model.py writes.
	Encoder, Decoder string
	// Provider is "cpu", "cuda" or "tensorrt".
	Provider string
	// Library is the path of ONNX Runtime's shared library. If it is empty, SAMBATCH_ONNXRUNTIME and the usual places are tried.
	Library string
}

// resolve checks the options, and fills in each default that does not depend on the device.
func (o *Options) resolve() (segmenter.Options, error) {
	var given Options
	if o != nil {
		given = *o
	}
	given.Logger = cmp.Or(given.Logger, slog.New(slog.DiscardHandler))
	choice, deviceErr := segmenter.ChooseDevices(given.Device, given.Precision, ort.Files(given.ONNX))
	layout, layoutErr := given.tiles()
	colours := imageio.Colours{Bands: given.Bands, Stretch: given.Stretch}
	err := errors.Join(
		checkCount("batch", given.Batch), checkCount("prompt batch", given.PromptBatch), checkCount("thread count", given.Threads),
		choose("preprocessing", &given.Preprocess, "sam", "medsam", "micro-sam"),
		choose("ONNX provider", &given.ONNX.Provider, "cpu", "cuda", "tensorrt"),
		choose("attention", &given.Attention, "fused", "unfused"),
		given.checkSizes(), deviceErr, layoutErr, checkColours(colours),
	)
	resolved := segmenter.Options{
		Devices: choice, Batch: given.Batch, PromptBatch: given.PromptBatch, Threads: given.Threads,
		Preprocess: given.Preprocess, FastDecode: given.FastDecode, Tiles: layout,
		DiscardEmbeddings: given.DiscardEmbeddings || given.TileSize > 0,
		Reader: imageio.Reader{
			MaxPixels: given.MaxPixels, MaxFileBytes: given.MaxFileBytes, IgnoreOrientation: given.IgnoreOrientation,
			TileSize: given.TileSize, Colours: colours,
		},
		MaxMemory: given.MaxMemory, ImageBytes: given.ImageBytes, OtherBytes: given.OtherBytes, CropLayers: given.CropLayers,
		ONNX: ort.Files(given.ONNX), Log: given.log, Locate: given.locate, Workload: plan.Expected(&given.hint),
	}
	if given.Attention == "unfused" {
		resolved.Attention = graph.Unfused
	}
	return resolved, err
}

func (o *Options) tiles() (tiles.Layout, error) {
	if o.TileSize == 0 && o.TileOverlap == 0 {
		return tiles.Layout{}, nil
	}
	return tiles.NewLayout(o.TileSize, o.TileOverlap)
}

func (o *Options) checkSizes() error {
	if min(o.MaxMemory, o.ImageBytes, o.OtherBytes, o.MaxPixels, o.MaxFileBytes) < 0 {
		return errkind.Invalid("size or limit: it is negative")
	}
	if o.CropLayers < 0 || o.CropLayers > amg.MaxCropLayers {
		return errkind.Invalid("number of crop layers %d: use 0 to %d", o.CropLayers, amg.MaxCropLayers)
	}
	if bytes := max(o.ImageBytes, o.OtherBytes); bytes > plan.MostBytes {
		return errkind.Invalid("ImageBytes or OtherBytes %d: use at most %d", bytes, int64(plan.MostBytes))
	}
	return nil
}

func checkColours(colours imageio.Colours) error {
	if err := colours.Check(); err != nil {
		return errkind.Invalid("%w", err)
	}
	return nil
}

func checkCount(name string, value int) error {
	if value < 0 || value > backend.MaxItems {
		return errkind.Invalid("%s %d: use 1 to %d", name, value, backend.MaxItems)
	}
	return nil
}

// choose replaces an empty value with the first choice.
func choose(name string, value *string, choices ...string) error {
	*value = cmp.Or(*value, choices[0])
	if !slices.Contains(choices, *value) {
		return errkind.Invalid("%s %q: use %s", name, *value, strings.Join(choices, " or "))
	}
	return nil
}
