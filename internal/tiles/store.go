package tiles

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sambatch/sambatch/internal/amg"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/model"
)

// Store keeps one image's finished tiles, so that a run which is interrupted can go on from them. It must forget them
// if the pixels or the settings change. Calls may be concurrent, and an error becomes the image's.
type Store interface {
	// Get returns nil for a key that was never put.
	Get(key string) ([]byte, error)
	Put(key string, data []byte) error
}

// ErrStore marks a Store's error.
var ErrStore = errors.New("the finished tiles cannot be stored")

type storesKey struct{}

// WithStores has a run ask for each image's store, by the image's name.
func WithStores(ctx context.Context, storeFor func(name string) Store) context.Context {
	return context.WithValue(ctx, storesKey{}, storeFor)
}

func storeFor(ctx context.Context, name string) Store {
	if find, given := ctx.Value(storesKey{}).(func(string) Store); given {
		return find(name)
	}
	return nil
}

type storedTile struct {
	Masks    []storedMask
	Dropped  amg.Dropped
	HandedOn []model.Point `json:",omitempty"`
}

type storedMask struct {
	Counts           string
	Prompt           int
	Score, Stability float32
	Click            *model.Point `json:",omitempty"`
}

func (img *Image) save(t *task) error {
	if img.store == nil {
		return nil
	}
	stored := storedTile{Dropped: t.dropped, HandedOn: t.handedOn}
	for _, m := range t.masks {
		stored.Masks = append(stored.Masks, storedMask{m.String(), m.Prompt, m.Score, m.Stability, m.Click})
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return errkind.Mark(img.store.Put(t.key, data), ErrStore)
}

// restore passes over what it cannot read, since the tile can always be done again.
func (img *Image) restore(t *task) (isStored bool, _ error) {
	if img.store == nil {
		return false, nil
	}
	data, err := img.store.Get(t.key)
	var stored storedTile
	if err != nil || json.Unmarshal(data, &stored) != nil {
		return false, errkind.Mark(err, ErrStore)
	}
	masks := make([]amg.Mask, len(stored.Masks))
	for i, s := range stored.Masks {
		m := &masks[i]
		if m.RLE, isStored = mask.Parse(s.Counts, img.grid.Image.X, img.grid.Image.Y); !isStored {
			return false, nil
		}
		m.Counts = slices.Clone(m.Counts) // without spare capacity
		m.Prompt, m.Score, m.Stability, m.Click, m.Crop = s.Prompt, s.Score, s.Stability, s.Click, t.Bounds
	}
	t.outcome = outcome{masks, stored.Dropped, stored.HandedOn}
	return true, nil
}
