package sweeping

import (
	"context"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// loadRanges implements emit.Ranges.
type loadRanges struct{ job *job }

func (l loadRanges) Stamp() int64 { return l.job.sweeper.FillStamp() }

func (l loadRanges) Add(page sweep.Page) error {
	return l.job.sweeper.Fill(page, swept{job: l.job}.salted)
}

// doubtLoad has the first sweep compare checksums if the table has rows that no poll comes to. In a count, such a row
// could stand in for one that has been deleted.
func (j *job) doubtLoad(ctx context.Context) error {
	t := j.conn.Table
	if !j.sweeper.OnlyCounts() || !j.settings.Mode.UsesTime() {
		return nil
	}
	now, err := j.conn.Clock.Now(ctx)
	if err != nil {
		return err
	}
	cursor := t.Cursor
	unreached := []string{cursor.IsNull(), cursor.IsUnreal(), cursor.IsAfter(now + query.ClockSlack.Microseconds())}
	if !t.Paged {
		unreached = []string{table.Join("OR", unreached...)} // Each statement reads the whole table.
	}
	for _, condition := range unreached {
		first := dialect.Select{Columns: []string{"1"}, From: t.From, Where: []string{condition}, OrderBy: cursor.Order()[:1], Limit: 1}
		if err := j.conn.Probe(ctx, first, func([]dialect.Cell) { j.sweeper.Doubt() }); err != nil {
			return err
		}
	}
	return nil
}
