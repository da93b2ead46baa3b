package polling

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// IsIdle implements feed.Idler. A table with something to report is not, since its polls find out when that ends.
func (j *job) IsIdle() bool {
	reports := len(j.search.found)+len(j.survey.oddities) > 0 || j.ids.through != nil
	unsampled := j.ids.last != nil && j.ids.last.cursor != j.out.Poller.Status().Cursor.Major
	return j.out.Poller.IsIdle() && !reports && !unsampled && !j.search.due.IsZero()
}

// Watch implements feed.Idler.
func (j *job) Watch(ctx context.Context) (*feed.Watch, error) {
	t := j.conn.Table
	// Markers follow the clock, and only a poll checks a user's SQL.
	if t.Settings.Windows.Width > 0 || t.Settings.Query.Given() {
		return nil, nil
	}
	watch, err := j.out.Poller.Watch(ctx, j.source)
	if watch == nil {
		return nil, err
	}
	w := &feed.Watch{Until: watch.Until}
	if w.Server, err = j.conn.Clock.Server(ctx); err != nil {
		return nil, err
	}
	for _, selection := range watch.Selections {
		w.Statements = append(w.Statements, t.Rows(selection))
	}
	if last := j.ids.last; last != nil && last.top.ID != poll.Lowest {
		w.Statements = append(w.Statements, fallen(t, last.top.ID))
	}
	for _, spot := range blindSpotsBelow(j.conn, j.out.Columns()) {
		w.Rarely = append(w.Rarely, spot.first(t))
	}
	return w, nil
}

// fallen returns a statement that has a row once no id is as high as one was.
func fallen(t *table.Table, id int64) dialect.Select {
	highest := dialect.Select{Columns: []string{"MAX(" + t.Cursor.Order()[0] + ") AS " + t.Cursor.Order()[0]}, From: t.From}
	return dialect.Select{From: t.Nest(highest), Where: []string{table.Join("OR", t.Cursor.Order()[0]+" IS NULL", t.Cursor.CompareID(dialect.Less, id))}, Limit: 1}
}

// Watched implements feed.Idler.
func (j *job) Watched(began time.Time) { j.out.Poller.Watched(began) }
