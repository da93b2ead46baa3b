package dialect

import (
	"slices"
	"strings"
)

// Scope narrows discovery as JDBC's table listing does.
type Scope struct {
	// Catalog is a name and Schema a LIKE pattern. Nil means any.
	Catalog, Schema *string
	// Types holds upper-case JDBC table types, such as TABLE and VIEW.
	Types []string
	// Own keeps to the URL's database, if it names one. A partitioned table is then one TABLE, and its
	// partitions are not listed.
	Own bool
}

// Table names a table or view.
type Table struct {
	// Namespace is the database in MySQL, the schema in PostgreSQL, and empty in SQLite.
	Namespace string
	Name      string
	// Catalog is PostgreSQL's database, which some Java releases put before the name in offsets.
	Catalog string
	// Outer is the catalog of a database that has schemas too, and where it is always a part of the name.
	Outer string
}

// Parts returns those of the qualified name.
func (t Table) Parts() []string {
	switch {
	case t.Namespace == "":
		return []string{t.Name}
	case t.Outer == "":
		return []string{t.Namespace, t.Name}
	}
	return []string{t.Outer, t.Namespace, t.Name}
}

// String returns the unquoted, qualified name that offsets and filters use.
func (t Table) String() string { return strings.Join(t.Parts(), ".") }

// Shape is what the catalog says about a table. A view has no keys or indexes.
type Shape struct {
	// PrimaryKey is the primary key or, without one, a unique index over NOT NULL columns.
	PrimaryKey []string
	// OtherKeys holds the further unique indexes over NOT NULL columns.
	OtherKeys [][]string
	// Indexes holds the plain leading columns of each ordered, complete index, the primary key's too.
	Indexes [][]string
	// AutoIncrement is the first column that the database numbers by itself, if any.
	AutoIncrement string
	// Invisible is what the fields above leave out, because SELECT * does.
	Invisible Invisible
	// KeyDoubt, unless it is empty, says why the rows after a key that was read may not be all the others.
	KeyDoubt string
	// LossySets has, by column, the character sets whose text may not convert to Unicode and back.
	LossySets map[string]string
}

// Invisible holds the columns that are read only by name, the keys that have one of them, and the AutoIncrement if it is one.
type Invisible struct {
	Columns       []string
	Keys          [][]string
	AutoIncrement string
}

// Revealing returns the shape as it is for a reader of some invisible columns.
func (s Shape) Revealing(columns []string) Shape {
	all := s.Invisible
	s.Invisible = Invisible{Columns: slices.DeleteFunc(slices.Clone(all.Columns), func(name string) bool { return slices.Contains(columns, name) })}
	for _, key := range all.Keys {
		if slices.ContainsFunc(key, func(name string) bool { return slices.Contains(s.Invisible.Columns, name) }) {
			s.Invisible.Keys = append(s.Invisible.Keys, key)
		} else {
			s.AddKey(key)
		}
	}
	if slices.Contains(columns, all.AutoIncrement) {
		s.AutoIncrement = all.AutoIncrement
	}
	return s
}

// AddKey takes the columns of an index that tells rows apart. The primary key's must come first.
func (s *Shape) AddKey(columns []string) {
	if s.PrimaryKey == nil {
		s.PrimaryKey = columns
	} else {
		s.OtherKeys = append(s.OtherKeys, columns)
	}
}

// Key returns the first of its keys that has the preferred columns, and otherwise the PrimaryKey.
func (s Shape) Key(preferred []string) []string {
	for _, key := range slices.Concat([][]string{s.PrimaryKey}, s.OtherKeys) {
		if SameColumns(key, preferred) {
			return key
		}
	}
	return s.PrimaryKey
}

// SameColumns reports whether two keys differ at most in their order.
func SameColumns(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Declaration is what the catalog says of a table's columns. Reading it takes no right to their values.
type Declaration struct {
	// Columns holds those of SELECT *, in their order.
	Columns []Declared
	// Invisible names the others.
	Invisible []string
	// Partial is set if the table may have more, which the catalog hides from this account.
	Partial bool
	// Partition is set if the table is a part of another.
	Partition bool
}

// Declared is a column, with its type as the catalog spells it.
type Declared struct {
	Name, Type string
	// Labels lists an enum's, unless the Type does.
	Labels string
	// Maintained is set if the database gives it the present time at each update.
	Maintained bool
}

// Equal reports whether nothing has changed.
func (d Declaration) Equal(other Declaration) bool {
	sameColumns := slices.Equal(d.Columns, other.Columns) && slices.Equal(d.Invisible, other.Invisible)
	return sameColumns && d.Partial == other.Partial && d.Partition == other.Partition
}
