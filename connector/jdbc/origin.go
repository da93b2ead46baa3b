package jdbc

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/ledger"
)

// findLosses notes the identity's columns whose different values may be the same in records.
func (l *layout) findLosses() {
	var remedies []string
	for _, name := range l.identity {
		inexact, remedy := l.record.Loss(name, l.columns[columnIndex(l.columns, name)])
		// Not only those that lose something now, or a finer type would give each row another residue.
		if inexact {
			l.inexact = append(l.inexact, name)
		}
		if remedy != "" {
			remedies = append(remedies, fmt.Sprintf("for column %s, %s", name, remedy))
		}
	}
	l.lossless = strings.Join(remedies, "; ")
}

// spelling stands for the types of the identity's columns. A literal of other types may be an error to
// compare them with, sort differently, or be written another way. It is stored, and never 0.
func (l *layout) spelling() uint32 {
	var types []string
	for _, name := range l.identity {
		column := l.columns[columnIndex(l.columns, name)]
		types = append(types, fmt.Sprint(column.TypeName, column.Scale))
	}
	return uint32(xxh3.HashString(fmt.Sprintf("%q %q", l.identity, types))) | 1
}

// origin returns the row's key as the table has it. The ledger's identities depend on the residue.
func (r *row) origin() ledger.Origin {
	origin := ledger.Origin{Source: string(r.Key())}
	if r.l.lossless == "" {
		return origin
	}
	r.scratch = r.scratch[:0]
	for _, name := range r.l.inexact {
		cell := r.cells[columnIndex(r.columns, name)]
		// Neither a time zone given to the column, nor a greater scale, makes it another row.
		if cell.State == dialect.Instant {
			cell.State = dialect.Value
		}
		if bytes.IndexByte(cell.B, '.') >= 0 {
			cell.B = bytes.TrimSuffix(bytes.TrimRight(cell.B, "0"), []byte("."))
		}
		r.scratch = appendCell(r.scratch, &cell)
	}
	origin.Residue = xxh3.Hash(r.scratch) | 1
	return origin
}

// bothExist reports whether the table has a row for each of two keys. It is asked while the table's own
// connection may be amid a statement, and rarely, so it has one of its own.
func (l *layout) bothExist(ctx context.Context, a, b string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Millis("query.timeout.ms"))
	defer cancel()
	conn, err := l.database.Connect(ctx)
	if err != nil {
		return false, overdue(ctx, err)
	}
	defer conn.Close()
	found := 0
	rows, err := conn.Scan(ctx, "SELECT 1 FROM "+l.all()+" WHERE "+l.amongKeys([]poll.Key{poll.Key(a), poll.Key(b)})+" LIMIT 2")
	if err == nil {
		err = each(rows, func([]dialect.Cell) error {
			found++
			return nil
		})
	}
	return found == 2, l.mask(overdue(ctx, err))
}
