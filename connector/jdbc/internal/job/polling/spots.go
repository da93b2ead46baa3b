package polling

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// blindSpot is a kind of row that the cursor does not come to, or not soon.
type blindSpot struct {
	// condition finds such rows, by one range of the cursor's index. sentence is for Progress.LeftOut.
	condition, sentence string
}

// blindSpots lists what is worth looking for. Rows beyond soon count as lying in the future. columns are those
// of the last poll, since NOT NULL may have been dropped since the table was described.
func blindSpots(c *query.Conn, columns []dialect.Column, soon int64) []blindSpot {
	t, s := c.Table, c.Table.Settings
	spots := blindSpotsBelow(c, columns)
	sweepsFuture := s.Repair.Sweeps && s.Late.Policy == settings.Emit
	if s.Mode.UsesTime() && !sweepsFuture {
		spots = append(spots, blindSpot{t.Cursor.IsAfter(soon),
			fmt.Sprintf("rows whose %s lies in the future wait until the database's clock reaches it; %s", strings.Join(t.Cursor.Times, " and "), c.Clock.Zones().FutureRemedy())})
	}
	return spots
}

// blindSpotsBelow lists those that do not lie above the cursor.
func blindSpotsBelow(c *query.Conn, columns []dialect.Column) (spots []blindSpot) {
	t, s := c.Table, c.Table.Settings
	cursor := t.Cursor.Times
	if s.Mode == settings.ByID {
		cursor = []string{t.Cursor.ID}
	}
	names := strings.Join(cursor, " and ")
	required := func(c dialect.Column) bool { return slices.Contains(cursor, c.Name) && !t.Nullable(c) }
	// What a query says of its columns is lost in an outer join.
	mayBeNull := len(t.Shape.Indexes) == 0 || !slices.ContainsFunc(columns, required)
	if mayBeNull && !s.Repair.Sweeps {
		spots = append(spots, blindSpot{t.Cursor.IsNull(),
			fmt.Sprintf("rows whose %s is null are not sent; give them a value above the cursor, or %s", names, t.SweepRemedy())})
	}
	if s.Mode.UsesTime() && !s.Repair.Sweeps {
		spots = append(spots, blindSpot{t.Cursor.IsUnreal(),
			fmt.Sprintf("rows whose %s is no real time, such as a zero date or -infinity, are not sent; give them the present time", names)})
	}
	return spots
}

// occupied returns those of some blind spots that have rows.
func occupied(ctx context.Context, c *query.Conn, spots []blindSpot) (found []blindSpot, err error) {
	if len(spots) == 0 {
		return nil, nil
	}
	if c.Table.Paged && c.Table.Settings.Database.Syntax().Foreign {
		return occupiedOneByOne(ctx, c, spots)
	}
	err = c.Probe(ctx, selectSpots(c.Table, spots), func(cells []dialect.Cell) {
		for i, spot := range spots {
			if cells[i].State != dialect.Null {
				found = append(found, spot)
			}
		}
	})
	return found, err
}

// occupiedOneByOne is for a database that cannot limit a subquery.
func occupiedOneByOne(ctx context.Context, c *query.Conn, spots []blindSpot) (found []blindSpot, err error) {
	for _, spot := range spots {
		if err := c.Probe(ctx, spot.first(c.Table), func([]dialect.Cell) { found = append(found, spot) }); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// first returns a statement for one entry of the cursor's index.
func (b blindSpot) first(t *table.Table) dialect.Select {
	return dialect.Select{Columns: []string{"1"}, From: t.From, Where: []string{b.condition}, OrderBy: t.Cursor.Order()[:1], Limit: 1}
}

// selectSpots returns a statement for one row, with a null for each blind spot that is empty. It reads
// one entry of the index for each or, without an index, the table once.
func selectSpots(t *table.Table, spots []blindSpot) (s dialect.Select) {
	var conditions []string
	for i, spot := range spots {
		item := "MAX(CASE WHEN " + spot.condition + " THEN 1 END)"
		if t.Paged {
			item = "(" + t.Settings.Database.Render(spot.first(t)) + ")"
		}
		s.Columns = append(s.Columns, fmt.Sprintf("%s AS s%d", item, i))
		conditions = append(conditions, spot.condition)
	}
	if !t.Paged {
		s.From, s.Where = t.From, []string{table.Join("OR", conditions...)}
	}
	return s
}

// overshoot reports a position that is beyond the present, below which new rows are passed over.
func overshoot(t *table.Table, closed, soon int64) []string {
	asked := t.Cursor.Initial().Cursor.Major
	// An hour of autumn is repeated, and the cursor is then rightly ahead.
	if t.Settings.Repair.Sweeps || closed <= max(soon, asked) || t.Cursor.Zone.Earlier(closed, 0) <= soon {
		return nil
	}
	return []string{fmt.Sprintf("the stored offset, %s, is ahead of the database's clock, so rows stamped before it are not sent; "+
		"stop the connector, and set the offset back through PATCH /connectors/{name}/offsets", t.Cursor.Show(closed))}
}

// limitReached reports whether the query would give more rows without the clauses that choose among them.
func limitReached(ctx context.Context, c *query.Conn) (reached bool, err error) {
	unchosen := c.Table.Settings.Query.Unchosen
	if unchosen == "" {
		return false, nil
	}
	count := func() (rows int64, err error) {
		err = c.Probe(ctx, dialect.Select{Columns: []string{"COUNT(*)"}, From: c.Table.From}, func(cells []dialect.Cell) { rows = query.CountIn(cells[0]) })
		return rows, err
	}
	before, err := count()
	if err != nil {
		return false, err
	}
	// Only one row is fetched, though a query that sorts or groups reads all of its input for that.
	beyond := dialect.Select{Columns: []string{"1"}, From: c.Table.Nest(dialect.Select{Verbatim: unchosen}), Limit: 1, Offset: before}
	err = c.Probe(ctx, beyond, func([]dialect.Cell) { reached = true })
	if query.IsRefusal(err) {
		return true, nil // A row that is held back may be one that the query fails on.
	}
	if err != nil || !reached {
		return false, err
	}
	after, err := count()
	return after <= before, err // Otherwise that row may just be new.
}
