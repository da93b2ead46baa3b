package conceal

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Columns returns those of a result as they are once it is concealed.
func (p Plan) Columns(read []dialect.Column) []dialect.Column {
	columns := slices.Clone(read)
	for i, c := range columns {
		if p.Treatments[c.Name] != Hashed || c.Kind == dialect.Omitted {
			continue
		}
		columns[i] = dialect.Column{Name: c.Name, TypeName: "TEXT", Kind: dialect.Text, Optional: c.Optional, Relaxed: c.Relaxed}
		if c.Kind == dialect.Array {
			columns[i].Kind, columns[i].Item = dialect.Array, dialect.Text
		}
	}
	return columns
}

// Rows returns a result with its masked and hashed columns concealed.
func (p Plan) Rows(read dialect.Rows) dialect.Rows {
	var treated []int
	for i, c := range read.Columns() {
		if p.Treatments[c.Name] != "" {
			treated = append(treated, i)
		}
	}
	if len(treated) == 0 {
		return read
	}
	return &rows{Rows: read, plan: p, columns: p.Columns(read.Columns()), treated: treated, hasher: newHasher(p.salt)}
}

type rows struct {
	dialect.Rows
	plan    Plan
	columns []dialect.Column
	// treated holds the positions of the columns to change.
	treated []int
	hasher  hasher

	// cells is the present row, and hashes holds its hashes. The driver's own cells are left alone.
	cells        []dialect.Cell
	hashes, text []byte
}

func (r *rows) Columns() []dialect.Column { return r.columns }

func (r *rows) Next() ([]dialect.Cell, error) {
	read, err := r.Rows.Next()
	if err != nil {
		return nil, err
	}
	r.cells, r.hashes = append(r.cells[:0], read...), r.hashes[:0]
	for _, i := range r.treated {
		switch c := r.Rows.Columns()[i]; {
		case read[i].State == dialect.Null:
		case r.plan.Treatments[c.Name] == Hashed && c.Kind != dialect.Omitted:
			r.cells[i] = r.hash(c, read[i])
		default:
			r.cells[i] = blank(c.Kind)
		}
	}
	return r.cells, nil
}

func blank(kind dialect.Kind) dialect.Cell {
	switch kind {
	case dialect.Decimal, dialect.Numeric:
		return dialect.Cell{B: []byte("0")}
	case dialect.Time, dialect.Timestamp:
		return dialect.Cell{State: dialect.Instant} // So db.timezone does not move it.
	}
	return dialect.Cell{}
}

func (r *rows) hash(c dialect.Column, cell dialect.Cell) dialect.Cell {
	switch {
	case cell.State == dialect.Null:
		return cell
	case cell.State == dialect.Invalid: // Its own explanation quotes the value.
		return dialect.Invalidf("the value does not fit its type, and so cannot be hashed; set types=complete, or mask the column")
	case c.Kind == dialect.Array:
		items := make([]dialect.Cell, len(cell.Items))
		for i, item := range cell.Items {
			items[i] = r.hash(dialect.Column{Kind: c.Item}, item)
		}
		return dialect.Cell{Items: items}
	}
	start := len(r.hashes)
	r.text = appendText(r.text[:0], c.Kind, cell)
	r.hashes = r.hasher.appendHash(r.hashes, r.text)
	return dialect.Cell{B: r.hashes[start:]}
}

// appendText writes what is hashed of a value. It is the same under a wider type, so that such columns can be joined.
func appendText(dst []byte, kind dialect.Kind, cell dialect.Cell) []byte {
	switch kind {
	case dialect.Text, dialect.Bytes:
		return append(dst, cell.B...)
	case dialect.Decimal, dialect.Numeric:
		if bytes.IndexByte(cell.B, '.') < 0 {
			return append(dst, cell.B...)
		}
		return append(dst, bytes.TrimSuffix(bytes.TrimRight(cell.B, "0"), []byte("."))...)
	case dialect.Float32, dialect.Float64:
		return strconv.AppendFloat(dst, math.Float64frombits(uint64(cell.N)), 'f', -1, 64)
	case dialect.Date:
		return time.Unix(cell.N*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
	case dialect.Time:
		return time.UnixMicro(cell.N).UTC().AppendFormat(dst, "15:04:05.999999")
	case dialect.Timestamp:
		return time.UnixMicro(cell.N).Add(time.Duration(cell.Nanos)).UTC().AppendFormat(dst, "2006-01-02 15:04:05.999999999")
	}
	return strconv.AppendInt(dst, cell.N, 10)
}

// hasher gives HMAC-SHA256 in hexadecimal.
type hasher struct{ mac hash.Hash }

func newHasher(salt string) hasher { return hasher{hmac.New(sha256.New, []byte(salt))} }

func (h hasher) appendHash(dst, text []byte) []byte {
	h.mac.Reset()
	h.mac.Write(text)
	return hex.AppendEncode(dst, h.mac.Sum(nil))
}
