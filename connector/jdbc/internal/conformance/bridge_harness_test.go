package conformance

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// The schemes of URLs. The rig has no server for the last three, so those are somebody's own.
const (
	firebird, derby, h2, hsqlDB = "firebirdsql", "derby", "h2", "hsqldb"
	oracle, sqlServer, db2      = "oracle", "sqlserver", "db2"
)

// The rig's kinds that are not named after a scheme.
const (
	h2AsOracle, h2AsSQLServer, h2AsDb2 = "h2-oracle", "h2-sqlserver", "h2-db2"
	given                              = "given"
)

// shared is global because its JVM outlives the test that starts it.
var shared struct {
	sync.Mutex
	bridge *bridge.Bridge
}

func sharedBridge(t *testing.T) *bridge.Bridge {
	t.Helper()
	worker := testrig.JDBCWorker(t)
	worker["jdbc.bridge.allow"] += "," + strings.Join([]string{oracle, sqlServer, db2}, ",")
	shared.Lock()
	defer shared.Unlock()
	if shared.bridge == nil {
		shared.bridge = bridge.New(worker)
	}
	return shared.bridge
}

func restBridge() error {
	if shared.bridge != nil {
		shared.bridge.Rest()
	}
	return nil
}

// foreign is a database under test that is read through its JDBC driver.
type foreign struct {
	*testrig.JDBCDatabase
	t *testing.T
}

func (f foreign) scheme() string {
	scheme := strings.ToLower(strings.Split(f.URL, ":")[1])
	if scheme == "firebird" {
		return firebird
	}
	return scheme
}

// is reports whether the database has one of some schemes or kinds. So h2 is H2 in any mode.
func (f foreign) is(names ...string) bool {
	return slices.Contains(names, f.scheme()) || slices.Contains(names, f.Kind)
}

func (f foreign) asOwner() foreign {
	d := *f.JDBCDatabase
	d.User, d.Password = d.Owner, d.OwnerPassword
	return foreign{&d, f.t}
}

func (f foreign) driver() dialect.Driver {
	return sharedBridge(f.t).Driver(f.scheme(), f.Dialect)
}

// open fills in the URL and the account.
func (f foreign) open(settings dialect.Settings) dialect.Database {
	f.t.Helper()
	properties := map[string]string{"user": f.User, "password": f.Password}
	maps.Copy(properties, settings.Properties)
	settings.URL, settings.Properties = f.URL, properties
	db, problems := f.driver().Open(settings)
	check(f.t, problems.Err())
	return db
}

func (f foreign) connect(settings dialect.Settings) client {
	f.t.Helper()
	return connect(f.t, f.open(settings))
}

func (f foreign) connectError(settings dialect.Settings) error {
	f.t.Helper()
	conn, err := f.open(settings).Connect(f.t.Context())
	if err == nil {
		check(f.t, conn.Close())
	}
	return err
}

func (f foreign) run(statement string, args ...any) {
	f.t.Helper()
	f.Exec(f.t, statement, args...)
}

// create makes a table with some rows, each given as its SQL values, and returns its name.
func (f foreign) create(name, columns string, rows ...string) string {
	f.t.Helper()
	table := f.CreateTable(f.t, name, columns)
	for _, row := range rows {
		f.run("INSERT INTO " + table + " VALUES (" + row + ")")
	}
	return table
}

// ask returns the one value of a query that the rig runs, apart from the bridge.
func (f foreign) ask(query string, args ...any) (value string) {
	f.t.Helper()
	check(f.t, f.Admin.QueryRowContext(f.t.Context(), query, args...).Scan(&value))
	return strings.TrimSpace(value)
}

// listed returns a table or view as discovery names it.
func (c client) listed(name string) dialect.Table {
	c.t.Helper()
	tables, err := c.Tables(c.t.Context(), dialect.Scope{Types: []string{"TABLE", "VIEW"}})
	check(c.t, err)
	at := slices.IndexFunc(tables, func(t dialect.Table) bool { return strings.EqualFold(t.Name, name) })
	if at < 0 {
		c.t.Fatalf("%s is not among %v", name, tables)
	}
	return tables[at]
}

// nested returns what follows FROM for a user's query, as table.QueryTarget writes it.
func (c client) nested(query string) string {
	return "(" + query + ") " + c.db.Syntax().Name(dialect.QueryAlias)
}

func (f foreign) text(s string) string {
	literal := "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if f.is(sqlServer) {
		return "N" + literal
	}
	return literal
}

func (f foreign) hex(digits string) string {
	switch {
	case f.is(oracle):
		return "HEXTORAW('" + digits + "')"
	case f.is(sqlServer):
		return "0x" + digits
	}
	return "X'" + digits + "'"
}

func (f foreign) date(day string) string {
	if f.is(oracle) {
		return "DATE '" + day + "'"
	}
	return "CAST('" + day + "' AS DATE)"
}

// timestamp takes a wall time, and cuts it to the vendor's precision.
func (f foreign) timestamp(wall string) string { return f.Timestamp(f.parse(wall)) }

func (f foreign) parse(wall string) time.Time {
	f.t.Helper()
	at, err := time.Parse(time.DateTime, wall)
	check(f.t, err)
	return at
}

// tick is the step of the vendor's finest timestamp.
func (f foreign) tick() time.Duration {
	return time.Duration(math.Pow10(9 - f.Types.TimestampDigits))
}

// timestampOf returns the type with some digits of a second. Firebird and Derby have only one, and so none here.
func (f foreign) timestampOf(digits int) (declared string, has bool) {
	if f.is(sqlServer) {
		return fmt.Sprintf("DATETIME2(%d)", digits), true
	}
	return fmt.Sprintf("TIMESTAMP(%d)", digits), f.is(h2, hsqlDB, oracle, db2)
}

// zonedType returns that of instants in microseconds. Firebird 3, Derby and Db2 have none.
func (f foreign) zonedType() (declared string, has bool) {
	if f.is(sqlServer) {
		return "DATETIMEOFFSET(6)", true
	}
	return "TIMESTAMP(6) WITH TIME ZONE", f.is(h2, hsqlDB, oracle)
}

func (f foreign) zoned(wall, offset string) string {
	switch {
	case f.is(sqlServer):
		return "'" + wall + " " + offset + "'"
	case f.is(h2):
		return "TIMESTAMP WITH TIME ZONE '" + wall + offset + "'"
	case f.is(oracle):
		return "TIMESTAMP '" + wall + " " + offset + "'"
	}
	return "TIMESTAMP '" + wall + offset + "'"
}
