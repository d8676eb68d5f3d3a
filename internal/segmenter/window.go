package segmenter

import (
	"context"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/imageio"
)

// EncodeWindow has a sambatch.Model encode a tile's pixels as a tiled run does. It returns each map's values by name.
func EncodeWindow(ctx context.Context, public interface{ whole() *Segmenter }, window *imageio.Image) (map[string][]float32, error) {
	s := public.whole()
	picture, err := s.wholePicture(window)
	if err != nil {
		return nil, err
	}
	encoded, err := s.pool.Encode(ctx, []*imageio.Picture{picture}, false)
	if err != nil {
		return nil, err
	}
	if encoded[0] == nil {
		return nil, s.first.Explain(backend.ErrNotFinite)
	}
	byName := map[string][]float32{}
	for i, shape := range s.first.Model.Sizes().Maps {
		byName[shape.Name] = encoded[0].Maps[i]
	}
	return byName, nil
}
