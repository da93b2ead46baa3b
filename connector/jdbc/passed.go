package jdbc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// sweepRemedy says how to turn sweeps on, which need a key.
func (l *layout) sweepRemedy() string {
	if len(l.identity) == 0 {
		return "name a key in late.key and set reconcile.interval.ms"
	}
	return "set reconcile.interval.ms"
}

func (l *layout) resyncRemedy() string {
	return "run tidemark resync of the whole table, or " + l.sweepRemedy()
}

// search looks for the rows that polls miss, and follows those that it found before: a row that stops
// being out of reach may do so behind the cursor.
func (r *reader) search(ctx context.Context, a *access) error {
	status, account := r.poller.Status(), &r.buffer.out.leftOut
	defer r.buffer.out.storeLeftOut()
	spots, sentences, err := a.unreached(ctx, status)
	if err != nil {
		return err
	}
	for _, spot := range spots {
		sentences = append(sentences, spot.sentence)
	}
	limited, err := a.limitReached(ctx)
	if err != nil {
		return err
	}
	if limited {
		sentences = append(sentences, "the query's own LIMIT or OFFSET holds rows back, and they may never be sent; "+
			"remove it and run tidemark resync; to limit each poll, use query.suffix")
	}
	if r.sweeps {
		r.report.unreached = sentences
		return nil
	}
	account.Watch(leftout.Limit, formOf(limited))
	departed, err := a.listWaiting(ctx, account, spots)
	if err != nil {
		return err
	}
	stranded, err := a.countStranded(ctx, account, departed, a.closed(status))
	if err != nil {
		return err
	}
	if stranded > 0 {
		sentences = append(sentences, fmt.Sprintf("%d rows that were left out now lie behind the cursor, and have not been sent; %s", stranded, a.resyncRemedy()))
	}
	r.report.unreached = sentences
	return nil
}

func formOf(hides bool) uint64 {
	if hides {
		return 1
	}
	return 0
}

// watchPolicy notes the row-level security that rows are read through.
func (r *reader) watchPolicy() {
	if r.sweeps {
		return
	}
	var form uint64
	if filter := r.layout.filter(); filter.IsPolicy() {
		form = uint64(filter)
	}
	r.buffer.out.leftOut.Watch(leftout.Policy, form)
	r.buffer.out.storeLeftOut()
}

// lookBeforeResync brings the account up to date, or a change that came just before a whole resync
// would be noticed after it, and ask for another.
func (r *reader) lookBeforeResync(ctx context.Context, a *access) error {
	if len(r.buffer.out.leftOut.Hiding) == 0 || r.poller == nil {
		return nil
	}
	if err := r.refreshVisibility(ctx, a); err != nil {
		return err
	}
	r.watchPolicy()
	return r.search(ctx, a)
}

// listWaiting remembers the rows in some blind spots, and returns the remembered ones that are in none.
func (a *access) listWaiting(ctx context.Context, account *leftout.Rows, spots []blindSpot) (departed map[uint64][]byte, err error) {
	account.SpellKeys(a.spelling())
	departed = maps.Clone(account.Waiting)
	secret := slices.ContainsFunc(a.identity, func(name string) bool { return slices.Contains(a.unnameable, name) })
	if len(a.identity) == 0 || secret {
		account.Watch(leftout.Unlisted, formOf(len(spots) > 0))
		return departed, nil
	}
	unlisted := false
	for _, spot := range spots {
		const most = leftout.MostRows + 1
		count := 0
		err := a.visitKeys(ctx, fmt.Sprintf("%s LIMIT %d", spot.condition, most), func(found *row) {
			identity, key := found.Identity(), found.Key()
			delete(departed, identity)
			count++
			hasNull := slices.ContainsFunc(found.cells, func(c dialect.Cell) bool { return c.State == dialect.Null })
			if key == "" || hasNull || !account.Wait(identity, []byte(key)) || count == most {
				unlisted = true
			}
		})
		if err != nil {
			return nil, err
		}
	}
	account.Watch(leftout.Unlisted, formOf(unlisted))
	return departed, nil
}

// countStranded counts those of some waiting rows that are at or below closed, where no poll looks. It
// forgets those that have been deleted. The others are forgotten when they are sent.
func (a *access) countStranded(ctx context.Context, account *leftout.Rows, rows map[uint64][]byte, closed int64) (stranded int, err error) {
	// SQLite bounds the depth of an expression, and each key of several columns adds to it.
	const keysAtOnce = 200
	for some := range slices.Chunk(slices.Collect(maps.Values(rows)), keysAtOnce) {
		keys := make([]poll.Key, len(some))
		for i, key := range some {
			keys[i] = poll.Key(key)
		}
		among := a.amongKeys(keys)
		err := a.visitKeys(ctx, among, func(found *row) { delete(rows, found.Identity()) })
		if err == nil && closed > poll.Lowest {
			err = a.visitKeys(ctx, among+" AND "+a.within([]poll.Span{{Above: poll.Lowest, Through: closed}}), func(*row) { stranded++ })
		}
		if err != nil {
			return 0, err
		}
	}
	for identity := range rows {
		account.StopWaiting(identity)
	}
	return stranded, nil
}

// visitKeys visits the rows that meet a condition. They have only the columns of their identity.
func (a *access) visitKeys(ctx context.Context, condition string, visit func(*row)) error {
	found := &row{l: a.layout}
	for i, name := range a.identity {
		found.columns = append(found.columns, a.columns[columnIndex(a.columns, name)])
		found.identity = append(found.identity, i)
	}
	sql := "SELECT " + strings.Join(a.quoted(a.identity), ", ") + " FROM " + a.from + " WHERE " + condition
	return a.probe(ctx, sql, func(cells []dialect.Cell) {
		found.cells = cells
		visit(found)
	})
}

// limitReached reports whether the query would give more rows without the clauses that choose among them.
func (a *access) limitReached(ctx context.Context) (reached bool, err error) {
	if a.unchosen == "" {
		return false, nil
	}
	count := func() (rows int64, err error) {
		err = a.probe(ctx, "SELECT COUNT(*) FROM "+a.from, func(cells []dialect.Cell) { rows = cells[0].N })
		return rows, err
	}
	before, err := count()
	if err != nil {
		return false, err
	}
	// Only one row is fetched, though a query that sorts or groups reads all of its input for that.
	beyond := fmt.Sprintf("SELECT 1 FROM (%s) q LIMIT 1 OFFSET %d", a.unchosen, before)
	err = a.probe(ctx, beyond, func([]dialect.Cell) { reached = true })
	if _, refused := errors.AsType[refusal](err); refused {
		return true, nil // A row that is held back may be one that the query fails on.
	}
	if err != nil || !reached {
		return false, err
	}
	after, err := count()
	return after <= before, err // Otherwise that row may just be new.
}

// describePassed returns a sentence for each reason to think that polls have passed rows by.
func (o *output) describePassed() (sentences []string) {
	texts := map[leftout.Cause]string{
		leftout.Policy:   "row-level security has changed, and rows that it hid may lie behind the cursor",
		leftout.Limit:    "rows that the query's own LIMIT or OFFSET held back may lie behind the cursor",
		leftout.Unlisted: "rows that were left out, and were too many or had no key to be followed by, may now lie behind the cursor",
	}
	for _, cause := range slices.Sorted(maps.Keys(o.leftOut.Passed)) {
		sentences = append(sentences, texts[cause]+"; "+o.l.resyncRemedy())
	}
	return sentences
}
