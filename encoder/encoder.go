// Package encoder defines SAM's image encoder: a vision transformer with windowed and global
// attention, and a convolutional neck. Programs use it through package sambatch.
package encoder

import (
	"github.com/sambatch/sambatch/attention"
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/graph"
)

const epsilon = 1e-6

// Define writes the encoder into g. Its inputs describe a resized picture, as graph.Patches
// says. The embedding has one row for each channel.
func Define(g *graph.Graph, c arch.Config, form graph.AttentionForm) (pixels, size, levels, embedding *graph.Tensor) {
	s := g.Root().In("image_encoder")
	pixels = s.In("pixels").Input(graph.Uint8, c.InputSize(), 3*c.InputSize())
	size = s.In("size").Input(graph.Int32, 1, 2)
	levels = s.In("levels").Input(graph.Float32, 1, 6)

	patches := s.In("patches").Patches(pixels, size, levels, c.Patch)
	positions := s.Weight("pos_embed", c.Width, 1, c.Grid, c.Grid, c.Width)
	projection := s.In("patch_embed.proj")
	x := projection.LinearPlus(patches, projection.Conv(3, c.Width, c.Patch), positions)
	for i, b := range c.Blocks {
		x = block(s.In("blocks", i), x, c.Grid, b, form)
	}
	x = neck(s.In("neck"), x, c.Grid)
	return pixels, size, levels, s.Output(s.In("embedding").Transpose(x))
}

func block(s graph.Scope, x *graph.Tensor, grid int, b arch.Block, form graph.AttentionForm) *graph.Tensor {
	windows := graph.Windows{Grid: grid, Side: b.Window, Heads: b.Heads, HeadSize: b.HeadSize}
	mixed := attention.Define(s.In("attn"), s.In("norm1").LayerNorm(x, epsilon, graph.Identity), windows, form)
	x = s.In("attn.proj").DensePlus(mixed, x)

	hidden := s.In("mlp.lin1").DenseTo(b.MLP, s.In("norm2").LayerNorm(x, epsilon, graph.Identity), graph.GELU)
	return s.In("mlp.lin2").DensePlus(hidden, x)
}

func neck(s graph.Scope, x *graph.Tensor, grid int) *graph.Tensor {
	const width = arch.EmbeddingWidth
	x = s.In(0).Linear(x, s.In(0).Conv(x.Cols, width, 1).WithoutBias(), graph.Identity)
	x = s.In(1).LayerNorm(x, epsilon, graph.Identity)
	x = s.In("unfold").Unfold(x, grid, 3, 1, 1)
	x = s.In(2).Linear(x, s.In(2).Conv(width, width, 3).WithoutBias(), graph.Identity)
	return s.In(3).LayerNorm(x, epsilon, graph.Identity)
}
