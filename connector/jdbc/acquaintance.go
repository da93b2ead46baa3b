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
}

// recall notes the tables that have an offset. It must come before any stream is opened.
func (a *acquaintance) recall(task outlet.Task, stored []connector.Partition) {
	for _, p := range stored {
		if name := p["table"]; name != "" {
			a.noteColumns(name, emit.RecallConcealing(task.State(p)))
		}
	}
}

func (a *acquaintance) noteNames(names map[string]bool) {
	for name := range names {
		a.noteColumns(name, nil)
	}
}

// noteColumns keeps what it knows if there are none.
func (a *acquaintance) noteColumns(name string, columns []dialect.Declared) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.columns == nil {
		a.columns = map[string][]dialect.Declared{}
	}
	if columns != nil || a.columns[name] == nil {
		a.columns[name] = columns
	}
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
