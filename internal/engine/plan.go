// Package engine runs the encoder and the decoder on a backend, in one arena that is planned beforehand.
package engine

import (
	"slices"

	"github.com/sambatch/sambatch/decoder"
	"github.com/sambatch/sambatch/encoder"
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/budget"
	"github.com/sambatch/sambatch/internal/graph"
)

// MaxPoints is the most points in one prompt.
const MaxPoints = 1000

// Every prompt has the output tokens. The longest adds MaxPoints and a box's corners.
const (
	outputTokens = 1 + arch.MaskTokens
	maxTokens    = outputTokens + MaxPoints + 2
	usualTokens  = outputTokens + 2
)

// Settings are the choices that a plan depends on.
type Settings struct {
	Batch       int // images in one run of the encoder
	PromptBatch int // prompts in one run of the decoder; fewer if they are long or have masks
	Attention   graph.AttentionForm
	Precision   graph.Type
	Threads     int // for work on the host
	// Lanes is how many batches can be on their way into or out of the encoder. Zero means one.
	Lanes int
	// Slots is how many embeddings can wait on the device for the decoder.
	Slots   int
	Foreign Foreign
	// MaskBytes bounds the full-size masks that await suppression. Zero means no bound.
	MaskBytes int64
}

// Plan divides the arena into the weights, the encoder's region, its lanes, the slots and the decoder's region.
// The regions are separate, so that one image can be decoded while others are encoded.
type Plan struct {
	Settings
	Config arch.Config
	// Weights lists every weight that any prompt can need.
	Weights []*graph.Tensor

	weightOffsets    map[string]int64
	weightBytes      int64
	encoder, decoder region
	encoderGraph     encoderGraph
	lane, inner      budget.Layout
}

// region is a part of the arena: a backend's workspace, then buffers.
type region struct{ start, workspace, buffers int64 }

func (r region) end() int64 { return r.start + r.workspace + r.buffers }

type encoderGraph struct {
	graph.Graph
	pixels, size, levels, embedding *graph.Tensor
}

type decoderGraph struct {
	graph.Graph
	decoder.Ports
}

func (p *Plan) newDecoderGraph(shape arch.PromptShape) *decoderGraph {
	d := &decoderGraph{}
	d.Ports = decoder.Define(&d.Graph, p.Config, shape)
	d.Narrow(p.Precision, slices.Concat(d.Inputs, d.Outputs)...)
	return d
}

// NewPlan needs no weights, and of the backend only its workspace sizes.
func NewPlan(c arch.Config, s Settings, workspace func([]graph.Op) int64) *Plan {
	s.Lanes = max(s.Lanes, 1)
	p := &Plan{Settings: s, Config: c}
	e := &p.encoderGraph
	e.pixels, e.size, e.levels, e.embedding = encoder.Define(&e.Graph, c, s.Attention)
	e.Narrow(s.Precision, e.Outputs...)
	var graphs []*graph.Graph
	if s.Foreign.Encode == nil {
		p.lane, p.inner = budget.PlaceApart(&e.Graph, s.Batch)
		p.encoder, graphs = region{workspace: budget.Align(workspace(e.Ops())), buffers: p.inner.Bytes}, append(graphs, &e.Graph)
	}
	if s.Foreign.Decode == nil {
		graphs = append(graphs, p.planDecoder(workspace)...)
	}
	p.Weights = graph.Weights(graphs...)
	p.weightOffsets, p.weightBytes = budget.PlaceWeights(p.Weights)
	p.encoder.start = p.weightBytes
	p.decoder.start = p.slotStart(s.Slots)
	return p
}

// planDecoder makes room for a batch of usual prompts, or one of any other kind. It returns graphs that read every weight.
func (p *Plan) planDecoder(workspace func([]graph.Op) int64) (graphs []*graph.Graph) {
	for _, withMask := range []bool{false, true} {
		for _, multimask := range []bool{false, true} {
			for tokens, batch := range map[int]int{usualTokens: p.PromptBatch, maxTokens: 1} {
				d := p.newDecoderGraph(arch.PromptShape{Tokens: tokens, Mask: withMask, Multimask: multimask})
				if withMask {
					batch = 1
				}
				p.decoder.workspace = max(p.decoder.workspace, budget.Align(workspace(d.Ops())))
				p.decoder.buffers = max(p.decoder.buffers, budget.Place(&d.Graph, batch).Bytes)
				graphs = append(graphs, &d.Graph)
			}
		}
	}
	return graphs
}

func (p *Plan) laneStart(lane int) int64 { return p.encoder.end() + int64(lane)*p.lane.Bytes }

func (p *Plan) slotStart(slot int) int64 {
	return p.laneStart(p.Lanes) + p.encoderGraph.embedding.Bytes(slot)
}

// Bytes returns the size of the arena.
func (p *Plan) Bytes() int64 { return max(p.decoder.end(), budget.Alignment) }

// WeightBytes returns the weights' share of the arena.
func (p *Plan) WeightBytes() int64 { return p.weightBytes }

// EncoderFLOPs returns the work of encoding one image.
func (p *Plan) EncoderFLOPs() int64 { return graph.FLOPs(p.encoderGraph.Ops()) }

func (p *Plan) places(r region, layout budget.Layout) backend.Places {
	at := backend.Places{Weights: p.weightOffsets, Buffers: map[*graph.Tensor]int64{}, Workspace: r.start}
	addBuffers(at, layout, r.start+r.workspace)
	return at
}

func addBuffers(at backend.Places, layout budget.Layout, start int64) {
	for _, buffer := range layout.Buffers {
		at.Buffers[buffer.Tensor] = start + buffer.Offset
	}
}
