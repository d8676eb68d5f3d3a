package job

import (
	"errors"
	"fmt"
	"image"
	"math"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/tiles"
)

// IsTiled reports whether images are cut into tiles.
func (c *Config) IsTiled() bool { return c.Options.TileSize > 0 }

// tileSettings is empty without tiles, as in a folder from before them.
func (c *Config) tileSettings() folder.Settings {
	if !c.IsTiled() {
		return nil
	}
	layout, _ := tiles.NewLayout(c.Options.TileSize, c.Options.TileOverlap) // the model has accepted it
	return folder.Settings{"tile": layout.Size, "tile-overlap": layout.Overlap}
}

// errStopped ends a tiled image's turn early, since finishing it could take hours.
var errStopped = errors.New("the run was stopped")

// tileStore starts no tile once the run is stopped.
type tileStore struct {
	*folder.TileLog
	isStopped func() bool
}

func (s tileStore) Get(key string) ([]byte, error) {
	if s.isStopped() {
		return nil, errStopped
	}
	return s.TileLog.Get(key)
}

// tileStores holds those of the images in flight, by name.
type tileStores struct{ byName sync.Map }

func (s *tileStores) find(name string) tiles.Store {
	if store, found := s.byName.Load(name); found {
		return store.(tileStore)
	}
	return nil
}

func (s *tileStores) close(name string) error {
	if store, found := s.byName.LoadAndDelete(name); found {
		return store.(tileStore).Close()
	}
	return nil
}

func (s *tileStores) closeAll() {
	for name := range s.byName.Range {
		_ = s.close(name.(string)) // the run has ended with another error
	}
}

// openTileStore opens none for a file that has changed while it was read, whose tiles could be of either version.
func (r *running) openTileStore(t *task) error {
	if !r.IsTiled() || t.content == "" {
		return nil
	}
	log, err := r.folder.OpenTileLog(t.record)
	if err == nil {
		r.tileStores.byName.Store(t.entry.Name, tileStore{log, r.isStopped})
	}
	return errkind.Mark(err, tiles.ErrStore)
}

// tiledMaskBytes estimates the memory of the masks of the image that has the most.
func (j *Job) tiledMaskBytes() int64 {
	// A mask has two counts for each column, and more where its outline winds.
	const bytesBeside, bytesPerColumn, masksPerTile = 800, 20, 100
	if !j.IsTiled() {
		return 0
	}
	tile := float64(j.Options.TileSize)
	usual := bytesBeside + bytesPerColumn*tile/16
	if j.prompts == nil {
		return int64(math.Ceil(j.meanSize.Pixels/(tile*tile)) * masksPerTile * usual)
	}
	var most float64
	for _, img := range j.prompts.ByImage {
		var bytes float64
		for _, object := range img.Objects {
			box := object.Prompt.Box
			switch {
			case box == nil:
				bytes += usual
			case img.Fractions:
				bytes += bytesBeside + bytesPerColumn*min(box.X1-box.X0, 1)*j.meanSize.Side
			default:
				bytes += bytesBeside + bytesPerColumn*min(box.X1-box.X0, 2*j.meanSize.Side)
			}
		}
		most = max(most, bytes)
	}
	if j.Multimask {
		most *= 3
	}
	return int64(most)
}

// warnOfShrinking says once that an image which is taken whole leaves the model too few pixels of its objects.
func (r *running) warnOfShrinking(name string, size image.Point, prompts []sambatch.Prompt) {
	// One of the model's logits is four pixels wide.
	const tooFew, leastShrinking = 10, 1.5
	input := r.plan.InputSize
	shrinking := float64(max(size.X, size.Y)) / float64(input)
	if r.IsTiled() || shrinking < leastShrinking {
		return
	}
	var small int
	for _, p := range prompts {
		if b := p.Box; b != nil && max(b.X1-b.X0, b.Y1-b.Y0)/shrinking < tooFew {
			small++
		}
	}
	if small == 0 {
		return
	}
	r.warnedOfShrinking.Do(func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.observer.Warn(fmt.Sprintf("%s is shrunk %.1f times for the model, which leaves %d of its %d objects under %d pixels wide, "+
			"and their masks will be poor; add --tile %d to keep every pixel", name, shrinking, small, len(prompts), tooFew, input))
	})
}
