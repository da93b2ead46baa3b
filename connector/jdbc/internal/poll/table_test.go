package poll

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// stillTable returns a worker on a primary that only the test writes to.
func stillTable(t *testing.T, config Config) *history {
	config.BatchRows, config.Signature = max(config.BatchRows, 1), 7
	h := newHistory(t, scenario{config: config, unit: time.Minute.Microseconds(), sharing: 1, searchable: true, step: 1, suffixLimit: 1000},
		rand.New(rand.NewPCG(1, 0)))
	h.now, h.calm, h.server = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC).UnixMicro(), true, h.servers[0]
	return h
}

// commit adds one row for each cursor value.
func (w *world) commit(cursors ...Cursor) {
	t := &transaction{began: w.now, ends: w.now}
	for _, c := range cursors {
		w.serial++
		key := len(w.latest)
		w.latest, w.locked = append(w.latest, nil), append(w.locked, false)
		t.writes = append(t.writes, &version{serial: w.serial, key: key, cursor: c, identity: mix(uint64(key/w.sharing), 1), copies: 1, covered: true})
	}
	w.end(t)
}

// ago returns the cursor of a timestamp.
func (w *world) ago(d time.Duration) Cursor { return Cursor{Major: w.now - d.Microseconds()} }

// keysSent returns the key of each row sent, in order.
func (k *worker) keysSent() (keys []int) {
	for _, s := range k.sends {
		for _, v := range s.rows {
			keys = append(keys, v.key)
		}
	}
	return keys
}

func (h *history) mustPoll(t *testing.T) (more bool) {
	t.Helper()
	more, err := h.poll()
	if err != nil || h.problem != nil {
		t.Fatal(err, h.problem)
	}
	return more
}

// faulty is a table with a row that can never be kept, or whose connection is lost at that row.
type faulty struct {
	*worker
	key int
	err error
}

type faultyRow struct {
	Row
	err error
}

func (r faultyRow) Keep() error { return r.err }

func (f faulty) Read(ctx context.Context, s Selection, visit func(Row) error) error {
	return f.worker.Read(ctx, s, func(row Row) error {
		if row.(*simulatedRow).version.key == f.key {
			row = faultyRow{row, f.err}
		}
		return visit(row)
	})
}

var errUnreadable = fmt.Errorf("column c: %w", ErrRow)

func upTo(n int) (keys []int) {
	for key := range n {
		keys = append(keys, key)
	}
	return keys
}

func wantKeys(t *testing.T, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("sent the keys %v, want %v", got, want)
	}
}
