package server

import (
	"context"
	"errors"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/segmenter"
)

// MakeEmbedding reads an embedding from a disk, or encodes an image.
type MakeEmbedding func(context.Context) (*sambatch.Embedding, error)

// Model returns the one that is being served.
func (s *Server) Model() *sambatch.Model { return s.model }

// Embedding returns the one that is cached under a key. If there is none, it calls build, once for all who ask
// meanwhile, with a place in the queue of uploads. A full queue gives an error with the status 429.
func (s *Server) Embedding(ctx context.Context, key string, build MakeEmbedding) (*sambatch.Embedding, error) {
	return s.cache.getOrMake(ctx, cacheKey{name: key}, func(ctx context.Context) (*sambatch.Embedding, error) {
		if err := s.uploads.enter(); err != nil {
			return nil, err
		}
		defer s.uploads.leave()
		return build(ctx)
	})
}

// ReservePixels waits until the plan has room to decode an image that takes so many bytes. One that needs more than
// all the room is decoded alone. Calling release again does no harm.
func (s *Server) ReservePixels(ctx context.Context, bytes int64) (release func(), err error) {
	bytes = min(bytes, s.plan.DecodeBytes)
	if err := s.pixelRoom.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.pixelRoom.Release(bytes) }), nil
}

// Click is Model.Segment, ahead of any search. A full queue gives an error with the status 429.
func (s *Server) Click(ctx context.Context, e *sambatch.Embedding, prompts ...sambatch.Prompt) (masks []sambatch.Mask, err error) {
	if err := s.masks.enter(); err != nil {
		return nil, err
	}
	defer s.masks.leave()
	err = s.segment(ctx, e, prompts, func(found []sambatch.Mask) error {
		masks = found
		return nil
	})
	return masks, err
}

// useMasks is called while the masks still have their share of the plan.
type useMasks func([]sambatch.Mask) error

// segment treats many prompts, or a few whose masks turn out to be large, as a search.
func (s *Server) segment(ctx context.Context, e *sambatch.Embedding, prompts []sambatch.Prompt, use useMasks) error {
	find := func(ctx context.Context) ([]sambatch.Mask, error) { return s.model.Segment(ctx, e, prompts...) }
	if len(prompts) > clickPrompts {
		return s.search(ctx, find, use)
	}
	masks, err := find(segmenter.WithMaskLimit(backend.Urgently(ctx), clickMaskBytes))
	switch {
	case errors.Is(err, sambatch.ErrNoRoom):
		return s.search(ctx, find, use)
	case err != nil:
		return err
	}
	return use(masks)
}

// search runs long work, which gives way to clicks.
func (s *Server) search(ctx context.Context, find func(context.Context) ([]sambatch.Mask, error), use useMasks) error {
	if err := s.searches.enter(); err != nil {
		return err
	}
	defer s.searches.leave()
	if err := s.searchRoom.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.searchRoom.Release(1)
	masks, err := find(segmenter.WithMaskLimit(ctx, searchMaskBytes))
	if err != nil {
		return err
	}
	return use(masks)
}
