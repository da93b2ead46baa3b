package dialect

import (
	"context"
	"time"
)

// HashModulus bounds row hashes, and their sums are taken modulo it.
const HashModulus = 1 << 60

// Snapshot is SQL Server's own level of isolation.
const Snapshot = "SQL SERVER SNAPSHOT"

// Settings is what a connector's configuration says about reaching and reading its database.
type Settings struct {
	// URL is the JDBC URL.
	URL string
	// Properties holds the connection.* keys that are meant for the driver, without the prefix,
	// "user" and "password" among them.
	Properties map[string]string
	// Isolation is empty, a level as SQL spells it ("READ COMMITTED"), or Snapshot.
	Isolation string
	// Complete is types=complete: no column is omitted, and kinds are wide enough for every value.
	Complete bool
	// ComplexTypes is sql.complex.types.enable, and HstoreAsJSON is hstore.handling.mode=json.
	ComplexTypes, HstoreAsJSON bool
	// Zone is db.timezone. Cells are never converted by it; it serves an Axis over a column that
	// mixes instants with wall times.
	Zone *time.Location
	// EpochUnit is what an integer counts when it is a timestamp cursor, or 0.
	EpochUnit time.Duration
	// FetchRows, unless it is 0, is the most rows that a JDBC driver is to hold at once.
	FetchRows int
}

// Database is a database that can be connected to. It is safe for concurrent use.
type Database interface {
	// Address names the server, for messages and for the cap on connections: "host:port" or a file.
	Address() string
	// Connect tries each host once. No statement on the connection can write.
	Connect(ctx context.Context) (Conn, error)
	Syntax() Syntax
	// Render returns the SQL of a statement.
	Render(Select) string
	// Literal returns SQL for a cell that was read from column, such that comparing the column with
	// it follows the column's own collation and can use its index. It reports false for a null or
	// invalid cell, and for types whose comparison with a literal does not agree with ORDER BY.
	Literal(column Column, cell Cell) (sql string, ok bool)
}

// Conn is one connection, used by one goroutine at a time. Between calls it holds no transaction,
// and each statement sees what was committed before it began. A call ends soon after its context
// does, and the server is told to stop the statement. After any error the caller closes the Conn.
//
// All calls are answered by one server, even behind a pooler that has several. If the pooler no longer
// leads to that server, a call fails with a retriable error.
type Conn interface {
	// Tables lists the tables in scope, in the order that the Java driver would.
	Tables(ctx context.Context, scope Scope) ([]Table, error)
	// Shape describes a table or view.
	Shape(ctx context.Context, table Table) (Shape, error)
	// Declaration lists its columns.
	Declaration(ctx context.Context, table Table) (Declaration, error)
	// Query runs one SELECT and streams its rows. ctx covers the reading too.
	Query(ctx context.Context, sql string) (Rows, error)
	// Page is Query for a statement with a LIMIT, whose order an index gives. A planner that misjudges
	// the table is kept from sorting all the rest of it for every page.
	Page(ctx context.Context, sql string) (Rows, error)
	// Scan is Query for a caller that needs only the cells and each Column's Name and Kind.
	Scan(ctx context.Context, sql string) (Rows, error)
	// Peek reports whether any of some statements of our own, each with a LIMIT, may give a row. A
	// database that cannot tell more cheaply than by Page always says so.
	Peek(ctx context.Context, statements []string) (bool, error)
	// RowHash returns SQL for a 64-bit integer below HashModulus that changes with any of the columns, or
	// "" where reading the rows costs no more.
	RowHash(ctx context.Context, columns []Column) (string, error)
	// SelectVisibility returns a statement for one row of three texts, the fields of Visibility in order, or "" if the
	// database keeps no rows from a reader. from is what follows FROM for the rows in question.
	SelectVisibility(ctx context.Context, from string) (string, error)
	// Axis works out how to compare the first non-null of some columns that hold times. from is what
	// follows FROM; names holds the columns as SQL.
	Axis(ctx context.Context, from string, columns []Column, names []string) (Axis, error)
	// Numbering looks at how a column gets its ids. Missing rights are no error.
	Numbering(ctx context.Context, id IDColumn) (Numbering, error)
	// Clock reads the server's time and identity in one short statement.
	Clock(ctx context.Context) (Clock, error)
	// Activity looks at the open transactions and the server's role. Missing rights are no error.
	Activity(ctx context.Context) (Activity, error)
	Close() error
}

// Peeker is implemented by a Conn that can ask about many tables in one round trip.
type Peeker interface {
	// PeekEach reports for each group whether any of its statements gives a row. They are our own, and as for Page.
	// Their Columns do not matter.
	PeekEach(ctx context.Context, groups [][]Select) ([]bool, error)
}

// Routed is implemented by a Conn that may be behind a pooler.
type Routed interface {
	// Unpin lets the next call choose the server anew, for a caller that relies on no earlier answer.
	Unpin()
}

// Rows is the result of a statement.
type Rows interface {
	Columns() []Column
	// Next returns the next row, valid until the next call, or io.EOF after the last.
	Next() ([]Cell, error)
	// Close ends the result. If rows remain it does not read them, and the caller closes the Conn.
	Close() error
}
