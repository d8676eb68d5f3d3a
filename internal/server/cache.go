package server

import (
	"container/list"
	"context"
	"sync"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/panics"
)

// cacheKey keeps the API's ids apart from other routes' keys, so that a client reaches only what was uploaded.
type cacheKey struct {
	name     string
	uploaded bool
}

type cached struct {
	key       cacheKey
	embedding *sambatch.Embedding
}

// cache drops the embeddings that were used longest ago. It always keeps the newest.
type cache struct {
	limit int64

	mutex  sync.Mutex
	byKey  map[cacheKey]*list.Element
	byUse  list.List // of cached, the latest first
	making map[cacheKey]*making
	counts cacheCounts
}

type cacheCounts struct{ embeddings, bytes, hits, misses, evictions int64 }

// making is an embedding that some callers are waiting for.
type making struct {
	waiters int
	cancel  context.CancelFunc
	// The other two are set before done is closed.
	done      chan struct{}
	embedding *sambatch.Embedding
	err       error
}

func newCache(limit int64) *cache {
	return &cache{limit: limit, byKey: map[cacheKey]*list.Element{}, making: map[cacheKey]*making{}}
}

func bytesOf(embedding *sambatch.Embedding) (bytes int64) {
	for _, m := range embedding.Maps() {
		bytes += 4 * int64(len(m.Values))
	}
	return bytes
}

// get returns nil for a key that is not there.
func (c *cache) get(key cacheKey) *sambatch.Embedding {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.getLocked(key)
}

func (c *cache) getLocked(key cacheKey) *sambatch.Embedding {
	element := c.byKey[key]
	if element == nil {
		c.counts.misses++
		return nil
	}
	c.counts.hits++
	c.byUse.MoveToFront(element)
	return element.Value.(cached).embedding
}

func (c *cache) put(key cacheKey, embedding *sambatch.Embedding) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.putLocked(key, embedding)
}

func (c *cache) putLocked(key cacheKey, embedding *sambatch.Embedding) {
	c.removeLocked(key)
	c.byKey[key] = c.byUse.PushFront(cached{key, embedding})
	c.counts.embeddings++
	c.counts.bytes += bytesOf(embedding)
	for c.counts.bytes > c.limit && c.counts.embeddings > 1 {
		c.removeLocked(c.byUse.Back().Value.(cached).key)
		c.counts.evictions++
	}
}

func (c *cache) remove(key cacheKey) (found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.removeLocked(key)
}

func (c *cache) removeLocked(key cacheKey) (found bool) {
	element := c.byKey[key]
	if element == nil {
		return false
	}
	delete(c.byKey, key)
	c.counts.embeddings--
	c.counts.bytes -= bytesOf(c.byUse.Remove(element).(cached).embedding)
	return true
}

func (c *cache) count() cacheCounts {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.counts
}

// getOrMake calls build once for all who ask meanwhile, and stops it when the last of them has left.
func (c *cache) getOrMake(ctx context.Context, key cacheKey, build MakeEmbedding) (*sambatch.Embedding, error) {
	c.mutex.Lock()
	if embedding := c.getLocked(key); embedding != nil {
		c.mutex.Unlock()
		return embedding, nil
	}
	m := c.making[key]
	if m == nil {
		m = c.startLocked(ctx, key, build)
	}
	m.waiters++
	c.mutex.Unlock()

	select {
	case <-m.done:
		return m.embedding, m.err
	case <-ctx.Done():
		c.stopWaiting(key, m)
		return nil, ctx.Err()
	}
}

func (c *cache) startLocked(ctx context.Context, key cacheKey, build MakeEmbedding) *making {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m := &making{cancel: cancel, done: make(chan struct{})}
	c.making[key] = m
	go func() {
		defer close(m.done)
		defer cancel()
		m.err = panics.Catch("making an embedding", func() (err error) {
			m.embedding, err = build(ctx)
			return err
		})
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.making[key] == m {
			delete(c.making, key)
		}
		if m.err == nil {
			c.putLocked(key, m.embedding)
		}
	}()
	return m
}

func (c *cache) stopWaiting(key cacheKey, m *making) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	m.waiters--
	if m.waiters == 0 && c.making[key] == m {
		delete(c.making, key) // so that the next caller does not join work that is being stopped
		m.cancel()
	}
}
