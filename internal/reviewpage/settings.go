package reviewpage

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/tiles"
)

// Settings are what a folder's masks were made with, as far as a click depends on it.
type Settings struct {
	Model, Fingerprint string
	// Preprocess and Exif are as their flags take them.
	Preprocess, Exif string
	FastDecode       bool
	CropLayers       int
	Colours          imageio.Colours
	// Tiles is zero unless the images were cut into tiles.
	Tiles tiles.Layout
	// Cleanup has the steps that concern one mask alone, and never drop it.
	Cleanup sambatch.Cleanup
}

func settingsOf(manifest *folder.Manifest) (Settings, error) {
	s := Settings{Model: manifest.Model.Name, Fingerprint: manifest.Model.Fingerprint}
	var bands, stretch string
	err := errors.Join(
		readFlags(manifest.Pixels, map[string]any{
			"preprocess": &s.Preprocess, "exif": &s.Exif, "fast-decode": &s.FastDecode,
			"tile": &s.Tiles.Size, "tile-overlap": &s.Tiles.Overlap, "bands": &bands, "stretch": &stretch,
		}),
		readFlags(manifest.Masks, map[string]any{
			"crop-n-layers": &s.CropLayers, "clip-to-box": &s.Cleanup.ClipToBox, "largest-part": &s.Cleanup.LargestPart,
			"min-mask-region-area": &s.Cleanup.MinRegionArea, "grow": &s.Cleanup.Grow,
		}),
	)
	err = errors.Join(err, readList(bands, s.Colours.Bands[:]), readList(stretch, s.Colours.Stretch[:]))
	if err == nil && s.Tiles != (tiles.Layout{}) {
		s.Tiles, err = tiles.NewLayout(s.Tiles.Size, s.Tiles.Overlap)
	}
	if err = errors.Join(err, s.Cleanup.Validate()); err != nil {
		return s, fmt.Errorf("its %s is damaged: %w", folder.ManifestName, err)
	}
	return s, nil
}

// readFlags stores each setting that is there in its variable.
func readFlags(settings folder.Settings, variables map[string]any) error {
	for flag, variable := range variables {
		text, _ := json.Marshal(settings[flag]) // it was read from JSON
		if err := json.Unmarshal(text, variable); err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

// readList fills the start of numbers from text such as "4,3,2".
func readList[T any](text string, numbers []T) error {
	var given []T
	err := json.Unmarshal([]byte("["+text+"]"), &given)
	copy(numbers, given)
	return err
}

// Apply makes a model read images as the run did, and has its plan count the page's pictures.
func (s Settings) Apply(options *sambatch.Options) {
	options.Preprocess, options.IgnoreOrientation, options.FastDecode = s.Preprocess, s.Exif == "ignore", s.FastDecode
	options.Bands, options.Stretch = s.Colours.Bands, s.Colours.Stretch
	if s.FastDecode {
		options.CropLayers = s.CropLayers // they decide how much a JPEG is reduced
	}
	options.MaxPixels, options.MaxFileBytes = anySize, anySize
	options.OtherBytes += pictureBytes
}

// anySize lifts the limits on a folder's images, which the run has accepted under its own. The plan still bounds memory.
const anySize = 1 << 48
