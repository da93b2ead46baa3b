package follow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var errConnection = errors.New("the connection has failed")

// connection implements dialect.Log, and does no more than that promises. It fails the history if the reader
// breaks its own side of the contract.
type connection struct {
	world   *world
	journal *journal
	// spent is set once a call has failed, and cut once the server has ended the connection.
	spent, cut, closed bool

	watched map[dialect.Table]dialect.LogTable
	// entry is the transaction that is being read, and change the next of its changes. reached is the last position told.
	entry, change, reached int
	// unseen holds the transactions that Unseen waits for. barred is set while it has said so.
	unseen []*transaction
	barred bool
}

func (w *world) openLog(context.Context) (dialect.Log, error) {
	if w.connection != nil && !w.connection.closed {
		w.failf("a log was opened before the last was closed")
	}
	if w.callFails() {
		return nil, errConnection
	}
	w.connection = &connection{world: w, journal: w.server.journal}
	return w.connection, nil
}

// call begins each method that can fail.
func (c *connection) call() error {
	if c.spent || c.closed {
		c.world.failf("a log was used after it had failed or been closed")
	}
	if c.cut || c.world.callFails() {
		return c.spend(errConnection)
	}
	return nil
}

func (c *connection) spend(err error) error {
	c.world.tracef("the log fails: %v", err)
	c.spent = true
	return err
}

func (c *connection) Server() string { return c.journal.source }

func (c *connection) Close() { c.closed = true }

func (c *connection) Lacks(_ context.Context, p dialect.LogPosition) (string, error) {
	if err := c.call(); err != nil {
		return "", err
	}
	return c.journal.lacks(p), nil
}

func (c *connection) Start(_ context.Context, from dialect.LogPosition) (dialect.LogPosition, error) {
	if err := c.call(); err != nil {
		return from, err
	}
	j := c.journal
	if from.IsZero() {
		from = j.head()
		if j.slotted && !j.hasSlot {
			j.hasSlot, j.kept = true, len(j.entries)
		}
	}
	if cause := j.lacks(from); cause != "" {
		c.world.failf("reading began at %v, though %s", from, cause)
		return from, c.spend(errConnection)
	}
	c.world.tracef("reading begins at %v", from)
	c.entry = j.entriesBefore(from)
	c.reached, c.unseen = c.entry, slices.Clone(j.entries[:c.entry])
	return from, nil
}

func (c *connection) Watch(_ context.Context, tables []dialect.Table, sink dialect.LogSink) error {
	if err := c.call(); err != nil {
		return err
	}
	before := c.watched
	c.watched = map[dialect.Table]dialect.LogTable{}
	for _, r := range c.world.server.relations {
		if !slices.Contains(tables, r.name) {
			continue
		}
		was, known := before[r.name]
		now := r.describe()
		if c.journal != c.world.server.journal && known {
			now = was // A server that has been replaced sees no more changes.
		}
		c.watched[r.name] = now
		if !known || now.Signature != was.Signature || now.Unfit != was.Unfit {
			sink.Describe(r.name, now)
		}
	}
	return nil
}

// Next lets the rest of the world run while it waits.
func (c *connection) Next(_ context.Context, until time.Time, sink dialect.LogSink) (bool, error) {
	if c.barred {
		c.world.failf("the log was read on while a transaction was awaited")
	}
	w, j := c.world, c.journal
	w.runOthers(w.now.Add(w.upTo(w.readTime)), nil)
	w.runOthers(until, func() bool { return c.cut || c.entry < len(j.entries) })
	if err := c.call(); err != nil {
		return false, err
	}
	if c.entry == len(j.entries) {
		return c.keepAlive(sink), nil
	}
	tx := j.entries[c.entry]
	if tx.unreadable || c.entry < j.kept {
		j.hasSlot = false
		return false, c.spend(dialect.ErrLogLost)
	}
	c.read(tx, sink)
	return true, nil
}

// keepAlive tells the position after other databases' writes.
func (c *connection) keepAlive(sink dialect.LogSink) (told bool) {
	if c.reached == c.entry {
		return false
	}
	c.reach(sink)
	return true
}

func (c *connection) reach(sink dialect.LogSink) {
	c.reached = c.entry
	sink.Reach(c.journal.position(c.entry))
}

// read takes one event: a transaction's beginning, one of its changes, or its end.
func (c *connection) read(tx *transaction, sink dialect.LogSink) {
	switch {
	case len(tx.changes) == 0:
		c.entry++
	case c.reached < c.entry:
		c.reach(sink)
	case c.change < len(tx.changes):
		c.tell(tx, tx.changes[c.change], sink)
		c.change++
	default:
		c.entry, c.change = c.entry+1, 0
		c.reach(sink)
	}
}

func (c *connection) tell(tx *transaction, change change, sink dialect.LogSink) {
	table := change.relation.name
	if described, watched := c.watched[table]; !watched || described.Unfit != "" || change.unpublished {
		return
	}
	c.unseen = append(c.unseen, tx)
	if tx.miss.Cause != "" {
		sink.Miss(table, tx.miss)
		return
	}
	key := []byte{byte(change.key)}
	sink.Change(table, key, change.value == absent)
	key[0] = keysPerTable // It is valid only during the call.
}

func (c *connection) Unseen(context.Context) (string, error) {
	if err := c.call(); err != nil {
		return "", err
	}
	c.unseen = slices.DeleteFunc(c.unseen, func(tx *transaction) bool { return tx.visible })
	if c.barred = len(c.unseen) > 0; c.barred {
		c.world.note("a logged transaction was awaited")
		return "a transaction to become visible", nil
	}
	if c.change > 0 {
		c.world.note("a transaction was handed over in parts")
	}
	return "", nil
}

func (c *connection) Head(context.Context) (dialect.LogHead, error) {
	if err := c.call(); err != nil {
		return dialect.LogHead{}, err
	}
	return dialect.LogHead{Position: c.journal.head()}, nil
}

func (c *connection) Confirm(p dialect.LogPosition) error {
	if err := c.call(); err != nil {
		return err
	}
	j := c.journal
	if !j.slotted || j.entriesBefore(p) <= j.kept {
		return nil
	}
	c.world.tracef("%v is confirmed", p)
	c.world.checkConfirmed(c, p)
	j.kept = j.entriesBefore(p)
	return nil
}
