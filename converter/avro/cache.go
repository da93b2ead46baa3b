package avro

import "sync"

// maxCached bounds a cache, since a router can make up topics without end.
const maxCached = 2048

// cache remembers the registry's answers. The zero value is empty.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

// get holds no lock while it loads, so that a slow request delays nobody else.
func (c *cache[K, V]) get(key K, load func() (V, error)) (V, error) {
	c.mu.Lock()
	value, ok := c.entries[key]
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]V{}
	}
	for victim := range c.entries {
		if len(c.entries) < maxCached {
			break
		}
		delete(c.entries, victim)
	}
	c.entries[key] = value
	return value, nil
}

func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
