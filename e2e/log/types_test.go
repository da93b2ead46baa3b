package log

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// typed is a column type, and some of its values as SQL.
type typed struct {
	declared string
	values   []string
}

func of(declared string, values ...string) typed { return typed{declared, values} }

func (e engine) keyTypes() []typed {
	if e.isPostgres() {
		return []typed{
			of("int2", "-32768", "0"), of("int4", "2147483647"), of("int8", "-9223372036854775807"), of("oid", "4294967295"), of("bool", "true", "false"),
			of("numeric(20,4)", "-0.0001", "1234567890123456.5"), of("numeric", "1.50", "1e30"),
			of("text", `E'a\\\\b''c'`, "''", "'😀'"), of("varchar(9)", "'a '"), of("char(5)", "'ab'"), of("name", "'n'"), of("citext", "'Ab'"), of("mood", "'glad'"), of("code", "'x'"),
			of("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"), of("bytea", `'\x00ff5c00'`, "''"),
			of("date", "'0001-01-01'", "'2026-02-28'"), of("timestamp", "'2026-01-02 03:04:05.000006'", "'1969-12-31 23:59:59'"), of("timestamptz", "'2026-01-02 03:04:05.6+05:30'"),
		}
	}
	types := []typed{
		of("TINYINT", "-128"), of("TINYINT UNSIGNED", "255"), of("SMALLINT", "-32768"), of("MEDIUMINT", "-8388608", "-1"), of("MEDIUMINT UNSIGNED", "16777215"),
		of("INT", "-2147483648"), of("INT(5) ZEROFILL", "42", "4294967295"), of("BIGINT", "-9223372036854775808"), of("BIGINT UNSIGNED", "18446744073709551615"),
		of("DECIMAL(65,30)", "-0."+strings.Repeat("0", 29)+"1", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "1000000000.5", "0"), of("DECIMAL(9,0)", "-100"), of("DECIMAL(3,3)", "0.01"),
		of("CHAR(5)", "'ab '", "''"), of("CHAR(255)", "'😀'"), of("VARCHAR(9)", `'a\\b''c'`, "'x '"), of("VARCHAR(300)", "REPEAT('é', 300)"),
		of("VARCHAR(9) CHARACTER SET latin1", "_latin1 X'E980819D'"), of("CHAR(9) CHARACTER SET utf16", "'é😀'"), of("VARCHAR(9) CHARACTER SET ucs2", "'é'"),
		of("VARCHAR(9) CHARACTER SET utf16le", "'é😀'"), of("CHAR(9) CHARACTER SET utf32", "'é😀'"), of("VARCHAR(9) CHARACTER SET ascii", "'a'"),
		of("BINARY(4)", "X'0100'", "X'00'", "X'2020'"), of("VARBINARY(9)", "X'00FF00'", "X''"),
		of("DATE", "'1000-01-01'", "'9999-12-31'"), of("DATETIME", "'2026-12-31 23:59:59'"), of("DATETIME(1)", "'2026-01-02 03:04:05.6'"),
		of("DATETIME(3)", "'2026-01-02 03:04:05.678'"), of("DATETIME(6)", "'1969-01-02 03:04:05.000001'"),
	}
	if e.name == mariaDB.name {
		types = append(types, of("UUID", "'123e4567-e89b-12d3-a456-426655440000'", "'018f4567-e89b-72d3-a456-426655440001'"))
	}
	return types
}

// otherTypes are those that no key can have.
func (e engine) otherTypes() []typed {
	if e.isPostgres() {
		return []typed{
			of("float4", "0.1"), of("float8", "'NaN'"), of("money", "12.34"), of("time", "'12:00:00.5'"), of("timetz", "'12:00+02'"), of("interval", "'1 day 2 hours'"),
			of("json", `'{"a":  "<"}'`), of("jsonb", `'{"a":"<"}'`), of("xml", "'<a/>'"), of("bit(9)", "B'101010101'"), of("varbit", "B'1'"), of("inet", "'::1'"),
			of("int[]", "'{1,NULL}'"), of("point", "'(1,2)'"), of("tsrange", "'[2020-01-01,)'"), of("text", "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 999) i)"),
		}
	}
	types := []typed{
		of("FLOAT", "0.1"), of("DOUBLE", "5e-324"), of("BIT(1)", "1"), of("BIT(13)", "4097"), of("BIT(64)", "1"), of("YEAR", "2155"), of("TIME", "'-838:59:59'"), of("TIME(5)", "'01:02:03.5'"),
		of("TIMESTAMP NULL", "'2026-01-02 03:04:05'"), of("TIMESTAMP(4) NULL", "'2026-01-02 03:04:05.5'"), of("ENUM('a','b')", "'b'"), of("SET('a','b','c','d','e','f','g','h','i')", "'i,a'"),
		of("JSON", `'{"a":  "<"}'`), of("TINYBLOB", "X'00'"), of("BLOB", "X'01'"), of("MEDIUMTEXT", "REPEAT('é', 200000)"), of("LONGBLOB", "X''"), of("GEOMETRY", "POINT(1, 2)"),
		of("VARCHAR(9) CHARACTER SET cp1251", "'я'"),
	}
	if e.name == mariaDB.name {
		types = append(types, of("INET6", "'::1'"), of("TEXT COMPRESSED", "REPEAT('a', 500)"), of("VARCHAR(600) COMPRESSED", "REPEAT('a', 500)"), of("VARCHAR(255) COMPRESSED CHARACTER SET latin1", "'a'"))
	}
	return types
}

const postgresTypes = "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN code AS varchar(3)"

// asAvro makes it a mirror that sweeps only to pay debts.
func asAvro() []string {
	return []string{"mode", "auto", "timestamp.column.name", "", "topic.template", "{table}", "table.whitelist", "", "reconcile.interval.ms", "86400000",
		"key.converter", "", "value.converter", "", "key.converter.schemas.enable", "", "value.converter.schemas.enable", ""}
}

func TestEveryTypeHasTheSameBytesByLogAsByPolling(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		if e.isPostgres() {
			s.exec(postgresTypes)
		}
		var columns, values []string
		for i, c := range append(e.keyTypes(), e.otherTypes()...) {
			columns, values = append(columns, fmt.Sprintf("c%d %s", i, c.declared)), append(values, c.values[0])
		}
		// The key comes last, so the log must be read past every other type.
		s.exec("DROP TABLE t; CREATE TABLE t (%s, id INTEGER PRIMARY KEY)", strings.Join(columns, ", "))
		s.exec("%s", e.pick("CREATE INDEX hidden ON t ((c0 + 1))", "CREATE UNIQUE INDEX hidden ON t (c1) USING HASH", "CREATE INDEX hidden ON t ((c0 + 1))"))
		s.follow(asAvro()...)
		s.exec("INSERT INTO t VALUES (%s, 1)", strings.Join(values, ", "))
		s.exec("INSERT INTO t (id) VALUES (2)")
		byLog := s.topic("t").Await(t, 2)

		s.Create(t, "polled", s.connector.With("name", "polled", "capture", "", "capture.slot", "", "topic.template", "polled-{table}"))
		byPoll := s.topic("polled-t").Await(t, 2)
		for i, r := range byLog {
			equal(t, "the jobs", jobOf(r)+" "+jobOf(byPoll[i]), "log sweep")
			equal(t, "the key and the value, with their schemas' ids", [][]byte{r.Key, r.Value}, [][]byte{byPoll[i].Key, byPoll[i].Value})
		}
	})
}

func TestEveryTypeOfKeyIsFound(t *testing.T) {
	on(t, three, func(t *testing.T, e engine) {
		s := e.open(t)
		s.exec("DROP TABLE t")
		if e.isPostgres() {
			s.exec(postgresTypes)
		}
		types := e.keyTypes()
		for i, c := range types {
			// The key's order is not the table's.
			s.exec("CREATE TABLE k%d (part INTEGER, n INTEGER, id %s, PRIMARY KEY (id, part))", i, c.declared)
		}
		s.put(asAvro()...)
		testrig.Eventually(t, "all tables", func() bool { return len(s.Progress(t, "c").Tables) == len(types) })
		s.await("their first sweeps", func(p progress.Table) bool { return p.Log != nil && p.Log.Position != "" && len(p.Log.Debts) == 0 })
		for step, change := range []string{"", "UPDATE k%d SET n = 1", "DELETE FROM k%d"} {
			for i, c := range types {
				if step == 0 {
					s.exec("INSERT INTO k%d VALUES (7, 0, %s)", i, strings.Join(c.values, "), (7, 0, "))
				} else {
					s.exec(change, i)
				}
			}
			for i, c := range types {
				t.Log(c.declared)
				s.topic(fmt.Sprint("k", i)).Await(t, (step+1)*len(c.values))
			}
		}
		for i, c := range types {
			topic := s.topic(fmt.Sprint("k", i))
			equal(t, "the rows left of "+c.declared, len(topic.Latest(t)), 0)
			for _, r := range topic.Records(t) {
				equal(t, "the job for "+c.declared, jobOf(r), "log")
			}
		}
	})
}
