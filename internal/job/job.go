// Package job is `sambatch run` without its command line: it finds the work that is left, and has it done.
// Package folder decides what may happen to each file.
package job

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/shard"
)

// Kinds are what --save takes.
var Kinds = output.Names()

// Config holds the flags of the same names.
type Config struct {
	Images, Out, Model          string
	ROI, Embeddings, Transforms string
	Prompts, Save               []string
	// Dataset stands in for Prompts, and Images is then its root.
	Dataset                             *dataset.Dataset
	COCOForm, Encoding, EmbeddingType   string
	GeoJSONCoordinates                  string
	Multimask, Invert, Overwrite, Prune bool
	ExifGiven, AllPages                 bool
	// ModelsPredIoU says that no flag has set Auto.PredIoUThresh, so that the model's own default applies.
	ModelsPredIoU bool
	Reading       prompts.Reading
	Cleanup       sambatch.Cleanup
	Simplify      float64
	ROIPoints     int
	Seed          uint64
	Shard         shard.Shard
	Auto          *sambatch.AutoOptions
	Options       sambatch.Options
	Stdin         io.Reader
}

// Saves reports whether any of the kinds is wanted.
func (c *Config) Saves(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(c.Save, kind) })
}

// IsPrompted reports whether masks come from prompts, and not from a search.
func (c *Config) IsPrompted() bool { return len(c.Prompts) > 0 || c.Dataset != nil }

// MakesMasks reports whether anything but embeddings is wanted.
func (c *Config) MakesMasks() bool {
	return slices.ContainsFunc(c.Save, func(kind string) bool { return kind != output.Embeddings.Name })
}

func (c *Config) reader() imageio.Reader {
	o := &c.Options
	reader := c.maskReader()
	reader.ByWindow, reader.TileSize = c.IsTiled(), o.TileSize
	reader.Colours = imageio.Colours{Bands: o.Bands, Stretch: o.Stretch}
	return reader
}

// maskReader reads a file whole, and takes its colours as they are.
func (c *Config) maskReader() imageio.Reader {
	o := &c.Options
	return imageio.Reader{MaxPixels: o.MaxPixels, MaxFileBytes: o.MaxFileBytes, IgnoreOrientation: o.IgnoreOrientation}
}

// Job is a run whose inputs have been found and checked, which comes before the model is fetched or loaded.
type Job struct {
	Config
	kinds      []*output.Kind
	source     source
	entries    *inputs.List
	protected  *folder.Inputs
	layout     *dataset.Layout
	prompts    *prompts.Set
	transforms *output.Transforms
	earlier    *earlierRun
	// placesPrompts says that the prompts depend on the images' georeferencing.
	placesPrompts bool
	// fullSizeOnly says that nerfstudio gets no smaller masks.
	fullSizeOnly bool
	// mapNames are those of the maps in the model's embeddings, the main one first. Run sets them.
	mapNames []string
	// meanSize is that of the images which Budget has measured, if any.
	meanSize output.Size
	// stackDigests gives a function for each stackVersion.
	stackDigests sync.Map
}

// New reads everything but the images.
func New(c Config) (*Job, error) {
	j := &Job{Config: c, kinds: output.Select(c.Save), source: sourceOf(c.Images)}
	steps := []func() error{j.checkROI, j.findInputs, j.readTransforms, j.openEarlier, j.checkEarlier, j.checkNames}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	j.protected = j.listInputs()
	return j, nil
}

// Warnings are what the user should know of the inputs before the run starts.
func (j *Job) Warnings() (warnings []string) {
	warnings = slices.Clone(j.layout.Warnings)
	if j.prompts != nil {
		warnings = slices.Concat(warnings, j.prompts.Warnings, j.skippedWarnings())
	}
	if j.Saves(output.Nerfstudio.Name) && j.Transforms == "" {
		warnings = append(warnings, "there is no transforms.json in or beside --images, so only masks are written; --transforms can name one")
	}
	return append(warnings, j.exportWarnings()...)
}

func (j *Job) findImages() (err error) {
	if j.entries, err = inputs.Find(j.Images, j.Stdin, j.Out, j.ROI, j.Embeddings); err != nil {
		return fmt.Errorf("--images %s: %w; name a folder, an image, a tar archive or a list of paths", j.Images, err)
	}
	if j.Out != "" && folder.SameFile(j.Images, j.Out) {
		isResult, err := folder.At(j.Out).OwnFiles()
		if err != nil {
			return err
		}
		j.entries = j.entries.Without(isResult)
	}
	switch {
	case j.entries.Len() > 0:
		return nil
	case j.entries.LeftOut > 0:
		return fmt.Errorf("%s has no images that can be read, only %d such as %s; convert them to PNG, TIFF or JPEG",
			j.Images, j.entries.LeftOut, j.entries.FirstLeftOut)
	}
	return fmt.Errorf("%s has no images; they must end in .jpg, .png, .webp, .tif, .gif, .bmp, .avif or .heic", j.Images)
}

func (j *Job) readTransforms() (err error) {
	if !j.Saves(output.Nerfstudio.Name) {
		return nil
	}
	for _, near := range []string{".", ".."} {
		if _, err := os.Stat(filepath.Join(j.Images, near, "transforms.json")); err == nil {
			j.Transforms = cmp.Or(j.Transforms, filepath.Join(j.Images, near, "transforms.json"))
		}
	}
	if j.Transforms != "" {
		names := map[string]string{}
		for _, entry := range j.entries.All() {
			names[absolute(entry.Path)] = entry.Name
		}
		j.transforms, err = output.ReadTransforms(j.Transforms, names)
	}
	j.fullSizeOnly = output.NeedsFullSizeOnly(j.entries.Names(), j.transforms)
	return err
}

// absolute leaves an empty path empty.
func absolute(path string) string {
	whole, err := filepath.Abs(path)
	if err != nil || path == "" {
		return path
	}
	return whole
}

// kindsFor returns the kinds that give the entry at an index files of its own.
func (j *Job) kindsFor(index int, entry inputs.Entry) []*output.Kind {
	return slices.DeleteFunc(slices.Clone(j.kinds), func(kind *output.Kind) bool {
		isBeyond := kind.FirstImages > 0 && index >= kind.FirstImages
		hasNoPath := kind.Source == output.FromPath && entry.Member > 0
		return kind.Files == nil || isBeyond || hasNoPath
	})
}

func needs(kinds []*output.Kind, sources ...output.Source) bool {
	return slices.ContainsFunc(kinds, func(kind *output.Kind) bool { return slices.Contains(sources, kind.Source) })
}
