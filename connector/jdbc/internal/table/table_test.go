package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

const postgres, mysql, sqlite = "jdbc:postgresql://localhost/shop", "jdbc:mysql://localhost/shop", "jdbc:sqlite:shop.db"

// describe returns the table t, or the query, with the columns g, id and at.
func describe(t *testing.T, url string, shape dialect.Shape, pairs ...string) *Table {
	t.Helper()
	raw := map[string]string{"connection.url": url, "connection.user": "reader", "topic.prefix": "p", "incrementing.column.name": "id", "timestamp.column.name": "at"}
	for pair := range slices.Chunk(pairs, 2) {
		raw[pair[0]] = pair[1]
	}
	s, problems := settings.NewWorker(nil).Parse(raw)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	target := TargetOf(s, dialect.Table{Name: "t"})
	if s.Query.Given() {
		target = QueryTarget(s)
	}
	columns := []dialect.Column{{Name: "g", Kind: dialect.Int64}, {Name: "id", Kind: dialect.Int64}, {Name: "at", Kind: dialect.Timestamp}}
	described, err := New(s, target, Found{Read: columns, Shape: shape}, func(_ []dialect.Column, names []string) (dialect.Axis, error) {
		compare := func(op dialect.Op, at int64) string { return fmt.Sprint(names[0], " ", op, " ", at) }
		return dialect.Axis{Order: names[0], Compare: compare, Plain: true, TieAsRange: true}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return described
}

func indexed(key []string, others ...[]string) dialect.Shape {
	return dialect.Shape{PrimaryKey: key, Indexes: append(others, key)}
}

func TestTheStatementsThatReadATable(t *testing.T) {
	byID := describe(t, postgres, indexed([]string{"id"}), "mode", "incrementing", "query.suffix", "LIMIT 5")
	both := describe(t, mysql, indexed([]string{"id"}, []string{"at", "id"}), "mode", "timestamp+incrementing")
	twoKeys := describe(t, sqlite, indexed([]string{"g", "id"}), "mode", "bulk")
	bulkQuery := describe(t, postgres, dialect.Shape{}, "mode", "bulk", "query", "SELECT * FROM v", "query.suffix", "WHERE g = 1")
	polledQuery := describe(t, postgres, dialect.Shape{}, "mode", "incrementing", "query", "SELECT * FROM v", "query.suffix", "LIMIT 5")
	from := func(above int64) []poll.Span { return []poll.Span{{Above: above, Through: poll.Highest}} }
	for _, c := range []struct {
		table *Table
		got   dialect.Select
		want  string
	}{
		{byID, byID.Rows(poll.Selection{Spans: from(poll.Lowest), Limit: 9}), `SELECT * FROM "t" WHERE "id" IS NOT NULL ORDER BY "id" ASC LIMIT 9`},
		{byID, byID.Rows(poll.Selection{Spans: from(3), Suffix: true}), `SELECT * FROM "t" WHERE "id" > 3 ORDER BY "id" ASC LIMIT 5`},
		{byID, byID.Cursors(poll.Span{Above: 1, Through: 2}, poll.Span{Above: 4, Through: 8}), `SELECT "id" FROM "t" WHERE ("id" = 2 OR ("id" > 4 AND "id" <= 8))`},
		{byID, byID.Where(byID.Key.Among("1", "2")), `SELECT * FROM "t" WHERE "id" IN (1,2)`},
		{byID, byID.Where(byID.Key.AmongMany([]poll.Key{"-1", "0", "1"})), `SELECT * FROM "t" WHERE "id" BETWEEN -1 AND 1`},
		{byID, byID.Where(byID.Key.AmongMany([]poll.Key{"1", "3", "2"})), `SELECT * FROM "t" WHERE "id" = ANY('{1,3,2}')`},
		{both, both.Where(both.Key.AmongMany([]poll.Key{"9223372036854775807", "-9223372036854775808"})),
			"SELECT * FROM `t` WHERE `id` IN (9223372036854775807,-9223372036854775808)"},
		{both, both.Rows(poll.Selection{Spans: from(6), After: &poll.Cursor{Major: 7, Minor: 2}}),
			"SELECT * FROM `t` WHERE `at` > 6 AND (`at` > 7 OR `id` > 2) ORDER BY `at`, `id` ASC"},
		{both, both.Rows(poll.Selection{Spans: []poll.Span{{Above: 6, Through: 7}}, After: &poll.Cursor{Major: 7, Minor: 2}, Limit: 9}),
			"SELECT * FROM `t` WHERE `at` >= 7 AND `at` <= 7 AND `id` > 2 ORDER BY `at`, `id` ASC LIMIT 9"},
		{twoKeys, twoKeys.Rows(poll.Selection{ByKey: true, AfterKey: KeyOf([]string{"1", "2"}), Limit: 9}),
			`SELECT * FROM "t" WHERE ("g" >= 1 AND ("g" > 1 OR "id" > 2)) ORDER BY "g", "id" ASC LIMIT 9`},
		{twoKeys, twoKeys.Where(twoKeys.Key.Among(KeyOf([]string{"1", "2"}), KeyOf([]string{"3", "4"}))),
			`SELECT * FROM "t" WHERE (("g" = 1 AND "id" = 2) OR ("g" = 3 AND "id" = 4))`},
		{bulkQuery, bulkQuery.Rows(poll.Selection{Suffix: true}), `SELECT * FROM v WHERE g = 1`},
		{bulkQuery, bulkQuery.Where("x"), `SELECT * FROM (SELECT * FROM v WHERE g = 1) "s" WHERE x`},
		{polledQuery, polledQuery.Whole(), `SELECT * FROM v`},
		{polledQuery, polledQuery.Where("x"), `SELECT * FROM (SELECT * FROM v) "q" WHERE x`},
	} {
		if got := c.table.Settings.Database.Render(c.got); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestOnlyAKeyOrAnIndexThatMattersReshapesATable(t *testing.T) {
	id, at := []string{"id"}, []string{"at", "id"}
	was := describe(t, sqlite, indexed(id, at), "mode", "timestamp+incrementing")
	for name, c := range map[string]struct {
		shape    dialect.Shape
		reshaped bool
	}{
		"another index":      {indexed(id, at, []string{"g"}), false},
		"the cursor's index": {indexed(id), true},
		"the key":            {indexed([]string{"g"}, at), true},
	} {
		if _, err := was.WithShape(c.shape); errors.Is(err, ErrReshaped) != c.reshaped {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// What the poller's own fixtures cannot pin: the signature and the offset that real settings give.
func TestTheCursorIsStoredAsItAlwaysHasBeen(t *testing.T) {
	table := describe(t, sqlite, indexed([]string{"id"}), "mode", "timestamp+incrementing", "db.timezone", "Europe/Paris")
	at := poll.Checkpoint{Cursor: poll.Cursor{Major: 1_700_003_600_250_001, Minor: 42}, Tidemark: 1_700_003_540_000_001}
	stored := fixture.Pinned(t, "cursor-v1.txt", map[string][]byte{
		"signature": binary.BigEndian.AppendUint64(nil, table.PollConfig().Signature),
		"offset":    table.Cursor.Offset(&at),
	})
	o, err := jdbcoffset.Decode(stored["offset"])
	if start := table.Cursor.Start(o); err != nil || start.Cursor != at.Cursor || start.Tidemark != at.Tidemark {
		t.Errorf("the offset reads as %+v, %v", start, err)
	}
}

func TestATableWithSweepsIsNotToldToTurnThemOn(t *testing.T) {
	swept := describe(t, postgres, indexed([]string{"id"}), "mode", "incrementing", "reconcile.interval.ms", "1000")
	if got, want := swept.ResyncRemedy(), "run tidemark resync of the whole table, or wait for the next sweep"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
