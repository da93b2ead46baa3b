package poll

import (
	"context"
	"slices"
	"time"
)

const (
	// fewNamed is the most rows, or gaps, of a window that a Watch names one by one.
	fewNamed = 16
	// seldom is the longest pause between two checks of an idle table's window.
	seldom = 5 * time.Minute
)

// Watch stands in for the polls of an idle table, on the server that took the last.
type Watch struct {
	// A poll is needed once any of the Selections has a row, and at Until unless that is zero.
	Selections []Selection
	Until      time.Time
}

// Known is a row that has been sent.
type Known struct {
	Major int64
	Key   Key
}

// IsIdle reports whether the next turn is likely to find nothing.
func (p *Poller) IsIdle() bool { return p.idle && p.top == p.cursor }

// Watch follows a turn that left the poller idle, on its connection. It returns nil if the table has to be polled.
func (p *Poller) Watch(ctx context.Context, source Source) (w *Watch, err error) {
	if !p.config.Paged || p.config.Suffixed || p.isAssisted() {
		return nil, nil
	}
	now := p.config.Now()
	quiet := now.Sub(p.news) / 4
	w = &Watch{}
	covered := true
	switch window := p.window.(type) {
	case *dictionary:
		if covered = window.isClosed(); !covered && quiet < seldom {
			w.Selections, err = window.watch(ctx, source)
			covered = w.Selections != nil
		}
	case *gaps:
		if covered = len(window.open) <= fewNamed; !covered && slices.ContainsFunc(window.open, func(o gap) bool { return o.held }) {
			return nil, nil // Rows that are on time come into those.
		}
		if w.Selections = p.watchAbove(); covered && len(window.open) > 0 {
			w.Selections[0].Spans = slices.Concat(spansOf(window.open), w.Selections[0].Spans)
		}
	}
	if w.Selections == nil {
		w.Selections = p.watchAbove()
	}
	if !covered {
		w.Until = now.Add(quiet)
	}
	if closes := p.news.Add(p.config.Lookback); p.status.Primary && p.window != nil && p.tidemark() < p.cursor.Major {
		// Only polls can close the window.
		if w.Until.IsZero() || closes.Before(w.Until) {
			w.Until = closes
		}
	}
	sortsRest := p.config.SortsTies && slices.ContainsFunc(w.Selections, func(s Selection) bool { return s.After != nil })
	if err != nil || sortsRest {
		return nil, err
	}
	return w, nil
}

// watchAbove selects a row above the cursor, whatever the time.
func (p *Poller) watchAbove() []Selection {
	var selections []Selection
	hasRest := p.config.Mode == ByTimeAndID && p.hasRest(&turn{end: Highest})
	for _, s := range beyond(p.cursor, hasRest, Highest) {
		selections = append(selections, Selection{Spans: []Span{s.Span}, After: s.after, Limit: 1})
	}
	return selections
}

func (d *dictionary) isClosed() bool { return d.mark == d.p.cursor.Major }

// watch selects any row above the floor that has not been sent. It returns nil if the others cannot be named.
func (d *dictionary) watch(ctx context.Context, source Source) ([]Selection, error) {
	p := d.p
	if !p.config.Unique || p.config.Changes || len(d.summaries) > 0 || len(d.entries) > fewNamed || d.floor >= p.cursor.Major {
		return nil, nil
	}
	s, named := Selection{Spans: []Span{{d.floor, Highest}}, Limit: 1}, true
	err := source.Scan(ctx, []Span{{d.floor, p.cursor.Major}}, func(row Row) {
		at := row.Cursor().Major
		if e, ok := d.entries[row.Identity()]; ok && e.at == at {
			s.Except = append(s.Except, Known{at, row.Key()})
			named = named && row.Key() != ""
		}
	})
	if err != nil || !named {
		return nil, err
	}
	return []Selection{s}, nil
}

// Watched takes the place of a turn that began at some time, after which no selection of a Watch had a row.
func (p *Poller) Watched(began time.Time) {
	if d, byTime := p.window.(*dictionary); p.window != nil && (!byTime || d.isClosed()) {
		p.noteDrained(&turn{began: began, end: Highest})
	}
}
