package jdbc

import (
	"maps"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// acquaintance remembers the tables that a connector has had, in any of its tasks.
type acquaintance struct {
	mu sync.Mutex
	// columns is by a table's name, which an offset may give without a schema. They are nil unless some are
	// known to have been concealed.
	columns map[string][]dialect.Declared
	// everHad holds each column that those tables are known to have had. A copy may outlive its original's.
	everHad map[string]map[string]bool
}

// recall notes the tables that have an offset. It must come before any stream is opened.
func (a *acquaintance) recall(task outlet.Task, stored []connector.Partition) {
	for _, p := range stored {
		if name := p["table"]; name != "" {
			columns, lost := emit.RecallConcealing(task.State(p))
			a.noteColumns(name, lost)
			a.noteColumns(name, columns)
		}
	}
}

// noteNames reports whether any is new.
func (a *acquaintance) noteNames(names map[string]bool) (news bool) {
	for name := range names {
		news = a.noteColumns(name, nil) || news
	}
	return news
}

// noteColumns keeps what it knows if there are none. It reports whether the name is new.
func (a *acquaintance) noteColumns(name string, columns []dialect.Declared) (news bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.columns == nil {
		a.columns, a.everHad = map[string][]dialect.Declared{}, map[string]map[string]bool{}
	}
	_, known := a.columns[name]
	if columns != nil || !known {
		a.columns[name] = columns
	}
	if columns != nil && a.everHad[name] == nil {
		a.everHad[name] = map[string]bool{}
	}
	for _, c := range columns {
		a.everHad[name][c.Name] = true
	}
	return !known
}

// lostBy returns the columns that a table has had, and that are not among its present ones.
func (a *acquaintance) lostBy(t table.Target, present []dialect.Declared) (lost []dialect.Declared) {
	a.mu.Lock()
	defer a.mu.Unlock()
	names := map[string]bool{}
	maps.Copy(names, a.everHad[t.Name])
	for _, p := range t.Partitions {
		maps.Copy(names, a.everHad[p["table"]])
	}
	for _, c := range present {
		delete(names, c.Name)
	}
	for name := range names {
		lost = append(lost, dialect.Declared{Name: name})
	}
	return lost
}

// without returns the tables that have gone. A name that lacks a schema is given each that the present ones have.
func (a *acquaintance) without(present []table.Target) map[string][]dialect.Declared {
	a.mu.Lock()
	defer a.mu.Unlock()
	gone, schemas := maps.Clone(a.columns), map[string]bool{}
	for _, t := range present {
		schemas[t.Listed.Namespace] = true
		delete(gone, t.Name)
		for _, p := range t.Partitions {
			delete(gone, p["table"])
		}
	}
	qualified := map[string][]dialect.Declared{}
	for name, columns := range gone {
		if strings.Contains(name, ".") {
			qualified[name] = columns
			continue
		}
		for schema := range schemas {
			whole := dialect.Table{Namespace: schema, Name: name}.String()
			if _, hasOwnEntry := gone[whole]; whole == name || !hasOwnEntry {
				qualified[whole] = columns
			}
		}
	}
	return qualified
}
