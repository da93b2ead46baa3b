package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-sqlite3"
)

// mirror finds the table column behind a column of a result. SQLite tells that only if it was built
// with an option that the driver leaves off, but it always tells the declared type. So the mirror is
// an empty copy of the schema, in memory, in which every column has a type of its own.
type mirror struct {
	handle  handle
	version int64
	// columns[n] has the type originN.
	columns []tableColumn
	// isView has the lower-case name of every table and view.
	isView map[string]bool
}

const originType = "origin"

// reflect brings the mirror up to the schema that the current transaction sees.
func (c *conn) reflect(ctx context.Context, version int64) error {
	if c.mirror != nil && c.mirror.version == version {
		return nil
	}
	_ = c.mirror.close()
	c.mirror = nil
	h, err := c.db.open(":memory:")
	if err != nil {
		return err
	}
	m := &mirror{handle: h, version: version, isView: map[string]bool{}}
	if err := m.copySchema(ctx, c); err != nil {
		_ = m.close()
		return err
	}
	c.mirror = m
	return nil
}

// copySchema passes over what it cannot copy, such as a virtual table whose module is missing. A query
// that uses such a thing gets no origins.
func (m *mirror) copySchema(ctx context.Context, from *conn) error {
	quote := from.db.Syntax().Name
	return from.handle.each(ctx, listTables, func(r row) {
		create := r.text(2)
		m.isView[strings.ToLower(r.text(0))] = r.text(1) == "VIEW"
		if r.text(1) == "TABLE" {
			columns, _ := from.handle.columnsOf(ctx, r.text(0))
			definitions := make([]string, len(columns))
			for i, column := range columns {
				definitions[i] = fmt.Sprintf("%s %s%d", quote(column.name), originType, len(m.columns)+i)
			}
			m.columns = append(m.columns, columns...)
			create = "CREATE TABLE " + quote(r.text(0)) + " (" + strings.Join(definitions, ", ") + ")"
		}
		// Prepare takes the first statement only, whatever else the file's text may hold.
		if statement, err := m.handle.Prepare(create); err == nil {
			_, _ = statement.(driver.StmtExecContext).ExecContext(context.WithoutCancel(ctx), nil)
			_ = statement.Close()
		}
	})
}

// origins returns the table column behind each of a query's n columns, or nil where there is none.
func (m *mirror) origins(ctx context.Context, query string, n int) []*tableColumn {
	origins := make([]*tableColumn, n)
	result, err := m.handle.QueryContext(ctx, "SELECT * FROM ("+query+") LIMIT 0", nil)
	if err != nil {
		return origins
	}
	defer result.Close()
	for i, declared := range result.(*sqlite3.SQLiteRows).DeclTypes() {
		if at, err := strconv.Atoi(strings.TrimPrefix(declared, originType)); err == nil && i < n && at < len(m.columns) {
			origins[i] = &m.columns[at]
		}
	}
	return origins
}

func (m *mirror) isNotNull(table, column string) bool {
	return slices.ContainsFunc(m.columns, func(c tableColumn) bool { return c.table == table && strings.EqualFold(c.name, column) && c.notNull })
}

// sources returns the tables and views among names, and whether there is a view.
func (m *mirror) sources(names []string) (sources []string, anyView bool) {
	for _, name := range names {
		if isView, found := m.isView[name]; found && !slices.Contains(sources, name) {
			sources, anyView = append(sources, name), anyView || isView
		}
	}
	return sources, anyView
}

func (m *mirror) close() error {
	if m == nil {
		return nil
	}
	return m.handle.Close()
}
