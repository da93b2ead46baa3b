package jvm

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// Login is how a connection is made.
type Login struct {
	URL        string
	Properties map[string]string
	// Jars holds groups of files, each of which gets a class loader. Classes names the drivers to try first.
	Jars    [][]string
	Classes []string
	// Isolations holds JDBC's levels, of which the first that the database has is set.
	Isolations []int
}

// Facts is what a driver says of its connection. What it does not know is zero.
type Facts struct {
	MajorVersion, Isolation int
	// Quote encloses names, and is a space if they cannot be. Escape is that of patterns.
	Quote, Escape         string
	User, Catalog, Schema string
	HasSchemas            bool
}

// Conn is a JDBC connection, for one goroutine at a time. It is read-only as far as its driver allows, and
// each statement is rolled back. If a call's context ends, the statement is cancelled and the Conn is spent.
type Conn struct {
	Facts
	session *session
	// Close ends whatever is running. It may be called again.
	Close func()
}

// Connect starts the process if it is not running.
func (m *Machine) Connect(ctx context.Context, login Login) (*Conn, error) {
	p, err := m.acquire(ctx)
	if err != nil {
		return nil, err
	}
	c := &Conn{session: p.open()}
	c.Close = sync.OnceFunc(func() {
		c.session.close()
		m.release()
	})
	if err := c.connect(ctx, login); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) connect(ctx context.Context, login Login) error {
	var fields payload
	fields.text(login.URL)
	fields.properties(login.Properties)
	fields.count(len(login.Jars))
	for _, group := range login.Jars {
		fields.texts(group)
	}
	fields.texts(login.Classes)
	fields.count(len(login.Isolations))
	for _, level := range login.Isolations {
		fields.integer(level)
	}
	r, err := c.session.call(ctx, requestConnect, fields)
	if err != nil {
		return err
	}
	c.Facts = Facts{MajorVersion: int(r.Signed()), Isolation: int(r.Signed()), Quote: string(r.Bytes()), Escape: string(r.Bytes()),
		User: string(r.Bytes()), Catalog: string(r.Bytes()), Schema: string(r.Bytes()), HasSchemas: r.Bool()}
	if !r.Done() {
		return c.session.garbled()
	}
	return nil
}

// Statement is a query with a ? for each parameter.
type Statement struct {
	SQL        string
	Parameters []Parameter
	// MostRows is 0 for all.
	MostRows, FetchSize int
	// Julian keeps even the oldest dates to the classes of java.sql.
	Julian bool
}

// Parameter is a value as text, and one of the types of java/Parameters.java.
type Parameter struct{ Type, Value string }

func (s Statement) encode(ctx context.Context) (fields payload) {
	fields.text(s.SQL)
	fields.integer(s.MostRows)
	fields.integer(s.FetchSize)
	fields.integer(secondsLeft(ctx))
	fields.flag(s.Julian)
	fields.count(len(s.Parameters))
	for _, p := range s.Parameters {
		fields.text(p.Type)
		fields.text(p.Value)
	}
	return fields
}

// secondsLeft gives the driver a deadline too, or 0, since not all can cancel a statement. It comes
// just after the context's, whose error says more. Some drivers keep it in 16 bits.
func secondsLeft(ctx context.Context) int {
	deadline, has := ctx.Deadline()
	left := max(time.Until(deadline)/time.Second, 0) + 1
	if !has || left > math.MaxInt16 {
		return 0
	}
	return int(left)
}

// Column is a result's metadata.
type Column struct {
	Label string
	// Type is one of java.sql.Types, or a vendor's own.
	Type              int
	TypeName          string
	Precision, Scale  int
	NotNull, Unsigned bool
}

func readColumns(r *wire.Reader) []Column {
	columns := make([]Column, r.Length())
	for i := range columns {
		columns[i] = Column{Label: string(r.Bytes()), Type: int(r.Signed()), TypeName: string(r.Bytes()),
			Precision: int(r.Signed()), Scale: int(r.Signed()), NotNull: r.Bool(), Unsigned: r.Bool()}
	}
	return columns
}

func (c *Conn) columns(ctx context.Context, kind byte, fields payload) ([]Column, error) {
	r, err := c.session.call(ctx, kind, fields)
	if err != nil {
		return nil, err
	}
	columns := readColumns(r)
	if !r.Done() {
		return nil, c.session.garbled()
	}
	return columns, nil
}

// Query runs a statement. Call Fetch next.
func (c *Conn) Query(ctx context.Context, s Statement) ([]Column, error) {
	return c.columns(ctx, requestQuery, s.encode(ctx))
}

// Describe returns a statement's columns without running it, or none if the driver cannot.
func (c *Conn) Describe(ctx context.Context, s Statement) ([]Column, error) {
	return c.columns(ctx, requestDescribe, s.encode(ctx))
}

// Listing is a question to DatabaseMetaData.
type Listing struct {
	// Of is one of the listings of java/Session.java.
	Of string
	// Catalog and Schema are nil for any.
	Catalog, Schema *string
	Table           string
	Types           []string
}

// List is Query for a listing.
func (c *Conn) List(ctx context.Context, l Listing) ([]Column, error) {
	var fields payload
	fields.text(l.Of)
	fields.textOrNull(l.Catalog)
	fields.textOrNull(l.Schema)
	fields.text(l.Table)
	fields.texts(l.Types)
	return c.columns(ctx, requestList, fields)
}
