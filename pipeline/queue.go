package pipeline

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxQueueItems bounds a queue whose items hold next to nothing.
const maxQueueItems = 1024

type queue[T any] struct {
	entries chan entry[T]
	room    *semaphore.Weighted
	bytes   int64
}

type entry[T any] struct {
	item  T
	bytes int64
}

func newQueue[T any](bytes int64) *queue[T] {
	bytes = max(bytes, 1)
	return &queue[T]{make(chan entry[T], maxQueueItems), semaphore.NewWeighted(bytes), bytes}
}

func (q *queue[T]) put(ctx context.Context, item T, bytes func(T) int64) error {
	e := entry[T]{item, 1}
	if bytes != nil {
		e.bytes = min(max(bytes(item), 1), q.bytes)
	}
	if err := q.room.Acquire(ctx, e.bytes); err != nil {
		return err
	}
	select {
	case q.entries <- e:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// close says that every item has been put. A failed run cancels instead, so that it cannot look finished.
func (q *queue[T]) close() { close(q.entries) }

// take waits for one item, then up to linger for each further one. It returns none at the queue's end.
func (q *queue[T]) take(ctx context.Context, most int, linger time.Duration) ([]T, error) {
	var items []T
	var patience <-chan time.Time
	for len(items) < most && ctx.Err() == nil {
		if len(items) > 0 {
			patience = time.After(linger)
		}
		select {
		case e, open := <-q.entries:
			if !open {
				return items, nil
			}
			q.room.Release(e.bytes)
			items = append(items, e.item)
		case <-patience:
			return items, nil
		case <-ctx.Done():
		}
	}
	return items, ctx.Err()
}
