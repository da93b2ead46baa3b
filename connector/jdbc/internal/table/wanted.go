package table

import (
	"regexp"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// timestampType matches the catalogs' spellings of a timestamp.
var timestampType = regexp.MustCompile(`(?i)^(timestamp|datetime)[^[]*$`)

// Unread returns what the catalog alone says of a table that the account may not read yet. Its columns'
// kinds are good only for choosing a method.
func Unread(declaration dialect.Declaration, shape dialect.Shape) Found {
	f := Found{Declaration: declaration, Shape: shape}
	for _, declared := range declaration.Columns {
		column := dialect.Column{Name: declared.Name}
		switch {
		case timestampType.MatchString(declared.Type):
			column.Kind = dialect.Timestamp
		case declared.Name == shape.AutoIncrement:
			column.Kind = dialect.Int64
		}
		f.Read = append(f.Read, column)
	}
	return f
}

// WantedIndex returns the timestamp on which an index would let a mirror's polls find updates cheaply, or ""
// if they can already, or no index would help.
func (f Found) WantedIndex() string {
	c := chooser{Found: f}
	maintained, named := c.updateTimes()
	candidates := maintained
	if len(maintained) == 0 {
		candidates = named
	}
	if len(candidates) == 0 || !f.hasPrimaryKey() || slices.ContainsFunc(candidates, c.indexed) {
		return ""
	}
	return candidates[0]
}
