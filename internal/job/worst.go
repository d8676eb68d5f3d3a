package job

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/preview"
)

// This file gives the worst images their cards for the preview. Which they are is known only at the end, so those few
// are decoded again then. The worst of all are among the worst of their own shards, so a merge needs no image.

// ranking hears of each image once it needs no more work.
type ranking struct {
	mutex sync.Mutex
	worst preview.Worst
	// carded holds the images beyond the first that have a card, by name, and whether it is up to date.
	carded map[string]bool
}

func (k *ranking) add(index int, record *folder.Record) {
	if !record.IsDone() {
		return
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	isFirst := index < preview.MaxImages
	if record.Worst != nil && (isFirst || record.Has(output.Masks)) {
		k.worst.Add(preview.Ranked{Index: index, Name: record.Image, Quality: *record.Worst})
	}
	if !isFirst && record.Results[output.Preview.Name] != nil {
		if k.carded == nil {
			k.carded = map[string]bool{}
		}
		k.carded[record.Image] = record.Has(output.Preview) && len(record.Lacks([]*output.Kind{output.Preview})) == 0
	}
}

// drawWorst makes the cards that the worst images lack, and removes those of the images that have left their ranks.
func (r *running) drawWorst(ctx context.Context) error {
	if !r.Saves(output.Preview.Name) {
		return nil
	}
	r.amongWorst = map[int]bool{}
	spare := r.ranking.carded
	for _, img := range r.ranking.worst {
		if img.Index >= preview.MaxImages && !spare[img.Name] {
			r.amongWorst[img.Index], r.work[img.Index] = true, drawing
		}
		delete(spare, img.Name)
	}
	if len(r.amongWorst)+len(spare) == 0 {
		return nil
	}
	if err := r.folder.Refresh(); err != nil {
		return err
	}
	for name := range spare {
		if record := r.folder.Records().Get(name); record != nil {
			if err := r.folder.RemoveCard(record); err != nil {
				return err
			}
		}
	}
	return r.drawCards(ctx)
}

var errNoCard = errors.New("the stored masks are not of this picture")

// drawCards passes over an image that cannot be read. Its results are whole, and the page does without it.
func (r *running) drawCards(ctx context.Context) (err error) {
	start := func(t *task, input *sambatch.Input) bool {
		r.chooseKinds(t)
		input.Auto = nil
		input.Prepare = func(input *sambatch.Input, decoded sambatch.Decoded) (err error) {
			if decoded.Digest != t.record.Pixels {
				return errNoCard
			}
			if r.Saves(output.Embeddings.Name) {
				input.Embedding, err = r.storedEmbedding(t.record, decoded.Size) // or the image would be encoded again
			}
			return err
		}
		return t.stored != nil && slices.Equal(t.lacking, []*output.Kind{output.Preview})
	}
	stopped := r.throughModel(ctx, r.work, drawing, start, func(t *task, result sambatch.Result) {
		if err == nil && result.Err == nil {
			result.Masks = t.stored
			err = r.save(ctx, t, result)
		}
	})
	return cmp.Or(err, stopped)
}
