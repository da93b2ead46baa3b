package conformance

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/sqlite"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	mySQL      = "mysql"
	mariaDB    = "mariadb"
	postgreSQL = "postgresql"
	sqLite     = "sqlite"
)

var pooled = flag.Bool("pooled", false, "reach the shared PostgreSQL through PgBouncer")

// subject is a database under test.
type subject struct {
	*testrig.Database
	t    *testing.T
	kind string
	// publicAPI has MySQL's rows read as with an untested version of its driver.
	publicAPI bool
	// behind is set under -pooled, to the database as it is reached without PgBouncer.
	behind *testrig.Database
}

// direct is for a test of what PgBouncer keeps from the server: a session's options, or how it ends.
func (s subject) direct() subject {
	if s.behind != nil {
		s.Database = s.behind
	}
	return s
}

func newSubject(t *testing.T, kind string) subject {
	t.Helper()
	switch kind {
	case mySQL:
		return subject{Database: testrig.MySQL(t), t: t, kind: kind}
	case mariaDB:
		return subject{Database: testrig.MariaDB(t), t: t, kind: kind}
	case postgreSQL:
		s := subject{Database: testrig.Postgres(t), t: t, kind: kind}
		if *pooled {
			s.Database, s.behind = s.StartPooler(t, s.Address()), s.Database
		}
		return s
	}
	return subject{Database: testrig.SQLite(t), t: t, kind: kind}
}

// on runs a test on a fresh database of each kind, and on both ways of reading MySQL's rows.
func on(t *testing.T, kinds []string, test func(*testing.T, subject)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newSubject(t, kind))
		})
		if slices.Contains(mySQLish(), kind) {
			t.Run(kind+" by the public API", func(t *testing.T) {
				t.Parallel()
				s := newSubject(t, kind)
				s.publicAPI = true
				test(t, s)
			})
		}
	}
}

func all() []string      { return []string{mySQL, mariaDB, postgreSQL, sqLite} }
func servers() []string  { return []string{mySQL, mariaDB, postgreSQL} }
func mySQLish() []string { return []string{mySQL, mariaDB} }

func driver(kind string) dialect.Driver {
	switch kind {
	case postgreSQL:
		return postgres.Driver()
	case sqLite:
		return sqlite.Driver()
	}
	return mysql.Driver()
}

// isBefore reports whether the server is older than a version of MySQL or of PostgreSQL.
func (s subject) isBefore(my, pg testrig.Version) bool {
	return s.kind == mySQL && testrig.MySQLVersion().Before(my) || s.kind == postgreSQL && testrig.PostgresVersion().Before(pg)
}

// needs skips a test on a server that is too old for what the test sets up.
func (s subject) needs(my, pg testrig.Version, what string) {
	if s.isBefore(my, pg) {
		s.t.Skipf("this server lacks %s", what)
	}
}

// pick chooses by the kind of database: MySQL and MariaDB, PostgreSQL, SQLite.
func (s subject) pick(my, pg, lite string) string {
	return map[string]string{mySQL: my, mariaDB: my, postgreSQL: pg, sqLite: lite}[s.kind]
}

func (s subject) run(script string) {
	s.t.Helper()
	s.Exec(s.t, script)
}

func (s subject) table(name string) dialect.Table {
	if s.kind == postgreSQL {
		return dialect.Table{Catalog: s.Name, Namespace: "public", Name: name}
	}
	return dialect.Table{Namespace: s.pick(s.Name, "", ""), Name: name}
}

// open fills in the account, and takes settings.URL for the URL's properties unless it is a whole URL.
func (s subject) open(settings dialect.Settings) dialect.Database {
	s.t.Helper()
	if !strings.HasPrefix(settings.URL, "jdbc:") {
		settings.URL = s.URL() + "?" + settings.URL
	}
	properties := map[string]string{"user": s.User, "password": s.Password}
	maps.Copy(properties, settings.Properties)
	settings.Properties = properties
	db, problems := driver(s.kind).Open(settings)
	if err := problems.Err(); err != nil {
		s.t.Fatal(err)
	}
	if slices.Contains(mySQLish(), s.kind) {
		mysql.ReadPackets(db, !s.publicAPI)
	}
	return db
}

// client is a connection on which any error fails the test.
type client struct {
	dialect.Conn
	t  *testing.T
	db dialect.Database
}

func (s subject) connect(settings dialect.Settings) client {
	s.t.Helper()
	return connect(s.t, s.open(settings))
}

func connect(t *testing.T, db dialect.Database) client {
	t.Helper()
	conn, err := db.Connect(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, conn.Close()) })
	return client{conn, t, db}
}

func (s subject) connectError(settings dialect.Settings) error {
	s.t.Helper()
	conn, err := s.open(settings).Connect(s.t.Context())
	if err == nil {
		check(s.t, conn.Close())
	}
	return err
}

type result struct {
	columns []dialect.Column
	rows    [][]dialect.Cell
}

func read(ctx context.Context, query func(context.Context, string) (dialect.Rows, error), sql string) (result, error) {
	rows, err := query(ctx, sql)
	if err != nil {
		return result{}, err
	}
	defer rows.Close()
	r := result{columns: rows.Columns()}
	for {
		cells, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return r, err
		}
		r.rows = append(r.rows, clone(cells))
	}
}

func clone(cells []dialect.Cell) []dialect.Cell {
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i].B, cells[i].Items = slices.Clone(cells[i].B), clone(cells[i].Items)
	}
	return cells
}

func (c client) query(sql string) result {
	c.t.Helper()
	r, err := read(c.t.Context(), c.Query, sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return r
}

// values returns a query's first column as show writes it.
func (c client) values(sql string) []string {
	c.t.Helper()
	r := c.query(sql)
	var values []string
	for _, row := range r.rows {
		values = append(values, show(r.columns[0], row[0]))
	}
	return values
}

func (c client) activity() dialect.Activity {
	c.t.Helper()
	a, err := c.Activity(c.t.Context())
	check(c.t, err)
	return a
}

// describe writes a column's kind as in "Decimal(10,2)" or "Array of Text".
func describe(c dialect.Column) string {
	names := strings.Fields("Omitted Boolean Int8 Int16 Int32 Int64 Float32 Float64 Decimal Numeric Text Bytes Date Time Timestamp Array")
	switch c.Kind {
	case dialect.Array:
		c.Kind = c.Item
		return "Array of " + describe(c)
	case dialect.Decimal, dialect.Numeric:
		return fmt.Sprintf("%s(%d,%d)", names[c.Kind], c.Precision, c.Scale)
	case dialect.Time, dialect.Timestamp:
		return fmt.Sprintf("%s(%d)", names[c.Kind], c.Scale)
	}
	return names[c.Kind]
}

// show writes a cell. An instant ends in Z, nanoseconds follow a "+", and an invalid cell starts with "!".
func show(c dialect.Column, cell dialect.Cell) string {
	if nanos := cell.Nanos; nanos != 0 {
		cell.Nanos = 0
		return fmt.Sprint(show(c, cell), "+", nanos)
	}
	switch cell.State {
	case dialect.Null:
		return "null"
	case dialect.Invalid:
		return "!" + string(cell.B)
	case dialect.Instant:
		return fmt.Sprint(cell.N, "Z")
	}
	switch c.Kind {
	case dialect.Omitted, dialect.Decimal, dialect.Numeric, dialect.Text:
		return string(cell.B)
	case dialect.Bytes:
		return fmt.Sprintf("x%X", cell.B)
	case dialect.Float32, dialect.Float64:
		return strconv.FormatFloat(math.Float64frombits(uint64(cell.N)), 'g', -1, 64)
	case dialect.Array:
		items := make([]string, len(cell.Items))
		for i, item := range cell.Items {
			items[i] = show(dialect.Column{Kind: c.Item}, item)
		}
		return "[" + strings.Join(items, "|") + "]"
	}
	return fmt.Sprint(cell.N)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const permanent, retriable = false, true

func wantError(t *testing.T, err error, passing bool, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error; want one with %q", parts)
		return
	}
	if connector.IsRetriable(err) != passing {
		t.Errorf("%q: retriable = %t, want %t", err, !passing, passing)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
