package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/textfile"
)

var downscales = []int{2, 4, 8}

// NerfstudioMasks returns an image's mask and then its smaller copies, which nerfstudio finds by file name alone.
func NerfstudioMasks(name string) []string {
	names := []string{"nerfstudio/masks/" + name + ".png"}
	for _, factor := range downscales {
		names = append(names, fmt.Sprintf("nerfstudio/masks_%d/%s.png", factor, path.Base(name)))
	}
	return names
}

// Transforms is a nerfstudio data set's transforms.json.
type Transforms struct {
	path   string
	fields prompts.Fields
	frames []prompts.Fields
	// names holds the run's name for each frame's image.
	names []string
}

// ReadTransforms makes sure that every frame is among the images, which are keyed by absolute path.
func ReadTransforms(file string, names map[string]string) (*Transforms, error) {
	t := &Transforms{path: file}
	data, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.Unmarshal(data, &t.fields), json.Unmarshal(t.fields["frames"], &t.frames)); err != nil {
		return nil, fmt.Errorf(`%s has no list of "frames" (%w); name nerfstudio's file with --transforms`, file, err)
	}
	for _, frame := range t.frames {
		var written string
		err := json.Unmarshal(frame["file_path"], &written)
		place := filepath.FromSlash(strings.ReplaceAll(written, `\`, "/"))
		if !filepath.IsAbs(place) {
			place, err = filepath.Abs(filepath.Join(filepath.Dir(file), place))
		}
		if t.names = append(t.names, names[place]); err != nil || names[place] == "" {
			return nil, fmt.Errorf("%s: frame %q is not among the images, and nerfstudio needs a mask for each; check --images", file, written)
		}
	}
	return t, nil
}

// WriteNerfstudio gives each smaller mask the size of the data set's own smaller image, where t is given and has one.
func (f Folder) WriteNerfstudio(name string, m mask.RLE, t *Transforms) error {
	files, full := NerfstudioMasks(name), image.Pt(m.Width, m.Height)
	for i, factor := range downscales {
		size := image.Pt(max(full.X/factor, 1), max(full.Y/factor, 1))
		if t != nil {
			smaller := filepath.Join(filepath.Dir(t.path), fmt.Sprint("images_", factor), path.Base(name))
			if theirs, _ := (imageio.Reader{}).Measure(smaller); theirs.X > 0 && theirs.In(image.Rect(0, 0, full.X+1, full.Y+1)) {
				size = theirs
			}
		}
		if err := f.WriteBinary(files[1+i], size, m); err != nil {
			return err
		}
	}
	return f.WriteBinary(files[0], full, m)
}

// WriteTransforms stores a copy that has the masks, and links to the rest of the data set beside it, so that the
// copy's folder opens as it is. A frame whose image failed is left out.
func (f Folder) WriteTransforms(t *Transforms, done func(name string) bool) error {
	frames, linked := []prompts.Fields{}, map[string]bool{"images_2": true, "images_4": true, "images_8": true, "depths_2": true, "depths_4": true, "depths_8": true}
	relocate := func(fields prompts.Fields, key string) {
		var written string
		if json.Unmarshal(fields[key], &written) != nil || filepath.IsAbs(written) {
			return
		}
		if first, _, _ := strings.Cut(path.Clean(strings.ReplaceAll(written, `\`, "/")), "/"); first != ".." && !strings.HasPrefix(first, "masks") {
			linked[first] = true
		} else if whole, err := filepath.Abs(filepath.Join(filepath.Dir(t.path), written)); err == nil {
			fields.Set(key, whole)
		}
	}
	for i, frame := range t.frames {
		if done(t.names[i]) {
			relocate(frame, "file_path")
			relocate(frame, "depth_file_path")
			frame.Set("mask_path", "masks/"+t.names[i]+".png")
			frames = append(frames, frame)
		}
	}
	relocate(t.fields, "ply_file_path")
	t.fields.Set("frames", frames)
	for name := range linked {
		target := filepath.Join(filepath.Dir(t.path), name)
		if _, err := os.Stat(target); err != nil {
			continue
		}
		if err := f.Link("nerfstudio/"+name, target); err != nil {
			return err
		}
	}
	return f.WriteJSON("nerfstudio/transforms.json", t.fields, "  ")
}
