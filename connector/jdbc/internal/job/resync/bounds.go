package resync

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/api/progress"
)

const allRows = "all rows"

// describe returns a request's range as text.
func describe(r progress.ResyncRequest) string {
	var bounds []string
	if len(r.From) > 0 {
		bounds = append(bounds, "from "+strings.Join(r.From, ", "))
	}
	if len(r.To) > 0 {
		bounds = append(bounds, "to "+strings.Join(r.To, ", "))
	}
	if !r.Since.IsZero() {
		bounds = append(bounds, "since "+r.Since.Format(time.RFC3339Nano))
	}
	if !r.Until.IsZero() {
		bounds = append(bounds, "until "+r.Until.Format(time.RFC3339Nano))
	}
	return cmp.Or(strings.Join(bounds, " "), allRows)
}

// bounds is a request's range, as conditions on the key and a span of the timestamp, which may be nil.
type bounds struct {
	keys []string
	span *poll.Span
}

func (b bounds) conditions(t *table.Table) []string {
	if b.span == nil {
		return b.keys
	}
	return append(b.keys, t.Cursor.Within(*b.span))
}

func boundsOf(t *table.Table, request progress.ResyncRequest) (b bounds, err error) {
	from, err := keyOf(t, request.From)
	if err != nil {
		return b, err
	}
	to, err := keyOf(t, request.To)
	if err != nil {
		return b, err
	}
	b.keys = t.Key.Range("", to)
	if from != "" {
		b.keys = append(b.keys, t.Key.Compare(dialect.AtLeast, from))
	}
	since, until := request.Since, request.Until
	switch {
	case since.IsZero() && until.IsZero():
		return b, nil
	case !t.Settings.Mode.UsesTime():
		return b, fmt.Errorf("%s mode has no timestamp column; give a range of keys", t.Settings.Mode)
	case !until.IsZero() && !since.Before(until):
		return b, errors.New("since must be before until")
	}
	b.span = &poll.Span{Above: poll.Lowest, Through: poll.Highest}
	if !since.IsZero() {
		b.span.Above = t.Cursor.OnAxis(since.UnixMicro()) - 1
	}
	if !until.IsZero() {
		b.span.Through = t.Cursor.OnAxis(until.UnixMicro()) - 1
	}
	return b, nil
}

// keyOf reads the values of a bound as those of the key's first columns. It returns "" for none.
func keyOf(t *table.Table, values progress.Key) (_ poll.Key, err error) {
	if names := t.Key.Names; len(values) > len(names) {
		return "", fmt.Errorf("a bound has %d value(s), and the key has the %d column(s) %q; a key can be named in late.key", len(values), len(names), names)
	}
	if t.Key.Secret && len(values) > 0 {
		return "", errors.New("the table's key is hashed, so a range of keys cannot be given")
	}
	literals := make([]string, len(values))
	for i, text := range values {
		if literals[i], err = literal(t.Settings.Database, t.Key.Columns[i], text); err != nil {
			return "", err
		}
	}
	key := table.KeyOf(literals)
	if key == "" && len(values) > 0 {
		return "", fmt.Errorf("the key cannot be compared with %.80q", values)
	}
	return key, nil
}

// literal reads a user's text as a value of a column, and has the dialect write that value as SQL.
func literal(database dialect.Database, column dialect.Column, text string) (string, error) {
	cell, valid, form := dialect.Cell{B: []byte(text)}, utf8.ValidString(text), "text"
	switch column.Kind {
	case dialect.Int8, dialect.Int16, dialect.Int32, dialect.Int64:
		n, err := strconv.ParseInt(text, 10, 64)
		cell, valid, form = dialect.Cell{N: n}, err == nil, "a whole number"
	case dialect.Decimal, dialect.Numeric:
		valid, form = settings.PlainNumber.MatchString(text), "a number"
	case dialect.Bytes:
		b, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(text, "0x"), "-", ""))
		cell, valid, form = dialect.Cell{B: b}, err == nil, "hexadecimal digits"
	case dialect.Date:
		at, err := time.Parse(time.DateOnly, text)
		cell.N, valid, form = at.Unix()/86400, err == nil, "a date such as 2026-01-31"
	case dialect.Timestamp:
		at, err := time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
		cell.N, valid, form = at.UnixMicro(), err == nil, "a time such as 2026-01-31 12:00:00"
		cell.Nanos = uint16(at.Nanosecond() % 1000)
	case dialect.Text:
	default:
		return "", fmt.Errorf("column %s is %s, and a range cannot be given for that type", column.Name, column.TypeName)
	}
	if !valid {
		return "", fmt.Errorf("column %s takes %s, not %.80q", column.Name, form, text)
	}
	sql, ok := database.Literal(column, cell)
	if !ok {
		return "", fmt.Errorf("column %s is %s, which cannot be compared with %.80q", column.Name, column.TypeName, text)
	}
	return sql, nil
}
