package bridge

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// table is one of a test's own. All SQL on it must be right on Oracle, SQL Server and Db2 too.
type table struct {
	db *testrig.JDBCDatabase
	// name is in the letter case of the catalog.
	name string
}

// newTable takes columns with {id}, {text} and {time} for the vendor's types, and the columns of each index.
func newTable(t *testing.T, db *testrig.JDBCDatabase, name, columns string, indexes ...string) table {
	t.Helper()
	types := strings.NewReplacer("{id}", db.Types.BigInt, "{text}", db.Types.Text(40), "{time}", db.Types.Timestamp)
	x := table{db, db.CreateTable(t, name, types.Replace(columns))}
	if strings.HasPrefix(db.URL, "jdbc:postgresql:") {
		x.name = strings.ToLower(x.name)
	}
	for i, indexed := range indexes {
		db.Exec(t, fmt.Sprintf("CREATE INDEX %s_%d ON %[1]s (%[3]s)", x.name, i, indexed))
	}
	return x
}

// newEvents makes the usual table, with an index on the cursor.
func newEvents(t *testing.T, db *testrig.JDBCDatabase, name string) table {
	t.Helper()
	return newTable(t, db, name, "ID {id} NOT NULL PRIMARY KEY, TS {time} NOT NULL, NOTE {text}", "TS, ID")
}

// old returns a time of long ago, which is past in every zone.
func old(seconds int) time.Time { return time.Date(2020, 1, 1, 0, 0, seconds, 0, time.UTC) }

// exec runs a statement that has {t} for the table.
func (x table) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	x.db.Exec(t, strings.ReplaceAll(statement, "{t}", x.name), args...)
}

// begin starts a transaction that is rolled back, at the latest, when the test ends.
func (x table) begin(t *testing.T) *sql.Tx {
	t.Helper()
	tx, err := x.db.Admin.BeginTx(t.Context(), nil)
	check(t, err)
	return tx
}

// insertion returns the statement for a row of so many values. Not every vendor takes several rows in one.
func (x table) insertion(values int) string {
	return "INSERT INTO " + x.name + " VALUES (?" + strings.Repeat(", ?", values-1) + ")"
}

func (x table) insert(t *testing.T, values ...any) {
	t.Helper()
	x.db.Exec(t, x.insertion(len(values)), values...)
}

// fill commits the rows from first to last together.
func (x table) fill(t *testing.T, first, last int, row func(n int) []any) {
	t.Helper()
	tx := x.begin(t)
	x.write(t, tx, first, last, row)
	check(t, tx.Commit())
}

// write inserts the rows from first to last in a transaction.
func (x table) write(t *testing.T, tx *sql.Tx, first, last int, row func(n int) []any) {
	t.Helper()
	for n := first; n <= last; n++ {
		values := row(n)
		_, err := tx.Exec(x.insertion(len(values)), values...)
		check(t, err)
	}
}

// event returns a row for newEvents.
func event(n int) []any { return []any{n, old(n), fmt.Sprint("note ", n)} }

// lines returns some columns of every row, by the rig's own connection, as line writes them and sorted.
func (x table) lines(t *testing.T, columns ...string) (lines []string) {
	t.Helper()
	rows, err := x.db.Admin.Query("SELECT " + strings.Join(columns, ", ") + " FROM " + x.name)
	check(t, err)
	defer rows.Close()
	for rows.Next() {
		cells := make([]any, len(columns))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		check(t, rows.Scan(cells...))
		fields := harness.Fields{}
		for i, column := range columns {
			fields[column] = cells[i].(*sql.NullString).String
		}
		lines = append(lines, line(fields, columns))
	}
	check(t, rows.Err())
	return sorted(lines)
}

// line joins some fields, whose names a database may have folded to lower case.
func line(fields harness.Fields, columns []string) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = fields[column] + fields[strings.ToLower(column)]
	}
	return strings.Join(values, "|")
}

// connectorTo returns the settings of a connector to a database, without a mode or tables.
func connectorTo(db *testrig.JDBCDatabase) harness.Settings {
	return harness.Settings(db.Settings()).With("connector.class", "io.confluent.connect.jdbc.JdbcSourceConnector",
		"topic.prefix", harness.Unique("db")+"-", "poll.interval.ms", "500", "connection.backoff.ms", "300")
}

// inMode returns the settings of a connector to the table, whose cursor columns are TS and ID.
func (x table) inMode(mode string) harness.Settings {
	s := connectorTo(x.db).With("table.whitelist", x.name, "mode", mode)
	if strings.Contains(mode, "timestamp") {
		s["timestamp.column.name"] = "TS"
	}
	if strings.Contains(mode, "incrementing") {
		s["incrementing.column.name"] = "ID"
	}
	return s
}
