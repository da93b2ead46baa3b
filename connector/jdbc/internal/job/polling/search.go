package polling

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
)

// search looks for the rows that polls miss, and follows those that it found before: a row that stops
// being out of reach may do so behind the cursor.
type search struct {
	conn *query.Conn
	out  *emit.Emitter
	// found holds the sentences of the last search, and due is when the next may be made.
	found []string
	due   time.Time
}

func (s *search) run(ctx context.Context) error {
	defer s.out.LeftOut.Store()
	t, status := s.conn.Table, s.out.Poller.Status()
	closed := t.Cursor.Closed(status)
	var soon int64
	var sentences []string
	if t.Settings.Mode.UsesTime() {
		now, err := s.conn.Clock.Now(ctx)
		if err != nil {
			return err
		}
		soon = now + (query.ClockSlack - min(t.Settings.Cursor.Delay, 0)).Microseconds()
		sentences = overshoot(t, closed, soon)
	}
	spots, err := occupied(ctx, s.conn, blindSpots(s.conn, s.out.Columns(), max(soon, status.Cursor.Major)))
	if err != nil {
		return err
	}
	for _, spot := range spots {
		sentences = append(sentences, spot.sentence)
	}
	limited, err := limitReached(ctx, s.conn)
	if err != nil {
		return err
	}
	if limited {
		sentences = append(sentences, "the query's own LIMIT or OFFSET holds rows back, and they may never be sent; "+
			"remove it and run tidemark resync; to limit each poll, use query.suffix")
	}
	if !t.Settings.Repair.Sweeps {
		s.out.LeftOut.Watch(leftout.Limit, formOf(limited))
		stranded, err := s.follow(ctx, spots, closed)
		if err != nil {
			return err
		}
		if stranded > 0 {
			s.out.LeftOut.Strand()
			sentences = append(sentences, fmt.Sprintf("%d rows that were left out now lie behind the cursor, and have not been sent; %s", stranded, t.ResyncRemedy()))
		}
	}
	s.found = sentences
	return nil
}

func formOf(hides bool) uint64 {
	if hides {
		return 1
	}
	return 0
}

// watchPolicy notes the row-level security that rows are read through.
func (s *search) watchPolicy() {
	if s.conn.Table.Settings.Repair.Sweeps {
		return
	}
	var form uint64
	if filter := s.conn.Visibility.Filter(); filter.IsPolicy() {
		form = uint64(filter)
	}
	s.out.LeftOut.Watch(leftout.Policy, form)
	s.out.LeftOut.Store()
}

// follow remembers the rows in some blind spots, and counts the remembered ones that have left them for a
// place where no poll looks.
func (s *search) follow(ctx context.Context, spots []blindSpot, closed int64) (stranded int, err error) {
	account, key := s.out.LeftOut, s.conn.Table.Key
	account.SpellKeys(key.Spelling())
	departed := maps.Clone(account.Waiting)
	secret := key.Secret || slices.ContainsFunc(key.Names, func(name string) bool { return slices.Contains(s.conn.Unnameable, name) })
	unlisted := len(spots) > 0
	if len(key.Names) > 0 && !secret {
		if unlisted, err = s.list(ctx, spots, departed); err != nil {
			return 0, err
		}
	}
	account.Watch(leftout.Unlisted, formOf(unlisted))
	return s.countStranded(ctx, departed, closed)
}

// list remembers the rows in some blind spots, and takes them out of departed. It reports whether any could
// not be remembered.
func (s *search) list(ctx context.Context, spots []blindSpot, departed map[uint64][]byte) (unlisted bool, err error) {
	const most = leftout.MostRows + 1
	for _, spot := range spots {
		count := 0
		err := s.conn.Keys(ctx, []string{spot.condition}, most, func(row *query.Row) {
			identity, key := row.Identity(), row.Key()
			delete(departed, identity)
			count++
			hasNull := slices.ContainsFunc(row.Cells(), func(c dialect.Cell) bool { return c.State == dialect.Null })
			if key == "" || hasNull || !s.out.LeftOut.Wait(identity, []byte(key)) || count == most {
				unlisted = true
			}
		})
		if err != nil {
			return false, err
		}
	}
	return unlisted, nil
}

// countStranded counts those of some waiting rows that are at or below closed, where no poll looks. It
// forgets those that have been deleted. The others are forgotten when they are sent.
func (s *search) countStranded(ctx context.Context, rows map[uint64][]byte, closed int64) (stranded int, err error) {
	// SQLite bounds the depth of an expression, and each key of several columns adds to it.
	const keysAtOnce = 200
	for some := range slices.Chunk(slices.Collect(maps.Values(rows)), keysAtOnce) {
		keys := make([]poll.Key, len(some))
		for i, key := range some {
			keys[i] = poll.Key(key)
		}
		among := s.conn.Table.Key.Among(keys...)
		err := s.conn.Keys(ctx, []string{among}, 0, func(found *query.Row) { delete(rows, found.Identity()) })
		if err == nil && closed > poll.Lowest {
			behind := s.conn.Table.Cursor.Within(poll.Span{Above: poll.Lowest, Through: closed})
			err = s.conn.Keys(ctx, []string{among, behind}, 0, func(*query.Row) { stranded++ })
		}
		if err != nil {
			return 0, err
		}
	}
	for identity := range rows {
		s.out.LeftOut.StopWaiting(identity)
	}
	return stranded, nil
}
