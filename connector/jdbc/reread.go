package jdbc

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/internal/ledger"
)

// reread is a statement for rows that a poll may have passed, by a sweep or a resync.
type reread struct {
	where []string
	// limit, if it is not 0, asks for the first rows in the order of the key.
	limit int64
	// hash is SQL for each row's hash, or "".
	hash string
	// stamp and late are as in a delivery. reason says what is to become of a row.
	stamp  int64
	late   bool
	reason func(*row) ledger.Reason
}

// all returns what follows FROM for all the rows that belong in the topic.
func (l *layout) all() string {
	if l.mode == modeBulk && l.suffix.SQL != "" {
		return "(" + l.selectRows(poll.Selection{Suffix: true}) + ") " + l.database.Syntax().Name("s")
	}
	return l.from
}

// ranged reports whether those rows can be read in steps, in the order of their key.
func (l *layout) ranged() bool { return l.keyed() && (l.mode != modeBulk || l.suffix.SQL == "") }

func whereClause(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// keyRange returns the conditions of a ledger.Range.
func (l *layout) keyRange(after, through string) (where []string) {
	if after != "" {
		where = append(where, l.afterKey(poll.Key(after)))
	}
	if through != "" {
		where = append(where, l.compareKey(dialect.AtMost, strings.Split(through, keySeparator)))
	}
	return where
}

func (l *layout) selectAgain(s reread) string {
	if l.mode == modeBulk && len(s.where) == 0 && s.limit == 0 {
		return l.selectRows(poll.Selection{Suffix: true}) // Not every query can stand inside another.
	}
	sql := "SELECT *"
	if s.hash != "" {
		sql += ", " + s.hash
	}
	if sql += " FROM " + l.all() + whereClause(s.where); s.limit > 0 {
		sql += " ORDER BY " + strings.Join(l.quoted(l.identity), ", ") + " LIMIT " + strconv.FormatInt(s.limit, 10)
	}
	return sql
}

// reread reads rows and sends them. A page is sent once its statement has ended, unless it is large.
func (r *reader) reread(ctx context.Context, a *access, s reread) (page sweep.Page, err error) {
	b, reading, began := a.buffer, *a, time.Now()
	reading.loose, reading.hashed = true, s.hash != ""
	defer b.Clear()
	var pending int
	var sending time.Duration
	flush := func() error {
		defer func(began time.Time) { sending += time.Since(began) }(time.Now())
		defer b.Clear()
		if pending == 0 {
			return nil
		}
		page.Bytes += int64(b.Buffered())
		d := delivery{to: pending, late: s.late, stamp: s.stamp}
		if b.out.windows != nil {
			d.at = r.poller.Position() // The counts must be stored with the rows.
		}
		before := b.out.leftOut.Begin()
		sent, err := b.send(ctx, d)
		// What keeps a row from being sent may be mended outside the table, so each sweep tries it.
		page.Unsettled = page.Unsettled || b.out.leftOut.RememberedSince(before)
		page.Sent, pending = page.Sent+sent, 0
		return err
	}
	query := a.conn.Query
	if s.limit > 0 {
		query = a.conn.Page
	}
	err = reading.runWith(ctx, query, a.selectAgain(s), s.limit > 0, b, func(visited poll.Row) error {
		found := visited.(*row) //nolint:forcetypeassert // runWith makes no others.
		reason := s.reason(found)
		if err := found.keepFor(reason); err != nil {
			return err
		}
		if s.hash == "" && s.limit > 0 {
			found.hash = found.Fingerprint()
		}
		pending, page.Rows, page.Checksum = pending+1, page.Rows+1, (page.Checksum+found.hash)%dialect.HashModulus
		if page.Unsettled = page.Unsettled || reason == ledger.Seen; page.Rows == s.limit {
			if page.Last = string(found.Key()); page.Last == "" {
				return found.fault(errors.New("its key cannot be searched for, so the table cannot be read in steps; read it through a query"))
			}
		}
		if b.Buffered() > 2*poll.DefaultLimits().PageBytes {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	page.Reading = time.Since(began) - sending
	return page, err
}
