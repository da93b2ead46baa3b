package jdbc

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/ledger"
	"github.com/tidemark/tidemark/internal/outlet"
)

const (
	// A table has at most mostResyncs to do, and remembers keptResyncs that are done.
	mostResyncs, keptResyncs = 16, 4
	resyncPage               = 5000
)

// resync is a range that is being sent again. It is stored.
type resync struct {
	ID      string                 `json:"id"`
	Request progress.ResyncRequest `json:"request"`
	// After is the last key that has been sent, or Above the last timestamp.
	After []byte `json:"after,omitempty"`
	Above *int64 `json:"above,omitempty"`
	// Spelling is the layout's that After was written for.
	Spelling uint32 `json:"spelling,omitempty"`
	Rows     int64  `json:"rows"`
	Done     bool   `json:"done,omitempty"`

	fault string
	page  int64
	// repeats is set if the last statement failed after it had sent rows, which another try would send again.
	repeats bool
	// pass is set for a resync of all rows whose beginning this process has seen.
	pass *leftout.Pass
}

func (s *resync) progress(first bool) connector.Resync {
	var bounds []string
	for _, b := range []struct {
		name string
		key  progress.Key
		at   time.Time
	}{{name: "from", key: s.Request.From}, {name: "to", key: s.Request.To}, {name: "since", at: s.Request.Since}, {name: "until", at: s.Request.Until}} {
		if len(b.key) > 0 {
			bounds = append(bounds, b.name+" "+strings.Join(b.key, ", "))
		} else if !b.at.IsZero() {
			bounds = append(bounds, b.name+" "+b.at.Format(time.RFC3339Nano))
		}
	}
	p := connector.Resync{ID: s.ID, Range: cmp.Or(strings.Join(bounds, " "), "all rows"), State: "WAITING", Error: s.fault, Rows: s.Rows}
	switch {
	case s.Done:
		p.State = "DONE"
	case s.fault != "":
		p.State = "STALLED"
	case first:
		p.State = "SENDING"
	}
	return p
}

func (s *resync) whole() bool {
	return len(s.Request.From)+len(s.Request.To) == 0 && s.Request.Since.IsZero() && s.Request.Until.IsZero()
}

// nextResync returns the oldest that is not done, or nil.
func (r *reader) nextResync() *resync {
	if i := slices.IndexFunc(r.resyncs, func(s *resync) bool { return !s.Done }); i >= 0 {
		return r.resyncs[i]
	}
	return nil
}

// accept checks a request against the table, and stores it.
func (r *reader) accept(ctx context.Context, a *access, request progress.ResyncRequest) (connector.Resync, error) {
	s := &resync{ID: strings.ToLower(rand.Text()[:8]), Request: request}
	s.Request.Table = ""
	done := slices.DeleteFunc(slices.Clone(r.resyncs), func(s *resync) bool { return !s.Done })
	open := slices.DeleteFunc(slices.Clone(r.resyncs), func(s *resync) bool { return s.Done })
	accepted := connector.Resync{Range: fmt.Sprintf("%d unfinished resync(s) cancelled", len(open)), State: "DONE"}
	if request.Cancel {
		open = nil
	} else {
		if err := r.checkResync(ctx, a, s, len(open)); err != nil {
			return connector.Resync{}, err
		}
		// A request that is repeated, perhaps for want of an answer, is not carried out twice.
		if i := slices.IndexFunc(open, func(o *resync) bool { return o.progress(false).Range == s.progress(false).Range }); i >= 0 {
			s = open[i]
		} else {
			open = append(open, s)
		}
		accepted = s.progress(s == open[0])
	}
	r.resyncs, r.resyncDue = append(done[max(0, len(done)-keptResyncs):], open...), time.Time{}
	storePart(r.state, frameResyncs, r.resyncs)
	if err := r.checkpoint(ctx); err != nil {
		return accepted, err
	}
	return accepted, r.stream.Stored(ctx)
}

func (r *reader) checkResync(ctx context.Context, a *access, s *resync, open int) error {
	where, span, err := a.resyncBounds(s.Request)
	switch {
	case err != nil:
	case r.atomic:
		err = errors.New("every pass sends it whole")
	case open >= mostResyncs:
		err = fmt.Errorf("it has %d resyncs to do already", open)
	default:
		// Only the database knows whether a text is a value of its column, a UUID say.
		if span != nil {
			where = append(where, a.within([]poll.Span{*span}))
		}
		if _, err = columnsOf(ctx, a.conn, "SELECT * FROM "+a.all()+whereClause(where)+" LIMIT 0"); connector.IsRetriable(err) {
			return err
		}
		err = a.mask(err)
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", outlet.ErrRefused, r.target.name, err)
	}
	return nil
}

// resyncBounds turns a request's values into conditions on the key and a span of the timestamp.
func (l *layout) resyncBounds(request progress.ResyncRequest) (where []string, span *poll.Span, err error) {
	for op, key := range map[dialect.Op]progress.Key{dialect.AtLeast: request.From, dialect.AtMost: request.To} {
		if len(key) > len(l.identity) {
			return nil, nil, fmt.Errorf("a bound has %d value(s), and the key has the %d column(s) %q; a key can be named in late.key", len(key), len(l.identity), l.identity)
		}
		literals := make([]string, len(key))
		for i, text := range key {
			if literals[i], err = l.literal(l.columns[columnIndex(l.columns, l.identity[i])], text); err != nil {
				return nil, nil, err
			}
		}
		if len(key) > 0 {
			where = append(where, l.compareKey(op, literals))
		}
	}
	switch since, until := request.Since, request.Until; {
	case since.IsZero() && until.IsZero():
		return where, nil, nil
	case !l.usesTime():
		return nil, nil, fmt.Errorf("%s mode has no timestamp column; give a range of keys", l.mode)
	case !until.IsZero() && !since.Before(until):
		return nil, nil, errors.New("since must be before until")
	}
	span = &poll.Span{Above: poll.Lowest, Through: poll.Highest}
	if !request.Since.IsZero() {
		span.Above = l.onAxis(request.Since.UnixMicro()) - 1
	}
	if !request.Until.IsZero() {
		span.Through = l.onAxis(request.Until.UnixMicro()) - 1
	}
	return where, span, nil
}

// literal reads a user's text as a value of a column, and has the dialect write that value as SQL.
func (l *layout) literal(column dialect.Column, text string) (string, error) {
	cell, valid, form := dialect.Cell{B: []byte(text)}, utf8.ValidString(text), "text"
	switch column.Kind {
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		n, err := strconv.ParseInt(text, 10, 64)
		cell, valid, form = dialect.Cell{N: n}, err == nil, "a whole number"
	case dialect.Decimal, dialect.Numeric:
		valid, form = plainNumber.MatchString(text), "a number"
	case dialect.Bytes:
		b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(text, "0x"), "-", ""))
		cell, valid, form = dialect.Cell{B: b}, err == nil, "hexadecimal digits"
	case dialect.Date:
		at, err := time.Parse(time.DateOnly, text)
		cell.N, valid, form = at.Unix()/86400, err == nil, "a date such as 2026-01-31"
	case dialect.Timestamp:
		at, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		cell.N, valid, form = at.UnixMicro(), err == nil, "a time such as 2026-01-31 12:00:00"
	case dialect.Text:
	default:
		return "", fmt.Errorf("column %s is %s, of which no range can be given", column.Name, column.TypeName)
	}
	if !valid {
		return "", fmt.Errorf("column %s takes %s, not %.80q", column.Name, form, text)
	}
	sql, ok := l.database.Literal(column, cell)
	if !ok {
		return "", fmt.Errorf("column %s is %s, which cannot be compared with %.80q", column.Name, column.TypeName, text)
	}
	return sql, nil
}

// resyncStep sends rows of a resync for a moment, and stores how far it has come.
func (r *reader) resyncStep(ctx context.Context, a *access, s *resync) (err error) {
	if r.sweeper != nil {
		_, err = r.checkServer(ctx, a)
	}
	if s.After != nil && s.Spelling != 0 && s.Spelling != a.spelling() {
		s.After = nil
	}
	if err == nil && s.pass == nil && s.After == nil && s.whole() {
		if err = r.lookBeforeResync(ctx, a); err == nil {
			s.pass = r.buffer.out.leftOut.Begin()
		}
	}
	for began := time.Now(); err == nil && !s.Done && time.Since(began) < choreTurn; {
		err = r.resyncPage(ctx, a, s)
	}
	if _, broken := errors.AsType[undeliverable](err); broken {
		return err
	}
	if s.Done {
		r.buffer.out.endPass(s.pass, leftout.Resent)
		r.report.searchDue = time.Time{}
	}
	storePart(r.state, frameResyncs, r.resyncs)
	if failure := r.checkpoint(ctx); failure != nil || !s.Done {
		return cmp.Or(failure, err)
	}
	return r.stream.Stored(ctx) // Whoever sees DONE may rely on it.
}

// resyncPage sends a page by time or by key, where an index allows, and otherwise everything.
func (r *reader) resyncPage(ctx context.Context, a *access, s *resync) error {
	where, span, err := a.resyncBounds(s.Request)
	if err != nil {
		return err
	}
	read, last := reread{reason: func(*row) ledger.Reason { return ledger.Forced }}, true
	s.page = cmp.Or(s.page, 64)
	switch {
	case span != nil && a.paged() && s.After == nil:
		if s.Above != nil {
			span.Above = *s.Above
		}
		sql := fmt.Sprintf("%s ORDER BY %s LIMIT 1 OFFSET %d", a.selectKeys([]poll.Span{*span}), a.axis.Order, s.page-1)
		if err := a.run(ctx, sql, true, nil, func(found poll.Row) error {
			span.Through, last = found.Cursor().Major, found.Cursor().Major >= span.Through
			return nil
		}); err != nil {
			return err
		}
	case a.ranged():
		where, read.limit = append(where, a.keyRange(string(s.After), "")...), s.page
	}
	if read.where = where; span != nil {
		read.where = append(where, a.within([]poll.Span{*span}))
	}
	page, err := r.reread(ctx, a, read)
	if s.repeats = err != nil && page.Sent > 0; err != nil {
		return err
	}
	if s.Rows += page.Sent; page.Rows > 0 {
		s.page = max(2, min(resyncPage, int64(poll.DefaultLimits().PageBytes)*page.Rows/max(page.Bytes, 1)))
	}
	if s.Done = last && page.Last == ""; read.limit > 0 {
		s.After, s.Spelling = []byte(page.Last), a.spelling()
	} else if span != nil {
		s.Above = &span.Through
	}
	return nil
}
