package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var (
	_ dialect.Adviser  = (*conn)(nil)
	_ dialect.Cautious = (*conn)(nil)
)

// Cautions implements dialect.Cautious.
func (c *conn) Cautions(ctx context.Context, tables []dialect.Table) ([]string, error) {
	cautions := []string{"open transactions cannot be seen through a JDBC driver, so (as on a replica) a row that commits later than late.lookback.ms " +
		"is found only by a sweep, which needs reconcile.interval.ms; keep the lookback above the longest transaction"}
	if _, err := c.Clock(ctx); err != nil {
		return cautions, err
	}
	if *c.db.clock.Load() == "" {
		cautions = append(cautions, "the database's clock cannot be read, so the worker's clock is used instead, in the zone db.timezone")
	}
	writes, err := c.mayWrite(ctx, tables)
	if writes {
		cautions = append(cautions, "the account can write, and a JDBC driver may be unable to prevent writes; every statement is rolled back, "+
			"but a function in a query or a view could commit by itself; use an account that has only SELECT")
	}
	return cautions, err
}

// mayWrite can miss a right that comes through a role.
func (c *conn) mayWrite(ctx context.Context, tables []dialect.Table) (bool, error) {
	if sql := c.db.vendor.writes; sql != "" {
		if found, err := c.fetch(ctx, 1, sql); len(found) > 0 || err != nil {
			return len(found) > 0, err
		}
	}
	user, _, _ := strings.Cut(c.session.User, "@")
	if slices.ContainsFunc(tables, func(t dialect.Table) bool { return c.session.HasSchemas && strings.EqualFold(t.Namespace, user) }) {
		return true, nil // It owns them.
	}
	grants, err := c.grants(ctx, tables)
	return slices.ContainsFunc(grants, func(row []string) bool {
		grantee, _, _ := strings.Cut(strings.TrimSpace(row[granteeAt]), "@")
		isOurs := strings.EqualFold(grantee, user) || strings.EqualFold(grantee, "PUBLIC")
		return isOurs && slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "ALL"}, strings.ToUpper(strings.TrimSpace(row[rightAt])))
	}), err
}

// The columns of a listing of privileges.
const granteeAt, rightAt = 4, 5

// grants lists those on the first few of some tables or, for a query, on all of the session's schema.
func (c *conn) grants(ctx context.Context, tables []dialect.Table) (grants [][]string, err error) {
	const few = 20
	if len(tables) == 0 {
		listing := jvm.Listing{Of: "privileges", Table: "%"}
		if c.session.Schema != "" {
			listing.Schema = &c.session.Schema
		}
		return c.list(ctx, rightAt+1, listing)
	}
	for _, t := range tables[:min(len(tables), few)] {
		some, err := c.about(ctx, t, "privileges", rightAt+1, true)
		if err != nil {
			return nil, err
		}
		grants = append(grants, some...)
	}
	return grants, nil
}

// EstimateRows knows of none, since JDBC gives figures only table by table, and few drivers have them.
func (*conn) EstimateRows(context.Context) (map[string]int64, error) { return nil, nil }

// GrantReading implements dialect.Adviser.
func (c *conn) GrantReading(_ context.Context, _, denied []dialect.Table) (reading dialect.Reading, _ error) {
	for _, t := range denied {
		reading.Grants = append(reading.Grants, fmt.Sprintf("GRANT SELECT ON %s TO %s;", c.db.syntax.Table(t), c.db.syntax.Name(c.session.User)))
	}
	reading.Narrow, reading.Hidden = reading.Grants, len(denied) > 0
	return reading, nil
}

// CreateIndex implements dialect.Adviser.
func (c *conn) CreateIndex(_ context.Context, t dialect.Table, columns ...string) ([]string, error) {
	syntax := c.db.syntax
	name := syntax.Name("tidemark_" + t.Name + "_" + strings.Join(columns, "_"))
	return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s);", name, syntax.Table(t), syntax.NameList(columns))}, nil
}
