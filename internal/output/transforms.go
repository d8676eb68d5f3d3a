package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/textfile"
	"github.com/sambatch/sambatch/internal/wholefile"
)

// Transforms is a nerfstudio data set's transforms.json.
type Transforms struct {
	// folder is the absolute path that the file's own paths start from.
	folder string
	fields prompts.Fields
	frames []frame
	// ownMasks holds the files that mask_path names, by the run's names for their images.
	ownMasks map[string]string
}

type frame struct {
	fields prompts.Fields
	// image is the run's name for the frame's image.
	image string
	// written is its file_path, and extension is what that leaves out of the file's name.
	written, extension string
}

// frameLists are the keys whose lists put frames in a split.
var frameLists = []string{"train_filenames", "val_filenames", "test_filenames"}

// ReadTransforms makes sure that every frame is among the images, which are keyed by absolute path.
func ReadTransforms(file string, names map[string]string) (*Transforms, error) {
	data, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	t := &Transforms{ownMasks: map[string]string{}}
	if t.folder, err = filepath.Abs(filepath.Dir(file)); err != nil {
		return nil, err
	}
	var frames []prompts.Fields
	if err = json.Unmarshal(data, &t.fields); err == nil {
		err = json.Unmarshal(t.fields["frames"], &frames)
	}
	if syntax, is := errors.AsType[*json.SyntaxError](err); is && t.fields == nil {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("%s, line %d, is not valid JSON (%w); correct it, or export it again", file, line, err)
	}
	if err != nil {
		return nil, fmt.Errorf(`%s has no list of "frames" (%w); name nerfstudio's file with --transforms`, file, err)
	}
	extensions := map[string][]string{}
	for place := range names {
		bare := strings.TrimSuffix(place, filepath.Ext(place))
		extensions[bare] = append(extensions[bare], filepath.Ext(place))
	}
	for _, fields := range frames {
		if err := t.addFrame(fields, names, extensions); err != nil {
			return nil, fmt.Errorf("%s: frame %q %w", file, textOf(fields["file_path"]), err)
		}
	}
	return t, nil
}

// addFrame accepts a file_path without its extension, as the Blender scenes have it, if only one image fits.
func (t *Transforms) addFrame(fields prompts.Fields, names map[string]string, extensions map[string][]string) error {
	f := frame{fields: fields, written: textOf(fields["file_path"])}
	place := t.locate(f.written)
	switch fitting := extensions[place]; {
	case f.written == "" || names[place] == "" && len(fitting) == 0:
		return errors.New("is not among the images, and nerfstudio needs a mask for each; check --images")
	case names[place] != "":
	case len(fitting) > 1:
		slices.Sort(fitting)
		return fmt.Errorf("has no extension, and could end in %s; add the right one", strings.Join(fitting, " or "))
	default:
		f.extension = fitting[0]
	}
	f.image = names[place+f.extension]
	if own := textOf(fields["mask_path"]); own != "" {
		t.ownMasks[f.image] = t.locate(own)
	}
	t.frames = append(t.frames, f)
	return nil
}

// textOf returns "" for a value that is no string.
func textOf(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}

func withSlashes(written string) string { return strings.ReplaceAll(written, `\`, "/") }

// locate returns the absolute path for one in the file.
func (t *Transforms) locate(written string) string {
	place := filepath.FromSlash(withSlashes(written))
	if filepath.IsAbs(place) {
		return filepath.Clean(place)
	}
	return filepath.Join(t.folder, place)
}

// linkFor returns the name of the link that keeps a path working from the copy, or "" if none can.
func linkFor(written string) string {
	first, _, _ := strings.Cut(path.Clean(withSlashes(written)), "/")
	if filepath.IsAbs(written) || strings.Trim(first, ".") == "" || strings.HasPrefix(first, "masks") || first == path.Base(transformsFile) {
		return ""
	}
	return first
}

// nerfstudioLinks leads to what the file refers to, and to the smaller copies that nerfstudio looks for beside it.
func nerfstudioLinks(run *Run) (links []Link) {
	t := run.Transforms
	names := map[string]bool{linkFor(textOf(t.fields["ply_file_path"])): true}
	for _, factor := range downscales {
		names[fmt.Sprint("images_", factor)] = true
		names[fmt.Sprint("depths_", factor)] = true
	}
	for _, f := range t.frames {
		names[linkFor(f.written+f.extension)] = true
		names[linkFor(textOf(f.fields["depth_file_path"]))] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if _, err := os.Stat(t.locate(name)); err == nil && name != "" && !run.NoLinks {
			links = append(links, Link{"nerfstudio/" + name, t.locate(name)})
		}
	}
	return links
}

// writeTransforms leaves out a frame whose image failed.
func writeTransforms(sink Sink, run *Run) error {
	t := run.Transforms
	fromCopy := func(written string) string {
		if run.NoLinks || linkFor(written) == "" {
			return t.locate(written)
		}
		return withSlashes(written)
	}
	relocated := func(fields prompts.Fields, key string) prompts.Fields {
		fields = maps.Clone(fields)
		if written := textOf(fields[key]); written != "" {
			fields.Set(key, fromCopy(written))
		}
		return fields
	}
	// newPaths has the copy's file_path for each frame's absolute path, or "" if the frame is left out.
	frames, newPaths := []prompts.Fields{}, map[string]string{}
	for _, f := range t.frames {
		newPath := ""
		if run.Find(f.image).Has("nerfstudio") {
			newPath = fromCopy(f.written + f.extension)
			fields := relocated(f.fields, "depth_file_path")
			fields.Set("file_path", newPath)
			fields.Set("mask_path", "masks/"+f.image+".png")
			frames = append(frames, fields)
		}
		newPaths[t.locate(f.written)], newPaths[t.locate(f.written+f.extension)] = newPath, newPath
	}
	top := relocated(t.fields, "ply_file_path")
	top.Set("frames", frames)
	for _, key := range frameLists {
		var list []string
		if json.Unmarshal(top[key], &list) == nil && list != nil {
			top.Set(key, t.followFrames(list, newPaths))
		}
	}
	return sink.File(transformsFile, wholefile.JSON(top, "  "))
}

// followFrames rewrites a split's list, since nerfstudio refuses a name there that is no frame's file_path.
func (t *Transforms) followFrames(list []string, newPaths map[string]string) []string {
	kept := []string{}
	for _, written := range list {
		if newPath, isFrame := newPaths[t.locate(written)]; !isFrame {
			kept = append(kept, written)
		} else if newPath != "" {
			kept = append(kept, newPath)
		}
	}
	return kept
}
