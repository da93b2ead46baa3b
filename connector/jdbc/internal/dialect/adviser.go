package dialect

import (
	"context"
	"fmt"
	"strings"
)

// Adviser is implemented by a Conn that can say what an administrator could do for a mirror. It returns
// statements, each with its semicolon, and runs none of them.
type Adviser interface {
	// EstimateRows returns what the catalog believes, by Table.String. A table that it cannot judge is absent.
	EstimateRows(ctx context.Context) (map[string]int64, error)
	// GrantReading returns what lets the account read all tables. Of those listed, it was denied some.
	GrantReading(ctx context.Context, listed, denied []Table) (Reading, error)
	// CreateIndex returns what gives some columns one index, and keeps writers waiting as little as it can.
	CreateIndex(ctx context.Context, table Table, columns ...string) ([]string, error)
}

// Reading is what an account lacks to read a whole database.
type Reading struct {
	Grants []string
	// Narrow is Grants for the denied tables alone.
	Narrow []string
	// Hidden is set if, until then, the catalog may keep tables or their columns from the account.
	Hidden bool
}

// Cautious is implemented by a Conn that has something to say to whoever checks a connector.
type Cautious interface {
	// Cautions returns sentences about reading some tables, or a query if there are none.
	Cautions(ctx context.Context, tables []Table) ([]string, error)
}

// Grant gives an account a right on some objects. Its names are quoted already.
type Grant struct {
	// Right is what precedes the objects, such as "SELECT ON SEQUENCE".
	Right   string
	Objects []string
	Account string
}

func (g Grant) String() string {
	return fmt.Sprintf("GRANT %s %s TO %s;", g.Right, strings.Join(g.Objects, ", "), g.Account)
}

// NameList returns some names, quoted and parted by commas.
func (s Syntax) NameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = s.Name(name)
	}
	return strings.Join(quoted, ", ")
}
