package engine

import (
	"image"

	"github.com/sambatch/sambatch/internal/arch"
)

// Scene is an encoded image.
type Scene struct {
	// Embedding is stored channel by channel. It is nil if it stayed on the device, in a slot.
	Embedding []float32
	slot      int64
	// Size is the upright image's, and Resized that of the picture that the encoder saw.
	Size, Resized image.Point
}

// Point is a click or a box's corner, in pixels of the upright image.
type Point struct {
	X, Y float64
	Kind arch.Token
}

// Prompt asks for one mask, or for three.
type Prompt struct {
	// Points ends with the box's corners, if there is a box.
	Points    []Point
	Mask      []float32
	Multimask bool
	// KeepLogits makes the results carry their logits.
	KeepLogits bool
}

// SAM appends a padding token to points that have no box.
func (p *Prompt) padded() bool {
	return len(p.Points) > 0 && p.Points[len(p.Points)-1].Kind != arch.BoxEndToken
}

func (p *Prompt) shape() arch.PromptShape {
	shape := arch.PromptShape{Tokens: outputTokens + len(p.Points), Mask: p.Mask != nil, Multimask: p.Multimask}
	if p.padded() {
		shape.Tokens++
	}
	return shape
}

// appendTokens appends the rows that graph.Tokens reads. It rounds where Meta's code does.
func (p *Prompt) appendTokens(rows []float32, scene *Scene, inputSize int) []float32 {
	place := func(value float64, from, to int) float32 {
		return 2*((float32(value*(float64(to)/float64(from)))+0.5)/float32(inputSize)) - 1
	}
	for kind := range outputTokens {
		rows = append(rows, 0, 0, float32(kind))
	}
	for _, point := range p.Points {
		rows = append(rows, place(point.X, scene.Size.X, scene.Resized.X), place(point.Y, scene.Size.Y, scene.Resized.Y), float32(point.Kind))
	}
	if p.padded() {
		rows = append(rows, 0, 0, float32(arch.PaddingToken))
	}
	return rows
}
