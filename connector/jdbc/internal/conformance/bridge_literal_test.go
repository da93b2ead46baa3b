package conformance

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// each returns what spell makes of some values.
func each(spell func(string) string, values ...string) []string {
	spelt := make([]string, len(values))
	for i, value := range values {
		spelt[i] = spell(value)
	}
	return spelt
}

// numbered puts an id, from 0 on, before the values of each row.
func numbered(rows []string) []string {
	withIDs := make([]string, len(rows))
	for i, row := range rows {
		withIDs[i] = fmt.Sprint(i, ", ", row)
	}
	return withIDs
}

func literalsAgreeWithOrderBy(t *testing.T, f foreign) {
	c := f.connect(dialect.Settings{Complete: true})
	tables := 0
	agree := func(declared string, values ...string) {
		t.Helper()
		tables++
		table := f.create(fmt.Sprint("t", tables), "ID INT NOT NULL, V "+declared, numbered(values)...)
		f.index("", table, "V")
		c.checkPaging(table, declared, values)
	}
	texts := each(f.text, "a", "A", "a ", "é", "B", "it's", "10", "9", "?", `\'`, "%41{}")
	varying := append(each(f.text, "😀", "\uFF21", "a\n", "ninechars"), texts...)
	if !f.is(oracle, h2AsOracle) { // It would be null.
		varying = append(varying, "''")
	}
	if !f.is(firebird, sqlServer, h2AsSQLServer) { // Their texts have no literal.
		agree("CHAR(9)", texts...)
		agree(f.Types.Text(9), varying...)
	}
	agree(f.Types.Bytes(4), each(f.hex, "00", "FF", "0000", "275C", "7F", "80")...)
	agree("DECIMAL(18,4)", "99999999999999.9998", "99999999999999.9999", "-0.5", "0")
	agree("SMALLINT", "-32768", "32767", "0")
	bigInt := f.Types.BigInt
	if f.is(oracle) {
		bigInt = "NUMBER(19)"
	}
	agree(bigInt, minInt64, maxInt64, "9223372036854775806", "0")
	days := []string{"0001-01-01", "1582-10-04", "1582-10-15", "1969-12-31", "9999-12-31"}
	if !f.lacksTheTenDays() {
		days = append(days, "1582-10-10")
	}
	agree("DATE", each(f.date, days...)...)
	last := f.parse("9999-12-31 23:59:59.999999999")
	midnights := each(func(day string) string { return f.timestamp(day + " 00:00:00") }, days...)
	agree(f.Types.Timestamp, append(midnights, f.Timestamp(last), f.Timestamp(last.Add(-f.tick())), f.timestamp("1969-12-31 23:59:59.999999999"))...)
	if declared, has := f.zonedType(); has {
		agree(declared, f.zoned("2020-01-01 12:00:00", "+05:30"), f.zoned("2020-01-01 06:30:00.000001", "+00:00"), f.zoned("2020-01-01 01:00:00", "-08:00"))
	}
	switch {
	case f.is(h2):
		if !f.is(h2AsSQLServer) {
			agree("VARCHAR_IGNORECASE(9)", varying...)
		}
		agree("UUID", "'ffffffff-0000-1000-8000-000000000000'", "'00000000-ffff-1000-8000-ffffffffffff'", "'7fffffff-e89b-12d3-a456-426614174000'")
	case f.is(sqlServer):
		agree("NVARCHAR(9) COLLATE SQL_Latin1_General_CP1_CI_AS", "'a-c'", "'ab'", "'AB'", "'a''b'")
	}
}

func valuesThatSortOtherwiseHaveNoLiteral(t *testing.T, f foreign) {
	columns, values := "N INT, D "+f.Types.Double+", B "+f.Types.Blob, "NULL, 0.1, ?"
	if f.is(sqlServer) { // A DATETIME counts in 1/300 s. Its longest bytes compare as any others.
		columns, values = "N INT, D DATETIME, B IMAGE", "NULL, '2020-01-01T00:00:00.003', ?"
	}
	// Firebird sorts by case under a collation that compares without it, and its indexes put "a\n" on the other side of "a".
	// SQL Server would compare a VARCHAR with a parameter by the rules of Unicode.
	if f.is(firebird, sqlServer, h2AsSQLServer) {
		columns, values = columns+", C CHAR(9), V VARCHAR(9)", values+", 'a', 'a'"
	}
	table := f.create("t", columns)
	f.run("INSERT INTO "+table+" VALUES ("+values+")", []byte{1})
	c := f.connect(dialect.Settings{Complete: true})
	r := c.query("SELECT * FROM " + table)
	for i, column := range r.columns {
		if literal, ok := c.db.Literal(column, r.rows[0][i]); ok {
			t.Errorf("%s has the literal %s", column.TypeName, literal)
		}
	}
}
