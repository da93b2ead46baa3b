package conformance

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (s subject) checkLiterals(c client, declared string, values ...string) {
	s.t.Helper()
	script := "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, v " + declared + "); CREATE INDEX i ON t (v);"
	for i, value := range values {
		script += fmt.Sprintf("INSERT INTO t VALUES (%d, %s);", i, value)
	}
	s.run(script)
	c.checkPaging("t", declared, values)
}

// checkPaging pages through column v by its literals, which must visit the rows as ORDER BY does.
func (c client) checkPaging(table, declared string, values []string) {
	t := c.t
	t.Helper()
	r := c.query("SELECT id, v FROM " + table + " ORDER BY v, id")
	order := c.values("SELECT id FROM " + table + " ORDER BY v, id")
	equal(t, declared+": rows", len(order), len(values))
	for i, row := range r.rows {
		id := show(r.columns[0], row[0])
		literal, ok := c.db.Literal(r.columns[1], row[1])
		if !ok {
			t.Errorf("%s %s has no literal", declared, show(r.columns[1], row[1]))
			continue
		}
		equal(t, declared+" from "+literal,
			c.values(fmt.Sprintf("SELECT id FROM %s WHERE v > %s OR (v = %[2]s AND id >= %s) ORDER BY v, id", table, literal, id)), order[i:])
	}
}

func TestLiteralsAgreeWithOrderBy(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		c := s.connect(dialect.Settings{})
		texts := []string{"''", "'a'", "'A'", "'a '", "'é'", "'e'", "'B'", "'it''s'", "'10'", "'9'", "'?'", s.pick(`'\\'''`, `'\'''`, `'\'''`)}
		s.checkLiterals(c, "VARCHAR(9)", append(texts, "'😀'", s.pick(`'a\0'`, `E'\n'`, "'a' || char(0)"))...)
		collation := `"und-x-icu"`
		if s.isBefore("", "12") {
			collation = `"POSIX"` // Those builds lack ICU.
		}
		s.checkLiterals(c, s.pick("VARCHAR(9) CHARACTER SET latin1", "text COLLATE "+collation, "TEXT COLLATE NOCASE"), texts...)
		s.checkLiterals(c, s.pick("CHAR(9) COLLATE utf8mb4_bin", "char(9)", "TEXT COLLATE RTRIM"), texts...)
		hex := func(digits string) string { return s.pick("X'", `'\x`, "X'") + digits + "'" }
		s.checkLiterals(c, s.pick("VARBINARY(4)", "bytea", "BLOB"), hex(""), hex("00"), hex("FF"), hex("0000"), hex("275C"))
		s.checkLiterals(c, "BIGINT", minInt64, maxInt64, "9223372036854775806", "0")
		s.checkLiterals(c, "DATE", "'0001-01-01'", "'9999-12-31'", "'1969-12-31'")
		s.checkLiterals(c, s.pick("DATETIME(6)", "timestamptz", "TIMESTAMP"), "'1969-12-31 23:59:59.999999'", "'1970-01-01 00:00:00'", "'0001-01-01 00:00:00.5'")
		uuids := []string{"'ffffffff-0000-1000-8000-000000000000'", "'00000000-ffff-1000-8000-ffffffffffff'", "'123e4567-e89b-12d3-a456-426614174000'"}
		decimals := []string{"12345678901234567890.0000000001", "12345678901234567890.0000000002", "-0.5"}
		complete := s.connect(dialect.Settings{Complete: true})
		switch s.kind {
		case mySQL, mariaDB:
			s.checkLiterals(c, "DECIMAL(30,10)", decimals...)
			s.checkLiterals(c, "TIMESTAMP(3)", "'2038-01-19 03:14:07.999'", "'1970-01-01 00:00:01'")
			s.checkLiterals(c, "YEAR", "1901", "2155", "2000")
			s.checkLiterals(c, "TIME(6)", "'0:0:0.000001'", "'23:59:59'", "'9:00'")
			s.checkLiterals(complete, "TIME(1)", "'-838:59:59'", "'100:00:00'", "'20:00:00.5'", "'-1:00:00'")
			s.checkLiterals(complete, "BIT(64)", "1", "256", maxUint64)
			s.checkLiterals(complete, "BIGINT UNSIGNED", "0", maxUint64, "18446744073709551614")
			s.checkLiterals(s.connect(dialect.Settings{URL: "sessionVariables=sql_mode='NO_BACKSLASH_ESCAPES,ANSI'"}), "VARCHAR(9)", texts...)
			if s.kind == mariaDB {
				s.checkLiterals(c, "UUID", uuids...)
			}
		case postgreSQL:
			s.run("CREATE TYPE mood AS ENUM ('sad', 'ok')")
			s.checkLiterals(c, "numeric(30,10)", decimals...)
			s.checkLiterals(c, "uuid", uuids...)
			s.checkLiterals(c, "mood", "'ok'", "'sad'")
			s.checkLiterals(c, "boolean", "true", "false")
			s.checkLiterals(c, "real", "0.1", "'NaN'", "'Infinity'", "'-Infinity'")
			s.checkLiterals(c, "time", "'24:00'", "'0:0:0.5'")
			s.checkLiterals(c, "inet", "'10.0.0.1'", "'9.0.0.0/8'")
			s.checkLiterals(complete, "timestamp", "'infinity'", "'-infinity'", "'4714-11-24 BC'", "'0001-12-31 23:59:59.5 BC'", "'20000-01-01'")
			s.checkLiterals(complete, "date", "'infinity'", "'-infinity'", "'0001-02-29 BC'", "'5874897-12-31'")
		case sqLite:
			s.checkLiterals(c, "REAL", "0.1", "0.1 + 0.2", "0.3", "-1e300", "5e-324")
			s.checkLiterals(c, "NUMERIC", "1", "-20")
			s.checkLiterals(c, "UUID", uuids...)
			s.checkLiterals(c, "DATETIME", "1000", "2458849.75", "'2020-01-01T10:00:00Z'", "'2020-01-01 11:00'")
		}
	})
}

func TestValuesThatSortOtherwiseHaveNoLiteral(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (a " + s.pick("ENUM('2','1')", "json", "BOOLEAN") + ", b " + s.pick("TEXT", "point", "NUMERIC") + ", c INT);" +
			"INSERT INTO t VALUES ('1', " + s.pick("'x'", "'1,2'", "0.1") + ", NULL)")
		c := s.connect(dialect.Settings{Complete: true})
		r := c.query("SELECT * FROM t")
		for i, column := range r.columns {
			if literal, ok := c.db.Literal(column, r.rows[0][i]); ok {
				t.Errorf("%s has the literal %s", column.TypeName, literal)
			}
		}
	})
}

// checkAxis fills columns a and b with rows that are in order.
func (s subject) checkAxis(settings dialect.Settings, declared string, rows ...string) dialect.Axis {
	s.t.Helper()
	script := "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, " + declared + "); CREATE INDEX i ON t (a); INSERT INTO t (id) VALUES (-1);"
	for i, row := range rows {
		script += fmt.Sprintf("INSERT INTO t VALUES (%d, %s);", i, row)
	}
	s.run(script)
	return s.connect(settings).checkComparisons("t", declared, rows)
}

// checkComparisons holds each comparison near each value against arithmetic.
func (c client) checkComparisons(table, declared string, rows []string) dialect.Axis {
	t := c.t
	t.Helper()
	r := c.query("SELECT * FROM " + table + " WHERE id >= 0 ORDER BY id")
	axis, err := c.Axis(t.Context(), table, r.columns[1:], []string{"a", "b"}[:len(r.columns)-1])
	check(t, err)
	times := make([]int64, len(r.rows))
	bounds := []int64{math.MinInt64, math.MinInt64 + 1, -1e17, 0, 1 << 52, 1e18, math.MaxInt64 - 1, math.MaxInt64}
	for i, row := range r.rows {
		cell := row[1]
		if cell.State == dialect.Null {
			cell = row[2]
		}
		if axis.Stamp != nil {
			var ok bool
			if cell, ok = axis.Stamp(cell); !ok {
				t.Fatalf("%s: %s is no time", declared, rows[i])
			}
		}
		equal(t, declared+": "+rows[i]+" is an instant", cell.State == dialect.Instant, axis.Instants)
		times[i], bounds = cell.N, append(bounds, cell.N-1, cell.N, cell.N+1)
	}
	var inOrder []string
	for i := range rows {
		inOrder = append(inOrder, fmt.Sprint(i))
	}
	for _, at := range bounds {
		var sql, want []string
		for k, op := range []dialect.Op{dialect.Less, dialect.AtMost, dialect.Equal, dialect.AtLeast, dialect.Greater} {
			sql = append(sql, fmt.Sprintf("SELECT %d + id AS n FROM %s WHERE 1 = 0 OR %s AND 1 = 1", 100*k, table, axis.Compare(op, at)))
			for i, v := range times {
				if []bool{v < at, v <= at, v == at, v >= at, v > at}[k] {
					want = append(want, fmt.Sprint(100*k+i))
				}
			}
		}
		union := strings.Join(sql, " UNION ALL ") + " ORDER BY 1"
		equal(t, declared+": "+union, c.values(union), want)
	}
	equal(t, declared+": order", c.values("SELECT id FROM "+table+" WHERE id >= 0 ORDER BY "+axis.Order+", id"), inOrder)
	return axis
}

func wantAxis(t *testing.T, axis dialect.Axis, tick time.Duration, plain, instants bool) {
	t.Helper()
	equal(t, "tick, plain and instants of "+axis.Order, fmt.Sprint(axis.Tick, axis.Plain, axis.Instants), fmt.Sprint(tick, plain, instants))
}

func TestAxisComparesExactly(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		var none dialect.Settings
		wall := s.pick("DATETIME", "timestamp", "TIMESTAMP")
		wantAxis(t, s.checkAxis(none, "a "+wall+"(0)", "'0001-01-01 00:00:00'", "'1969-12-31 23:59:59'", "'1970-01-01 00:00:00'", "'9999-12-31 23:59:59'"),
			time.Second, true, false)
		wantAxis(t, s.checkAxis(none, "a "+wall+"(6)", "'2020-01-01 10:00:00.000000'", "'2020-01-01 10:00:00.000001'", "'9999-12-31 23:59:59.999999'"),
			time.Microsecond, true, false)
		zone := s.pick("", "Z", "Z")
		wantAxis(t, s.checkAxis(none, "a "+s.pick("TIMESTAMP(3) NULL", "timestamptz(3)", "TEXT"),
			"'1970-01-01T00:00:01.000"+zone+"'", "'2020-01-01T10:00:00.500"+zone+"'", "'2038-01-19T03:14:07.999"+zone+"'"),
			time.Millisecond, true, zone != "")
		wantAxis(t, s.checkAxis(none, "a "+wall+"(0), b "+wall+"(6)", "NULL, '2020-01-01 10:00:00.5'", "'2020-01-01 10:00:01', '2000-01-01'"),
			time.Microsecond, false, s.kind == sqLite)
		if s.kind == postgreSQL {
			s.checkAxis(dialect.Settings{Complete: true}, "a timestamptz(0)", "'-infinity'", "'4714-11-24 00:00Z BC'", "'290000-01-01'", "'infinity'")
		}
	})
}

func TestAxisAppliesTheZoneWhereWallTimesMeetInstants(t *testing.T) {
	on(t, []string{postgreSQL, sqLite}, func(t *testing.T, s subject) {
		newYork, err := time.LoadLocation("America/New_York")
		check(t, err)
		s.run("CREATE TABLE t (a timestamp, b " + s.pick("", "timestamptz", "TIMESTAMP") + ")")
		for _, tc := range []struct {
			zone          *time.Location
			wall, instant string
		}{
			{time.FixedZone("+02:00", 7200), "2020-01-01 12:00:00", "2020-01-01T10:00:00Z"},
			{newYork, "2020-11-01 01:30:00", "2020-11-01T06:30:00Z"},
			{newYork, "2020-03-08 02:30:00", "2020-03-08T07:30:00Z"},
		} {
			s.run("DELETE FROM t; INSERT INTO t VALUES ('" + tc.wall + "', NULL), (NULL, '" + tc.instant + "')")
			c := s.connect(dialect.Settings{Zone: tc.zone})
			axis, err := c.Axis(t.Context(), "t", c.query("SELECT * FROM t").columns, []string{"a", "b"})
			check(t, err)
			at, err := time.Parse(time.RFC3339, tc.instant)
			check(t, err)
			equal(t, tc.wall, c.values("SELECT count(*) FROM t WHERE "+axis.Compare(dialect.Equal, at.UnixMicro())), []string{"2"})
		}
	})
}

func TestAxisRefusesAColumnThatHoldsNoTimes(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (changed VARCHAR(9)); INSERT INTO t VALUES ('yesterday')")
		c := s.connect(dialect.Settings{})
		_, err := c.Axis(t.Context(), "t", c.query("SELECT * FROM t").columns, []string{"changed"})
		wantError(t, err, permanent, `"changed"`, s.pick("VARCHAR", "varchar", "yesterday"))
	})
}

func TestClockGivesMicrosecondsAndASteadyIdentity(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		c := s.connect(dialect.Settings{URL: s.pick("connectionTimeZone=GMT-2&forceConnectionTimeZoneToSession=true", "", "")})
		before := time.Now().UnixMicro()
		clock, err := c.Clock(t.Context())
		check(t, err)
		if after := time.Now().UnixMicro(); clock.Instant < before || clock.Instant > after {
			t.Errorf("the clock reads %d, outside %d to %d", clock.Instant, before, after)
		}
		equal(t, "has a wall time", clock.HasWall, s.kind != postgreSQL)
		if clock.HasWall {
			equal(t, "offset", (time.Duration(clock.Wall-clock.Instant) * time.Microsecond).String(), s.pick("-2h0m0s", "", "0s"))
		}
		again, err := s.connect(dialect.Settings{}).Clock(t.Context())
		check(t, err)
		if clock.Server == "" || again.Server != clock.Server {
			t.Errorf("the server is %q, then %q", clock.Server, again.Server)
		}
	})
}
