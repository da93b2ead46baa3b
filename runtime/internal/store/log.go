// Package store keeps connector configurations and statuses as Java workers do: as records in a
// compacted topic, or for a standalone worker in memory. It also opens the stores of offsets.
package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/kafka"
)

// Log is where a store's records go, and come back from.
type Log interface {
	Append(ctx context.Context, records *kafka.Records) error
	// Sync waits until all that was appended before the call has been applied.
	Sync(ctx context.Context) error
}

// Opener opens a Log that passes its records to apply, the present ones before it returns.
type Opener func(apply func(kafka.Message)) (Log, error)

// InMemory opens a Log that keeps nothing beyond the life of the process.
func InMemory(apply func(kafka.Message)) (Log, error) { return &memory{apply: apply}, nil }

type memory struct {
	mu    sync.Mutex
	next  int64
	apply func(kafka.Message)
}

func (m *memory) Append(_ context.Context, records *kafka.Records) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range records.Len() {
		m.apply(kafka.Message{Offset: m.next, Key: records.Part(i, 0), Value: records.Part(i, 1)})
		m.next++
	}
	return nil
}

func (*memory) Sync(context.Context) error { return nil }

// record is one for a Log. A nil value is a tombstone.
type record struct {
	key   string
	value []byte
}

// encode returns a record whose value is compact JSON.
func encode[T any](key string, value T) record {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The stores' values are strings, numbers and booleans.
	return record{key, bytes.TrimSpace(text.Bytes())}
}

// write appends records, and waits until they have been read back.
func write(ctx context.Context, log Log, records ...record) error {
	var batch kafka.Records
	for _, r := range records {
		batch.Add([]byte(r.key), r.value)
	}
	if err := log.Append(ctx, &batch); err != nil {
		return err
	}
	return log.Sync(ctx)
}

// Unit is something that runs on one worker: a connector itself, or one of its tasks.
type Unit struct {
	Connector string
	// Task is Itself for the connector.
	Task int
}

// Itself is the task number of the unit that plans a connector's tasks.
const Itself = -1

// Compare orders units by connector, each before its tasks.
func (u Unit) Compare(other Unit) int {
	return cmp.Or(cmp.Compare(u.Connector, other.Connector), cmp.Compare(u.Task, other.Task))
}

// parseTask reads "<connector>-<number>".
func parseTask(text string) (Unit, bool) {
	i := strings.LastIndexByte(text, '-')
	n, err := strconv.Atoi(text[i+1:])
	return Unit{text[:max(i, 0)], n}, i >= 0 && err == nil
}

func (u Unit) taskName() string { return u.Connector + "-" + strconv.Itoa(u.Task) }
