package sweeping

import (
	"context"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// swept is the job's table at a time on its clock. It implements sweep.Table.
type swept struct {
	job *job
	now int64
}

// salted makes a checksum that was taken under other settings or columns differ.
func (t swept) salted(rows int64, sum uint64) uint64 {
	if rows == 0 {
		return 0
	}
	return sum ^ t.job.settings.Salt ^ xxh3.HashString(fmt.Sprint(t.job.conn.Table.Columns))
}

func (t swept) Checksum(ctx context.Context, after, through string, most int64) (count int64, sum uint64, err error) {
	c := t.job.conn
	count, sum, err = c.Checksum(ctx, query.Page{After: poll.Key(after), Through: poll.Key(through), Limit: most}, t.job.out)
	return count, t.salted(count, sum), err
}

func (t swept) Count(ctx context.Context, after, through string, most int64) (int64, error) {
	c := t.job.conn
	return c.CountPage(ctx, query.Page{After: poll.Key(after), Through: poll.Key(through), Limit: most})
}

func (t swept) Compare(ctx context.Context, selection sweep.Selection, stamp int64) (sweep.Page, error) {
	s, key := t.job.settings, t.job.conn.Table.Key
	r := emit.Reread{Job: emit.BySweep, Stamp: stamp, Reason: t.reason(selection.Again)}
	r.After, r.Through, r.Limit = poll.Key(selection.After), poll.Key(selection.Through), selection.Limit
	r.Hashed = r.Limit > 0
	// The rows that a new topic lacks are not late, and belong in that topic whatever late.policy says.
	r.Late = s.Mode != settings.Bulk && !t.job.stored.Filling
	if len(selection.Keys) > 0 {
		r.Where = []string{key.Among(selection.Keys...)}
	}
	page, err := t.job.out.Reread(ctx, r)
	page.Checksum = t.salted(page.Rows, page.Checksum)
	return page, err
}

// reason leaves to the poll the rows that it is about to send, and alone those before the configured start.
func (t swept) reason(again bool) func(poll.Cursor) outlet.Reason {
	s, compared := t.job.settings, func(poll.Cursor) outlet.Reason { return outlet.Compared }
	if t.job.debts != nil {
		compared = t.job.debts.Reason()
	}
	switch {
	case s.SendsAll && !again:
		return func(poll.Cursor) outlet.Reason { return outlet.Forced }
	case s.Mode == settings.Bulk:
		return compared
	}
	cursor, initial := t.job.out.Poller.Status().Cursor, t.job.conn.Table.Cursor.Initial().Cursor.Major
	soon := t.now + time.Minute.Microseconds()
	if s.Late.Policy != settings.Emit {
		soon = poll.Highest // A row of the future is on time when the poll comes to it, and is not the policy's.
	}
	return func(at poll.Cursor) outlet.Reason {
		switch {
		case at.Major == poll.Lowest, s.Mode.UsesTime() && (at.Major <= table.BeforeYearOne || at.Major > soon):
		case at.Major > cursor.Major, at.Major == cursor.Major && at.Minor > cursor.Minor:
			return outlet.Seen
		case at.Major <= initial:
			return outlet.Known
		}
		return compared(at)
	}
}

func (t swept) Version(ctx context.Context) (string, error) {
	err := t.job.out.LookAtVisibility(ctx)
	return t.job.conn.Visibility.Rules + t.job.conn.Visibility.Version, err
}

func (t swept) Allow(ctx context.Context, c sweep.Census) (bool, error) {
	return t.job.deletes.allow(ctx, c, t.job.sweeper.Position.Rows)
}

func (t swept) Remove(ctx context.Context, leftovers []outlet.Leftover) (int64, error) {
	receipt, err := t.job.out.Delete(ctx, leftovers)
	t.job.deletes.keyless += receipt.Keyless
	return receipt.Deleted, err
}
