// Package sweep compares a table with its ledger, a few rows at a time. It knows no SQL.
//
// The table is divided into ranges of keys, in the database's own order. A range is read only if its
// checksum is not the one that it had when it was last read, and reading it stamps its rows' entries.
// An entry that is left without the stamp of any range may be that of a deleted row, which takes a second
// look to prove.
package sweep

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Table is the table, as one connection sees it. Keys are as in outlet.Range.
type Table interface {
	// Checksum counts and sums up the rows of a range, but no more than most of them.
	Checksum(ctx context.Context, after, through string, most int64) (rows int64, sum uint64, err error)
	// Count is Checksum without the sum.
	Count(ctx context.Context, after, through string, most int64) (int64, error)
	// Compare reads rows, sends those that differ from their entries, and stamps the entries.
	Compare(ctx context.Context, s Selection, stamp int64) (Page, error)
	// Version changes whenever the table may have been rewritten or replaced, or shows other rows to the
	// reader. A row's absence proves nothing across such a change.
	Version(ctx context.Context) (string, error)
	// Allow reports whether the deletions that a sweep has found may be sent. It follows a call of Version.
	Allow(ctx context.Context, c Census) (bool, error)
	// Remove sends the deletions of some entries, and returns how many it sent.
	Remove(ctx context.Context, leftovers []outlet.Leftover) (int64, error)
}

// Selection is the first Limit rows of a range, or the rows with some Keys, or with neither all rows.
type Selection struct {
	After, Through string
	Limit          int64
	Keys           []poll.Key
	// Again is set if this sweep has been through those rows before.
	Again bool
}

// Page is what Compare found.
type Page struct {
	Rows, Bytes, Sent int64
	Checksum          uint64
	// Last is the key that the page ends with, if more rows may follow.
	Last string
	// Unsettled is set if a row was left for a poll to send, or for the next sweep to try again.
	Unsettled bool
	// Reading is the time that the statement took.
	Reading time.Duration
}

// Book is what a sweep needs of an outlet.Index.
type Book interface {
	Range(after string) (outlet.Range, bool, error)
	PutRange(after string, r outlet.Range) error
	RemoveRange(after string) error
	ForgetRanges() error
	Leftovers(from []byte, most int, live func(stamp int64) bool) (outlet.Leftovers, error)
}

// Config says how to sweep.
type Config struct {
	// Ranged is set if the table can be read in the order of its key. Otherwise a sweep is one statement.
	Ranged bool
	// Always reads every range, whatever its checksum.
	Always bool
	// Deletes is set if rows that are gone are sent as such, and not just forgotten.
	Deletes bool
	// MayMiss, unless it is nil, reports whether looking a key up may fail to find a row that is still there.
	MayMiss func(poll.Key) bool
	// Began is told the stamp that entries changed by polls are to have during a sweep.
	Began func(stamp int64)
}

// Position is how far sweeping has come. It is stored.
type Position struct {
	// After is the key that the sweep under way has come to. It is empty between sweeps.
	After []byte `json:"after,omitempty"`
	// Ended is when the last whole sweep did, and Rows how many it found.
	Ended time.Time `json:"ended,omitzero"`
	Rows  int64     `json:"rows"`
}

const (
	// A range holds at most rangeRows rows, and about rangeBytes.
	rangeRows  = 500
	rangeBytes = 1 << 20
	// lookups is how many keys one statement asks for.
	lookups = 200
)

// Sweeper sweeps one table.
type Sweeper struct {
	config   Config
	book     Book
	Position Position
	// Counts is the work of the sweep under way or, between two, of the last.
	Counts connector.SweepCounts

	// id is set during a sweep. It is odd, and the stamps of ranges are even.
	id, clock int64
	began     time.Time
	reading   time.Duration
	// rows is how many a new range is to have.
	rows int64
	// remaining is how many of the ledger's rows the table had at the last count. Counts.Checked would do
	// only for a sweep that no restart has come into.
	remaining int64
	// second is set once the sweep goes through the table a second time.
	second *secondPass
	// removal is set once every range has been checked.
	removal *removal
	// fill is set from a load's first rows until the first sweep has ended.
	fill *fill
}

// New returns a sweeper that goes on from a position.
func New(config Config, book Book, at Position) *Sweeper {
	if !config.Ranged {
		at.After = nil
	}
	return &Sweeper{config: config, book: book, Position: at, rows: 32}
}

// Sweeping reports whether a sweep has begun and not ended.
func (s *Sweeper) Sweeping() bool { return s.id != 0 || s.Position.After != nil }

// stamp returns an even number that has not been used, in this process or an earlier one.
func (s *Sweeper) stamp() int64 {
	s.clock = max(s.clock+1, time.Now().UnixMicro())
	return 2 * s.clock
}

// Step sweeps for about the given time, and reports whether the sweep has ended. After an error it can
// be called again.
func (s *Sweeper) Step(ctx context.Context, t Table, budget time.Duration) (ended bool, err error) {
	if s.id == 0 {
		if err := s.begin(); err != nil {
			return false, err
		}
	}
	defer func() { s.Counts.Millis = time.Since(s.began).Milliseconds() }()
	if !s.config.Ranged {
		return s.sweepWhole(ctx, t)
	}
	for began := time.Now(); ; {
		if s.removal == nil {
			err = s.checkRange(ctx, t)
		} else {
			ended, err = s.remove(ctx, t)
		}
		if err != nil || ended || time.Since(began) >= budget {
			return ended, err
		}
	}
}

func (s *Sweeper) begin() error {
	s.id, s.began, s.Counts, s.reading = s.stamp()+1, time.Now(), connector.SweepCounts{}, 0
	s.second, s.removal = nil, nil
	if s.fill != nil {
		s.id = s.fill.id
	}
	s.config.Began(s.id)
	after := string(s.Position.After)
	if _, found, err := s.book.Range(after); err != nil || found || after == "" {
		return err
	}
	// The cache is new. What lies before the position is left for afterwards, as one range.
	if err := s.book.ForgetRanges(); err != nil {
		return err
	}
	return s.book.PutRange("", outlet.Range{Through: after, Rows: -1})
}

func (s *Sweeper) spent(d time.Duration) {
	s.reading += d
	s.Counts.DatabaseMillis = s.reading.Milliseconds()
}

func (s *Sweeper) compare(ctx context.Context, t Table, selection Selection, stamp int64) (Page, error) {
	selection.Again = s.second != nil
	page, err := t.Compare(ctx, selection, stamp)
	s.spent(page.Reading)
	s.Counts.Fetched, s.Counts.Sent = s.Counts.Fetched+page.Rows, s.Counts.Sent+page.Sent
	return page, err
}

// checkRange checks the range at the position, and moves on.
func (s *Sweeper) checkRange(ctx context.Context, t Table) error {
	after := string(s.Position.After)
	r, found, err := s.book.Range(after)
	if err != nil {
		return err
	}
	same := false
	if found && r.Rows >= 0 && (!s.config.Always || s.second != nil) {
		if same, err = s.isSame(ctx, t, after, r); err != nil {
			return err
		}
		if same {
			s.Counts.Checked += r.Rows
		}
	}
	if !same {
		if r, err = s.readRange(ctx, t, after, r); err != nil {
			return err
		}
	}
	switch {
	case r.Through == "":
		return s.endRanges()
	case r.Rows == 0:
		return s.joinNext(after, r)
	}
	s.Position.After = []byte(r.Through)
	return nil
}

// readRange reads a range, or its first part if it has grown, and returns what it then is.
func (s *Sweeper) readRange(ctx context.Context, t Table, after string, old outlet.Range) (outlet.Range, error) {
	limit, r := max(s.rows, min(old.Rows+old.Rows/2, 2*s.rows)), outlet.Range{Through: old.Through, Stamp: s.stamp()}
	// Some of its entries may get the new stamp even if the statement fails.
	if err := s.book.PutRange(after, outlet.Range{Through: old.Through, Rows: -1}); err != nil {
		return r, err
	}
	page, err := s.compare(ctx, t, Selection{After: after, Through: old.Through, Limit: limit}, r.Stamp)
	if err != nil {
		return r, err
	}
	if s.Counts.Checked += page.Rows; page.Rows > 0 {
		s.rows = max(2, min(rangeRows, rangeBytes*page.Rows/max(page.Bytes, 1)))
	}
	if r.Rows, r.Checksum = page.Rows, page.Checksum; page.Unsettled {
		r.Rows = -1
	}
	if page.Last != "" && page.Last != old.Through {
		r.Through = page.Last
		err = s.book.PutRange(r.Through, outlet.Range{Through: old.Through, Rows: -1})
	}
	return r, cmp.Or(err, s.book.PutRange(after, r))
}

// joinNext does away with an empty range, so that a table that is used as a queue does not pile them up.
func (s *Sweeper) joinNext(after string, empty outlet.Range) error {
	next, found, err := s.book.Range(empty.Through)
	if !found {
		next.Rows = -1
	}
	return cmp.Or(err, s.book.RemoveRange(empty.Through), s.book.PutRange(after, next))
}

// endRanges gathers the stamps of all ranges. If one has never been read, the sweep starts over.
func (s *Sweeper) endRanges() error {
	live := map[int64]bool{s.id: true}
	for after, first := "", true; first || after != ""; first = false {
		r, _, err := s.book.Range(after)
		if err != nil {
			return err
		}
		if r.Stamp == 0 || live[r.Stamp] {
			s.Position.After, s.Counts.Checked = nil, 0
			return nil
		}
		live[r.Stamp], after = true, r.Through
	}
	s.removal = &removal{live: live}
	return nil
}

// sweepWhole does it all at once, since a poll in between could bring back a row that looks deleted.
func (s *Sweeper) sweepWhole(ctx context.Context, t Table) (ended bool, err error) {
	s.second, s.removal = nil, nil
	live := map[int64]bool{}
	for err == nil && !ended {
		if s.removal != nil {
			ended, err = s.remove(ctx, t)
			continue
		}
		stamp := s.stamp()
		var page Page
		page, err = s.compare(ctx, t, Selection{}, stamp)
		live[stamp] = true
		s.Counts.Checked, s.removal = page.Rows, &removal{live: live}
	}
	return ended, err
}
