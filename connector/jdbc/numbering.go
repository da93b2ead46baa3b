package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// numbering is how a table in incrementing mode gets its ids, as of some moment.
type numbering struct {
	dialect.Numbering
	read time.Time
}

// readNumbering asks the database, and remembers the answer for reports.
func (a *access) readNumbering(ctx context.Context) (numbering, error) {
	ctx, cancel := context.WithTimeout(ctx, shortCall)
	defer cancel()
	began := time.Now()
	shown, err := a.conn.Numbering(ctx, dialect.IDColumn{From: a.from, Table: a.table, Name: a.id, Automatic: a.id == a.shape.AutoIncrement})
	if err != nil {
		return numbering{}, statementError(a.mask(overdue(ctx, err)))
	}
	n := numbering{shown, began}
	if a.recall != nil {
		a.recall.numbering = n
	}
	return n, nil
}

func (a *access) Reserve(ctx context.Context) (_ poll.Reserve, err error) {
	n := a.recall.numbering
	// A gap lasts a lookback, so what was read within half of one is news enough, except for a counter.
	if n.mayLag() || time.Since(n.read) > a.Millis("late.lookback.ms")/2 {
		n, err = a.readNumbering(ctx)
	}
	return n.reserve(), err
}

// mayLag reports whether the gaps depend on the value of a counter.
func (n numbering) mayLag() bool { return n.Blocks == "" && !n.Rising && n.Counter != "" }

func (n numbering) reserve() poll.Reserve {
	switch {
	case n.Blocks != "":
		return poll.Reserve{Above: poll.Lowest, Reason: "gaps that writers may still fill from their blocks of ids, since " + n.Blocks}
	case n.Rising:
		return poll.Reserve{Above: poll.Highest}
	case n.mayLag():
		return poll.Reserve{Above: n.Last, Reason: fmt.Sprintf("gaps that new rows may still fill, since %s is at %d, below the table's highest id", n.Counter, n.Last)}
	}
	return poll.Reserve{Hidden: true, Reason: "a wide gap below the highest few ids, which new rows may still fill"}
}

// proviso qualifies the guarantee on a primary, where gaps otherwise close after the lookback.
func (n numbering) proviso() string {
	switch {
	case n.Blocks != "":
		return fmt.Sprintf("; gaps stay open, up to the newest %d, since %s", poll.DefaultLimits().Gaps, n.Blocks)
	case n.Rising || n.mayLag():
		return ""
	}
	return "; this assumes that ids are taken in rising order, since their counter cannot be seen"
}

func (n numbering) advice() []string {
	if n.Advice == "" {
		return nil
	}
	return []string{n.Advice}
}
