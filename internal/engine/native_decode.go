package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/model"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/trace"
)

// compiledDecoder is the decoder for one shape of prompt.
type compiledDecoder struct {
	*plan.Decoder
	shape arch.PromptShape
	// setup runs once for an image, and serves every team.
	setup backend.Program
	teams []team
	// sieve uses the first team's buffers. It is compiled on first use.
	sieve backend.Sieve
}

// team takes a batch up to its scores, and then on to its logits, in buffers of its own.
type team struct {
	at             backend.Places
	score, upscale backend.Program
}

// decoderFor compiles on first use, and only as many teams as the prompts can occupy.
func (n *native) decoderFor(shape arch.PromptShape, prompts int) (*compiledDecoder, []team, error) {
	d := n.decoders[shape]
	if d == nil {
		placed, err := n.PlaceDecoder(shape)
		if err != nil {
			return nil, nil, err
		}
		setup, err := n.device.Compile(placed.Setup, n.PlaceTeam(placed, 0))
		if err != nil {
			return nil, nil, err
		}
		d = &compiledDecoder{Decoder: placed, shape: shape, setup: setup}
		n.decoders[shape] = d
	}
	wanted := min(d.Teams, (prompts+d.Batch-1)/d.Batch)
	for len(d.teams) < wanted {
		at := n.PlaceTeam(d.Decoder, len(d.teams))
		score, err := n.device.Compile(d.Body[:d.Scored], at)
		if err != nil {
			return nil, nil, err
		}
		upscale, err := n.device.Compile(d.Body[d.Scored:], at)
		if err != nil {
			return nil, nil, err
		}
		d.teams = append(d.teams, team{at, score, upscale})
	}
	return d, d.teams[:wanted], nil
}

// Decode implements Decoder. Only prompts of one shape can share a batch.
func (n *native) Decode(ctx context.Context, d *Decoding) error {
	byShape := map[arch.PromptShape][]int{}
	for i := range d.Prompts {
		shape := model.ShapeOf(n.Model, &d.Prompts[i])
		byShape[shape] = append(byShape[shape], i)
	}
	for shape, prompts := range byShape {
		if err := d.GiveWay(); err != nil {
			return err
		}
		if err := n.decodeAlike(ctx, d, shape, prompts); err != nil {
			return err
		}
	}
	return nil
}

// decodeAlike takes prompts of one shape.
func (n *native) decodeAlike(ctx context.Context, d *Decoding, shape arch.PromptShape, prompts []int) error {
	compiled, teams, err := n.decoderFor(shape, len(prompts))
	if err != nil {
		return err
	}
	parts := make([]*nativeDecoding, len(teams))
	for i, t := range teams {
		parts[i] = &nativeDecoding{d, t, compiled, n.device, &n.computing, map[int][]float32{}}
	}
	if compiled.Borrows {
		n.computing.Lock()
		defer n.computing.Unlock()
	}
	if err := parts[0].setUp(ctx); err != nil {
		return err
	}
	if device, ok := n.device.(backend.Binariser); ok && len(prompts) == len(d.Prompts) && parts[0].canSift() {
		if err := parts[0].sift(ctx, device); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	batches := slices.Collect(slices.Chunk(prompts, compiled.Batch))
	for {
		if batches, err = decodeBatches(ctx, parts, batches); err != nil || len(batches) == 0 {
			return err
		}
		if err := parts[0].giveWay(ctx); err != nil {
			return err
		}
	}
}

// decodeBatches gives each batch to the first team that is free, until it should give way. It returns those left.
func decodeBatches(ctx context.Context, parts []*nativeDecoding, batches [][]int) (left [][]int, err error) {
	var claimed atomic.Int64
	claim := func() int { return int(claimed.Add(1)) - 1 }
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range parts {
		spawn(group, "the decoder", func() error {
			for i := claim(); i < len(batches); i = claim() {
				if err := part.decodeBatch(ctx, batches[i]); err != nil || part.shouldGiveWay() {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return batches[min(int(claimed.Load()), len(batches)):], err
}

// nativeDecoding is one team's part of a call.
type nativeDecoding struct {
	*Decoding
	team
	decoder   *compiledDecoder
	device    backend.Backend
	computing *sync.Mutex       // held if the decoder Borrows
	scores    map[int][]float32 // all four, for each prompt of the batch at hand
}

// setUp computes what depends only on the image, for all teams.
func (d *nativeDecoding) setUp(ctx context.Context) error {
	if err := d.uploadEmbedding(); err != nil {
		return err
	}
	return d.decoder.setup(ctx, 1)
}

func (d *nativeDecoding) decodeBatch(ctx context.Context, batch []int) error {
	if err := d.uploadPrompts(batch); err != nil {
		return err
	}
	if err := d.score(ctx, len(batch)); err != nil {
		return err
	}
	if err := d.collect(ctx, batch); err != nil {
		return err
	}
	trace.Report(ctx, "decoder", int(d.decoded.Add(int64(len(batch)))), len(d.Prompts))
	return d.CheckLimit()
}

func (d *nativeDecoding) uploadEmbedding() (err error) {
	from := d.Embedding.slot
	for i, t := range d.decoder.Maps {
		if to := d.at.Offset(t, 0); d.Embedding.OnDevice() {
			err = d.device.Copy(to, from, t.Bytes(1))
		} else {
			err = d.device.Write(to, backend.Bytes(d.Embedding.Maps[i]))
		}
		if err != nil {
			return err
		}
		from += t.Bytes(1)
	}
	return nil
}

func (d *nativeDecoding) uploadPrompts(batch []int) error {
	var rows []float32
	for item, index := range batch {
		prompt := &d.Prompts[index]
		rows = d.appendTokens(rows, prompt)
		if prompt.Mask == nil {
			continue
		}
		if err := d.device.Write(d.at.Offset(d.decoder.Mask, item), backend.Bytes(prompt.Mask)); err != nil {
			return err
		}
	}
	return d.device.Write(d.at.Offset(d.decoder.Points, 0), backend.Bytes(rows))
}

// appendTokens appends the rows that graph.Tokens reads. It rounds where Meta's code does.
func (d *nativeDecoding) appendTokens(rows []float32, prompt *model.Prompt) []float32 {
	size, resized, side := d.Embedding.Size, d.Embedding.Resized, float32(d.Model.Sizes().Input)
	place := func(value float64, from, to int) float32 {
		return 2*((float32(value*(float64(to)/float64(from)))+0.5)/side) - 1
	}
	for _, token := range d.Model.Tokens(prompt) {
		var x, y float32
		if token.Kind >= arch.FirstPlacedToken {
			x, y = place(token.X, size.X, resized.X), place(token.Y, size.Y, resized.Y)
		}
		rows = append(rows, x, y, float32(token.Kind-d.decoder.FirstToken))
	}
	return rows
}
