package query

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Visibility follows whether the database hides rows from the reader.
type Visibility struct {
	// The description is as of the last look, at LookedAt by the Tempo.
	dialect.Visibility
	LookedAt time.Time
	conn     *Conn
}

// Look asks the database again.
func (v *Visibility) Look(ctx context.Context) error { return refusal(v.look(ctx)) }

func (v *Visibility) look(ctx context.Context) error {
	c := v.conn
	sql, err := c.db.SelectVisibility(ctx, c.Table.From)
	if sql == "" {
		return err
	}
	// As a page, or the server compiles it first: its planner takes the statement for a costly one.
	return c.cells(ctx, ShortCall, c.db.Page, sql, func(cells []dialect.Cell) {
		v.Visibility = dialect.Visibility{Tables: string(cells[0].B), Rules: string(cells[1].B), Version: string(cells[2].B)}
		v.LookedAt = c.Tempo.Now()
	})
}

// Filter returns what rows are seen through.
func (v *Visibility) Filter() outlet.Filter { return outlet.FilterOf(v.Rules) }

// Warnings is empty if the reader sees every row.
func (v *Visibility) Warnings() []string {
	if v.Tables == "" {
		return nil
	}
	return []string{fmt.Sprintf("row-level security is active on %s, and the rows that it hides from this account are not sent; "+
		"if all are wanted, give the account BYPASSRLS, or a policy that shows them", v.Tables)}
}
