package main

import (
	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/tiles"
)

func (f *runFlags) addTiles(flags *pflag.FlagSet) {
	flags.IntVar(&f.Options.TileSize, "tile", 0, "cut images into tiles of this `SIZE` in pixels, such as 1024, so that small objects keep theirs")
	flags.IntVar(&f.Options.TileOverlap, "tile-overlap", 0, "`PIXELS` that neighbouring tiles share (default an eighth of --tile)")
}

// settleTiles leaves embeddings out of the default --save, since a tiled image has none.
func (f *runFlags) settleTiles(flags *pflag.FlagSet) error {
	o := &f.Options
	switch {
	case !flags.Changed("tile") && flags.Changed("tile-overlap"):
		return usageError("--tile-overlap: it needs --tile")
	case !flags.Changed("tile"):
		return nil
	case flags.Changed("tile-overlap") && o.TileOverlap == 0:
		return usageError("--tile-overlap 0: an object on a seam would be whole in no tile; leave the flag out for an eighth of --tile")
	case f.Embeddings != "", flags.Changed("save") && f.Saves(output.Embeddings.Name):
		return usageError("--tile: the embeddings of tiles are not stored; leave out --embeddings, and embeddings in --save")
	case f.Auto.CropLayers > 0:
		return usageError("--crop-n-layers: tiles take the place of crops; use it or --tile")
	case o.FastDecode:
		return usageError("--fast-decode: tiles need every pixel; use it or --tile")
	}
	if f.Saves(output.Embeddings.Name) {
		f.Save = []string{output.Masks.Name, output.Preview.Name}
	}
	_, err := tiles.NewLayout(o.TileSize, o.TileOverlap)
	return err
}
