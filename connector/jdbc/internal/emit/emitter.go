package emit

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Emitter is a table's way to its stream. It implements query.Sink and poll.Sink.
type Emitter struct {
	State   *State
	LeftOut *Account
	// Poller is nil in bulk mode. Its position is what checkpoints store.
	Poller *poll.Poller
	// Book is nil until OpenBook.
	Book *Book
	// Ranges, unless it is nil, is told of the rows that a first load sends in key order.
	Ranges Ranges
	// Unbounded is set if polling began without a lower bound. Loaded is how many rows that first load had, once it has ended.
	Unbounded bool
	Loaded    int64
	// Followed is set if the log may send rows ahead of the polls, and Ahead once it has.
	Followed, Ahead bool

	conn     *query.Conn
	settings *settings.Connector
	stream   outlet.Stream
	held
	masks masks
	lists listsChange
	// keys converts those of rows that are gone. It is nil until the first.
	keys *field.Record
	// windows is nil if there are none.
	windows *windowing
	// pass holds the header of the marked pass under way.
	pass        *connector.Vector
	markerTopic string

	// rows counts those sent, and records those of them that called for one. onRows is told of each batch.
	rows, records int64
	onRows        func()
	// ticket follows the last delivery. undelivered is set if that failed.
	ticket      outlet.Ticket
	undelivered bool
}

// Fatal is an error after which the stream is of no more use.
type Fatal struct{ error }

func (e Fatal) Unwrap() error { return e.error }

// IsFatal reports whether an error is Fatal.
func IsFatal(err error) bool {
	_, fatal := errors.AsType[Fatal](err)
	return fatal
}

func fatal(err error) error {
	if err == nil {
		return nil
	}
	return Fatal{err}
}

// New goes on from the stored checkpoint of a table that has been described.
func New(conn *query.Conn, stream outlet.Stream, stored connector.Checkpoint, onRows func()) (*Emitter, error) {
	t := conn.Table
	state, err := readState(stored.State)
	if err != nil {
		return nil, err
	}
	state.keepWanted(t.Settings)
	e := &Emitter{State: state, conn: conn, settings: t.Settings, stream: stream, held: held{buffer: NewBuffer(t)}, onRows: onRows}
	e.LeftOut = &Account{state: state, settings: t.Settings}
	e.masks = masks{conn: conn, stream: stream, state: state}
	if err := cmp.Or(Load(state, partKeptOut, &e.masks.known), Load(state, partLeftOut, &e.LeftOut.Rows)); err != nil {
		return nil, err
	}
	if err := e.Plan(t.Columns); err != nil {
		return nil, err
	}
	if e.lists, err = followLists(t, state); err != nil {
		return nil, err
	}
	// Polls that begin at the first row, and passes that send every row, replace the records anyway.
	resendsAnyway := t.Settings.SendsAll || t.Settings.Mode != settings.Bulk && stored.Offset == nil
	if e.lists.widened && !resendsAnyway && stream.KeepsState() {
		e.Owe(true)
	}
	return e, nil
}

// Owe notes whether every row has to be sent again, whatever the ledger says of it.
func (e *Emitter) Owe(all bool) { Store(e.State, partOwed, all) }

// Owes returns that note.
func (e *Emitter) Owes() (all bool, err error) {
	err = Load(e.State, partOwed, &all)
	return all, err
}

// ListsNews returns what has to be checked before the table is read.
func (e *Emitter) ListsNews() ListsNews { return e.lists.news }

// HasWindow reports, before StartPolling, whether the stored checkpoint had the poller's state.
func (e *Emitter) HasWindow() bool { return len(e.State.poll) > 0 }

// StartPolling sets the Poller. It reports whether that has gone back to the tidemark for want of state.
func (e *Emitter) StartPolling(start poll.Start) (rewound bool, err error) {
	config := e.conn.Table.PollConfig()
	config.Stateless = !e.stream.KeepsState()
	start.State, e.State.poll = e.State.poll, nil
	if e.Poller, rewound, err = poll.New(config, e, start); err != nil {
		return false, withRemedy(err)
	}
	e.Unbounded = start.Cursor.Major == poll.Lowest
	if config.DropLate {
		e.LeftOut.dropper = e.Poller
	}
	if e.settings.Windows.Width > 0 {
		e.windows, err = openWindows(e.conn.Table, e.State, start.Cursor.Major)
	}
	return rewound, err
}

// Plan implements query.Sink.
func (e *Emitter) Plan(columns []dialect.Column) error {
	if slices.Equal(columns, e.buffer.columns) {
		return nil
	}
	if err := e.admit(columns); err != nil {
		return err
	}
	if err := e.buffer.Plan(columns); err != nil {
		return err
	}
	return fatal(e.masks.guard(e.buffer))
}

// Columns returns those of the last statement for whole rows.
func (e *Emitter) Columns() []dialect.Column { return e.buffer.columns }

// Keep implements query.Sink.
func (e *Emitter) Keep(row *query.Row) error { return e.keepFor(row, outlet.Polled) }

func (e *Emitter) keepFor(row *query.Row, reason outlet.Reason) error {
	return e.keep(row, e.noting(), reason)
}

func (e *Emitter) noting() noting {
	return noting{times: e.windows != nil, origins: e.Book != nil, identities: e.LeftOut.followsRows()}
}

func (e *Emitter) takesNotes() bool { return e.noting() != noting{} }

// Buffered implements poll.Sink.
func (e *Emitter) Buffered() int { return e.buffer.Buffered() }

// Sent implements query.Sink.
func (e *Emitter) Sent() int64 { return e.rows }

// Records returns how many of those rows called for a record.
func (e *Emitter) Records() int64 { return e.records }

// Clear implements poll.Sink.
func (e *Emitter) Clear() {
	e.buffer.Clear()
	e.notes = e.notes[:0]
}

// Trim gives back a large buffer, which a thousand tables could not all keep between their turns.
func (e *Emitter) Trim() {
	if e.buffer.peak > 4<<10 {
		e.buffer.values, e.buffer.peak, e.notes = nil, 0, nil
	}
}

// Report adds to a table's progress how far it has been sent, and what has not been.
func (e *Emitter) Report(p *connector.Progress) {
	s, cursor := e.settings, e.conn.Table.Cursor
	if e.Poller != nil {
		status := e.Poller.Status()
		p.Late = status.Late
		if e.windows != nil {
			p.Late = outlet.AddLateness(status.Late, e.windows.stragglers)
		}
		if !e.undelivered { // Or the poller is ahead of what was sent.
			p.Position.Cursor, p.Position.Tidemark, p.Position.Complete = cursor.ShowBoth(status.Cursor), cursor.Show(status.Tidemark), status.Complete
			if !status.Primary && s.Mode.UsesTime() && p.Position.Tidemark != "" {
				p.Position.Complete = time.UnixMicro(cursor.Instant(status.Tidemark))
			}
		}
	}
	e.stream.CountSkipped(e.LeftOut.Count())
	p.LeftOut = append(p.LeftOut, e.LeftOut.describe(e.conn.Table)...)
	p.Warnings = slices.Concat(p.Warnings, table.Omissions(e.buffer.record), e.conn.Table.Surprises(), e.masks.warnings, e.conn.Visibility.Warnings())
	if e.Book != nil && e.Book.Expires {
		p.Warnings = append(p.Warnings, "the topic's cleanup.policy deletes old records, and with them the rows that have not changed since; set cleanup.policy=compact")
	}
	if s.Method.Keyless {
		p.Warnings = append(p.Warnings, "the table has no key, so any change sends the whole table again, and the latest copy lasts only as long as the topic's retention")
	}
	if e.stream.KeepsState() {
		return
	}
	if e.Poller != nil && s.Late.Lookback > 0 {
		p.Warnings = append(p.Warnings, "the worker has no state topic, so each restart sends the rows above the tidemark again, unless the topic's last records show which were sent")
	}
	if s.Lists.Given() {
		p.Warnings = append(p.Warnings, "without a state topic, an excluded, masked or hashed column that is renamed during a restart goes unnoticed, and earlier records are not replaced")
	}
	if s.Load.ByKey && s.Load.OrderGiven && s.Mode.UsesTime() {
		p.Warnings = append(p.Warnings, "load.order=key has no effect without a state topic, which is where the load would store its position")
	}
	if s.Halts || s.Windows.Width > 0 {
		p.Warnings = append(p.Warnings, "without a state topic, a restart forgets the columns that schema.change.policy=halt compares with, and the counts for windows.ms")
	}
}

// KeepsState reports whether the State is stored.
func (e *Emitter) KeepsState() bool { return e.stream.KeepsState() }
