package emit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Book is what the source knows of a table's part of the ledger.
type Book struct {
	outlet.Book
	// Proof goes out with each delivery.
	Proof outlet.Proof
	// PollStamp is given to the entries that change outside a sweep's own reads.
	PollStamp int64
	// Resumed is set if reading had gone on from an offset when the ledger was opened.
	Resumed bool
	// vouched is set once a look at the visibility has followed the last rows read. At a start none has.
	vouched bool
}

// OpenBook opens the table's ledger, which may mean reading its whole topic. topics holds those of all of
// the connector's tables.
func (e *Emitter) OpenBook(ctx context.Context, topics []string) error {
	t := e.conn.Table
	resumed := e.Poller != nil && e.Poller.HasBegun() && !e.settings.Cursor.StartsNow
	entry := describeToLedger(e.conn, e.buffer, topics, resumed)
	entry.MayAdopt = resumed && e.settings.Capture.Log && e.settings.Format == changes.Row && !e.State.Has(PartSweep)
	opened, err := e.stream.Prepare(ctx, entry)
	if err != nil {
		return Fatal{err}
	}
	remembered := decodeMemo(opened.Notes.Memo)
	if err := e.recallLists(remembered.Lists); err != nil {
		return err
	}
	if e.lists.widened && e.settings.Format == changes.Delta && !opened.New {
		return Fatal{errors.New("the column lists conceal more than they did, but a retraction has to repeat the values that were sent; " +
			"undo that change, or send the deltas to a new topic and reset the offsets")}
	}
	if e.lists.widened && e.Poller != nil && !t.PollsReachAll() {
		e.Owe(true) // Sweeps have sent rows that no reload comes to.
	}
	e.Book = &Book{Book: opened, Proof: opened.Notes.Proof, Resumed: resumed}
	if err := e.masks.recall(remembered.KeptOut, e.buffer); err != nil {
		return Fatal{err}
	}
	_, err = e.Delete(ctx, nil)
	return err
}

func describeToLedger(conn *query.Conn, buffer *Buffer, topics []string, resumed bool) outlet.Table {
	t, s := conn.Table, conn.Table.Settings
	return outlet.Table{
		Shape: t.Changes(), Sample: buffer.Batch(0, 0), Deletes: s.Deletes, RoutesLate: s.Late.Policy == settings.Route,
		Siblings: slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return topic == t.Topic }),
		Compacts: s.Auto && len(t.MessageKey) > 0 && s.Format != changes.Delta,
		Resumed:  resumed, Spelling: t.Key.Spelling(), Filter: conn.Visibility.Filter(),
		BothExist: func(ctx context.Context, a, b string) (bool, error) {
			return bothExist(ctx, t, poll.Key(a), poll.Key(b))
		},
		Remedies: outlet.Remedies{
			Unkeyed:     fmt.Sprintf("deletes=tombstone needs records that are keyed by %s and nothing else; set message.key", strings.Join(t.Key.Names, ", ")),
			RepeatedKey: "name columns that tell rows apart in " + t.KeySetting(),
			NarrowedKey: "keep the key columns whole: set types=complete, and let no transform narrow them",
		},
	}
}

// bothExist is asked while the table's own connection may be amid a statement, and rarely, so it has one of its own.
func bothExist(ctx context.Context, t *table.Table, a, b poll.Key) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, t.Settings.Pace.Timeout)
	defer cancel()
	conn, disconnect, err := query.Connect(ctx, t)
	if err != nil {
		return false, query.Overdue(ctx, err)
	}
	defer disconnect()
	found, err := conn.Count(ctx, t.Key.Among(a, b), 2)
	return found == 2, err
}

// Delete sends the deletions of some of the ledger's entries. With none, it only sends the Proof.
func (e *Emitter) Delete(ctx context.Context, gone []outlet.Leftover) (outlet.Receipt, error) {
	receipt, err := e.deliver(ctx, outlet.Delivery{Deletes: gone, Headers: e.headers(BySweep)})
	return receipt, fatal(err)
}

// DeleteKeys sends the deletions of the rows that had some keys. unentered is as in outlet.Gone.
func (e *Emitter) DeleteKeys(ctx context.Context, keys [][]dialect.Cell, unentered bool) (_ outlet.Receipt, err error) {
	t, row := e.conn.Table, e.conn.KeyRow()
	if e.keys == nil {
		if e.keys, err = t.PlanRecord(t.Key.Columns); err != nil {
			return outlet.Receipt{}, err
		}
	}
	gone := outlet.Gone{Keys: connector.NewVector(e.keys.Schema), Unentered: unentered}
	for _, cells := range keys {
		e.LeftOut.forget(row.With(cells).Identity())
		if _, err := e.keys.Append(gone.Keys, cells); err == nil { // Otherwise the row has never been sent.
			gone.Origins = append(gone.Origins, row.Origin())
		}
	}
	e.LeftOut.Store()
	receipt, err := e.deliver(ctx, outlet.Delivery{Gone: gone, Headers: e.headers(ByLog)})
	return receipt, fatal(err)
}

// LookAtVisibility looks again, and notes in the Proof what rows are now seen through.
func (e *Emitter) LookAtVisibility(ctx context.Context) error {
	err := e.conn.Visibility.Look(ctx)
	if err == nil && e.Book != nil {
		e.Book.Proof.SeenThrough(e.conn.Visibility.Filter())
	}
	return err
}

// UnderFilter calls read. Under a standing policy it makes sure that the rows which that reads were seen
// through the policy, or the Proof says otherwise: one that is read while the policy is off for a moment would
// later look deleted.
func (e *Emitter) UnderFilter(ctx context.Context, read func() error) error {
	l, visibility := e.Book, &e.conn.Visibility
	if !e.settings.Deletes || !l.Proof.Filter.IsPolicy() {
		return read()
	}
	if err := e.LookAtVisibility(ctx); err != nil {
		return err
	}
	if !l.vouched {
		l.Proof.StillAt(visibility.Version)
	}
	l.Proof.ReadAt(visibility.Version)
	before := e.rows
	err := read()
	l.vouched = e.rows == before
	if err != nil || l.vouched {
		return err
	}
	if err := e.LookAtVisibility(ctx); err != nil {
		return err
	}
	l.Proof.StillAt(visibility.Version)
	l.vouched = true
	return nil
}
