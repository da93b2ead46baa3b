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

// sqlLines is a script as it is printed.
type sqlLines []string

// add does nothing without statements.
func (l *sqlLines) add(statements []string, comments ...string) {
	if len(statements) == 0 {
		return
	}
	for _, comment := range comments {
		l.comment(comment)
	}
	for _, statement := range statements {
		// Tables may share a sequence, and a table's index may be wanted by the one that it inherits from too.
		if !slices.Contains(*l, statement) {
			*l = append(*l, statement)
		}
	}
}

func (l *sqlLines) comment(text string) {
	*l = append(*l, "-- "+strings.Join(strings.Fields(text), " ")) // A line break in a name would end the comment.
}

// The reasons that init and check both give.
const (
	forActivity = "To see open transactions and the server's role, so that polls find a row however late it commits."
	forCounters = "To see whether a sequence is behind its table's ids."
	forPolls    = "So that a poll does not read the whole table."
)

func (s *script) lines() []string {
	var lines sqlLines
	reading := []string{"To read every table. To keep a table or a column out instead, name it in table.exclude.list or column.exclude.list."}
	if s.reading.Hidden || s.incomplete {
		reading = append(reading, "Until then the catalog may hide tables or columns from the account, so run init again afterwards.")
	}
	lines.add(s.reading.Grants, reading...)
	lines.add(s.activity, forActivity)
	lines.add(s.counters, forCounters)
	lines.add(s.cheapening, forPolls)
	lines.add(s.improving, "So that polls find updates, which otherwise wait for a sweep. A mirror that has run keeps each table's method,",
		"so make these first, or name the columns in timestamp.columns.mapping afterwards.")
	for _, need := range s.log {
		lines.comment(need.Why)
		lines.add(need.SQL)
	}
	for _, name := range s.keyless {
		// The name is quoted as Go does it, or a line break in it would end the comment.
		lines = append(lines, fmt.Sprintf("-- %q has no key, so any change sends all of it. Give it a primary key, or an item in message.key.mapping.", name))
	}
	return lines
}
