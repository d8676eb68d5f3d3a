package output

import (
	"fmt"
	"image"
	"iter"
	"os"
	"path"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/mask"
)

// Nerfstudio is a copy of transforms.json that has masks, with links to the rest of the data set, so that its
// folder opens as it is.
var Nerfstudio = &Kind{
	Name: "nerfstudio", Inverts: true, DropsNames: true,
	Files: nerfstudioMasks, Write: writeNerfstudioMasks,
	Combined: transformsFile, Combine: writeTransforms,
	Companions: nerfstudioLinks, CompanionPatterns: []string{"nerfstudio/*"},
}

const transformsFile = "nerfstudio/transforms.json"

var downscales = []int{2, 4, 8}

// nerfstudioMasks returns an image's mask and then its smaller copies, which nerfstudio finds by file name alone.
func nerfstudioMasks(name string) []string {
	names := []string{"nerfstudio/masks/" + name + ".png"}
	for _, factor := range downscales {
		names = append(names, fmt.Sprintf("nerfstudio/masks_%d/%s.png", factor, path.Base(name)))
	}
	return names
}

// smallerImage returns where nerfstudio looks for a smaller copy of an image.
func (t *Transforms) smallerImage(name string, factor int) string {
	return t.locate(fmt.Sprint("images_", factor, "/", path.Base(name)))
}

// NeedsFullSizeOnly reports whether images share a file name, as the cameras of a rig do, and have no smaller copies.
// Their smaller masks would share a file, and nerfstudio would not read them. The transforms may be nil.
func NeedsFullSizeOnly(names iter.Seq[string], t *Transforms) (shared bool) {
	seen := map[string]bool{}
	for name := range names {
		if seen[path.Base(name)] {
			if t.hasSmallerImage(name) {
				return false
			}
			shared = true
		}
		seen[path.Base(name)] = true
	}
	return shared
}

func (t *Transforms) hasSmallerImage(name string) bool {
	for i := 0; t != nil && i < len(downscales); i++ {
		if _, err := os.Stat(t.smallerImage(name, downscales[i])); err == nil {
			return true
		}
	}
	return false
}

// writeNerfstudioMasks gives each smaller mask the size of the data set's own smaller image, where it has one.
func writeNerfstudioMasks(sink Sink, img *Image) error {
	files := nerfstudioMasks(img.Name)
	used, err := usedPixels(img)
	if err != nil {
		return err
	}
	for i := 0; i < len(downscales) && !img.FullSizeOnly; i++ {
		size := image.Pt(max(img.Size.X/downscales[i], 1), max(img.Size.Y/downscales[i], 1))
		if img.Transforms != nil {
			theirs, _ := (imageio.Reader{}).Measure(img.Transforms.smallerImage(img.Name, downscales[i]))
			if theirs.X > 0 && theirs.X <= img.Size.X && theirs.Y <= img.Size.Y {
				size = theirs
			}
		}
		if err := sink.File(files[1+i], binaryPNG(size, used)); err != nil {
			return err
		}
	}
	return sink.File(files[0], binaryPNG(img.Size, used))
}

// usedPixels returns what nerfstudio is to train on. What the frame's own mask leaves out stays out.
func usedPixels(img *Image) (mask.RLE, error) {
	if img.Transforms == nil || img.Transforms.ownMasks[img.Name] == "" {
		return img.union(), nil
	}
	file := img.Transforms.ownMasks[img.Name]
	own, err := img.ReadMask(file, img.Size)
	if err != nil {
		err = fmt.Errorf("its mask_path %s, which you may also remove from transforms.json: %w", file, err)
		return mask.RLE{}, errkind.Mark(err, ErrUnfit)
	}
	return mask.Union(img.Size, []mask.RLE{own.Inverted(), img.union().Inverted()}).Inverted(), nil
}
