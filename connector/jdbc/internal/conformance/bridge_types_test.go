package conformance

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// widened is a case whose kind and cells differ under types=complete.
type widened struct {
	java, complete typeCase
}

// orComplete takes the kind and the cells, as show writes them, that types=complete gives to the same values.
func (tc typeCase) orComplete(kind string, cells ...string) widened {
	pairs := slices.Clone(tc.pairs)
	for i, cell := range cells {
		pairs[2*i+1] = cell
	}
	return widened{tc, typed(tc.declared, kind, pairs...)}
}

func typesHoldAtTheirEdges(_ *testing.T, f foreign) {
	java := slices.Concat(f.numberCases(), f.textCases(), f.timeCases())
	complete := slices.Clone(java)
	for _, w := range f.widenedCases() {
		java, complete = append(java, w.java), append(complete, w.complete)
	}
	columns := "ID INT NOT NULL"
	for i, tc := range java {
		columns += fmt.Sprintf(", C%d %s", i, tc.declared)
	}
	table := f.create("t", columns, rowsOf(java)...)
	f.connect(dialect.Settings{}).checkCells(table, java)
	f.connect(dialect.Settings{Complete: true}).checkCells(table, complete)
}

func (f foreign) numberCases() []typeCase {
	decimals := same("-99999999999999.9999", "99999999999999.9999", "0.0001")
	if f.is(oracle) { // Every exact number is a NUMBER, whose text has no trailing zeros.
		return []typeCase{
			typed("NUMBER(19)", "Numeric(19,0)", same(minInt64, maxInt64)...),
			typed("NUMBER(18,4)", "Numeric(18,4)", decimals...),
			typed("NUMBER(5,-2)", "Numeric(5,-2)", "12345", "12300"),
		}
	}
	cases := []typeCase{
		typed("SMALLINT", "Int16", same("-32768", "32767")...),
		typed("INTEGER", "Int32", same("-2147483648", "2147483647")...),
		typed("BIGINT", "Int64", same(minInt64, maxInt64, "0")...),
		typed("DECIMAL(18,4)", "Decimal(18,4)", decimals...),
		typed("DOUBLE PRECISION", "Float64", "1E-1", "0.1", "-1.5E300", "-1.5e+300", "0", "0"),
	}
	numeric := "Numeric(9,2)"
	if f.is(derby, db2) { // Their drivers report it as DECIMAL, so numeric.mapping never applies.
		numeric = "Decimal(9,2)"
	}
	cases = append(cases, typed("NUMERIC(9,2)", numeric, same("-1.25")...))
	if !f.is(firebird) { // Its precision ends at 18.
		cases = append(cases, typed("DECIMAL(31,10)", "Decimal(31,10)", same("-999999999999999999999.9999999999", "0.0000000001")...))
	}
	switch {
	case f.is(firebird): // Its driver gives four bytes the JDBC type FLOAT, which is a double.
		cases = append(cases, typed("FLOAT", "Float64", "0.5", "0.5"))
	case f.is(hsqlDB): // Its REAL is a double.
		cases = append(cases, typed("REAL", "Float64", "0.1", "0.1"))
	default:
		cases = append(cases, typed("REAL", "Float32", "0.1", "0.10000000149011612"))
	}
	switch {
	case f.is(sqlServer):
		cases = append(cases, typed("BIT", "Int8", same("0", "1")...), typed("TINYINT", "Int16", same("0", "255")...),
			typed("MONEY", "Decimal(19,4)", same("-922337203685477.5808")...))
	case f.is(h2, hsqlDB):
		cases = append(cases, typed("TINYINT", "Int8", same("-128", "127")...))
	}
	if f.is(firebird, derby, h2, hsqlDB) {
		cases = append(cases, typed("BOOLEAN", "Boolean", "TRUE", "1", "FALSE", "0"))
	}
	return cases
}

func (f foreign) textCases() []typeCase {
	empty, noBytes := "", "x"
	if f.is(oracle, h2AsOracle) { // What is empty is null.
		empty = "null"
	}
	if f.is(oracle) {
		noBytes = "null"
	}
	cases := []typeCase{
		typed(f.Types.Text(20), "Text", f.text("é😀 '\\"), "é😀 '\\", f.text("a\n "), "a\n ", f.text(""), empty),
		typed("CHAR(3)", "Text", "'a'", "a  "),
		typed(f.Types.Bytes(4), "Bytes", f.hex("00FF2700"), "x00FF2700", f.hex(""), noBytes),
	}
	switch {
	case f.is(derby):
		cases = append(cases, typed("LONG VARCHAR", "Text", "'😀'", "😀"), typed("LONG VARCHAR FOR BIT DATA", "Bytes", "X'00'", "x00"))
	case f.is(oracle):
		cases = append(cases, typed("NVARCHAR2(9)", "Text", `UNISTR('\D83D\DE00')`, "😀"), typed("NCLOB", "Text", "'a'", "a"))
	case f.is(sqlServer):
		const uuid = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
		cases = append(cases, typed("UNIQUEIDENTIFIER", "Text", "'"+uuid+"'", uuid), typed("XML", "Text", "'<a/>'", "<a/>"))
	}
	return cases
}

func (f foreign) timeCases() []typeCase {
	days := []string{"0001-01-01", "1582-10-04", "1582-10-10", "1969-12-31", "2024-02-29", "9999-12-31"}
	if f.lacksTheTenDays() {
		days = slices.Delete(days, 2, 3)
	}
	dates := typed("DATE", "Date")
	dayLength := int64(1)
	if f.is(oracle, h2AsOracle) { // A DATE has a time of day.
		dates.kind, dayLength = "Timestamp(0)", civil.Day
	}
	stamps := typed(f.Types.Timestamp, fmt.Sprintf("Timestamp(%d)", f.Types.TimestampDigits))
	for _, day := range days {
		midnight := f.parse(day + " 00:00:00")
		dates.pairs = append(dates.pairs, f.date(day), fmt.Sprint(midnight.UnixMicro()/civil.Day*dayLength))
		for _, at := range []time.Time{midnight, midnight.Add(24*time.Hour - f.tick())} {
			cell := dialect.Cell{N: at.UnixMicro(), Nanos: uint16(at.Nanosecond() % 1000)}
			stamps.pairs = append(stamps.pairs, f.Timestamp(at), show(dialect.Column{Kind: dialect.Timestamp}, cell))
		}
	}
	cases := []typeCase{dates, stamps}
	switch {
	case f.is(firebird):
		cases = append(cases, typed("TIME", "Time(4)", "'00:00:00'", "0", "'23:59:59.9999'", "86399999900"))
	case f.is(derby, db2):
		cases = append(cases, typed("TIME", "Time(0)", "'00:00:00'", "0", "'23:59:59'", "86399000000"))
	case f.is(h2, hsqlDB, sqlServer):
		cases = append(cases, typed("TIME(6)", "Time(6)", "'00:00:00'", "0", "'23:59:59.999999'", "86399999999"))
	}
	if f.is(sqlServer) {
		cases = append(cases, typed("DATETIMEOFFSET(6)", "Timestamp(6)", f.zoned("1970-01-01 05:30:00.000001", "+05:30"), "1Z"),
			typed("DATETIME", "Timestamp(3)", "'1970-01-01T00:00:00.003'", "3000"))
	}
	return cases
}

// lacksTheTenDays reports whether the server's calendar goes from 4 to 15 October 1582.
func (f foreign) lacksTheTenDays() bool { return f.is(derby, hsqlDB, oracle) }

// widenedCases returns the types that Java leaves out or cannot hold.
func (f foreign) widenedCases() []widened {
	zonedType, _ := f.zonedType()
	instant := f.zoned("1970-01-01 05:30:00.000001", "+05:30")
	switch {
	case f.is(h2):
		return []widened{
			typed(zonedType, "Omitted", instant, "1970-01-01 05:30:00.000001+05:30").orComplete("Timestamp(6)", "1Z"),
			typed("INTERVAL DAY", "Omitted", "INTERVAL '1' DAY", "INTERVAL '1' DAY").orComplete("Text"),
			typed("JSON", "Omitted", `JSON '{"a":1}'`, `{"a":1}`).orComplete("Text"),
			typed("INTEGER ARRAY", "Omitted", "ARRAY(SELECT 1)", "null").orComplete("Text", "[1]"),
			typed("DECFLOAT(20)", "Numeric(20,0)", "1.5", "1.5").orComplete("Text"),
		}
	case f.is(hsqlDB):
		return []widened{
			typed(zonedType, "Omitted", instant, "1970-01-01 05:30:00.000001+5:30").orComplete("Timestamp(6)", "1Z"),
			typed("INTEGER ARRAY", "Omitted", "ARRAY[1]", "null").orComplete("Text", "ARRAY[1]"),
		}
	case f.is(oracle):
		return []widened{
			typed("NUMBER", "Decimal(0,127)", "1.5", "1.5").orComplete("Text"),
			typed("BINARY_DOUBLE", "Omitted", "1.5", "1.5").orComplete("Float64"),
			typed("BINARY_FLOAT", "Omitted", "1.5", "1.5").orComplete("Float32"),
		}
	}
	return nil
}

func largeObjectsAreReadWhole(t *testing.T, f foreign) {
	table := f.create("t", fmt.Sprintf("ID INT NOT NULL, C %s, B %s", f.Types.Clob, f.Types.Blob))
	// Each is several times as long as a driver's buffer and the bridge's chunk, which end within characters.
	text := strings.Repeat("aé😀", 40000)
	data := bytes.Repeat([]byte{0, 255, 39}, 100000)
	insert := "INSERT INTO " + table + " VALUES "
	f.run(insert+"(1, ?, ?)", text, data)
	if f.is(oracle) { // An empty parameter is null.
		f.run(insert + "(2, EMPTY_CLOB(), EMPTY_BLOB())")
	} else {
		f.run(insert+"(2, ?, ?)", "", []byte{})
	}
	f.run(insert + "(3, NULL, NULL)")
	f.run(insert+"(4, ?, ?)", text, data)
	empty := ""
	if f.is(h2AsOracle) { // It has no EMPTY_CLOB.
		empty = "null"
	}
	for _, complete := range []bool{false, true} {
		r := f.connect(dialect.Settings{Complete: complete}).query("SELECT C, B FROM " + table + " ORDER BY ID")
		equal(t, "kinds", describe(r.columns[0])+" "+describe(r.columns[1]), "Text Bytes")
		for _, row := range [][]dialect.Cell{r.rows[0], r.rows[3]} {
			equal(t, "the text is whole", string(row[0].B) == text, true)
			equal(t, "the bytes are whole", bytes.Equal(row[1].B, data), true)
		}
		equal(t, "empty text", show(r.columns[0], r.rows[1][0]), empty)
		equal(t, "empty bytes", show(r.columns[1], r.rows[1][1]), "x")
		equal(t, "nulls", r.rows[2], []dialect.Cell{{State: dialect.Null}, {State: dialect.Null}})
	}
}
