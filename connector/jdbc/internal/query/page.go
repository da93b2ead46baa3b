package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// Page is some of the rows that belong in the topic, whatever their cursor.
type Page struct {
	Where []string
	// After and Through, unless they are empty, limit it to a range of keys.
	After, Through poll.Key
	// Limit, unless it is 0, asks for the first rows in the order of the key. That is the database's order,
	// which Go could not reproduce for text.
	Limit int64
	// Hashed asks for each row's Hash as Checksum would take it.
	Hashed bool
	// ByKeys is set if Where lists a few keys.
	ByKeys bool
}

func (c *Conn) conditionsOf(p Page) []string {
	return slices.Concat(p.Where, c.Table.Key.Range(p.After, p.Through))
}

func (c *Conn) pageRead(p Page, sink Sink) Read {
	t, paged, where := c.Table, p.Limit > 0, c.conditionsOf(p)
	r := Read{Select: t.Where(where...), Sink: sink, Short: paged || p.ByKeys, Ordered: paged, Loose: true, spills: true}
	if c.settings.Mode == settings.Bulk && len(where) == 0 && !paged {
		r.Select = t.Whole()
	}
	if paged {
		r.OrderBy, r.Limit = t.Key.Quoted(), p.Limit
	}
	return r
}

// ReadPage visits the rows of a page. If more may follow, the next begins after the key that is returned. Where
// the key is in doubt, the page may have more rows than its Limit, or fewer.
func (c *Conn) ReadPage(ctx context.Context, p Page, sink Sink, visit func(*Row) error) (last poll.Key, err error) {
	r := c.pageRead(p, sink)
	if p.Hashed {
		if err := c.askForHashes(ctx, &r); err != nil {
			return "", err
		}
	}
	if p.Limit > 0 && c.Table.KeyInDoubt {
		return c.readFenced(ctx, p, r, visit)
	}
	var count int64
	err = c.Read(ctx, r, func(row *Row) error {
		count++
		if count == p.Limit {
			if last = row.Key(); last == "" {
				return row.Fault(errors.New("its key cannot be searched for, so the table cannot be read in pages; read it through a view or query"))
			}
		}
		return visit(row)
	})
	return last, err
}

// askForHashes has a read give each row its Hash.
func (c *Conn) askForHashes(ctx context.Context, r *Read) error {
	hash, err := c.db.RowHash(ctx, c.Table.Read)
	r.hashed, r.printed = hash != "", hash == ""
	if r.hashed {
		r.Columns = []string{cmp.Or(strings.Join(r.Columns, ", "), "*"), hash}
	}
	return err
}

// CountPage counts the rows of a page.
func (c *Conn) CountPage(ctx context.Context, p Page) (count int64, err error) {
	rows := c.pageRead(p, nil).Select
	rows.Columns = c.Table.Key.Quoted()
	total := dialect.Select{Columns: []string{"COUNT(*)"}, From: c.Table.Nest(rows)}
	err = c.cells(ctx, ShortCall, c.db.Scan, c.render(total), func(cells []dialect.Cell) { count = CountIn(cells[0]) })
	return count, refusal(err)
}

// CountIn reads a COUNT, which Oracle gives as a decimal.
func CountIn(cell dialect.Cell) int64 {
	if n, err := strconv.ParseInt(string(cell.B), 10, 64); err == nil {
		return n
	}
	return cell.N
}

// Checksum counts the rows of a page, and adds their hashes up. It keeps none.
func (c *Conn) Checksum(ctx context.Context, p Page, sink Sink) (count int64, sum uint64, err error) {
	r, limit := c.pageRead(p, sink), ShortCall
	if !r.Short {
		limit = c.settings.Pace.Timeout
	}
	hash, err := c.db.RowHash(ctx, c.Table.Read)
	if err != nil {
		return 0, 0, err
	}
	if hash == "" {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err = c.Read(ctx, r, func(row *Row) error {
			count++
			sum = (sum + row.Fingerprint()) % dialect.HashModulus
			return nil
		})
		return count, sum, err
	}
	r.Columns = []string{hash + " AS h"}
	total := dialect.Select{Columns: []string{"COUNT(*)", fmt.Sprintf("COALESCE(MOD(SUM(h), %d), 0)", dialect.HashModulus)}, From: c.Table.Nest(r.Select)}
	var text string
	err = c.cells(ctx, limit, c.db.Scan, c.render(total), func(cells []dialect.Cell) { count, text = cells[0].N, string(cells[1].B) })
	if err == nil {
		sum, err = strconv.ParseUint(text, 10, 64)
	}
	return count, sum, refusal(err)
}

// Keys visits the rows that meet some conditions, but no more than most unless that is 0. They have only
// the columns of their key.
func (c *Conn) Keys(ctx context.Context, where []string, most int64, visit func(*Row)) error {
	t, row := c.Table, c.KeyRow()
	return c.Probe(ctx, dialect.Select{Columns: t.Key.Quoted(), From: t.From, Where: where, Limit: most}, func(cells []dialect.Cell) {
		visit(row.With(cells))
	})
}

// KeyRow returns a row that has only the columns of the key.
func (c *Conn) KeyRow() *Row {
	row := &Row{conn: c, table: c.Table, columns: c.Table.Key.Columns}
	for i := range row.columns {
		row.key = append(row.key, i)
	}
	return row
}

// With gives such a row its values.
func (r *Row) With(cells []dialect.Cell) *Row {
	r.cells = cells
	return r
}
