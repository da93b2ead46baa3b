package dialect

import "strings"

// Syntax describes a database's SQL, as far as quoting names and splitting a query need it.
type Syntax struct {
	// Quote begins a name, and ends it too unless it is a bracket. Inside the name, that end is doubled.
	Quote byte
	// FoldsToLower and FoldsToUpper are set where Java changes the case of a table's name that it does not quote.
	FoldsToLower, FoldsToUpper bool
	// BackslashEscapes is set where a backslash escapes the next character in any string.
	BackslashEscapes bool
	// HashComments is set where "#" starts a comment, and "--" does so only before white space.
	HashComments bool
	// DollarQuotes is set for $tag$ strings, E'' strings and nested comments, and where a backtick is no quote.
	DollarQuotes bool
	// BracketNames is set where [name] is a quoted name.
	BracketNames bool
	// ArrayLiterals is set where x = ANY('{1,2}') means x IN (1,2).
	ArrayLiterals bool
	// PartitionedTables is set where such a table is not of the type TABLE.
	PartitionedTables bool
	// HidesUngranted is set where the catalog leaves out a table on which the account has no right.
	HidesUngranted bool
	// DriverEscapes is set where Java's driver rewrites ?? and {ts '...'}, which the server does not know.
	DriverEscapes bool
	// InstantSuffix ends the literal of an instant, where the session would not read that as UTC.
	InstantSuffix string
	// Typeless is set where a column may hold times whatever its declared type.
	Typeless bool
	// Foreign is set for a database that is reached through its JDBC driver. Its SQL is known only in part, and
	// it may have no read-only transactions. It takes a Parameter, and a limit only in the outermost statement.
	Foreign bool
	// OuterCatalogs is set where the first of a name's three parts is its Table.Outer.
	OuterCatalogs bool
	// TransactSQL is set where statements need no semicolon between them, comments nest, and a subquery has no ORDER BY.
	TransactSQL bool
	// AlternativeQuotes is set for q'[...]' strings.
	AlternativeQuotes bool
}

// Name quotes an identifier, so that whatever it holds stays a name.
func (s Syntax) Name(name string) string {
	start, end := string(s.Quote), string(s.Quote)
	if start == "[" {
		end = "]"
	}
	return start + strings.ReplaceAll(name, end, end+end) + end
}

// Table quotes a qualified table name.
func (s Syntax) Table(t Table) string {
	parts := t.Parts()
	for i, part := range parts {
		parts[i] = s.Name(part)
	}
	return strings.Join(parts, ".")
}

// Fold returns a table's name as Java has it when it quotes none.
func (s Syntax) Fold(name string) string {
	switch {
	case s.FoldsToLower:
		return strings.ToLower(name)
	case s.FoldsToUpper:
		return strings.ToUpper(name)
	}
	return name
}
