package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql/binlog"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/logkey"
)

// changeSink is the part of a dialect.LogSink that an XA transaction's changes are held back from.
type changeSink interface {
	Change(t dialect.Table, key []byte, deleted bool)
	Miss(dialect.Table, dialect.Miss)
}

// watchlist names the changed rows of some tables. It goes by the present catalog, and keeps no history. If that
// misreads older events, the statement that made the difference lies ahead in the log, and has the table swept.
type watchlist struct {
	server *logServer
	// tables and heirs are by the name that the log gives a table. heirs is nil until it has been worked out.
	tables map[dialect.Table]*watched
	heirs  map[dialect.Table][]heir
	// oldKey, newKey and text are reused.
	oldKey, newKey, text []byte
}

// watched is one of those tables.
type watched struct {
	loggedTable
	table dialect.Table
	// layout is the log's at its last row.
	layout string
}

// heir is a table that another's changes cascade to.
type heir struct {
	cascade
	table dialect.Table
}

func (w *watchlist) nameOf(schema, name string) dialect.Table {
	if w.server.foldsNames {
		schema, name = strings.ToLower(schema), strings.ToLower(name)
	}
	return dialect.Table{Namespace: schema, Name: name}
}

// update replaces the tables, and reports whether it has begun to name the rows of any.
func (w *watchlist) update(ctx context.Context, tables []dialect.Table, sink dialect.LogSink) (news bool, err error) {
	before := w.tables
	w.tables, w.heirs = make(map[dialect.Table]*watched, len(tables)), nil
	for _, t := range tables {
		name := w.nameOf(t.Namespace, t.Name)
		known := before[name]
		if w.tables[name] = known; known != nil && !known.unknown {
			continue
		}
		w.tables[name] = &watched{table: t}
		if err := w.describe(ctx, w.tables[name], sink); err != nil {
			return false, err
		}
		news = news || w.tables[name].Unfit == ""
	}
	return news, nil
}

func (w *watchlist) describe(ctx context.Context, t *watched, sink dialect.LogSink) (err error) {
	if t.loggedTable, err = w.server.describe(ctx, t.table); err == nil {
		w.heirs = nil
		sink.Describe(t.table, t.LogTable)
	}
	return err
}

func (w *watchlist) heirsOf(name dialect.Table) []heir {
	if w.heirs == nil {
		w.heirs = map[dialect.Table][]heir{}
		for _, t := range w.tables {
			for _, c := range t.cascades {
				ancestor := w.nameOf(c.ancestor.Namespace, c.ancestor.Name)
				w.heirs[ancestor] = append(w.heirs[ancestor], heir{c, t.table})
			}
		}
	}
	return w.heirs[name]
}

func (w *watchlist) missAll(cause string, out changeSink) {
	for _, t := range w.tables {
		out.Miss(t.table, dialect.Miss{Cause: cause})
	}
}

// redefine takes a statement that may have changed some of the tables, and reports whether it has.
func (w *watchlist) redefine(ctx context.Context, s binlog.Statement, sink dialect.LogSink) (concerns bool, err error) {
	mentions := s.Mentions()
	isNamed := func(t dialect.Table) bool { return mentions.MayName(t.Namespace, t.Name) }
	for _, t := range w.tables {
		switch {
		case isNamed(t.table):
			sink.Miss(t.table, dialect.Miss{Cause: "a statement may have altered, truncated or replaced the table"})
		case slices.ContainsFunc(t.cascades, func(c cascade) bool { return isNamed(c.ancestor) }):
			sink.Miss(t.table, dialect.Miss{Cause: "a statement may have altered a table whose changes cascade to it", AddsNoRow: true})
		default:
			continue
		}
		concerns = true
		if err := w.describe(ctx, t, sink); err != nil {
			return false, err
		}
	}
	return concerns, nil
}

// takeRows takes an event of some table's rows, and reports whether that concerns any of the watched.
func (w *watchlist) takeRows(ctx context.Context, of *binlog.Table, e binlog.Event, sink dialect.LogSink, out changeSink) (concerns bool, err error) {
	name := w.nameOf(of.Schema, of.Name)
	t := w.tables[name]
	if t != nil && t.layout != of.Layout {
		// It may have been altered by a session that does not log.
		t.layout = of.Layout
		if err := w.describe(ctx, t, sink); err != nil {
			return false, err
		}
	}
	for _, h := range w.heirsOf(name) {
		if h.isTouched(of, e) {
			concerns = true
			cause := fmt.Sprintf("a change of %s may have cascaded to it, which the log does not show", h.ancestor)
			// An update may cascade into the key.
			out.Miss(h.table, dialect.Miss{Cause: cause, AddsNoRow: e.Type.Action() == binlog.Delete})
		}
	}
	if t == nil || t.Unfit != "" {
		return concerns, nil
	}
	if cause := w.nameRows(t, of, e, out); cause != "" {
		out.Miss(t.table, dialect.Miss{Cause: cause})
	}
	return true, nil
}

func (c cascade) isTouched(ancestor *binlog.Table, e binlog.Event) (touched bool) {
	action := e.Type.Action()
	if action != binlog.Update || len(c.places) == 0 {
		return action == binlog.Delete && c.onDelete
	}
	err := ancestor.Rows(e, func(before, after binlog.Image) {
		touched = touched || slices.ContainsFunc(c.places, func(i int) bool {
			return i >= len(after) || after[i].Present && (!before[i].Present || !bytes.Equal(before[i].Data, after[i].Data))
		})
	})
	return touched || err != nil
}

// nameRows returns the cause if it cannot name them all.
func (w *watchlist) nameRows(t *watched, of *binlog.Table, e binlog.Event, out changeSink) (cause string) {
	// MariaDB adds hidden columns at the end, and MySQL may hide one at the start.
	if of.Err == nil && (of.Width() < t.width || of.Width() > t.width && !w.server.mariaDB) {
		return "the log has its rows with other columns than it has now"
	}
	err := of.Rows(e, func(before, after binlog.Image) {
		var hadKey, hasKey bool
		w.oldKey, hadKey = w.spell(w.oldKey[:0], t, of, before, nil)
		w.newKey, hasKey = w.spell(w.newKey[:0], t, of, after, before)
		if hadKey && (!hasKey || !bytes.Equal(w.oldKey, w.newKey)) {
			out.Change(t.table, w.oldKey, true)
		}
		if hasKey {
			out.Change(t.table, w.newKey, false)
		}
		if hadKey != (before != nil) || hasKey != (after != nil) {
			cause = "the log has a row without its key, or with one of another type"
		}
	})
	if err != nil {
		return fmt.Sprintf("its rows in the log cannot be read: %v", err)
	}
	return cause
}

// spell writes the key of a row. A column that an update has left out is as it was.
func (w *watchlist) spell(key []byte, t *watched, of *binlog.Table, row, was binlog.Image) (_ []byte, ok bool) {
	if row == nil {
		return key, false
	}
	for _, c := range t.key {
		value := row[c.place]
		if !value.Present && was != nil {
			value = was[c.place]
		}
		if w.text, ok = c.spelling.Append(w.text[:0], of, c.place, value.Data); !ok {
			return key, false
		}
		key = logkey.Append(key, w.text)
	}
	return key, true
}
