package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres/pgoutput"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/logkey"
)

// translator tells a sink what the stream's messages mean.
type translator struct {
	server   *logServer
	position dialect.LogPosition
	// xid is that of the transaction being read, or 0. unseen holds those that the sink has been told of, until
	// a snapshot sees them.
	xid    uint32
	unseen []uint32

	// viewers holds the tables that show each relation's rows, and columns what the stream last said of it.
	viewers map[uint32][]viewer
	columns map[uint32][]string
	// oldKey, newKey and text are reused.
	oldKey, newKey, text []byte
}

// viewer is a table that shows a relation's rows.
type viewer struct {
	table dialect.Table
	key   []string
	// binary names those of the key's columns that are bytea.
	binary []string
}

func newTranslator(server *logServer, from dialect.LogPosition) translator {
	return translator{server: server, position: from, columns: map[uint32][]string{}}
}

// watch describes all tables. The log is silent when a partition comes or goes, or a table takes another's name.
func (t *translator) watch(ctx context.Context, tables []dialect.Table, sink dialect.LogSink) error {
	needs, err := t.server.needs(ctx, nil)
	if err == nil {
		err = dialect.LogReport{Needs: needs}.Refusal()
	}
	if err != nil {
		return err
	}
	families, err := t.server.families(ctx, tables)
	if err != nil {
		return err
	}
	t.viewers = map[uint32][]viewer{}
	for i, f := range families {
		described := f.describe(t.server.names.Publication)
		sink.Describe(tables[i], described)
		for _, r := range f {
			if described.Unfit == "" {
				t.viewers[r.OID] = append(t.viewers[r.OID], viewer{tables[i], described.Key, f[0].Binary})
			}
		}
	}
	return nil
}

func (t *translator) reach(lsn uint64, sink dialect.LogSink) {
	// The server begins by going through the log before the start.
	t.position.Offset = max(t.position.Offset, lsn)
	sink.Reach(t.position)
}

func (t *translator) take(m *pgoutput.Message, sink dialect.LogSink) {
	switch m.Kind {
	case pgoutput.Keepalive:
		if t.xid == 0 {
			t.reach(m.LSN, sink)
		}
	case pgoutput.Begin:
		t.xid = m.XID
		t.reach(m.LSN, sink)
	case pgoutput.Commit:
		t.xid = 0
		t.reach(m.LSN, sink)
	case pgoutput.Relation:
		t.columns[m.Table] = m.Columns
	case pgoutput.Insert, pgoutput.Update, pgoutput.Delete:
		for _, r := range t.viewers[m.Table] {
			t.await()
			t.nameRow(r, m, sink)
		}
	case pgoutput.Truncate:
		t.truncate(m.Truncated, sink)
	}
}

func (t *translator) await() {
	if last := len(t.unseen) - 1; last < 0 || t.unseen[last] != t.xid {
		t.unseen = append(t.unseen, t.xid)
	}
}

func (t *translator) truncate(relations []uint32, sink dialect.LogSink) {
	for _, oid := range relations {
		for _, r := range t.viewers[oid] {
			t.await()
			sink.Miss(r.table, dialect.Miss{Cause: "the table was truncated"})
		}
	}
}

func (t *translator) nameRow(r viewer, m *pgoutput.Message, sink dialect.LogSink) {
	var hadKey, hasKey bool
	columns := t.columns[m.Table]
	t.oldKey, hadKey = t.spell(t.oldKey[:0], r, columns, m.Old, nil)
	t.newKey, hasKey = t.spell(t.newKey[:0], r, columns, m.New, m.Old)
	if hadKey && (!hasKey || !bytes.Equal(t.oldKey, t.newKey)) {
		sink.Change(r.table, t.oldKey, true)
	}
	if hasKey {
		sink.Change(r.table, t.newKey, false)
	}
	if hadKey != (len(m.Old) > 0) || hasKey != (m.Kind != pgoutput.Delete) || !hadKey && !hasKey {
		sink.Miss(r.table, dialect.Miss{Cause: "the log has a row without its key"})
	}
}

// spell writes the key of a row. A long value that has not changed is given only in the row as it was.
func (t *translator) spell(key []byte, r viewer, columns []string, row, was pgoutput.Tuple) (_ []byte, ok bool) {
	if len(row) != len(columns) {
		return key, false
	}
	for _, name := range r.key {
		i := slices.Index(columns, name)
		if i < 0 {
			return key, false
		}
		value := row[i]
		if value == nil && len(was) == len(row) {
			value = was[i]
		}
		if value == nil {
			return key, false
		}
		if slices.Contains(r.binary, name) {
			var err error
			if t.text, err = hex.AppendDecode(t.text[:0], bytes.TrimPrefix(value, []byte(`\x`))); err != nil {
				return key, false
			}
			value = t.text
		}
		key = logkey.Append(key, value)
	}
	return key, true
}
