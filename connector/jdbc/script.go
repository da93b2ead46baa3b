package jdbc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// script gathers the statements that would help a mirror, as the dialect wrote them, and gives their reasons.
type script struct {
	reading            dialect.Reading
	activity, counters []string
	// cheapening holds the indexes that leave a table's method as it is, and improving those that change it.
	cheapening, improving []string
	log                   []dialect.LogNeed
	// keyless names tables.
	keyless []string
	// incomplete is set if the catalog refused to describe a table.
	incomplete bool
}

func (s *script) addIndex(method settings.Method, statements []string) {
	if method.Mode.UsesTime() {
		s.cheapening = append(s.cheapening, statements...)
	} else {
		s.improving = append(s.improving, statements...)
	}
}

func (s *script) lines() (lines []string) {
	add := func(statements []string, comments ...string) {
		if len(statements) == 0 {
			return
		}
		for _, comment := range comments {
			lines = append(lines, "-- "+comment)
		}
		for _, statement := range statements {
			// Tables may share a sequence, and a table's index may be wanted by the one that it inherits from too.
			if !slices.Contains(lines, statement) {
				lines = append(lines, statement)
			}
		}
	}
	reading := []string{"To read every table. To keep a table or a column out instead, name it in table.exclude.list or column.exclude.list."}
	if s.reading.Hidden || s.incomplete {
		reading = append(reading, "Until then the catalog may hide tables or columns from the account, so run init again afterwards.")
	}
	add(s.reading.Grants, reading...)
	add(s.activity, "To see open transactions and the server's role, so that polls find a row however late it commits.")
	add(s.counters, "To see whether a sequence is behind its table's ids.")
	add(s.cheapening, "So that a poll does not read the whole table.")
	add(s.improving, "So that polls find updates, which otherwise wait for a sweep. A mirror that has run keeps each table's method,",
		"so make these first, or name the columns in timestamp.columns.mapping afterwards.")
	for _, need := range s.log {
		lines = append(lines, "-- "+strings.Join(strings.Fields(need.Why), " ")) // A line break in a name would end the comment.
		add(need.SQL)
	}
	for _, name := range s.keyless {
		// The name is quoted as Go does it, or a line break in it would end the comment.
		lines = append(lines, fmt.Sprintf("-- %q has no key, so any change sends all of it. Give it a primary key, or an item in message.key.mapping.", name))
	}
	return lines
}
