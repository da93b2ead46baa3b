package poll

import (
	"context"
	"slices"
	"time"
)

// fewNamed is the most rows, or gaps, of a window that a Watch names one by one.
const fewNamed = 16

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
func (p *Poller) Watch(ctx context.Context, source Source) (*Watch, error) {
	if !p.config.Paged || p.config.Suffixed || p.isAssisted() {
		return nil, nil
	}
	now := p.config.Now()
	// A window that the selections do not cover is checked as often as polls would check it.
	recheck := now.Add(now.Sub(p.news) / 4)
	w := &Watch{Selections: p.watchAbove()}
	switch window := p.window.(type) {
	case *dictionary:
		if err := window.extend(ctx, source, w, recheck); err != nil {
			return nil, err
		}
	case *gaps:
		window.extend(w, now, recheck)
	}
	if p.status.Primary && p.window != nil && p.tidemark() < p.cursor.Major {
		w.endBy(p.news.Add(p.config.Lookback)) // Only polls can close the window.
	}
	sortsRest := p.config.SortsTies && slices.ContainsFunc(w.Selections, func(s Selection) bool { return s.After != nil })
	if sortsRest || len(w.Selections) == 0 {
		return nil, nil
	}
	return w, nil
}

func (w *Watch) endBy(t time.Time) {
	if w.Until.IsZero() || t.Before(w.Until) {
		w.Until = t
	}
}

// extend has a Watch cover the gaps. Each gets a selection, since few planners keep to an index for several joined by OR.
func (g *gaps) extend(w *Watch, now, recheck time.Time) {
	switch {
	case len(g.open) <= fewNamed:
		for _, o := range g.open {
			w.Selections = append(w.Selections, Selection{Spans: []Span{o.Span}, Limit: 1})
		}
	case slices.ContainsFunc(g.open, func(o gap) bool { return o.held }):
		w.endBy(now) // Rows that are on time come into those.
	default:
		w.endBy(recheck)
	}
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

// extend has a Watch select any row above the floor that has not been sent, if the others can be named.
func (d *dictionary) extend(ctx context.Context, source Source, w *Watch, recheck time.Time) error {
	p := d.p
	if d.isClosed() {
		return nil
	}
	isSmall := len(d.summaries) == 0 && len(d.entries) <= fewNamed && d.floor < p.cursor.Major
	if !isSmall || p.config.fingerprints() {
		w.endBy(recheck)
		return nil
	}
	s, named := Selection{Spans: []Span{{d.floor, Highest}}, Limit: 1}, true
	err := source.Scan(ctx, []Span{{d.floor, p.cursor.Major}}, func(row Row) {
		at := row.Cursor().Major
		if e, ok := d.entries[row.Identity()]; ok && e.at == at {
			s.Except = append(s.Except, Known{at, row.Key()})
			named = named && row.Key() != ""
		}
	})
	if named {
		w.Selections = []Selection{s}
	} else {
		w.endBy(recheck)
	}
	return err
}

// Watched takes the place of a turn that began at some time, after which no selection of a Watch had a row.
func (p *Poller) Watched(began time.Time) {
	if d, byTime := p.window.(*dictionary); p.window != nil && (!byTime || d.isClosed()) {
		p.noteDrained(&turn{began: began, end: Highest})
	}
}
