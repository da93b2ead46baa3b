package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// declared is a column as schema.change.policy=halt remembers it.
type declared struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func declare(columns []dialect.Column) []declared {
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
			text += fmt.Sprintf(" [%d bits]", max(1, 4<<(c.Kind-dialect.Boolean)&^4))
		}
		if !c.Optional {
			text += " NOT NULL"
		}
		list[i] = declared{c.Name, text}
	}
	return list
}

// admit is asked before any row is read under new columns.
func (o *output) admit(columns []dialect.Column) error {
	halts := o.l.String("schema.change.policy") == "halt"
	if o.l.mayVaryAs(columns) {
		if !slices.ContainsFunc(o.l.recheck.variants, func(known []dialect.Column) bool { return slices.Equal(known, columns) }) {
			o.l.recheck.due, o.l.recheck.met = true, slices.Clone(columns)
			if halts {
				return connector.Retriable(errors.New("the types of the columns are not those that were described, and are being checked"))
			}
		}
		return nil
	}
	if halts {
		var was []declared
		if err := loadPart(o.state, frameColumns, &was); err != nil {
			return err
		}
		now := declare(columns)
		token := fmt.Sprintf("%08x", uint32(xxh3.HashString(fmt.Sprint(was, now))))
		if was != nil && !slices.Equal(was, now) && !slices.Contains(o.l.List("schema.change.accept"), token) {
			return undeliverable{fmt.Errorf("%s, and schema.change.policy is halt; undo the change and restart the task, or add %s to schema.change.accept to go on with it",
				describeChange(was, now), token)}
		}
		storePart(o.state, frameColumns, now)
	}
	if (o.book != nil || o.l.summed+o.l.grouped != "") && !slices.Equal(columns, o.l.columns) {
		return errReshaped
	}
	return nil
}

func describeChange(was, now []declared) string {
	find := func(list []declared, name string) int {
		return slices.IndexFunc(list, func(d declared) bool { return d.Name == name })
	}
	var changes []string
	for _, c := range now {
		if i := find(was, c.Name); i < 0 {
			changes = append(changes, fmt.Sprintf("column %s (%s) is new", c.Name, c.Type))
		} else if was[i] != c {
			changes = append(changes, fmt.Sprintf("column %s was %s and is now %s", c.Name, was[i].Type, c.Type))
		}
	}
	for _, c := range was {
		if find(now, c.Name) < 0 {
			changes = append(changes, fmt.Sprintf("column %s (%s) is gone", c.Name, c.Type))
		}
	}
	return cmp.Or(strings.Join(changes, "; "), "the order of the columns has changed")
}
