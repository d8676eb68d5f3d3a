package output

import "github.com/sambatch/sambatch/internal/mask"

// colmap is one image of all masks together. COLMAP ignores what is black in it.
var colmap = &Kind{
	Name: "colmap", Inverts: true,
	Files: func(image string) []string { return []string{colmapFile(image)} },
	Write: func(sink Sink, img *Image) error {
		return sink.File(colmapFile(img.Name), binaryPNG(img.Size, img.union()))
	},
}

func colmapFile(image string) string { return "colmap/masks/" + image + ".png" }

// union returns the pixels that are in any mask, or with Invert, in none.
func (img *Image) union() mask.RLE {
	masks := make([]mask.RLE, len(img.Masks))
	for i, m := range img.Masks {
		masks[i] = RLEOf(m)
	}
	union := mask.Union(img.Size, masks)
	if img.Invert {
		return union.Inverted()
	}
	return union
}
