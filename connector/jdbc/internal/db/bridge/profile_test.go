package bridge

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/field"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
)

// These tests are for what only Oracle's, Microsoft's and IBM's own servers would show. The metadata in them is
// what those drivers are expected to give.

func unconnected(scheme string) *conn {
	v := vendorOf(scheme)
	return &conn{db: &database{vendor: v, profile: v.profile, redact: strings.Clone}, session: &jvm.Conn{}}
}

func TestEachVendorGetsItsOwnSQL(t *testing.T) {
	for scheme, want := range map[string]string{
		"sqlserver": "SELECT TOP 5 * FROM [shop].[dbo].[a]]b] WHERE [id] > ? ORDER BY [id] ASC, at most 0",
		"oracle":    `SELECT /*+ FIRST_ROWS(100) */ * FROM "shop"."dbo"."a]b" WHERE "id" > ? ORDER BY "id" ASC, at most 5`,
		"db2":       `SELECT * FROM "shop"."dbo"."a]b" WHERE "id" > CAST(? AS BIGINT) ORDER BY "id" ASC FETCH FIRST 5 ROWS ONLY, at most 0`,
		"sap":       `SELECT * FROM "shop"."dbo"."a]b" WHERE "id" > ? ORDER BY "id" ASC LIMIT 5, at most 0`,
		"other":     `SELECT * FROM "shop"."dbo"."a]b" WHERE "id" > 7 ORDER BY "id" ASC, at most 5`,
	} {
		c := unconnected(scheme)
		id := c.db.syntax.Name("id")
		from := c.db.syntax.Table(c.db.table([]string{"shop", "dbo", "a]b"}))
		s, err := c.prepare(c.db.Render(dialect.Select{From: from, Where: []string{id + " > " + dialect.Parameter(dialect.BoundInteger, "7")}, OrderBy: []string{id}, Limit: 5}))
		if got := fmt.Sprintf("%s, at most %d", s.SQL, s.MostRows); got != want || err != nil || len(s.Parameters) != strings.Count(want, "?") {
			t.Errorf("%s: got %s with %v, %v\nwant %s", scheme, got, s.Parameters, err, want)
		}
	}
}

func TestAnUnknownDriversQuotesAreUsed(t *testing.T) {
	for quote, want := range map[string]string{"`": "SELECT `a`, `b\"``c` FROM t WHERE x = '\"a\"'", " ": `SELECT a, "b""` + "`" + `c" FROM t WHERE x = '"a"'`} {
		c := unconnected("other")
		c.session.Quote = quote
		if s, err := c.prepare(`SELECT "a", "b""` + "`" + `c" FROM t WHERE x = '"a"'`); s.SQL != want || err != nil {
			t.Errorf("got %s, %v; want %s", s.SQL, err, want)
		}
	}
}

func TestVendorsTypesAreJavas(t *testing.T) {
	number := func(precision, scale int) jvm.Column {
		return jvm.Column{Type: typeNumeric, TypeName: "NUMBER", Precision: precision, Scale: scale}
	}
	for _, c := range []struct {
		scheme, mapping string
		column          jvm.Column
		want, complete  string
	}{
		{"oracle", "none", number(0, -127), "bytes Decimal 127", "string"},
		{"oracle", "best_fit_eager_double", number(0, -127), "bytes Decimal 127", "string"},
		{"oracle", "best_fit", number(126, -127), "bytes Decimal 127", "string"},
		{"oracle", "best_fit", number(9, -84), "int32", "int32"},
		{"oracle", "precision_only", number(9, -2), "bytes Decimal -2", "bytes Decimal -2"},
		{"oracle", "best_fit", number(10, 2), "float64", "float64"},
		{"oracle", "none", jvm.Column{Type: typeTimestamp, TypeName: "DATE", Precision: 7}, "int64 Timestamp", "int64 Timestamp"},
		{"oracle", "none", jvm.Column{Type: typeOracleZoned, Scale: 6}, "", "int64 MicroTimestamp"},
		{"oracle", "none", jvm.Column{Type: typeOracleDouble}, "", "float64"},
		{"sqlserver", "none", jvm.Column{Type: typeDateTimeOffset, Scale: 7}, "int64 Timestamp", "int64 MicroTimestamp"},
		{"sqlserver", "none", jvm.Column{Type: typeBit, Precision: 1}, "int8", "int8"},
		{"sqlserver", "none", jvm.Column{Type: typeTinyInt, Unsigned: true}, "int16", "int16"},
		{"sqlserver", "best_fit", jvm.Column{Type: typeDecimal, TypeName: "money", Precision: 19, Scale: 4}, "bytes Decimal 4", "bytes Decimal 4"},
		{"sqlserver", "none", jvm.Column{Type: -156, TypeName: "sql_variant"}, "", "string"},
		{"other", "none", jvm.Column{Type: typeDateTimeOffset, Scale: 7}, "", "int64 MicroTimestamp"},
		{"other", "none", jvm.Column{Type: typeJavaObject}, "", "string"},
		{"derby", "none", jvm.Column{Type: typeJavaObject}, "", ""},
	} {
		for complete, want := range map[bool]string{false: c.want, true: c.complete} {
			column := vendorOf(c.scheme).profile.planColumn(c.column, complete).Column
			record, err := field.Plan("t", []dialect.Column{column}, field.Options{NumericMapping: c.mapping, Complete: complete}, (*zone.Zone)(nil))
			if got := show(record.Schema.Fields); got != want || err != nil {
				t.Errorf("%s %+v under %s, complete=%t: got %q, %v; want %q", c.scheme, c.column, c.mapping, complete, got, err, want)
			}
		}
	}
}

func show(fields []connector.Field) string {
	if len(fields) == 0 {
		return ""
	}
	s := fields[0].Schema
	text := strings.ToLower(s.Type.String()) + " " + s.Name[strings.LastIndex(s.Name, ".")+1:]
	if s.Name == connector.DecimalName {
		text += " " + s.Parameters[0].Value
	}
	return strings.TrimSpace(text)
}

func TestCursorsAreBoundInTheirColumnsType(t *testing.T) {
	const at = 1_700_000_000_123_456
	for _, c := range []struct {
		scheme  string
		version int
		column  jvm.Column
		want    string
	}{
		{"oracle", 19, jvm.Column{Type: typeTimestamp, TypeName: "DATE"}, "c > CAST(? AS DATE) [{timestamp 2023-11-14T22:13:20}]"},
		{"oracle", 19, jvm.Column{Type: typeTimestamp, TypeName: "TIMESTAMP", Scale: 6}, "c > ? [{timestamp 2023-11-14T22:13:20.123456}]"},
		{"sqlserver", 16, jvm.Column{Type: typeTimestamp, TypeName: "datetime2", Scale: 7}, "c >= ? [{timestamp 2023-11-14T22:13:20.123457}]"},
		{"sqlserver", 16, jvm.Column{Type: typeDateTimeOffset, Scale: 3}, "c > ? [{instant 2023-11-14T22:13:20.123}]"},
		{"sqlserver", 12, jvm.Column{Type: typeTimestamp, TypeName: "datetime", Scale: 3}, "c > ? [{timestamp 2023-11-14T22:13:20.123}]"},
		{"sqlserver", 13, jvm.Column{Type: typeTimestamp, TypeName: "datetime", Scale: 3}, "1/300 s"},
		{"oracle", 19, jvm.Column{Type: typeOracleZoned, Scale: 6}, "set types=complete"},
	} {
		conn := unconnected(c.scheme)
		conn.session.MajorVersion = c.version
		axis, err := conn.Axis(t.Context(), "t", []dialect.Column{conn.db.planColumn(c.column, false).Column}, []string{"c"})
		got := fmt.Sprint(err)
		if err == nil {
			s, _ := conn.prepare("SELECT 1 FROM t WHERE " + axis.Compare(dialect.Greater, at))
			got = fmt.Sprint(s.SQL, " ", s.Parameters)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %d %+v: got %s, want %s", c.scheme, c.version, c.column, got, c.want)
		}
	}
}

func TestVendorsErrorsAreToldApart(t *testing.T) {
	passing, mistake := errors.New("passing"), errors.New("mistake")
	for _, c := range []struct {
		scheme, state string
		code          int
		want          error
	}{
		{"sqlserver", "S0002", 208, dialect.ErrNoTable}, {"sqlserver", "S0001", 207, dialect.ErrNoColumn}, {"sqlserver", "S0005", 229, dialect.ErrDenied},
		{"sqlserver", "S0001", 102, mistake}, {"sqlserver", "40001", 1205, passing}, {"sqlserver", "S0002", 1105, passing}, {"sqlserver", "08S01", 0, passing},
		{"oracle", "42000", 942, dialect.ErrNoTable}, {"oracle", "42000", 933, mistake}, {"oracle", "72000", 1555, passing},
		{"db2", "42704", -204, dialect.ErrNoTable}, {"db2", "42501", -551, dialect.ErrDenied}, {"db2", "57014", -952, passing},
		{"other", "", 0, passing},
	} {
		err := unconnected(c.scheme).db.explain(t.Context(), &jvm.Fault{State: c.state, Code: c.code})
		got := mistake
		for _, kind := range []error{dialect.ErrNoTable, dialect.ErrNoColumn, dialect.ErrDenied} {
			if errors.Is(err, kind) {
				got = kind
			}
		}
		if connector.IsRetriable(err) {
			got = passing
		}
		if !errors.Is(got, c.want) {
			t.Errorf("%s %s %d: got %v, want %v", c.scheme, c.state, c.code, got, c.want)
		}
	}
}

func TestOnlyAKeyThatIsEnforcedOnEveryRowCounts(t *testing.T) {
	var columns []tableColumn
	for _, name := range []string{"id", "a", "b"} {
		columns = append(columns, tableColumn{Declared: dialect.Declared{Name: name}, notNull: true})
	}
	var listed [][]string
	for _, row := range []string{"0,filtered,3,1,a,(a>0)", "0,filtered,2,0,b,", "1,covering,2,0,b,", "1,covering,3,2,id,", "1,covering,3,1,a,"} {
		f := strings.Split(row, ",")
		listed = append(listed, []string{repeatsAt: f[0], indexAt: f[1], indexTypeAt: f[2], ordinalAt: f[3], indexedAt: f[4], filterAt: f[5]})
	}
	shape := shapeOf(columns, []string{"id"}, generic().indexesOf(listed))
	if got := fmt.Sprint(shape.PrimaryKey, shape.OtherKeys, shape.Indexes); got != "[] [] [[a id]]" {
		t.Errorf("the key, the other keys and the indexes are %s", got)
	}
}

func TestAnUnknownDriversZonedTypesAreInstants(t *testing.T) {
	for name, want := range map[string]bool{"timestamptz": true, "TimestampTz": true, "TIMESTAMP_LTZ": true, "timestamp(3) with time zone": true,
		"TIMESTAMP_NTZ": false, "timestamp without time zone": false} {
		if got := generic().planColumn(jvm.Column{Type: typeTimestamp, TypeName: name}, false); got.zoned != want || (got.Bound == dialect.BoundInstant) != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAnUnknownDatabaseGetsNoBoundThatItsTypeMayNotHold(t *testing.T) {
	c := unconnected("other")
	axis, err := c.Axis(t.Context(), "t", []dialect.Column{c.db.planColumn(jvm.Column{Type: typeTimestamp}, false).Column}, []string{"c"})
	if err != nil {
		t.Fatal(err)
	}
	got := []string{axis.Compare(dialect.Greater, jdbcoffset.BeforeYearOne), axis.Compare(dialect.AtMost, jdbcoffset.AfterYear9999), axis.Compare(dialect.AtMost, jdbcoffset.BeforeYearOne)}
	if want := "[c IS NOT NULL c IS NOT NULL 1 = 0]"; fmt.Sprint(got) != want {
		t.Errorf("got %q", got)
	}
}
