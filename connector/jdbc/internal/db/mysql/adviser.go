package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Adviser = (*conn)(nil)

func (c *conn) EstimateRows(ctx context.Context) (map[string]int64, error) {
	sql := "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_ROWS FROM information_schema.TABLES"
	if c.db.name != "" {
		sql += " WHERE TABLE_SCHEMA = DATABASE()"
	}
	listed, err := c.fetch(ctx, sql)
	estimates := map[string]int64{}
	for _, r := range listed {
		if rows, err := strconv.ParseInt(r[2], 10, 64); err == nil {
			estimates[dialect.Table{Namespace: r[0], Name: r[1]}.String()] = rows
		}
	}
	return estimates, err
}

// GrantReading asks for whole databases, since the server does not list a table that the account has no right to.
func (c *conn) GrantReading(ctx context.Context, listed, denied []dialect.Table) (r dialect.Reading, err error) {
	for _, t := range denied {
		r.Narrow = append(r.Narrow, c.grant("SELECT ON "+c.db.Syntax().Table(t)))
	}
	databases := []string{c.db.name}
	if c.db.name == "" {
		databases = nil
		for _, t := range listed {
			databases = append(databases, t.Namespace)
		}
		slices.Sort(databases)
	}
	for _, database := range slices.Compact(databases) {
		// Only an account that may read every table is told that one is missing. Unlike a reading of
		// its grants, that takes roles and patterns into account.
		absent := c.db.Syntax().Table(dialect.Table{Namespace: database, Name: "tidemark_no_such_table"})
		_, err := c.fetch(ctx, "SELECT 1 FROM "+absent+" LIMIT 0")
		if err == nil || errors.Is(err, dialect.ErrNoTable) {
			continue
		}
		if !errors.Is(err, dialect.ErrDenied) {
			return r, err
		}
		pattern, err := c.grantPattern(ctx, database)
		if err != nil {
			return r, err
		}
		r.Grants, r.Hidden = append(r.Grants, c.grant("SELECT ON "+pattern+".*")), true
	}
	return r, nil
}

// grantPattern returns a database's name for a GRANT, in which _ and % are usually wildcards.
func (c *conn) grantPattern(ctx context.Context, database string) (string, error) {
	plain := c.db.Syntax().Name(database)
	literal, err := c.fetch(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name = 'partial_revokes' AND Value = 'ON'")
	if err != nil || len(literal) > 0 {
		return plain, err
	}
	// Only the closest of an account's patterns counts, so a new spelling would take its other rights away.
	grants, err := c.fetch(ctx, "SHOW GRANTS")
	if err != nil || slices.ContainsFunc(grants, func(r []string) bool { return strings.Contains(r[0], " ON "+plain+".* TO ") }) {
		return plain, err
	}
	return strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(plain), nil
}

func (c *conn) CreateIndex(ctx context.Context, table dialect.Table, columns ...string) (statements []string, err error) {
	syntax := c.db.Syntax()
	declared, err := c.fetchRecords(ctx, "SHOW COLUMNS FROM "+syntax.Table(table))
	if err != nil {
		return nil, err
	}
	// MySQL's usual mode refuses to alter a table that has a zero date for a default.
	if slices.ContainsFunc(declared, func(column map[string]string) bool { return strings.HasPrefix(column["Default"], "0000-00-00") }) {
		statements = append(statements, "SET SESSION sql_mode = 'NO_ENGINE_SUBSTITUTION';")
	}
	return append(statements, fmt.Sprintf("ALTER TABLE %s ADD INDEX (%s);", syntax.Table(table), syntax.NameList(columns))), nil
}
