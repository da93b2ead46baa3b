package query

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
)

// IDs follows how a table in incrementing mode gets its ids.
type IDs struct {
	// Last is what the database last showed.
	Last Numbering
	conn *Conn
}

// Numbering is the database's answer, as of some moment.
type Numbering struct {
	dialect.Numbering
	At time.Time
}

// Look asks the database.
func (i *IDs) Look(ctx context.Context) (Numbering, error) {
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	t, began := i.conn.Table, time.Now()
	id := dialect.IDColumn{From: t.From, Table: t.Listed, Name: t.Cursor.ID, Automatic: t.Cursor.ID == t.Shape.AutoIncrement}
	shown, err := i.conn.db.Numbering(ctx, id)
	if err != nil {
		return Numbering{}, refusal(t.Settings.Query.Mask(Overdue(ctx, err)))
	}
	i.Last = Numbering{shown, began}
	return i.Last, nil
}

func (i *IDs) reserve(ctx context.Context) (_ poll.Reserve, err error) {
	n := i.Last
	// A gap lasts a lookback, so what was read within half of one is news enough, except for a counter.
	if n.mayLag() || time.Since(n.At) > i.conn.settings.Late.Lookback/2 {
		n, err = i.Look(ctx)
	}
	return n.reserve(), err
}

// mayLag reports whether the gaps depend on the value of a counter.
func (n Numbering) mayLag() bool { return n.Blocks == "" && !n.Rising && n.Counter != "" }

func (n Numbering) reserve() poll.Reserve {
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
