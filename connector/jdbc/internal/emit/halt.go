package emit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// declared is a column as schema.change.policy=halt remembers it.
type declared struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func declare(columns []dialect.Column) []declared {
	bits := map[dialect.Kind]int{dialect.Boolean: 1, dialect.Int8: 8, dialect.Int16: 16, dialect.Int32: 32, dialect.Int64: 64}
	list := make([]declared, len(columns))
	for i, c := range columns {
		text := c.TypeName
		switch c.Kind {
		case dialect.Decimal, dialect.Numeric:
			text += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
		case dialect.Time, dialect.Timestamp:
			text += fmt.Sprintf("(%d)", c.Scale)
		case dialect.Boolean, dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
			// One name can stand for several of these: MySQL's TINYINT(1), or a SQLite column that has outgrown 32 bits.
			text += fmt.Sprintf(" [%d bits]", bits[c.Kind])
		}
		if !c.Optional {
			text += " NOT NULL"
		}
		list[i] = declared{c.Name, text}
	}
	return list
}

// admit is asked before any row is read under new columns.
func (e *Emitter) admit(columns []dialect.Column) error {
	t := e.conn.Table
	if t.MayVaryAs(columns) {
		if known := e.conn.Drift.Meet(columns); !known && e.settings.Halts {
			return connector.Retriable(errors.New("the column types differ from those seen when the table was last described, and are being checked"))
		}
		return nil
	}
	if e.settings.Halts {
		if err := halt(e.State, declare(columns), e.settings.AcceptedChanges); err != nil {
			return err
		}
	}
	plannedOnColumns := e.Book != nil || t.Summed+t.Grouped != ""
	if plannedOnColumns && !slices.Equal(columns, t.Columns) {
		return table.ErrReshaped
	}
	return nil
}

// halt fails if the columns are not those of the state, unless the user has accepted that change.
func halt(state *State, now []declared, accepted []string) error {
	var was []declared
	if err := Load(state, partColumns, &was); err != nil {
		return err
	}
	token := outlet.TokenOf(fmt.Sprint(was, now))
	if was != nil && !slices.Equal(was, now) && !slices.Contains(accepted, token) {
		return Fatal{fmt.Errorf("%s, and schema.change.policy is halt; undo the change and restart the task, or add %s to schema.change.accept to go on with the change",
			describeChange(was, now), token)}
	}
	Store(state, partColumns, now)
	return nil
}

func describeChange(was, now lineup) string {
	var changes []string
	for _, c := range now {
		if i := was.index(c.Name); i < 0 {
			changes = append(changes, fmt.Sprintf("column %s (%s) is new", c.Name, c.Type))
		} else if was[i] != c {
			changes = append(changes, fmt.Sprintf("column %s was %s and is now %s", c.Name, was[i].Type, c.Type))
		}
	}
	for _, c := range was {
		if !now.has(c.Name) {
			changes = append(changes, fmt.Sprintf("column %s (%s) is gone", c.Name, c.Type))
		}
	}
	return cmp.Or(strings.Join(changes, "; "), "the order of the columns has changed")
}
