package dialect

import "time"

// Op is a comparison, as SQL spells it.
type Op string

// The comparisons that an Axis writes.
const (
	Less    Op = "<"
	AtMost  Op = "<="
	Equal   Op = "="
	AtLeast Op = ">="
	Greater Op = ">"
)

// Axis writes SQL for a timestamp cursor. Its values are microseconds since 1970.
type Axis struct {
	// Order is the expression to sort by.
	Order string
	// Compare returns the condition "cursor op at", exact for any at, even between two ticks or
	// outside the range of the column's type. It can be joined with AND or OR as it is.
	Compare func(op Op, at int64) string
	// Instants is set if values are UTC instants rather than wall times.
	Instants bool
	// Tick is the step between two neighbouring values of the column.
	Tick time.Duration
	// Plain is set if Order and Compare can use an index on the column.
	Plain bool
	// TieAsRange is set if the planner keeps to an index on the column and a further one only when
	// a single timestamp is given as a range. KeyFollows is set if every index ends in the primary key.
	TieAsRange, KeyFollows bool
	// WholeOrder is set if the planner sorts all rows unless an index has every column of the order.
	WholeOrder bool
	// Finer is set if the column has digits beyond the microsecond. A value of the axis then stands for
	// all those within its microsecond, which Order still tells apart.
	Finer bool
	// SessionZone is set if Clock.Wall is in a zone that the URL can choose. It returns the properties
	// that choose one, given as an offset such as +03:00 or by name.
	SessionZone func(zone string) string
	// Stamp, if set, turns a cell of a cursor column, of whatever kind, into a Timestamp cell on this
	// axis. It reports false for a cell that is null or holds no time.
	Stamp func(Cell) (Cell, bool)
	// Strays is set if the axis was chosen by what the column held. It returns conditions, each an index
	// range, that find the values for which it does not hold, at least those later than above. If a
	// row meets one, Conn.Axis would now give another answer.
	Strays func(above int64) []string
}

// Clock is the server's time, in microseconds since 1970, and its identity.
type Clock struct {
	Instant int64
	// Wall is what the Java connector takes for the present wall time. If HasWall is false, that is
	// Instant as seen in db.timezone.
	Wall    int64
	HasWall bool
	// Server differs between the servers that one address may lead to.
	Server string
}

// Activity is what a server shows of the writes that have not yet committed.
type Activity struct {
	// Primary is set only if the server is known to take its writes first-hand. A replica, or a
	// server whose role the account may not see, is not.
	Primary bool
	// Writers lists the open transactions that have written, or are waiting to. Transactions that
	// have only read are left out.
	Writers []Writer
	// Blind is set if the account may not see transactions at all.
	Blind bool
	// Stale is set if the server answered from a cache of unknown age, so Writers may be incomplete.
	Stale bool
	// Advice names each grant that would let us see more, as a sentence for the user.
	Advice []string
	// Grants holds the same as statements.
	Grants []string
}

// Writer is an open transaction.
type Writer struct {
	// ID stays the same while the transaction is open, and is not soon reused.
	ID string
	// Label lets an operator find it: "connection 42".
	Label string
	// Age is at least the time since it began, or negative if that cannot be seen.
	Age time.Duration
}
