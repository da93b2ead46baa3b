package conformance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func axisComparesExactly(t *testing.T, f foreign) {
	c := f.connect(dialect.Settings{Complete: true, EpochUnit: time.Millisecond})
	tables := 0
	compare := func(declared string, rows ...string) dialect.Axis {
		t.Helper()
		tables++
		table := f.create(fmt.Sprint("t", tables), "ID INT, "+declared, numbered(rows)...)
		f.run("INSERT INTO " + table + " (ID) VALUES (-1)")
		f.index("", table, "A")
		return c.checkComparisons(table, declared, rows)
	}
	finest, tick := f.Types.Timestamp, max(f.tick(), time.Microsecond)
	at := f.parse("2020-01-01 10:00:00")
	// Where the column is finer than the axis, the three from at on lie within one microsecond.
	axis := compare("A "+finest, f.timestamp("0001-01-01 00:00:00"), f.timestamp("1969-12-31 23:59:59.999999999"),
		f.Timestamp(at), f.Timestamp(at.Add(min(f.tick(), tick-f.tick()))), f.Timestamp(at.Add(tick-f.tick())), f.Timestamp(at.Add(tick)),
		f.timestamp("9999-12-31 23:59:59.999999999"))
	wantAxis(t, axis, tick, true, false)
	equal(t, "finer", axis.Finer, f.tick() < time.Microsecond)

	coarsest := finest
	if declared, has := f.timestampOf(0); has {
		coarsest = declared
		axis = compare("A "+declared, each(f.timestamp, "0001-01-01 00:00:00", "1969-12-31 23:59:59", "9999-12-31 23:59:59")...)
		wantAxis(t, axis, time.Second, true, false)
	}
	if declared, has := f.timestampOf(3); has {
		axis = compare("A "+declared, each(f.timestamp, "2020-01-01 10:00:00.5", "2020-01-01 10:00:00.501")...)
		wantAxis(t, axis, time.Millisecond, true, false)
	}
	axis = compare("A "+coarsest+", B "+finest, "NULL, "+f.timestamp("2020-01-01 10:00:00.5"), f.timestamp("2020-01-01 10:00:01")+", "+f.Timestamp(at))
	wantAxis(t, axis, tick, false, false)
	if declared, has := f.zonedType(); has {
		axis = compare("A "+declared, f.zoned("2020-01-01 12:00:00", "+05:30"), f.zoned("2020-01-01 01:00:00.000001", "-08:00"))
		wantAxis(t, axis, time.Microsecond, true, true)
	}
	day := 24 * time.Hour
	if f.is(oracle, h2AsOracle) { // A DATE has a time of day.
		day = time.Second
	}
	wantAxis(t, compare("A DATE", each(f.date, "0001-01-01", "1969-12-31", "9999-12-31")...), day, true, false)
	wantAxis(t, compare("A "+f.Types.Int, "-1", "999999999"), time.Millisecond, true, true)
}

func axisRefusesAColumnWithoutTimes(t *testing.T, f foreign) {
	table := f.create("t", "CHANGED "+f.Types.Text(9), "'yesterday'")
	c := f.connect(dialect.Settings{})
	columns := c.query("SELECT * FROM " + table).columns
	_, err := c.Axis(t.Context(), table, columns, []string{"CHANGED"})
	wantError(t, err, permanent, `"CHANGED"`, columns[0].TypeName)
}

func (c client) clock() dialect.Clock {
	c.t.Helper()
	clock, err := c.Clock(c.t.Context())
	check(c.t, err)
	return clock
}

func clockIsTheServers(t *testing.T, f foreign) {
	table := f.create("t", "ID INT", "1")
	slack := 10 * time.Millisecond // A server may cut its time short.
	if f.is(given) {
		slack = time.Minute // It has a clock of its own.
	}
	within := func(what string, before, at, after int64) {
		t.Helper()
		if at < before-slack.Microseconds() || at > after+slack.Microseconds() {
			t.Errorf("the clock's %s is %d, outside %d to %d", what, at, before, after)
		}
	}
	generic := *f.JDBCDatabase
	generic.Dialect = "GenericDatabaseDialect"
	for _, f := range []foreign{f, {&generic, t}} {
		c := f.connect(dialect.Settings{})
		wall := func() int64 { return c.query("SELECT " + f.Types.Now + " FROM " + table).rows[0][0].N }
		wallBefore, before := wall(), time.Now().UnixMicro()
		clock := c.clock()
		within("instant", before, clock.Instant, time.Now().UnixMicro())
		if clock.HasWall {
			within("wall time", wallBefore, clock.Wall, wall())
		}
		testrig.Eventually(t, "the clock to go on", func() bool { return c.clock().Instant > clock.Instant })
		if again := f.connect(dialect.Settings{}).clock(); clock.Server == "" || again.Server != clock.Server {
			t.Errorf("the server is %q, then %q", clock.Server, again.Server)
		}
		equal(t, "falls back on the worker's clock", strings.Contains(c.cautions(c.listed(table)), "clock"), false)
	}
}
