package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
)

// strayRest is how many times its own duration a search for strays waits before the next.
const strayRest = 100

// Drift notices when a table has moved away from its description. Its checks return table.ErrReshaped if so.
type Drift struct {
	conn *Conn
	// shaped is when the key and the indexes were last read, by the Tempo.
	shaped time.Time
	// passed is when the check that goes with reads last did.
	passed time.Time
	// uniform is when the last search that found no stray timestamp began, and due when the next may.
	uniform, due time.Time
	// suspect is set if the columns are to be read again, and met holds those of the statement that made it so.
	suspect bool
	met     []dialect.Column
	// variants holds the columns that statements have given while the description stayed the same.
	variants [][]dialect.Column
}

// Doubt has the next Check read the key and the indexes.
func (d *Drift) Doubt() { d.shaped = time.Time{} }

// Check looks at what is due. Nothing at or below closed matters.
func (d *Drift) Check(ctx context.Context, closed int64) error {
	if d.conn.Tempo.Since(d.shaped) >= d.conn.settings.Pace.Catalog {
		if err := d.CheckShape(ctx); err != nil {
			return err
		}
	}
	strays, began := d.conn.Table.Cursor.Axis.Strays, time.Now()
	if strays == nil || began.Before(d.due) {
		return nil
	}
	for _, condition := range strays(max(closed, table.BeforeYearOne)) {
		found, err := d.conn.Count(ctx, condition, 1)
		if err != nil {
			return err
		}
		if found > 0 {
			return fmt.Errorf("%w: the timestamps have a new form", table.ErrReshaped)
		}
	}
	d.uniform, d.due = began, began.Add(strayRest*time.Since(began))
	return nil
}

// hold keeps the tidemark from passing a stray that has not been searched for, as an open transaction would.
func (d *Drift) hold(horizon poll.Horizon) poll.Horizon {
	if d.conn.Table.Cursor.Axis.Strays != nil && d.uniform.Before(horizon.Clear) {
		horizon.Clear = d.uniform
	}
	return horizon
}

// checkDeclaration reads the list of columns, if that is followed.
func (d *Drift) checkDeclaration(ctx context.Context) error {
	t := d.conn.Table
	now, err := d.conn.Declaration(ctx, t.Target)
	if err == nil && !now.Equal(t.Declaration) {
		return fmt.Errorf("%w: its list of columns is different", table.ErrReshaped)
	}
	return refusal(err)
}

// CheckShape reads the columns, the key and the indexes.
func (d *Drift) CheckShape(ctx context.Context) error {
	c := d.conn
	if err := d.checkDeclaration(ctx); err != nil {
		return err
	}
	if c.settings.Query.Given() {
		d.shaped = c.Tempo.Now()
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ShortCall)
	defer cancel()
	shape, err := c.db.Shape(ctx, c.Table.Listed)
	if err != nil {
		return refusal(Overdue(ctx, err))
	}
	now, err := c.Table.WithShape(shape)
	if err == nil {
		c.Table, d.shaped = now, c.Tempo.Now()
	}
	return err
}

// checkLife is how long a check of the table may stand for one before a page that may spill.
const checkLife = time.Second

// checked runs a read whose rows may be sent only if a check of the table passes. A page's rows wait for the
// check, and so it follows them. Those of a longer statement, or of a very large page, are sent as they come.
func (d *Drift) checked(ctx context.Context, r Read, check func(context.Context) error, read func() error) error {
	if !r.Short || r.spills && time.Since(d.passed) > checkLife {
		if err := check(ctx); err != nil {
			return err
		}
		d.passed = time.Now()
	}
	before := r.Sink.Sent()
	fault := read()
	hasRows := r.Sink.Buffered() > 0 || r.Sink.Sent() > before
	// The rows before one that cannot be read are still sent.
	goesOn := fault == nil || errors.Is(fault, poll.ErrRow)
	if !hasRows || !goesOn {
		return fault
	}
	if err := check(ctx); err != nil {
		return err
	}
	d.passed = time.Now()
	return fault
}

// Meet takes columns that the table may vary as, and reports whether they are known to mean no change.
// If not, the next CheckColumns finds out.
func (d *Drift) Meet(columns []dialect.Column) (known bool) {
	known = slices.ContainsFunc(d.variants, func(variant []dialect.Column) bool { return slices.Equal(variant, columns) })
	if !known {
		d.suspect, d.met = true, slices.Clone(columns)
	}
	return known
}

// CheckColumns reads the columns, if a statement has given cause to.
func (d *Drift) CheckColumns(ctx context.Context) error {
	if !d.suspect {
		return nil
	}
	if err := d.checkDeclaration(ctx); err != nil {
		return err
	}
	t := d.conn.Table
	columns, err := d.conn.Columns(ctx, t.All())
	if err != nil {
		return refusal(err)
	}
	if !slices.Equal(columns, t.Read) {
		return table.ErrReshaped
	}
	if d.met != nil {
		d.variants = append(d.variants, d.met)
	}
	d.suspect, d.met = false, nil
	return nil
}

// Explain returns table.ErrReshaped in place of the database's refusal of a statement, if the columns have
// changed. A statement that names old ones, or holds literals of their old types, fails before any row could show that.
// While the columns cannot be read, no refusal is final, and the fault that keeps them from being read is returned.
func (d *Drift) Explain(ctx context.Context, fault error) error {
	if !IsRefusal(fault) || IsUnreadable(fault) {
		return fault
	}
	d.suspect = true
	err := d.CheckColumns(ctx)
	isFinal := !connector.IsRetriable(MayPass(fault))
	if errors.Is(err, table.ErrReshaped) || isFinal && connector.IsRetriable(MayPass(err)) {
		return err
	}
	return fault
}
