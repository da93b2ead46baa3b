package dialect

import "context"

// Adviser is implemented by a Conn that can say what an administrator could do for a mirror. It returns
// statements, each with its semicolon, and runs none of them.
type Adviser interface {
	// EstimateRows returns what the catalog believes, by Table.String. A table that it cannot judge is absent.
	EstimateRows(ctx context.Context) (map[string]int64, error)
	// GrantReading returns what lets the account read all tables. Of those listed, it was denied some.
	GrantReading(ctx context.Context, listed, denied []Table) (Reading, error)
	// CreateIndex returns what gives a column an index, and keeps writers waiting as little as it can.
	CreateIndex(ctx context.Context, table Table, column string) ([]string, error)
}

// Reading is what an account lacks to read a whole database.
type Reading struct {
	Grants []string
	// Hidden is set if, until then, the catalog may keep tables or their columns from the account.
	Hidden bool
}

// Cautious is implemented by a Conn that has something to say to whoever checks a connector.
type Cautious interface {
	// Cautions returns sentences about reading some tables, or a query if there are none.
	Cautions(ctx context.Context, tables []Table) ([]string, error)
}
