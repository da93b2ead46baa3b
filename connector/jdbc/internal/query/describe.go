package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// Describe asks the database about a target. It reports every setting that does not suit it. remembered is
// the method that a mirror has read it by, or zero.
func (c *Conn) Describe(ctx context.Context, target table.Target, remembered settings.Method) error {
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	s, began := c.connector, time.Now()
	found, err := c.find(ctx, target)
	if err != nil {
		return s.Tables.Blame(s.WithRemedy(Overdue(ctx, err)))
	}
	if why := found.Unfollowable(s); why != "" {
		s = s.Unfollowed(why)
	}
	if s.Auto {
		method, err := table.Choose(s, target, found, remembered)
		if err != nil {
			return err
		}
		s = s.Under(method)
	}
	described, err := table.New(s, target, found, func(columns []dialect.Column, names []string) (dialect.Axis, error) {
		return c.db.Axis(ctx, target.From, columns, names)
	})
	if err != nil {
		return Overdue(ctx, err)
	}
	c.Table, c.settings, c.Unnameable = described, s, nil
	c.Drift, c.Visibility = Drift{conn: c, shaped: c.Tempo.Now(), uniform: began}, Visibility{conn: c}
	if err := c.Visibility.look(ctx); err != nil {
		return s.Tables.Blame(err)
	}
	return nil
}

func (c *Conn) find(ctx context.Context, target table.Target) (found table.Found, err error) {
	s := c.connector
	if found.Declaration, err = c.Declaration(ctx, target); err != nil {
		return found, err
	}
	if s.Auto && found.Declaration.Partition {
		return found, dialect.Mark(fmt.Errorf("%s has become a partition, and is read as a part of its parent table", target.Name), dialect.ErrNoTable)
	}
	found.Concealed, err = s.Lists.Plan(target.Name, found.Declaration.Columns)
	if errors.Is(err, conceal.ErrAllExcluded) {
		return found, settings.Blame("column.exclude.list", fmt.Errorf("%w; %s", err, s.Tables.LeaveOut()))
	}
	if err != nil {
		return found, err
	}
	if found.Read, err = c.Columns(ctx, table.Selection(s, target, found)); err != nil || s.Query.Given() {
		return found, err
	}
	if found.Shape, err = c.db.Shape(ctx, target.Listed); err == nil && found.Reveal(s, target) {
		found.Read, err = c.Columns(ctx, table.Selection(s, target, found))
	}
	return found, err
}

// Declaration lists a target's columns, if they have to be followed. They do where statements name them, as
// those under column lists and the checksums of sweeps do, and so would not show one that is added.
func (c *Conn) Declaration(ctx context.Context, target table.Target) (d dialect.Declaration, err error) {
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	s := c.connector
	if !s.Query.Given() && (s.Lists.Given() || s.Ledger) {
		d, err = c.db.Declaration(ctx, target.Listed)
		return d, Overdue(ctx, err)
	}
	if !s.Lists.Given() {
		return d, nil
	}
	columns, err := c.Columns(ctx, dialect.Select{From: target.From})
	for _, column := range columns {
		d.Columns = append(d.Columns, dialect.Declared{Name: column.Name, Type: column.TypeName})
	}
	return d, err
}
