package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// subject is a table's column or, with no table, a column of the results that have the same sources
// and labels.
type subject struct{ table, result, column string }

// seen remembers what columns have held, so that their kinds only ever widen.
type seen struct {
	mu      sync.Mutex
	classes map[subject]classes
}

func (s *seen) get(of subject) (classes, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.classes[of]
	return found, known
}

func (s *seen) add(of subject, more classes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.classes == nil {
		s.classes = map[subject]classes{}
	}
	s.classes[of] |= more
}

// survey describes a query, some of whose columns' kinds depend on their values.
type survey struct {
	query   string
	sources []string
	origins []*tableColumn
	// forRecords is set if the kinds will reach a schema, and so must be steady and wide enough.
	forRecords bool
	empty      bool
}

// probe asks what one column holds.
type probe struct {
	column  *dialect.Column
	subject subject
	memory  *seen
	// integer is set for a declared INTEGER, of which only the width is in question.
	integer bool
	// value is the column's name in the source.
	value string
}

// settle gives their kinds to the columns that depend on values. A table's column is read whole the
// first time, so that a restart finds the same kind. After that it is enough to look at the rows that
// are about to be streamed, in the same transaction.
func (c *conn) settle(ctx context.Context, s survey, columns []dialect.Column) error {
	labels, aliases := slices.Clone(s.sources), make([]string, len(columns))
	for i, column := range columns {
		labels, aliases[i] = append(labels, column.Name), fmt.Sprint("c", i)
	}
	quote, result := c.db.Syntax().Name, strings.Join(labels, "\x00")
	var all, inResult []probe
	inTable := map[string][]probe{}
	for i, origin := range s.origins {
		column := &columns[i]
		p := probe{column: column, subject: subject{result: result, column: aliases[i]}, memory: &c.db.seen,
			integer: column.Kind == dialect.Int32 && column.TypeName == "INTEGER"}
		switch {
		case !p.integer && column.Kind != dialect.Omitted:
			continue
		case origin != nil:
			p.subject = subject{table: origin.table, column: origin.name}
		case !s.forRecords:
			p.memory = new(seen)
		}
		held, known := p.memory.get(p.subject)
		if origin != nil && !known {
			p.value = quote(origin.name)
			inTable[origin.table] = append(inTable[origin.table], p)
		}
		mayWiden := !p.integer || (s.forRecords && held&wideInteger == 0)
		if p.value = aliases[i]; mayWiden && !s.empty {
			inResult = append(inResult, p)
		}
		all = append(all, p)
	}
	for table, probes := range inTable {
		if err := c.look(ctx, "", quote(table), probes); err != nil {
			return err
		}
	}
	with := "WITH tidemark_result(" + strings.Join(aliases, ", ") + ") AS (" + s.query + ") "
	if err := c.look(ctx, with, "tidemark_result", inResult); err != nil {
		return err
	}
	for _, p := range all {
		if held, _ := p.memory.get(p.subject); !p.integer {
			p.column.Kind = held.kind(p.column.TypeName == "" && !c.db.complete)
		} else if held&wideInteger != 0 {
			p.column.Kind = dialect.Int64
		}
	}
	return nil
}

// look reads the source once, and remembers what each probed column holds.
func (c *conn) look(ctx context.Context, with, source string, probes []probe) error {
	if len(probes) == 0 {
		return nil
	}
	aggregates := make([]string, len(probes))
	for i, p := range probes {
		aggregates[i] = "sum(DISTINCT " + classOf(p.value) + ")"
		if p.integer {
			aggregates[i] = fmt.Sprintf("max(CASE WHEN %s NOT BETWEEN -2147483648 AND 2147483647 THEN %s & %d END)", p.value, classOf(p.value), wideInteger)
		}
	}
	return c.handle.each(ctx, with+"SELECT "+strings.Join(aggregates, ", ")+" FROM "+source, func(r row) {
		for i, p := range probes {
			p.memory.add(p.subject, classes(r.int(i)))
		}
	})
}
