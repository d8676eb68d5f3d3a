package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/imageio"
)

// work is a run's images and what to ask of each. It is checked before the model is fetched or loaded.
type work struct {
	entries []imageio.Entry
	prompts *dataset.Prompts
	auto    *sambatch.AutoOptions
}

func (f *runFlags) findWork() (*work, error) {
	entries, err := imageio.Find(f.images, f.out)
	if err != nil {
		return nil, fmt.Errorf("%w; --images must name a folder of images, or one image", err)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s has no images; they must end in .jpg, .png, .webp, .tif, .bmp or .gif", f.images)
	}
	w := &work{entries: entries}
	if f.prompts == "" {
		if f.makesMasks() {
			w.auto = f.auto
		}
		return w, nil
	}

	if w.prompts, err = dataset.ReadPrompts(f.prompts); err != nil {
		return nil, err
	}
	unknown := maps.Clone(w.prompts.ByImage)
	for _, entry := range entries {
		delete(unknown, entry.Name)
		for i := range w.prompts.ByImage[entry.Name] {
			w.prompts.ByImage[entry.Name][i].Multimask = f.multimask
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("prompts %s: it names %s that %s does not have, such as %q; give paths inside that folder, such as %q",
			f.prompts, counted(len(unknown), "image"), f.images, slices.Min(slices.Collect(maps.Keys(unknown))), entries[0].Name)
	}
	return w, nil
}

func (w *work) inputs(yield func(sambatch.Input) bool) {
	for _, entry := range w.entries {
		input := sambatch.Input{Name: entry.Name, Path: entry.Path, Auto: w.auto}
		if w.prompts != nil {
			input.Prompts = w.prompts.ByImage[entry.Name]
		}
		if entry.Err == nil && !yield(input) {
			return
		}
	}
}

// largestImageBytes reads the headers of up to a thousand images, evenly spread. An image that alone would take
// most of the cap is left out, so that it fails by itself and does not stop the run from starting.
func (w *work) largestImageBytes(limit int64) int64 {
	largest := int64(1)
	for i := 0; i < len(w.entries); i += 1 + len(w.entries)/1001 {
		if need := imageio.Need(w.entries[i].Path); limit == 0 || need <= limit/2 {
			largest = max(largest, need)
		}
	}
	return largest
}
