package engine

import (
	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/budget"
	"github.com/sambatch/sambatch/internal/graph"
)

// Step is an operation and its result, or an input.
type Step struct {
	// Stage is "encoder" or "decoder". Name follows Meta's modules, as in "image_encoder.blocks.2.attn.qkv".
	Stage, Name string
	// FLOPs is for one image or one click. WeightBytes counts the weights that no earlier step reads.
	FLOPs, WeightBytes int64
	// Offset and Bytes place the whole batch's buffer, which holds its value from the stage's step First to Last.
	Offset, Bytes int64
	First, Last   int
}

// EncoderOps returns the encoder's operations.
func (p *Plan) EncoderOps() []graph.Op { return p.encoderGraph.Ops() }

// WorkspaceBytes returns the backend's scratch in the arena.
func (p *Plan) WorkspaceBytes() int64 { return p.encoder.workspace + p.decoder.workspace }

// Steps describes the encoder, with its first lane, and the decoder for one click with three masks.
func (p *Plan) Steps() []Step {
	encoder := p.places(p.encoder, p.inner)
	addBuffers(encoder, p.lane, p.laneStart(0))
	d := p.newDecoderGraph(arch.PromptShape{Tokens: usualTokens, Multimask: true})
	layout := budget.Place(&d.Graph, p.PromptBatch)
	decoder := p.places(p.decoder, layout)

	var steps []Step
	counted := map[string]bool{}
	describe := func(stage string, g *graph.Graph, offsets map[*graph.Tensor]int64, layouts ...budget.Layout) {
		buffers := map[*graph.Tensor]budget.Buffer{}
		for _, layout := range layouts {
			for _, buffer := range layout.Buffers {
				buffers[buffer.Tensor] = buffer
			}
		}
		step := func(t *graph.Tensor) Step {
			return Step{Stage: stage, Name: t.Name, Offset: offsets[t], Bytes: buffers[t].Bytes, First: buffers[t].First, Last: buffers[t].Last}
		}
		for _, input := range g.Inputs {
			steps = append(steps, step(input))
		}
		for _, op := range g.Ops() {
			s := step(op.Writes())
			s.FLOPs = op.FLOPs()
			for _, t := range op.Reads() {
				if t.Recipe != nil && !counted[t.Name] {
					counted[t.Name], s.WeightBytes = true, s.WeightBytes+t.Bytes(1)
				}
			}
			steps = append(steps, s)
		}
	}
	describe("encoder", &p.encoderGraph.Graph, encoder.Buffers, p.inner, p.lane)
	describe("decoder", &d.Graph, decoder.Buffers, layout)
	return steps
}
