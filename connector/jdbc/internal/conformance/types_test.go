package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// typeCase is a column type, its kind, and pairs of an SQL value and its cell as show writes it. For an
// invalid cell, a part of the message is enough.
type typeCase struct {
	declared, kind string
	pairs          []string
}

func typed(declared, kind string, pairs ...string) typeCase { return typeCase{declared, kind, pairs} }

func (s subject) checkTypes(settings dialect.Settings, cases ...typeCase) {
	t := s.t
	t.Helper()
	cases = slices.DeleteFunc(cases, func(tc typeCase) bool {
		return s.isBefore("", "10") && (tc.declared == "xml" || tc.declared == "price[]") // That build lacks XML, and arrays of domains.
	})
	var columns []string
	for i, tc := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s NULL", i, tc.declared))
	}
	script := s.pick("SET sql_mode = 'ALLOW_INVALID_DATES';", "", "") +
		"DROP TABLE IF EXISTS t; CREATE TABLE t (id INT NOT NULL, " + strings.Join(columns, ", ") + ");"
	for _, row := range rowsOf(cases) {
		script += "INSERT INTO t VALUES (" + row + ");"
	}
	s.run(script)
	s.connect(settings).checkCells("t", cases)
}

// rowsOf returns the SQL values of each row: its id, and one for each case. The last row has only nulls.
func rowsOf(cases []typeCase) []string {
	height := 0
	for _, tc := range cases {
		height = max(height, len(tc.pairs)/2+1)
	}
	rows := make([]string, height)
	for row := range rows {
		rows[row] = fmt.Sprint(row)
		for _, tc := range cases {
			rows[row] += ", " + pair(tc, row)[0]
		}
	}
	return rows
}

// checkCells reads a table that holds the rowsOf some cases.
func (c client) checkCells(table string, cases []typeCase) {
	t := c.t
	t.Helper()
	sql := "SELECT * FROM " + table + " ORDER BY id"
	r := c.query(sql)
	equal(t, "rows", len(r.rows), len(rowsOf(cases)))
	for i, tc := range cases {
		column := r.columns[i+1]
		if got := describe(column); got != tc.kind || !column.Optional {
			t.Errorf("%s is %s, optional %t; want an optional %s", tc.declared, got, column.Optional, tc.kind)
		}
		for row := range r.rows {
			got, want := show(column, r.rows[row][i+1]), pair(tc, row)[1]
			if part, invalid := strings.CutPrefix(want, "!"); got != want && (!invalid || !strings.HasPrefix(got, "!") || !strings.Contains(got, part)) {
				t.Errorf("%s %s = %q, want %q", tc.declared, pair(tc, row)[0], got, want)
			}
		}
	}
	equal(t, "NOT NULL column optional", r.columns[0].Optional, false)
	scanned, err := read(t.Context(), c.Scan, sql)
	check(t, err)
	equal(t, "cells of Scan", scanned.rows, r.rows)
	for i, column := range scanned.columns {
		equal(t, "kind in Scan of "+column.TypeName, column.Kind, r.columns[i].Kind)
	}
}

func pair(tc typeCase, row int) []string {
	if 2*row >= len(tc.pairs) {
		return []string{"NULL", "null"}
	}
	return tc.pairs[2*row:]
}

// same pairs each value with itself.
func same(values ...string) []string {
	var pairs []string
	for _, v := range values {
		pairs = append(pairs, v, v)
	}
	return pairs
}

const (
	minInt64, maxInt64, maxUint64 = "-9223372036854775808", "9223372036854775807", "18446744073709551615"
	useComplete                   = "!types=complete"
)

func TestMySQLTypesAtTheirEdges(t *testing.T) {
	on(t, mySQLish(), func(_ *testing.T, s subject) {
		s.checkTypes(dialect.Settings{},
			typed("TINYINT", "Int8", same("-128", "127")...),
			typed("TINYINT(1)", "Int8", same("-128", "2")...),
			typed("TINYINT UNSIGNED", "Int16", same("0", "255")...),
			typed("SMALLINT", "Int16", same("-32768", "32767")...),
			typed("SMALLINT UNSIGNED", "Int32", same("65535")...),
			typed("MEDIUMINT", "Int32", same("-8388608", "8388607")...),
			typed("MEDIUMINT UNSIGNED", "Int64", same("16777215")...),
			typed("INT", "Int32", same("-2147483648", "2147483647")...),
			typed("INT(5) ZEROFILL", "Int64", same("42", "4294967295")...),
			typed("BIGINT", "Int64", same(minInt64, maxInt64)...),
			typed("BIGINT UNSIGNED", "Int64", maxInt64, maxInt64, maxUint64, useComplete),
			typed("BIT(1)", "Int8", same("0", "1")...),
			typed("FLOAT", "Float32", "16777216", "1.6777216e+07", "0.1", "0.10000000149011612"),
			typed("DOUBLE", "Float64", same("1.7976931348623157e+308", "5e-324")...),
			typed("DECIMAL(65,30)", "Decimal(65,30)", same("-0."+strings.Repeat("0", 29)+"1", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30))...),
			typed("DECIMAL(6,3) UNSIGNED", "Decimal(6,3)", "1.5", "1.500"),
			typed("NUMERIC", "Decimal(10,0)", same("-1")...),
			typed("CHAR(5)", "Text", "'ab '", "ab", "''", ""),
			typed("VARCHAR(9) COLLATE utf8mb4_bin", "Text", "'😀 '", "😀 "),
			typed("VARCHAR(9) CHARACTER SET latin1", "Text", "'é€'", "é€"),
			typed("LONGTEXT", "Text", "REPEAT('é', 70000)", strings.Repeat("é", 70000)),
			typed("ENUM('a','b')", "Text", "'b'", "b"),
			typed("SET('x','z')", "Text", "'z,x'", "x,z"),
			typed("JSON", "Text", `'{"a": "😀"}'`, `{"a": "😀"}`),
			typed("BINARY(2)", "Bytes", "X'FF'", "xFF00"),
			typed("BLOB", "Bytes", "X'00FF'", "x00FF", "''", "x"),
			typed("POINT", "Bytes", "POINT(0,0)", "x000000000101"+strings.Repeat("0", 38)),
			typed("DATE", "Date", "'0001-01-01'", "-719162", "'9999-12-31'", "2932896", "'2020-02-31'", "!not a date", "'2020-00-00'", "!not a date"),
			typed("DATETIME", "Timestamp(0)", "'9999-12-31 23:59:59'", "253402300799000000", "'1970-01-01'", "0"),
			typed("DATETIME(6)", "Timestamp(6)", "'1969-12-31 23:59:59.999999'", "-1"),
			typed("TIMESTAMP(3)", "Timestamp(3)", "'2038-01-19 03:14:07.999'", "2147483647999000"),
			typed("TIME(6)", "Time(6)", "'0:0:0'", "0", "'23:59:59.999999'", "86399999999", "'24:00:00'", useComplete,
				"'-00:00:01'", useComplete, "'838:59:59'", useComplete),
			typed("YEAR", "Date", "1901", "-25202", "2155", "67570"),
		)
		s.checkTypes(dialect.Settings{Complete: true},
			typed("BIGINT UNSIGNED", "Decimal(20,0)", same("0", maxInt64, maxUint64)...),
			typed("TINYINT(1) UNSIGNED", "Int16", same("255")...),
			typed("TIME(3)", "Text", "'-838:59:59'", "-838:59:59.000", "'1:2:3.5'", "01:02:03.500"),
			typed("DATE", "Date", "'0000-00-00'", "null"),
			typed("YEAR", "Date", "0", "null"),
		)
	})
}

func TestMySQLTypesFollowTheJavaDriverOfTheURL(t *testing.T) {
	on(t, mySQLish(), func(_ *testing.T, s subject) {
		const booleans = "transformedBitIsBoolean=true"
		s.checkTypes(dialect.Settings{URL: booleans + "&yearIsDateType=false&zeroDateTimeBehavior=ROUND"},
			typed("BOOLEAN", "Boolean", "0", "0", "1", "1", "-7", "1"), typed("TINYINT(2)", "Int8"), typed("YEAR", "Int32", same("2020")...),
			typed("DATETIME", "Timestamp(0)", "'0000-00-00'", "-62135596800000000"))
		s.checkTypes(dialect.Settings{URL: booleans + "&tinyInt1isBit=false&zeroDateTimeBehavior=convertToNull"},
			typed("BOOLEAN", "Int8"), typed("TINYINT(1) UNSIGNED", "Int16"), typed("DATE", "Date", "'0000-00-00'", "null"))
		if s.kind == mariaDB {
			s.checkTypes(dialect.Settings{}, typed("TINYINT(1) UNSIGNED", "Int8", same("1")...), typed("BIT(7)", "Bytes", "127", "x7F"),
				typed("DATE", "Date", "'0000-00-00'", "null"), typed("INET6", "Text", "'::1'", "::1"))
			s.checkTypes(dialect.Settings{URL: booleans}, typed("TINYINT(1) UNSIGNED", "Boolean", "2", "1"), typed("BIT(1)", "Boolean", "1", "1"))
			return
		}
		s.checkTypes(dialect.Settings{URL: booleans}, typed("TINYINT(1) UNSIGNED", "Int16"), typed("BIT(1)", "Int8"),
			typed("BIT(64)", "Int8", "255", "255", maxUint64, useComplete), typed("TIMESTAMP", "Timestamp(0)", "'0000-00-00'", useComplete))
		s.checkTypes(dialect.Settings{Complete: true}, typed("BIT(7)", "Int8", same("127")...), typed("BIT(8)", "Int16", same("255")...),
			typed("BIT(16)", "Int32", same("65535")...), typed("BIT(63)", "Int64", same(maxInt64)...), typed("BIT(64)", "Decimal(20,0)", same(maxUint64)...))
	})
}

func TestMySQLExpressionsKeepTheirFractions(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		s.run(`CREATE TABLE t (text VARCHAR(30), format VARCHAR(30), seconds DOUBLE, whole DATETIME);
			INSERT INTO t VALUES ('1970-01-01 00:00:01.25', '%Y-%m-%d %H:%i:%s.%f', 1.25, '1970-01-01')`)
		c := s.connect(dialect.Settings{})
		for _, expression := range []string{"STR_TO_DATE(text, format)", "CAST(FROM_UNIXTIME(seconds) AS DATETIME(6))", "SEC_TO_TIME(seconds)",
			"TIMESTAMP(text)", "whole + INTERVAL seconds SECOND", "CONVERT_TZ(text, '+00:00', '+00:00')", "TIMEDIFF(text, whole)", "MAKETIME(0, 0, seconds)"} {
			equal(t, expression, c.values("SELECT "+expression+" FROM t"), []string{"1250000"})
		}
		// MariaDB gives this one no fixed number of digits, so the driver refuses to print it.
		const unfixed = "SELECT FROM_UNIXTIME(seconds) FROM t"
		if s.kind == mariaDB && s.publicAPI {
			wantError(t, try(t.Context(), c.db, unfixed), permanent, "illegal decimals")
		} else {
			equal(t, unfixed, c.values(unfixed), []string{"1250000"})
		}
	})
}

func TestAZeroDateInANotNullColumnNeedsCompleteTypes(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		s.run("SET sql_mode = ''; CREATE TABLE t (d DATETIME NOT NULL); INSERT INTO t VALUES ('0000-00-00')")
		r := s.connect(dialect.Settings{URL: "zeroDateTimeBehavior=CONVERT_TO_NULL"}).query("SELECT d, NULL AS nothing FROM t")
		equal(t, "state", r.rows[0][0].State, dialect.Invalid)
		equal(t, "kind of NULL", r.columns[1].Kind, dialect.Omitted)
		r = s.connect(dialect.Settings{Complete: true}).query("SELECT d FROM t")
		equal(t, "state", r.rows[0][0].State, dialect.Null)
		equal(t, "optional and relaxed", r.columns[0].Optional && r.columns[0].Relaxed, true)
	})
}

func TestSQLiteTypesAtTheirEdges(t *testing.T) {
	on(t, []string{sqLite}, func(_ *testing.T, s subject) {
		s.checkTypes(dialect.Settings{},
			typed("integer", "Int32", "-2147483648", "-2147483648", "2147483647", "2147483647", "'abc'", "!not an integer", "1.5", "!not an integer"),
			typed("INTEGER", "Int64", same("1", "2147483648")...),
			typed("INT", "Int64", same(minInt64, maxInt64)...),
			typed("SMALLINT", "Int32", same("32768")...),
			typed("TINYINT", "Int16", same("-1")...),
			typed("BOOLEAN", "Boolean", "0", "0", "-1", "1", "'TRUE'", "1", "'maybe'", "!not a boolean"),
			typed("REAL", "Float32", same("0.1", "1e+100", "3")...),
			typed("DOUBLE PRECISION", "Float64", "9e999", "+Inf"),
			typed("NUMERIC(10, 2)", "Numeric(10,2)", "12", "12", "12.5", "12.5", "0.1 + 0.2", "0.3", "'x'", "!not a number"),
			typed("DECIMAL(5,1)", "Decimal(5,1)", same("-0.5")...),
			typed("DECIMAL", "Numeric(0,0)", "1e-7", "0.0000001"),
			typed("VARCHAR(3)", "Text", "'😀 longer'", "😀 longer", "''", "", "'a' || char(0) || 'b'", "a\x00b", "CAST(X'61FF' AS TEXT)", "a\uFFFD"),
			typed("BLOB", "Bytes", "X'00FF'", "x00FF", "X''", "x"),
			typed("DATE", "Date", "'2020-02-29'", "18321", "-1", "-1", "'2021-02-29'", "!not a time"),
			typed("DATETIME", "Date", "'2020-02-29 23:59:59.5'", "18321"),
			typed("TIMESTAMP", "Timestamp(6)", "1000", "1000000Z", "'1970-01-01 00:01'", "60000000", "'1970-01-01T00:00:01.1234567'", "1123456",
				"'1970-01-01 02:00:00+02:00'", "0Z", "'1970-01-01T00:00:00.5Z'", "500000Z", "julianday('2020-01-01 10:00:00.123')", "1577872800123000",
				"julianday('2020-01-01 12:00')", "1577880000000000", "'soon'", "!not a time", maxInt64, "!not a time"),
			typed("UUID", "Text", "NULL", "null", "'ab-cd'", "ab-cd"),
			typed("SERIAL", "Int64", same("1")...),
			typed("", "Int32", same("1")...),
			typed("", "Float64", same("1", "1.5")...),
			typed("", "Numeric(0,0)"),
		)
		s.checkTypes(dialect.Settings{Complete: true, URL: "date_precision=SECONDS"},
			typed("INTEGER", "Int64"), typed("TINYINT", "Int64"), typed("REAL", "Float64"), typed("NUMERIC", "Text", same("1.25")...),
			typed("DATETIME", "Timestamp(6)", "1577872800", "1577872800000000Z", "1577872800.25", "1577872800250000Z"),
			typed("BOOLEAN", "Boolean", "2", "!not a boolean"), typed("", "Text", "1", "1", "'a'", "a"),
		)
	})
}

func TestPostgreSQLTypesAtTheirEdges(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s.run(`CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN price AS numeric(5,2);
			ALTER DATABASE ` + s.Name + ` SET timezone = 'Asia/Tokyo'`)
		notANumber := "'-Infinity'"
		if s.isBefore("", "14") {
			notANumber = "'NaN'"
		}
		s.checkTypes(dialect.Settings{},
			typed("boolean", "Boolean", "true", "1", "false", "0"),
			typed("smallint", "Int16", same("-32768", "32767")...),
			typed("integer", "Int32", same("-2147483648", "2147483647")...),
			typed("bigint", "Int64", same(minInt64, maxInt64)...),
			typed("oid", "Int64", same("4294967295")...),
			typed("real", "Float32", "0.1", "0.10000000149011612", "'-Infinity'", "-Inf", "'NaN'", "NaN"),
			typed("float8", "Float64", "'-0'", "-0", "5e-324", "5e-324"),
			typed("money", "Float64", same("1234.56", "-0.05", "0")...),
			typed("numeric(5,2)", "Numeric(5,2)", "-1.2", "-1.20", "'NaN'", "!NaN is not a decimal"),
			typed("numeric", "Numeric(0,0)", "1e-20", "0.00000000000000000001", notANumber, useComplete),
			typed("price", "Numeric(5,2)", "1", "1.00"),
			typed("bit(1)", "Boolean", "B'1'", "1"),
			typed("bit(8)", "Int8", "B'00000101'", "5", "B'11111111'", "255"),
			typed("bit(9)", "Bytes", "B'100000001'", "x313030303030303031"),
			typed("char(3)", "Text", "'é'", "é  "),
			typed("text", "Text", "''", "", "'😀'", "😀"),
			typed("uuid", "Text", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
			typed("jsonb", "Text", `'{"b":1,"a":2}'`, `{"a": 2, "b": 1}`),
			typed("xml", "Text", "'<a/>'", "<a/>"),
			typed("mood", "Text", "'ok'", "ok"),
			typed("bytea", "Bytes", `'\x00ff'`, "x00FF", "''", "x"),
			typed("date", "Date", "'1969-12-31'", "-1", "'0044-03-15 BC'", "-735160", "'infinity'", useComplete),
			typed("time(3)", "Time(3)", "'24:00'", "86400000000"),
			typed("timetz", "Time(6)", "'01:00+05'", "72000000000Z", "'23:00-02'", "3600000000Z"),
			typed("timestamp", "Timestamp(6)", "'1969-12-31 23:59:59.999999'", "-1", "'-infinity'", useComplete, "'294276-01-01'", "!does not fit"),
			typed("timestamptz(0)", "Timestamp(0)", "'1970-01-01 05:30+05:30'", "0Z"),
			typed("int[]", "Omitted", "'{1,2}'", "{1,2}"),
			typed("interval", "Omitted", "'1 day'", "1 day"),
			typed("pair", "Omitted"), typed("varbit", "Omitted"),
		)
		s.checkTypes(dialect.Settings{Complete: true},
			typed("numeric", "Text", "1.50", "1.50", "'NaN'", "NaN"),
			typed("money", "Decimal(19,2)", "'-92233720368547758.08'", "-92233720368547758.08", "0.01", "0.01"),
			typed("bit(8)", "Int16"),
			typed("timetz", "Text", "'01:00+05'", "01:00:00+05"),
			typed("date", "Date", "'infinity'", "2147483647", "'-infinity'", "-2147483648"),
			typed("timestamptz", "Timestamp(6)", "'infinity'", maxInt64+"Z", "'-infinity'", minInt64+"Z"),
			typed("interval", "Text", "'1 day 2 hours'", "1 day 02:00:00"),
			typed("tstzrange", "Text", "'[2020-01-01 09:00+09,)'", `["2020-01-01 00:00:00+00",)`),
			typed("pair", "Text", "ROW(1, 'x')", "(1,x)"),
			typed("int[]", "Array of Int32", "'{1,NULL}'", "[1|null]", "'{}'", "[]", "'[0:0]={7}'", "[7]", "'{{1},{2}}'", "!dimension"),
			typed("text[]", "Array of Text", `ARRAY['', 'NULL', NULL, 'a,"b\', '{']`, `[|NULL|null|a,"b\|{]`, "'{}'", "[]", "'[0:0]={a}'", "[a]", "'{{a}}'", "!dimension"),
			typed("bytea[]", "Array of Bytes", `ARRAY['', '\x01']::bytea[]`, "[x|x01]"),
			typed("timestamptz(3)[]", "Array of Timestamp(3)", "'{epoch}'", "[0Z]"),
			typed("price[]", "Array of Numeric(5,2)", "'{1}'", "[1.00]", "'{NaN}'", "!NaN"),
			typed("mood[]", "Array of Text", "'{ok}'", "[ok]"),
			typed("box[]", "Array of Text", "'{(1,1),(0,0);(2,2),(0,0)}'", "[(1,1),(0,0)|(2,2),(0,0)]"),
			typed("int[][]", "Text", "'{{1},{2}}'", "{{1},{2}}"),
		)
		complexTypes := dialect.Settings{ComplexTypes: true, HstoreAsJSON: true}
		s.checkTypes(complexTypes,
			typed("json", "Text"), typed("bool[]", "Array of Boolean", "'{t,f}'", "[1|0]"), typed("interval[]", "Omitted"),
		)
		equal(t, "schema name", s.connect(complexTypes).query("SELECT c0 FROM t").columns[0].SchemaName, "io.confluent.connect.jdbc.data.Json")
	})
}

func TestPostgreSQLsHstore(t *testing.T) {
	on(t, []string{postgreSQL}, func(_ *testing.T, s subject) {
		s.needs("", "10", "extensions in this build")
		s.run("CREATE EXTENSION hstore")
		s.checkTypes(dialect.Settings{}, typed("hstore", "Omitted"))
		s.checkTypes(dialect.Settings{ComplexTypes: true, HstoreAsJSON: true},
			typed("hstore", "Text", `'a=>"x\"y", bb=>NULL, ccc=>"", "d,=>"=>"NULL"'`, `{"a":"x\"y","bb":null,"ccc":"","d,=>":"NULL"}`, "''", "{}"))
	})
}

func TestPostgreSQLsNegativeScale(t *testing.T) {
	on(t, []string{postgreSQL}, func(_ *testing.T, s subject) {
		s.needs("", "15", "negative scales")
		s.checkTypes(dialect.Settings{}, typed("numeric(3,-2)", "Numeric(5,0)", "12345", "12300"))
	})
}
