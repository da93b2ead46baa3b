package jdbc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/ledger"
)

// swept is a table on one connection, at a time on its clock. It implements sweep.Table.
type swept struct {
	*reader
	a   *access
	now int64
}

// salted makes a checksum that was taken under other settings or columns differ.
func (t swept) salted(rows int64, sum uint64) uint64 {
	if rows == 0 {
		return 0
	}
	return sum ^ t.salt ^ xxh3.HashString(fmt.Sprint(t.a.columns))
}

func (t swept) Checksum(ctx context.Context, after, through string, most int64) (count int64, sum uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	a, s := t.a, reread{where: t.a.keyRange(after, through), limit: most}
	hash := a.database.RowHash(a.columns)
	if hash == "" {
		reading := *a
		reading.loose = true
		err = reading.runWith(ctx, a.conn.Page, a.selectAgain(s), true, a.buffer, func(r poll.Row) error {
			count, sum = count+1, (sum+r.Fingerprint())%dialect.HashModulus
			return nil
		})
		return count, t.salted(count, sum), err
	}
	rows, err := a.conn.Scan(ctx, fmt.Sprintf("SELECT COUNT(*), COALESCE(MOD(SUM(h), %d), 0) FROM (SELECT %s AS h FROM %s%s ORDER BY %s LIMIT %d) r",
		dialect.HashModulus, hash, a.from, whereClause(s.where), strings.Join(a.quoted(a.identity), ", "), most))
	if err == nil {
		err = each(rows, func(cells []dialect.Cell) (err error) {
			count = cells[0].N
			sum, err = strconv.ParseUint(string(cells[1].B), 10, 64)
			return err
		})
	}
	return count, t.salted(count, sum), statementError(overdue(ctx, err))
}

func (t swept) Compare(ctx context.Context, selection sweep.Selection, stamp int64) (sweep.Page, error) {
	a := t.a
	s := reread{where: a.keyRange(selection.After, selection.Through), limit: selection.Limit, stamp: stamp, reason: t.reason(selection.Again)}
	// The rows that a new topic lacks are not late, and belong in that topic whatever late.policy says.
	s.late = t.mode != modeBulk && !t.sweeper.filling
	if s.limit > 0 && (!t.sendsAll() || t.deletes) {
		s.hash = a.database.RowHash(a.columns)
	}
	if len(selection.Keys) > 0 {
		keys := make([]poll.Key, len(selection.Keys))
		for i, key := range selection.Keys {
			keys[i] = poll.Key(key)
		}
		s.where = []string{a.amongKeys(keys)}
	}
	page, err := t.reread(ctx, a, s)
	page.Checksum = t.salted(page.Rows, page.Checksum)
	return page, err
}

// reason leaves to the poll the rows that it is about to send, and alone those before the configured start.
func (t swept) reason(again bool) func(*row) ledger.Reason {
	if t.mode == modeBulk {
		reason := ledger.Compared
		if t.sendsAll() && !again {
			reason = ledger.Forced
		}
		return func(*row) ledger.Reason { return reason }
	}
	cursor, initial, soon := t.poller.Status().Cursor, t.a.start(t.initialOffset()).Cursor.Major, t.now+time.Minute.Microseconds()
	if t.String("late.policy") != "emit" {
		soon = poll.Highest // A row of the future is on time when the poll comes to it, and is not the policy's.
	}
	return func(r *row) ledger.Reason {
		switch at := r.cursor; {
		case at.Major == poll.Lowest, t.usesTime() && (at.Major <= beforeYearOne || at.Major > soon):
		case at.Major > cursor.Major, at.Major == cursor.Major && at.Minor > cursor.Minor:
			return ledger.Seen
		case at.Major <= initial:
			return ledger.Known
		}
		return ledger.Compared
	}
}

func (t swept) begin(ctx context.Context) error {
	out := t.buffer.out
	// Under a key that no longer tells rows apart, one row would replace another.
	if err := t.drift.readShape(ctx, t.a); err != nil {
		return err
	}
	t.sweeper.run = sweepRun{pass: out.leftOut.Begin()}
	if !t.deletes || out.book.Filter() == t.a.filter() {
		return nil
	}
	err := t.refreshVisibility(ctx, t.a)
	if err == nil {
		t.sweeper.run.visibility = new(t.a.visibility)
	}
	return err
}

func (t swept) end(ctx context.Context) error {
	s, out := t.sweeper, t.buffer.out
	reach := leftout.Remembered
	if s.Counts.Fetched >= s.Counts.Checked {
		reach = leftout.Tried
	}
	out.endPass(s.run.pass, reach)
	if s.run.pass != nil {
		out.leftOut.LeaveToSweeps()
		out.storeLeftOut()
	}
	s.filling = false
	if !s.run.held {
		if err := t.release(ctx); err != nil {
			return err
		}
	}
	if err := out.book.Send(ctx, nil); err != nil { // The book's head may have changed.
		return undeliverable{err}
	}
	return nil
}
