package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql/binlog"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// mostMaps bounds the tables that are remembered from one transaction to the next.
const mostMaps = 4096

// translator tells a sink what the log's events mean.
type translator struct {
	place   place
	tables  watchlist
	xa      xaHold
	barrier barrier
	// present is the transaction that is being read.
	present transaction
	maps    map[uint64]mapped
}

// mapped is a table, and the event that it was read from.
type mapped struct {
	*binlog.Table
	event []byte
}

// place is how far the log has been read.
type place struct {
	dialect.LogPosition
	// closed is set after a file's own Rotate, and restarted if the file before the next had none.
	closed, restarted bool
	// overflowed is set beyond the 4 GB that an event's offset can tell. The server ends such a file at once.
	overflowed bool
}

// reach tells of a position between two transactions, if reading could go on from there.
func (p *place) reach(offset uint64, sink dialect.LogSink) {
	if !p.closed && !p.overflowed {
		at := p.LogPosition
		at.Offset = offset
		sink.Reach(at)
	}
}

func newTranslator(server *logServer, from dialect.LogPosition) translator {
	return translator{place: place{LogPosition: from}, tables: watchlist{server: server}, barrier: barrier{server: server}, maps: map[uint64]mapped{}}
}

func (t *translator) watch(ctx context.Context, tables []dialect.Table, sink dialect.LogSink) error {
	news, err := t.tables.update(ctx, tables, sink)
	if news {
		// Their changes so far have been passed over, and are left to a sweep.
		t.barrier.await(transaction{start: t.present.start})
		t.xa.forget()
		if t.xa.open != nil {
			t.tables.missAll("it began to follow the log within an XA transaction", &t.xa)
		}
	}
	return err
}

func (t *translator) out(sink dialect.LogSink) changeSink {
	if t.xa.open != nil {
		return &t.xa
	}
	return sink
}

func (t *translator) take(ctx context.Context, e binlog.Event, sink dialect.LogSink) error {
	p := &t.place
	switch e.Type {
	case binlog.Heartbeat, binlog.HeartbeatV2:
		p.reach(p.Offset, sink) // The server has sent all that it has.
		return nil
	case binlog.Stop:
		return nil // The next file shows a restart, clean or not.
	case binlog.Rotate, binlog.Format:
		return t.changeFile(e, sink)
	}
	if e.End != 0 {
		p.overflowed = p.overflowed || uint64(e.End) < p.Offset
		p.Offset = uint64(e.End)
	}
	switch e.Type {
	case binlog.GTID, binlog.AnonymousGTID, binlog.TaggedGTID, binlog.MariaDBGTID:
		t.begin(e, sink)
	case binlog.XID:
		t.commit(e, sink)
	case binlog.XAPrepare:
		t.prepare(e, sink)
	case binlog.Query, binlog.CompressedQuery:
		return t.takeStatement(ctx, e, sink)
	case binlog.Map:
		return t.takeMap(e)
	default:
		if e.Type.Action() != 0 {
			return t.takeRows(ctx, e, sink)
		}
		if !e.Type.IsInert() && !e.Ignorable {
			t.missAll(fmt.Sprintf("the log has an event of type %d, such as an incident or a load of a file, which may have changed any table", e.Type), sink)
		}
	}
	return nil
}

func (t *translator) missAll(cause string, sink dialect.LogSink) {
	t.tables.missAll(cause, t.out(sink))
	t.barrier.await(t.present)
}

// changeFile takes the events between two files. The server makes up a Rotate before each.
func (t *translator) changeFile(e binlog.Event, sink dialect.LogSink) error {
	p := &t.place
	switch {
	case e.Type == binlog.Format:
		restarted := p.restarted
		*p = place{LogPosition: p.LogPosition}
		p.Epoch, p.Offset = int64(e.Time), max(uint64(e.End), firstOffset)
		p.reach(p.Offset, sink)
		if restarted {
			t.xa.open = nil
			t.tables.missAll("the server has restarted, and may have crashed, been restored, or run without its log", sink)
		}
	case e.End != 0 && e.Time != 0:
		p.closed = true
	default:
		next, err := e.NextFile()
		if err != nil {
			return lost(err)
		}
		if (dialect.LogPosition{File: next}).Compare(dialect.LogPosition{File: p.File}) <= 0 {
			return lost(fmt.Errorf("the binary log was reset: %s follows %s", next, p.File))
		}
		p.File, p.restarted, p.closed = next, !p.closed, true
	}
	return nil
}

func (t *translator) begin(e binlog.Event, sink dialect.LogSink) {
	t.present = transaction{start: t.place.LogPosition, anonymous: e.Type == binlog.AnonymousGTID}
	t.present.named = !t.present.anonymous
	if !t.place.overflowed {
		t.present.start.Offset = uint64(e.Start)
	}
	t.place.reach(t.present.start.Offset, sink)
	t.xa.open = nil
	if e.Type == binlog.MariaDBGTID && e.BeginsXA() {
		t.xa.begin()
	}
	if len(t.maps) > mostMaps {
		clear(t.maps)
	}
}

func (t *translator) commit(e binlog.Event, sink dialect.LogSink) {
	if e.End != 0 {
		t.place.reach(uint64(e.End), sink)
	}
}

func (t *translator) prepare(e binlog.Event, sink dialect.LogSink) {
	if t.xa.open == nil {
		return // Its commit will be of an unknown transaction.
	}
	t.xa.prepare()
	if e.CommitsAtOnce() {
		t.commitXA(t.xa.xid, sink)
	}
	t.commit(e, sink)
}

func (t *translator) commitXA(xid string, sink dialect.LogSink) {
	if held := t.xa.end(xid); held != nil {
		held.tell(sink)
	} else {
		t.tables.missAll("an XA transaction has committed that was prepared before the log was being read", sink)
	}
	t.barrier.await(t.present)
	t.barrier.xa = append(t.barrier.xa, xid)
}

func (t *translator) takeStatement(ctx context.Context, e binlog.Event, sink dialect.LogSink) error {
	statement, err := e.Statement()
	if err != nil {
		return lost(err)
	}
	switch kind, xid := statement.Kind(); kind {
	case binlog.Harmless:
	case binlog.Commit:
		t.commit(e, sink)
	case binlog.XAStart:
		t.xa.begin()
	case binlog.XAEnd:
		t.xa.xid = xid
	case binlog.XACommit:
		t.commitXA(xid, sink)
		t.commit(e, sink)
	case binlog.XARollback:
		t.xa.end(xid)
	case binlog.Write:
		t.missAll("a session has logged a statement in place of its rows, and that may have changed any table", sink)
	case binlog.Definition:
		concerns, err := t.tables.redefine(ctx, statement, sink)
		if concerns {
			t.barrier.await(t.present)
		}
		return err
	}
	return nil
}

func (t *translator) takeMap(e binlog.Event) error {
	if bytes.Equal(t.maps[e.TableID()].event, e.Body) {
		return nil
	}
	table, err := e.Table()
	if err != nil {
		return lost(err)
	}
	t.maps[e.TableID()] = mapped{table, slices.Clone(e.Body)}
	return nil
}

func (t *translator) takeRows(ctx context.Context, e binlog.Event, sink dialect.LogSink) error {
	m, known := t.maps[e.TableID()]
	if !known {
		t.missAll("the log has rows of a table that it has not named", sink)
		return nil
	}
	concerns, err := t.tables.takeRows(ctx, m.Table, e, sink, t.out(sink))
	if concerns {
		t.barrier.await(t.present)
	}
	return err
}
