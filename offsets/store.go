package offsets

import "context"

// Entry is one key and its value. A nil value deletes the key.
type Entry struct {
	Key   string
	Value []byte
}

// Store is a durable map. It is safe for concurrent use.
type Store interface {
	// Read returns the entries whose keys start with prefix, including every write that had
	// returned before the call. The caller must not change the values.
	Read(ctx context.Context, prefix string) (map[string][]byte, error)
	// Write returns once the entries are durable. After an error, any of them may be.
	Write(ctx context.Context, entries []Entry) error
}
