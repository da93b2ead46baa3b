package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// blindSpot is a kind of row that the cursor does not come to, or not soon.
type blindSpot struct {
	// condition finds such rows, by one range of the cursor's index. sentence is for Progress.LeftOut.
	condition, sentence string
}

// unreached returns the blind spots that have rows, and a sentence if the position is beyond the present.
func (a *access) unreached(ctx context.Context, s poll.Status) (found []blindSpot, sentences []string, err error) {
	var now int64
	if a.usesTime() {
		if now, _, err = a.Clock(ctx); err != nil {
			return nil, nil, err
		}
		now += (clockSlack - min(a.Millis("timestamp.delay.interval.ms"), 0)).Microseconds()
		sentences = a.overshoot(s, now)
	}
	spots := a.blindSpots(max(now, s.Cursor.Major))
	if len(spots) == 0 {
		return nil, sentences, nil
	}
	err = a.probe(ctx, a.selectSpots(spots), func(cells []dialect.Cell) {
		for i, spot := range spots {
			if cells[i].State != dialect.Null {
				found = append(found, spot)
			}
		}
	})
	return found, sentences, err
}

// closed returns the value at or below which polls no longer look.
func (l *layout) closed(s poll.Status) int64 {
	if l.Millis("late.lookback.ms") == 0 {
		return s.Cursor.Major
	}
	return s.Tidemark
}

// overshoot reports a position that is beyond the present, below which new rows are passed over.
func (a *access) overshoot(s poll.Status, soon int64) []string {
	closed := a.closed(s)
	asked := a.start(a.initialOffset()).Cursor.Major
	// An hour of autumn is repeated, and the cursor is then rightly ahead.
	if a.sweeps || closed <= max(soon, asked) || a.zone.Earlier(closed, 0) <= soon {
		return nil
	}
	return []string{fmt.Sprintf("the stored offset, %s, is ahead of the database's clock, so rows stamped before it are not sent; "+
		"stop the connector, and set the offset back through PATCH /connectors/{name}/offsets", a.show(closed))}
}

// blindSpots lists what is worth looking for. Rows beyond soon count as lying in the future.
func (a *access) blindSpots(soon int64) (spots []blindSpot) {
	cursor := a.times
	if a.mode == modeID {
		cursor = []string{a.id}
	}
	names := strings.Join(cursor, " and ")
	// What a query says of its columns is lost in an outer join.
	columns := a.columns
	if a.buffer != nil && a.buffer.columns != nil {
		columns = a.buffer.columns // NOT NULL may have been dropped since the table was described.
	}
	required := func(c dialect.Column) bool { return slices.Contains(cursor, c.Name) && !a.nullable(c) }
	mayBeNull := len(a.shape.Indexes) == 0 || !slices.ContainsFunc(columns, required)
	if mayBeNull && !a.sweeps {
		spots = append(spots, blindSpot{a.order()[0] + " IS NULL",
			fmt.Sprintf("rows whose %s is null are not sent; give them a value above the cursor, or %s", names, a.sweepRemedy())})
	}
	if a.usesTime() && !a.sweeps {
		spots = append(spots, blindSpot{a.axis.Compare(dialect.AtMost, beforeYearOne),
			fmt.Sprintf("rows whose %s is no real time, such as a zero date or -infinity, are not sent; give them the present time", names)})
	}
	sweepsFuture := a.sweeps && a.String("late.policy") == "emit"
	if a.usesTime() && !sweepsFuture {
		remedy := "give those rows the present time or, if their writers are in another time zone, correct db.timezone"
		if a.zoneLead() > 0 && a.axis.SessionZone != nil {
			remedy = "give those rows the present time or, if they were stamped in db.timezone, " + a.zoneCure()
		}
		spots = append(spots, blindSpot{a.axis.Compare(dialect.Greater, soon),
			fmt.Sprintf("rows whose %s lies in the future wait until the database's clock reaches it; %s", names, remedy)})
	}
	return spots
}

// selectSpots returns a statement for one row, with a null for each blind spot that is empty. It reads
// one entry of the index for each or, without an index, the table once.
func (l *layout) selectSpots(spots []blindSpot) string {
	items, conditions := make([]string, len(spots)), make([]string, len(spots))
	if l.paged() {
		for i, spot := range spots {
			items[i] = fmt.Sprintf("(SELECT 1 FROM %s WHERE %s ORDER BY %s LIMIT 1) AS s%d", l.from, spot.condition, l.order()[0], i)
		}
		return "SELECT " + strings.Join(items, ", ")
	}
	for i, spot := range spots {
		items[i], conditions[i] = fmt.Sprintf("MAX(CASE WHEN %s THEN 1 END) AS s%d", spot.condition, i), spot.condition
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + l.from + " WHERE " + join("OR", conditions)
}

// probe visits the few rows of a statement that goes along the cursor's index, if there is one.
func (a *access) probe(ctx context.Context, sql string, visit func([]dialect.Cell)) error {
	ctx, cancel := context.WithTimeout(ctx, a.Millis("query.timeout.ms"))
	defer cancel()
	query := a.conn.Scan
	if a.paged() {
		query = a.conn.Page
	}
	rows, err := query(ctx, sql)
	if err == nil {
		err = each(rows, func(cells []dialect.Cell) error {
			visit(cells)
			return nil
		})
	}
	return statementError(a.mask(overdue(ctx, err)))
}
