package follow

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// batch is what the log has said since the tables were last handed it. It implements dialect.LogSink.
type batch struct {
	position dialect.LogPosition
	// tables holds each that has been described, from one batch to the next.
	tables map[dialect.Table]*news
	// from holds the positions before which tables have had the log.
	from map[dialect.Table]dialect.LogPosition
	// watched is when the last look at the catalog began.
	watched time.Time
	weight  int
	// told is set if a table has been told of a change.
	told bool
}

// news is a table's part of a batch.
type news struct {
	described dialect.LogTable
	from      dialect.LogPosition
	keys      []Key
	misses    []dialect.Miss
}

func (b *batch) Describe(t dialect.Table, d dialect.LogTable) {
	if b.tables[t] == nil {
		b.tables[t] = &news{from: b.from[t]}
	}
	b.tables[t].described = d
	if d.Unfit != "" {
		// It may be fit again before the table hears of it.
		b.Miss(t, dialect.Miss{Cause: "the log could not name its rows for a time"})
	}
}

// newsFor returns nil if the table has had this part of the log.
func (b *batch) newsFor(t dialect.Table) *news {
	n := b.tables[t]
	if n == nil || !n.from.IsZero() && b.position.Compare(n.from) < 0 {
		return nil
	}
	b.told = true
	return n
}

func (b *batch) Change(t dialect.Table, key []byte, deleted bool) {
	if n := b.newsFor(t); n != nil {
		k := Key{string(key), deleted}
		n.keys = append(n.keys, k)
		b.weight += k.weight()
	}
}

func (b *batch) Miss(t dialect.Table, miss dialect.Miss) {
	if n := b.newsFor(t); n != nil && !slices.Contains(n.misses, miss) {
		n.misses = append(n.misses, miss)
	}
}

func (b *batch) Reach(p dialect.LogPosition) { b.position = p }

func (b *batch) clear() {
	for _, n := range b.tables {
		n.keys, n.misses = nil, nil
	}
	b.weight, b.told = 0, false
}
