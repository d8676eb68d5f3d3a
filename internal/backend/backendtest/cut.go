package backendtest

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/mask"
)

const cutGrid, cutSide = 4, 16

// cutCase holds a backend.Cutter to the host's projector.
func cutCase() Case {
	return Case{Name: "masks from logits", Items: 1, Essential: true, then: checkCuts, Define: func(s graph.Scope) {
		filter := input(s.In("filter"), 1, 8)
		s.Output(s.In("logits").MaskLogits(input(s, cutSide*cutSide, 8), []*graph.Tensor{filter, filter, filter, filter}, cutGrid))
	}}
}

// cutMaps returns an island, nothing, everything, and ripples that are too faint to be stable.
func cutMaps() [][]float32 {
	maps := make([][]float32, 4)
	for i := range cutSide * cutSide {
		x, y := float64(i%cutSide), float64(i/cutSide)
		for m, logit := range []float64{20 - 5.3*math.Hypot(x-7.2, y-5.6), -3, 3, 1.1 * math.Sin(x*y+1)} {
			maps[m] = append(maps[m], float32(logit))
		}
	}
	return maps
}

func checkCuts(ctx context.Context, t *trial) error {
	cutter, ok := t.device.(backend.Cutter)
	if !ok {
		return nil
	}
	maps, request := cutMaps(), backend.CutRequest{Workspace: t.at.Workspace, StabilityOffset: 1, MinStability: 0.3}
	for i, logits := range maps {
		request.Maps = append(request.Maps, t.at.Offset(t.graph.Outputs[0], 0)+int64(4*i*len(logits)))
		if err := t.device.Write(request.Maps[i], backend.Bytes(logits)); err != nil {
			return err
		}
	}
	for _, size := range []image.Point{{301, 203}, {9, 5}, {1, 1}} {
		request.Projector = mask.NewProjector(cutSide, 4*cutSide, image.Pt(4*cutSide, 43), size)
		cuts, err := cutter.Cut(ctx, request)
		for i := 0; i < len(maps) && err == nil; i++ {
			err = compareCut(cuts[i], maps[i], request)
		}
		if err != nil {
			return fmt.Errorf("masks of %v: %w", size, err)
		}
	}
	for i := range maps[1] {
		maps[1][i] = float32(math.NaN())
	}
	if err := t.device.Write(request.Maps[1], backend.Bytes(maps[1])); err != nil {
		return err
	}
	if _, err := cutter.Cut(ctx, request); !errors.Is(err, backend.ErrNotFinite) {
		return errors.Join(errors.New("logits that are NaN went unnoticed"), err)
	}
	return nil
}

// compareCut allows for one pixel that rounds to the other side of a threshold.
func compareCut(cut backend.Cut, logits []float32, request backend.CutRequest) error {
	want, stability := request.Projector.Project(logits, request.StabilityOffset)
	if stability < request.MinStability {
		want.Counts = nil
	}
	shared, either := mask.Overlap(mask.FromBits(request.Projector.Size(), cut.Strips), want)
	if either-shared > 1 || !(math.Abs(float64(cut.Stability-stability)) <= 1e-3) {
		return fmt.Errorf("%d pixels differ, and the stability is %g for %g", either-shared, cut.Stability, stability)
	}
	return nil
}
