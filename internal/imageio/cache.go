package imageio

import (
	"container/list"
	"sync"
)

// cache keeps the values that were used last, up to a total cost. It always keeps the latest. Callers that want the
// same value at once share one load.
type cache[K comparable, V any] struct {
	limit int64

	mutex   sync.Mutex
	byKey   map[K]*list.Element
	byUse   list.List // of *cached, the latest first
	current int64
}

type cached[K comparable, V any] struct {
	key  K
	cost int64
	get  func() (V, error)
}

func (c *cache[K, V]) get(key K, cost int64, load func() (V, error)) (V, error) {
	entry := c.entry(key, cost, load)
	value, err := entry.Value.(*cached[K, V]).get()
	if err != nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.byKey[key] == entry {
			c.remove(entry) // a disk may recover
		}
	}
	return value, err
}

func (c *cache[K, V]) entry(key K, cost int64, load func() (V, error)) *list.Element {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry := c.byKey[key]; entry != nil {
		c.byUse.MoveToFront(entry)
		return entry
	}
	for c.byUse.Len() > 0 && c.current+cost > c.limit {
		c.remove(c.byUse.Back())
	}
	if c.byKey == nil {
		c.byKey = map[K]*list.Element{}
	}
	c.byKey[key] = c.byUse.PushFront(&cached[K, V]{key, cost, sync.OnceValues(load)})
	c.current += cost
	return c.byKey[key]
}

func (c *cache[K, V]) remove(entry *list.Element) {
	old := c.byUse.Remove(entry).(*cached[K, V])
	delete(c.byKey, old.key)
	c.current -= old.cost
}
