// Package bench measures sambatch on the device at hand. Programs use it through `sambatch bench`.
package bench

import (
	"context"
	"errors"
	"image"
	"math/rand/v2"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
)

// A GPU's two lanes each run once to tune, and once more to record their graph.
const gpuWarmUpBatches = 4

// EncoderRate returns the images a second, from resized pixels in main memory to embeddings there.
// After warming up, it times whole batches for at least the given duration.
func EncoderRate(ctx context.Context, model *sambatch.Model, duration time.Duration) (float64, error) {
	plan := model.Plan()
	picture := &imageio.Picture{Pix: make([]uint8, 3*plan.InputSize*plan.InputSize), Size: image.Pt(plan.InputSize, plan.InputSize)}
	if _, err := rand.NewChaCha8([32]byte{}).Read(picture.Pix); err != nil {
		return 0, err
	}
	endless := func(yield func(sambatch.Input) bool) {
		for more := true; more; {
			more = yield(sambatch.Input{Image: picture})
		}
	}
	timed := -plan.Batch
	if plan.Device.ID != "cpu" {
		timed *= gpuWarmUpBatches
	}
	var start time.Time
	for result, err := range model.Run(ctx, endless) {
		if err = errors.Join(err, result.Err); err != nil {
			return 0, err
		}
		if timed++; timed == 0 {
			start = time.Now()
		}
		// Pairs of batches, because two lanes need not finish at even intervals.
		if timed > 0 && timed%(2*plan.Batch) == 0 && time.Since(start) >= duration {
			break
		}
	}
	return float64(timed) / time.Since(start).Seconds(), nil
}
