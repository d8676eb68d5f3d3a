package engine

import (
	"context"
	"errors"

	"github.com/sambatch/sambatch/internal/arch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/mask"
)

// candidate is a mask whose score has passed, and whose logits are still on the device.
type candidate struct {
	*Mask
	logits int64
}

// collect turns a decoded batch into answers.
func (d *decoding) collect(ctx context.Context, program *compiledDecoder, shape arch.PromptShape, batch []int) error {
	scores := make([]float32, len(batch)*arch.MaskTokens)
	if err := d.device.Read(backend.Bytes(scores), program.at.Offset(program.scores, 0)); err != nil {
		return err
	}
	if !Finite(scores) {
		return backend.ErrNotFinite
	}
	var candidates []candidate
	first, count := shape.Masks()
	for item, index := range batch {
		for i := range count {
			c := candidate{&Mask{Prompt: index, Score: scores[item*arch.MaskTokens+first+i], rival: i}, program.at.Offset(program.logits, item) + int64(4*i*program.logits.Cols)}
			if d.filter.MinScore > 0 && c.Score <= d.filter.MinScore {
				continue
			}
			if d.prompts[index].KeepLogits {
				c.Logits = make([]float32, program.logits.Cols)
				if err := d.device.Read(backend.Bytes(c.Logits), c.logits); err != nil {
					return err
				}
			}
			candidates = append(candidates, c)
		}
	}
	if cutter, ok := d.device.(backend.Cutter); ok && len(candidates) > 0 {
		if err := d.cutOnDevice(ctx, cutter, program.at.Workspace, candidates); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return d.projectOnHost(candidates)
}

func (d *decoding) keepIfStable(c candidate) {
	if c.Stability < d.filter.MinStability {
		return
	}
	if c.Bounds = c.RLE.Bounds(); d.filter.Provisional {
		if packed := c.String(); d.MaskBytes == 0 || d.packedBytes.Add(int64(len(packed))) <= d.MaskBytes {
			c.packed = packed
		}
		c.Counts = nil
	}
	d.answers[c.Prompt][c.rival] = c.Mask
}

func (d *decoding) cutOnDevice(ctx context.Context, cutter backend.Cutter, workspace int64, candidates []candidate) error {
	request := backend.CutRequest{Projector: d.projector, Workspace: workspace, StabilityOffset: d.filter.StabilityOffset, MinStability: d.filter.MinStability}
	for _, c := range candidates {
		request.Maps = append(request.Maps, c.logits)
	}
	cuts, err := cutter.Cut(ctx, request)
	if err != nil {
		return err
	}
	for i, c := range candidates {
		d.projections.Go(func() error {
			c.RLE, c.Stability = mask.FromBits(d.scene.Size, cuts[i].Strips), cuts[i].Stability
			d.keepIfStable(c)
			return nil
		})
	}
	return nil
}

func (d *decoding) projectOnHost(candidates []candidate) error {
	for _, c := range candidates {
		logits := d.spareLogits.Get().(*[]float32)
		if err := d.device.Read(backend.Bytes(*logits), c.logits); err != nil {
			return err
		}
		d.projections.Go(func() error {
			defer d.spareLogits.Put(logits)
			if !Finite(*logits) {
				return backend.ErrNotFinite
			}
			c.RLE, c.Stability = d.projector.Project(*logits, d.filter.StabilityOffset)
			d.keepIfStable(c)
			return nil
		})
	}
	return nil
}
