package lifecycle

import (
	"fmt"
	"slices"
	"strings"
)

// The table has these columns beside those that are drawn. Its primary key is k, or g and k.
const (
	tableName = "orders"
	viewName  = "orders_view"

	keyColumn    = "k"
	idColumn     = "n"
	stampColumn  = "at"
	amountColumn = "amount"
	// secretColumn is the first name of the column to be kept out, each of whose values has secretMark.
	secretColumn = "secret"
	secretMark   = "KEPT-OUT"
)

type column struct {
	name string
	kind columnType
}

// shape is the table's definition at one moment. Its methods leave it as it is.
type shape struct {
	// name is empty while the table is dropped.
	name    string
	key     []column
	others  []column
	secret  string
	nullsAt bool // Whether the timestamp column can be null.

	// These are for a mirror. cursor is a further column, which repeats the timestamp or the id. keyless is
	// set if the key is not declared, though its values still differ.
	method  method
	cursor  string
	keyless bool
}

func (s shape) columns() []column { return slices.Concat(s.key, s.others) }

func (s shape) kindOf(name string) columnType {
	for _, c := range s.columns() {
		if c.name == name {
			return c.kind
		}
	}
	return ""
}

func (s shape) hasTimeCursor() bool { return s.kindOf(s.cursor) == timestamp }

func (s shape) named(name string) shape {
	s.name = name
	return s
}

// with returns the shape with one column replaced.
func (s shape) with(name string, replacement column) shape {
	s.key, s.others = slices.Clone(s.key), slices.Clone(s.others)
	for _, columns := range [][]column{s.key, s.others} {
		if i := slices.IndexFunc(columns, func(c column) bool { return c.name == name }); i >= 0 {
			columns[i] = replacement
		}
	}
	if s.secret == name {
		s.secret = replacement.name
	}
	return s
}

func (s shape) plus(added column) shape {
	s.others = append(slices.Clone(s.others), added)
	return s
}

func (s shape) without(name string) shape {
	s.others = slices.DeleteFunc(slices.Clone(s.others), func(c column) bool { return c.name == name })
	return s
}

func (s shape) create(e engine) []string {
	var parts []string
	for _, c := range s.columns() {
		part := c.name + " " + c.kind.declaration(e)
		if slices.Contains(s.key, c) || c.name == idColumn || c.name == stampColumn && !s.nullsAt {
			part += " NOT NULL"
		}
		if c.name == s.cursor {
			part += " NOT NULL" + s.cursorClause(e)
		}
		parts = append(parts, part)
	}
	if !s.keyless {
		parts = append(parts, "PRIMARY KEY ("+names(s.key)+")")
	}
	// The unique constraints are the cursors' indexes, in a form that needs no name on any database.
	if s.method == "" {
		parts = append(parts, "UNIQUE (n), UNIQUE (at, n)")
	} else if s.cursor != "" {
		parts = append(parts, "UNIQUE ("+s.cursor+", wide)") // That can be null, so a mirror does not take this for a key.
	}
	statements := []string{fmt.Sprintf("CREATE TABLE %s (%s)", s.name, strings.Join(parts, ", "))}
	if s.hasTrigger(e) {
		statements = append(statements, s.triggerFunction(), "CREATE TRIGGER touch BEFORE UPDATE ON "+s.name+" FOR EACH ROW EXECUTE FUNCTION touch()")
	}
	return statements
}

func names(columns []column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.name
	}
	return strings.Join(list, ",")
}
