// Package arch holds the numbers that tell one SAM from another.
package arch

import (
	"fmt"
	"slices"
)

// What every SAM has in common.
const (
	// EmbeddingWidth is the number of channels in an embedding, and the decoder's width.
	EmbeddingWidth = 256
	// MaskScale is the side of a map of mask logits, in cells of the embedding's grid.
	MaskScale = 4
)

// Config is one SAM's architecture.
type Config struct {
	Patch      int // pixels along a patch's side
	Grid       int // patches along the input's side
	Width      int // channels in the encoder
	Blocks     []Block
	DecoderMLP int // hidden width of the decoder's MLPs
}

// Block is one transformer block of the encoder.
type Block struct {
	Window   int // tokens along a window's side; a global block has the whole grid
	Heads    int
	HeadSize int
	MLP      int // hidden width
}

// InputSize returns the side, in pixels, of the square that the encoder reads.
func (c Config) InputSize() int { return c.Grid * c.Patch }

// MaskSide returns the side of a map of mask logits.
func (c Config) MaskSide() int { return c.Grid * MaskScale }

// Published holds Meta's three models by name.
var Published = map[string]Config{
	"vit_b": published(768, 12, 64),
	"vit_l": published(1024, 24, 64),
	"vit_h": published(1280, 32, 80),
}

func published(width, depth, headSize int) Config {
	c := Config{Patch: 16, Grid: 64, Width: width, DecoderMLP: 2048}
	for i := range depth {
		block := Block{Window: 14, Heads: width / headSize, HeadSize: headSize, MLP: 4 * width}
		if (i+1)%(depth/4) == 0 {
			block.Window = c.Grid
		}
		c.Blocks = append(c.Blocks, block)
	}
	return c
}

// String returns a published model's name, and describes any other.
func (c Config) String() string {
	for name, p := range Published {
		if c.Patch == p.Patch && c.Grid == p.Grid && c.Width == p.Width && c.DecoderMLP == p.DecoderMLP && slices.Equal(c.Blocks, p.Blocks) {
			return name
		}
	}
	return fmt.Sprintf("width %d, %d blocks, %d px", c.Width, len(c.Blocks), c.InputSize())
}

// Levels is what SAM subtracts from each channel, and then what it divides each by.
var Levels = [6]float32{123.675, 116.28, 103.53, 58.395, 57.12, 57.375}
