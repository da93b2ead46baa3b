package dialect

import "strings"

// Scope narrows discovery as JDBC's table listing does.
type Scope struct {
	// Catalog is a name and Schema a LIKE pattern. Nil means any.
	Catalog, Schema *string
	// Types holds upper-case JDBC table types, such as TABLE and VIEW.
	Types []string
}

// Table names a table or view.
type Table struct {
	// Namespace is the database in MySQL, the schema in PostgreSQL, and empty in SQLite.
	Namespace string
	Name      string
	// Catalog is PostgreSQL's database, which some Java releases put before the name in offsets.
	Catalog string
}

// String returns the unquoted, qualified name that offsets and filters use.
func (t Table) String() string {
	if t.Namespace == "" {
		return t.Name
	}
	return t.Namespace + "." + t.Name
}

// Shape is what the catalog says about a table. A view has no keys or indexes.
type Shape struct {
	// PrimaryKey is the primary key or, without one, a unique index over NOT NULL columns.
	PrimaryKey []string
	// Indexes holds the plain leading columns of each ordered, complete index, the primary key's too.
	Indexes [][]string
	// AutoIncrement is the first column that the database numbers by itself, if any.
	AutoIncrement string
}

// Name quotes an identifier, so that whatever it holds stays a name.
func (s Syntax) Name(name string) string {
	q := string(s.Quote)
	return q + strings.ReplaceAll(name, q, q+q) + q
}

// Table quotes a qualified table name.
func (s Syntax) Table(t Table) string {
	if t.Namespace == "" {
		return s.Name(t.Name)
	}
	return s.Name(t.Namespace) + "." + s.Name(t.Name)
}
