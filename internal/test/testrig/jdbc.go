package testrig

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// JDBCDatabase is a place for a test's tables, in a database that is reached by JDBC.
type JDBCDatabase struct {
	Kind string
	// URL holds no credentials.
	URL string
	// User and Password are an account that can only read what CreateTable and CreateView have made.
	// The given database has one account, which is also its Owner.
	User, Password string
	// Owner and OwnerPassword are the account that makes and writes the tables.
	Owner, OwnerPassword string
	// Dialect is the value for dialect.name, if the URL does not tell.
	Dialect string
	// Admin is connected as Owner. It takes arguments for "?", and returns values as the driver's text,
	// bytes as hexadecimal, and NULL as nil.
	Admin *sql.DB
	Types JDBCTypes

	test testing.TB // The test with which the database ends. Nil for the given one.
}

// CreateTable makes a table that User can read until the test ends, and returns its name. That is in
// upper case and, in the given database, has a unique prefix.
func (d *JDBCDatabase) CreateTable(t testing.TB, name, columns string) string {
	t.Helper()
	return d.create(t, "TABLE", name, "("+columns+")")
}

// CreateView is CreateTable for a view.
func (d *JDBCDatabase) CreateView(t testing.TB, name, query string) string {
	t.Helper()
	return d.create(t, "VIEW", name, "AS "+query)
}

func (d *JDBCDatabase) create(t testing.TB, object, name, definition string) string {
	t.Helper()
	if d.Kind == givenKind {
		name = unique("TM_") + "_" + name
	}
	name = strings.ToUpper(name)
	d.Exec(t, fmt.Sprintf("CREATE %s %s %s", object, name, definition))
	d.dropWith(t, object, name)
	if d.User != d.Owner {
		d.Exec(t, fmt.Sprintf("GRANT SELECT ON %s TO %s", name, d.User))
	}
	if d.Kind == "derby" {
		// In Derby, each account has a default schema of its own.
		synonym := d.User + "." + name
		d.Exec(t, fmt.Sprintf("CREATE SYNONYM %s FOR %s.%s", synonym, d.Owner, name))
		d.dropWith(t, "SYNONYM", synonym)
	}
	return name
}

func (d *JDBCDatabase) dropWith(t testing.TB, object, name string) {
	if t == d.test {
		return // It goes with the database, whatever locks the test has left.
	}
	t.Cleanup(func() {
		_, err := d.Admin.Exec("DROP " + object + " " + name)
		if err == nil {
			return
		}
		// The test may have dropped it.
		if _, absent := d.Admin.Exec("SELECT 1 FROM " + name + " WHERE 1 = 0"); absent == nil {
			t.Errorf("cannot drop %s: %v", name, err)
		} else {
			t.Logf("did not drop %s: %v", name, err)
		}
	})
}

// Exec runs one statement as Owner.
func (d *JDBCDatabase) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	if _, err := d.Admin.Exec(statement, args...); err != nil {
		t.Fatalf("%v\nin: %.2000s", err, statement)
	}
}

// Open returns connections like Admin's for any account, until the test ends.
func (d *JDBCDatabase) Open(t testing.TB, user, password string) *sql.DB {
	db := sql.OpenDB(jdbcLogin{d.URL, user, password})
	t.Cleanup(func() { db.Close() })
	return db
}

// Timestamp returns a literal for the wall time of at, cut to the vendor's precision.
func (d *JDBCDatabase) Timestamp(at time.Time) string {
	layout := time.DateTime + "." + strings.Repeat("0", d.Types.TimestampDigits)
	return fmt.Sprintf(d.Types.timestampLiteral, at.Format(layout))
}

// urlAddress finds host:port after "//" or, as Oracle allows, after "@".
var urlAddress = regexp.MustCompile(`(?://|@)((?:[\w.-]+|\[[\w:]+\]):\d+)`)

// Address returns the host:port in the URL. It is empty if a given URL does not spell out both.
func (d *JDBCDatabase) Address() string {
	match := urlAddress.FindStringSubmatch(d.URL)
	if match == nil {
		return ""
	}
	return match[1]
}

// Via returns the database as reached through a proxy. Admin still connects directly.
func (d *JDBCDatabase) Via(p *Proxy) *JDBCDatabase {
	if d.Address() == "" {
		panic("a proxy needs " + jdbcURLVariable + " to hold host:port")
	}
	via := *d
	via.URL = strings.Replace(d.URL, d.Address(), p.Address(), 1)
	return &via
}

// Settings returns the settings by which a connector reads the database as User.
func (d *JDBCDatabase) Settings() map[string]string {
	settings := map[string]string{"connection.url": d.URL, "connection.user": d.User, "connection.password": d.Password}
	if d.Dialect != "" {
		settings["dialect.name"] = d.Dialect
	}
	return settings
}
