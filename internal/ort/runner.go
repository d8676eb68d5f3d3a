package ort

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/engine"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/model/sam1"
)

// halves is an engine.Runner.
type halves struct {
	engine.Encoder
	engine.Decoder
}

// TakeOver gives the exported halves their part of an engine's work. It comes before the engine is first used.
func (m *Models) TakeOver(e *engine.Engine) {
	runner := halves{e.Runner, e.Runner}
	if m.encoder != nil {
		runner.Encoder = m
	}
	if m.decoder != nil {
		runner.Decoder = m
	}
	e.Runner = runner
	e.Fingerprint = fmt.Sprintf("%.16x", sha256.Sum256([]byte(e.Fingerprint+m.digest)))
}

// Encode implements engine.Encoder.
func (m *Models) Encode(ctx context.Context, pictures []*imageio.Picture, _ bool) ([]*engine.Embedding, error) {
	embeddings := make([]*engine.Embedding, len(pictures))
	for i, picture := range pictures {
		out, err := m.encoder.run(m.inputOf(picture))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if !slices.Equal(out[0].shape, m.embeddingShape()) {
			return nil, fmt.Errorf("the ONNX encoder gave %v, which is not SAM's embedding", out[0].shape)
		}
		if engine.Finite(out[0].values) {
			embeddings[i] = &engine.Embedding{Maps: [][]float32{out[0].values}, Resized: picture.Size}
		}
	}
	return embeddings, nil
}

func (m *Models) embeddingShape() []int64 {
	return []int64{1, arch.EmbeddingWidth, int64(m.grid), int64(m.grid)}
}

// inputOf gives an encoder that normalises and pads for itself the levels, and any other the padded planes.
func (m *Models) inputOf(picture *imageio.Picture) array {
	if normalisesItself := len(m.encoder.inputs[0].shape) == 3; normalisesItself {
		in := array{[]int64{int64(picture.Size.Y), int64(picture.Size.X), 3}, make([]float32, len(picture.Pix))}
		for i, level := range picture.Pix {
			in.values[i] = float32(level)
		}
		return in
	}
	side, levels := m.grid*sam1.Patch, sam1.Levels(picture)
	in := array{[]int64{1, 3, int64(side), int64(side)}, make([]float32, 3*side*side)}
	for i, level := range picture.Pix {
		pixel, channel := i/3, i%3
		row, column := pixel/picture.Size.X, pixel%picture.Size.X
		in.values[(channel*side+row)*side+column] = (float32(level) - levels[channel]) / levels[3+channel]
	}
	return in
}

// Decode implements engine.Decoder. The export takes one prompt at a time.
func (m *Models) Decode(ctx context.Context, d *engine.Decoding) error {
	for i := range d.Prompts {
		if err := d.GiveWay(); err != nil {
			return err
		}
		if err := errors.Join(m.decodeOne(d, i), ctx.Err()); err != nil {
			return err
		}
		if err := d.CheckLimit(); err != nil {
			return err
		}
	}
	return nil
}

func (m *Models) decodeOne(d *engine.Decoding, index int) error {
	prompt, side := &d.Prompts[index], d.Model.Sizes().MaskSide()
	coordinates, labels := pointsOf(d, prompt)
	mask, hasMask := prompt.Mask, float32(1)
	if mask == nil {
		mask, hasMask = make([]float32, side*side), 0
	}
	out, err := m.decoder.run(
		array{m.embeddingShape(), d.Embedding.Maps[0]},
		array{[]int64{1, int64(len(labels)), 2}, coordinates}, array{[]int64{1, int64(len(labels))}, labels},
		array{[]int64{1, 1, int64(side), int64(side)}, mask}, array{[]int64{1}, []float32{hasMask}},
		array{[]int64{2}, []float32{1, 1}}, // a result of one pixel, since only the low-resolution logits are used
	)
	if err != nil {
		return err
	}
	logits, scores, size := out[0].values, out[1].values, side*side
	first, count := model.ShapeOf(d.Model, prompt).Masks()
	switch {
	case len(scores) < first+count || len(logits) != len(scores)*size:
		return errors.New("the ONNX decoder does not give the masks that are needed; export it for this input size, without --return-single-mask")
	case !engine.Finite(scores) || !engine.Finite(logits):
		return backend.ErrNotFinite
	}
	for i := range count {
		if err := d.Add(index, i, scores[first+i], logits[(first+i)*size:][:size:size]); err != nil {
			return err
		}
	}
	return nil
}

// pointsOf returns a prompt as Meta's exported decoder takes it: in the picture's pixels, with labels from -1 for padding.
func pointsOf(d *engine.Decoding, prompt *model.Prompt) (coordinates, labels []float32) {
	tokens := slices.DeleteFunc(d.Model.Tokens(prompt), func(t model.Token) bool { return t.Kind < arch.PaddingToken })
	if len(tokens) == 0 {
		tokens = []model.Token{{Kind: arch.PaddingToken}} // the export cannot take a prompt with no point at all
	}
	size, resized := d.Embedding.Size, d.Embedding.Resized
	for _, t := range tokens {
		coordinates = append(coordinates, float32(t.X*float64(resized.X)/float64(size.X)), float32(t.Y*float64(resized.Y)/float64(size.Y)))
		labels = append(labels, float32(t.Kind-arch.BackgroundToken))
	}
	return coordinates, labels
}
