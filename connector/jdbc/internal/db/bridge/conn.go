package bridge

import (
	"context"
	"io"
	"slices"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

type conn struct {
	db      *database
	session *jvm.Conn
}

func (c *conn) Close() error {
	c.session.Close()
	return nil
}

func (c *conn) Query(ctx context.Context, sql string) (dialect.Rows, error) {
	s, err := c.prepare(sql)
	if err != nil {
		return nil, err
	}
	var own []jvm.Column
	if s.query != "" && !c.db.vendor.describesBadly {
		if own, err = c.describeAlone(ctx, s.query); err != nil {
			return nil, err
		}
	}
	return c.run(ctx, s, own)
}

func (c *conn) Page(ctx context.Context, sql string) (dialect.Rows, error) { return c.Query(ctx, sql) }

func (c *conn) Scan(ctx context.Context, sql string) (dialect.Rows, error) {
	s, err := c.prepare(sql)
	if err != nil {
		return nil, err
	}
	return c.run(ctx, s, nil)
}

// describeAlone returns a user's query's columns as Java sees them, which does not nest it. Some drivers no
// longer know which are NOT NULL once it stands inside another.
func (c *conn) describeAlone(ctx context.Context, query string) ([]jvm.Column, error) {
	columns, err := c.session.Describe(ctx, jvm.Statement{SQL: c.requote(query)})
	return columns, c.db.explain(ctx, err)
}

// run takes NOT NULL from the column of the same name in own, if there is one.
func (c *conn) run(ctx context.Context, s statement, own []jvm.Column) (dialect.Rows, error) {
	columns, isOpen, err := c.begin(ctx, s)
	if err != nil {
		return nil, c.blameAbsence(ctx, s, c.db.explain(ctx, err))
	}
	r := &rows{ctx: ctx, db: c.db, cells: make([]dialect.Cell, len(columns))}
	var getters []jvm.Getter
	for _, from := range columns {
		if i := slices.IndexFunc(own, func(c jvm.Column) bool { return c.Label == from.Label }); i >= 0 {
			from.NotNull = own[i].NotNull
		}
		p := c.db.planColumn(from, c.db.complete)
		if c.db.complete && s.joins && !p.Optional {
			p.Optional, p.Relaxed = true, true // A driver may overlook an outer join.
		}
		r.plans = append(r.plans, p)
		r.columns = append(r.columns, p.Column)
		getters = append(getters, p.getter)
	}
	if !isOpen {
		return r, nil
	}
	if r.fetched, err = c.session.Fetch(ctx, getters); err != nil {
		return nil, c.db.explain(ctx, err)
	}
	r.skip = s.skip
	return r, nil
}

// begin returns a statement's columns, and whether it was run for them.
func (c *conn) begin(ctx context.Context, s statement) (columns []jvm.Column, isOpen bool, err error) {
	if s.describes && !c.db.vendor.describesBadly {
		if columns, err = c.session.Describe(ctx, s.Statement); len(columns) > 0 || err != nil {
			return columns, false, err
		}
	}
	columns, err = c.session.Query(ctx, s.Statement)
	return columns, true, err
}

// texts returns the first columns of the result that a call has opened. A null, and a column that is lacking, are empty.
func (c *conn) texts(ctx context.Context, width int, open func() ([]jvm.Column, error)) (table [][]string, err error) {
	columns, err := open()
	if err != nil {
		return nil, c.db.explain(ctx, err)
	}
	fetched, err := c.session.Fetch(ctx, slices.Repeat([]jvm.Getter{jvm.GetString}, min(width, len(columns))))
	if err != nil {
		return nil, c.db.explain(ctx, err)
	}
	defer fetched.Close()
	for {
		values, err := fetched.Next()
		if err == io.EOF { //nolint:errorlint // Only the bare one is the end.
			return table, nil
		}
		if err != nil {
			return nil, c.db.explain(ctx, err)
		}
		table = append(table, textsOf(values, width))
	}
}

func textsOf(values []jvm.Value, width int) []string {
	row := make([]string, width)
	for i, v := range values {
		if v.Tag == jvm.Bytes {
			row[i] = string(v.B)
		}
	}
	return row
}

// fetch runs a statement of our own.
func (c *conn) fetch(ctx context.Context, width int, sql string, parameters ...string) ([][]string, error) {
	statement := jvm.Statement{SQL: sql}
	for _, value := range parameters {
		statement.Parameters = append(statement.Parameters, jvm.Parameter{Type: string(dialect.BoundText), Value: value})
	}
	return c.texts(ctx, width, func() ([]jvm.Column, error) { return c.session.Query(ctx, statement) })
}

// Peek has no cheaper way than a Page.
func (*conn) Peek(context.Context, []string) (bool, error) { return true, nil }

// RowHash has none, since no function for that is common to all databases.
func (*conn) RowHash(context.Context, []dialect.Column) (string, error) { return "", nil }

// SelectVisibility has none, since JDBC does not show what policies hide.
func (*conn) SelectVisibility(context.Context, string) (string, error) { return "", nil }

// Numbering knows nothing, since JDBC shows no counters.
func (*conn) Numbering(context.Context, dialect.IDColumn) (dialect.Numbering, error) {
	return dialect.Numbering{}, nil
}

// Activity knows nothing, since JDBC shows neither transactions nor a server's role.
func (*conn) Activity(context.Context) (dialect.Activity, error) {
	return dialect.Activity{Blind: true}, nil
}
