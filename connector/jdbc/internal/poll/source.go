// Package poll decides what to read from a table next, which rows are news, and what may be stored
// as done. It knows no SQL and no Kafka, so a simulation can drive it.
//
// A table has two positions. The cursor is the highest value sent. The tidemark is the value at or
// below which nothing more can appear. Between them lies the open window, which is checked again for
// rows that became visible after the cursor had passed.
package poll

import (
	"context"
	"math"
	"time"
)

// The ends of an axis, which stand for "no bound".
const (
	Lowest  = math.MinInt64
	Highest = math.MaxInt64
)

// Cursor is a row's place in polling order. Major is the timestamp in microseconds or, in
// incrementing mode, the id. Minor is the id in timestamp+incrementing mode, and otherwise 0.
type Cursor struct{ Major, Minor int64 }

func (c Cursor) before(d Cursor) bool {
	return c.Major < d.Major || c.Major == d.Major && c.Minor < d.Minor
}

func later(c, d Cursor) Cursor {
	if c.before(d) {
		return d
	}
	return c
}

// Span is the major values above Above, up to and including Through.
type Span struct{ Above, Through int64 }

func only(major int64) []Span { return []Span{{major - 1, major}} }

// Selection describes the rows of one statement. All of its conditions must hold.
type Selection struct {
	// Spans, if there are any, holds the row's major value in one of them.
	Spans []Span
	// After and Only each limit the rows of their major value to those with a higher, or that,
	// minor value.
	After, Only *Cursor
	// Keys, if there are any, holds the row's key.
	Keys []Key
	// Except leaves some rows out, for as long as they keep their major values.
	Except []Known
	// ByKey orders rows by key rather than by cursor. AfterKey then skips those up to it, and ThroughKey those beyond it.
	ByKey                bool
	AfterKey, ThroughKey Key
	// Loads is set for a page of a first load whose order is that of the key.
	Loads bool
	// Limit is 0 for all rows.
	Limit int
	// Suffix asks for the user's query.suffix, which may cut the result short.
	Suffix bool
}

// IsTie reports whether the selection has a single major value.
func (s Selection) IsTie() bool { return len(s.Spans) == 1 && s.Spans[0].Above+1 == s.Spans[0].Through }

// IsPage reports whether the selection is one step of many, which ends at a limit or at a fence.
func (s Selection) IsPage() bool { return s.Limit > 0 || s.ByKey && s.ThroughKey != "" }

// Key holds the values of a row's identifying columns, in a form that only the Source understands.
// It is empty if they cannot be selected by.
type Key string

// Source is a table, as one server shows it. A call that fails, even because visit does, leaves the
// connection unfit for use: the turn must make no other call, and must end with an error. A read
// on Tracks that ends in ErrDeclined is no such call: the Source replaces its connection if it has to.
type Source interface {
	// Clock returns the server's time on the major axis, and a number that identifies the server.
	Clock(ctx context.Context) (now int64, server uint32, err error)
	// Horizon says what the server showed, a moment ago, of writes that are still to commit.
	Horizon(ctx context.Context) (Horizon, error)
	// Reserve says, in incrementing mode, which unused ids may still come into use.
	Reserve(ctx context.Context) (Reserve, error)
	// Highest returns the highest major value within span, or Lowest.
	Highest(ctx context.Context, span Span) (int64, error)
	// Scan visits the rows of spans in any order, reading only their cursor and identity.
	Scan(ctx context.Context, spans []Span, visit func(Row)) error
	// Peek reports whether any of the selections may have a row. It costs less than reading them.
	Peek(ctx context.Context, selections []Selection) (bool, error)
	// Read visits whole rows in order, until visit fails.
	Read(ctx context.Context, selection Selection, visit func(Row) error) error
	// Edge visits the first or the last few rows in key order, as Scan does. A cursor that is no time is Lowest.
	Edge(ctx context.Context, last bool, rows int, visit func(Row)) error
	// Fence returns a key near the end of a page in key order, or "" if the rows end before its Limit. Unlike that of a
	// row, it is fit to end a range even if keys are in doubt.
	Fence(ctx context.Context, page Selection) (Key, error)
	// Tracks returns no more than most, or nil if nothing can be read ahead. It must follow a Read.
	Tracks(ctx context.Context, most int) (Tracks, error)
}

// Horizon is what is known of the writes that are not visible yet.
type Horizon struct {
	// Primary is set if the server is known to take writes first-hand, so that it cannot lag.
	Primary bool
	// Clear is a moment such that every writing transaction seen to begin before it has ended. It is
	// zero if there is none.
	Clear time.Time
	// Holder describes the transaction that keeps Clear in the past.
	Holder string
	// Behind is how far behind the Source's clock some writers may stamp, by being in another zone.
	Behind time.Duration
}

// Row is the row being visited.
type Row interface {
	Cursor() Cursor
	// Identity is a hash of the identifying columns, and Fingerprint of all columns.
	Identity() uint64
	Fingerprint() uint64
	Key() Key
	// Keep adds the row to the Sink's buffer. Like Fingerprint, it is only for Read.
	Keep() error
}

// Sink holds the rows that were kept, and sends them.
type Sink interface {
	// Buffered returns the bytes held.
	Buffered() int
	// Send sends the buffered rows from:to, and then the checkpoint if there is one.
	Send(ctx context.Context, from, to int, late bool, checkpoint *Checkpoint) error
	// Clear empties the buffer.
	Clear()
}

// Checkpoint is a position that is true once everything sent with and before it has been delivered.
type Checkpoint struct {
	// Cursor has Major Lowest until every row of some cursor value has been sent.
	Cursor Cursor
	// Tidemark is Lowest if there is none.
	Tidemark int64
	// State adds to the state of earlier checkpoints or, with Replace, takes its place.
	State   []byte
	Replace bool
}

// Mode says which columns make up the cursor.
type Mode uint8

// The incremental modes.
const (
	ByID Mode = iota
	ByTime
	ByTimeAndID
)

// Config describes a table and how to poll it.
type Config struct {
	Mode Mode
	// Paged is set if an index serves the cursor's order, so that reading in steps is cheap. Keyed is
	// set if rows of one cursor value can be read in steps too, by key.
	Paged, Keyed bool
	// SortsTies is set if no index orders the rows of one timestamp by id, so each page would sort them all.
	// None does where the ties are mixed.
	SortsTies bool
	// MixesTies is set if the timestamps are finer than their axis. The rows of one major value then come in
	// order of id only from a selection of that value alone.
	MixesTies bool
	// IDIsKey is set in incrementing mode if the id is the whole key.
	IDIsKey bool
	// KeyInDoubt is set if a row's Key may not find it again, or may find others too.
	KeyInDoubt bool
	// Suffixed is set if the user has a query.suffix.
	Suffixed bool
	// Unique is set if no two rows share an identity.
	Unique bool
	// BatchRows is the most rows to send at once, unless they share a cursor value.
	BatchRows int
	// Lookback is how late a row may become visible; 0 turns the window off.
	Lookback time.Duration
	// Changes also treats a changed fingerprint as news. DropLate counts late rows without sending them.
	Changes, DropLate bool
	// Delay keeps the cursor behind the clock, and Tick is the step between timestamp values.
	Delay, Tick time.Duration
	// Earlier returns a timestamp such that all rows at or below it were stamped at least d before
	// one at the given timestamp, whatever daylight saving did meanwhile.
	Earlier func(timestamp int64, d time.Duration) int64
	// Signature changes whenever stored state would lose its meaning.
	Signature uint64
	// Tracks is the most connections to read ahead on, or 0.
	Tracks int
	// KeyOrder has a table that is still at its Origin loaded in the order of its key. Spelling changes whenever a
	// stored key would lose its meaning, and is 0 if rows cannot be read in that order.
	KeyOrder bool
	Origin   Cursor
	Spelling uint32
	Numbers  KeyNumbers
	// Stateless is set if there is no place to store state.
	Stateless bool
	Now       func() time.Time
	Limits    Limits
}

// Limits bounds a table's memory and the length of its statements.
type Limits struct {
	// PageBytes is what a page should hold, and PageRows the most it may. FirstPage is the rows to ask
	// for before their size is known.
	PageBytes, PageRows, FirstPage int
	// Entries bounds the dictionary, and Gaps the gaps between ids that stay open after a turn.
	// Within one there may be twice as many.
	Entries, Gaps int
	// SmallWindow is the most entries that are cheap to check at every poll. Beyond LargeWindow, even the
	// part that closes between two polls takes a noticeable time.
	SmallWindow, LargeWindow int
	// Terms is the most spans or keys in one statement.
	Terms int
	// Turn is how long a table may go on paging before others have their turn.
	Turn time.Duration
}

// DefaultLimits returns the limits for real tables.
func DefaultLimits() Limits {
	return Limits{PageBytes: 1 << 20, PageRows: 20000, FirstPage: 256, Entries: 450_000, Gaps: 200_000,
		SmallWindow: 1000, LargeWindow: 20_000, Terms: 200, Turn: time.Second}
}
