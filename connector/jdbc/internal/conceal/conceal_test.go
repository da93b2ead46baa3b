package conceal

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// oneCell is a result whose only column is c.
type oneCell struct {
	column dialect.Column
	cell   dialect.Cell
}

func (r oneCell) Columns() []dialect.Column     { return []dialect.Column{r.column} }
func (r oneCell) Next() ([]dialect.Cell, error) { return []dialect.Cell{r.cell}, nil }
func (oneCell) Close() error                    { return nil }

func treat(t *testing.T, as Treatment, kind dialect.Kind, cell dialect.Cell) dialect.Cell {
	t.Helper()
	plan := Plan{Treatments: map[string]Treatment{"c": as}, salt: "salt"}
	cells, err := plan.Rows(oneCell{dialect.Column{Name: "c", Kind: kind, Item: dialect.Int32}, cell}).Next()
	if err != nil {
		t.Fatal(err)
	}
	return cells[0]
}

func hashed(text string) dialect.Cell {
	mac := hmac.New(sha256.New, []byte("salt"))
	mac.Write([]byte(text))
	return dialect.Cell{B: []byte(hex.EncodeToString(mac.Sum(nil)))}
}

func TestAValueIsHashedAsItsDocumentedText(t *testing.T) {
	const noon = 12 * 3600 * 1_000_000
	null := dialect.Cell{State: dialect.Null}
	for _, c := range []struct {
		kind       dialect.Kind
		cell, want dialect.Cell
	}{
		{dialect.Text, dialect.Cell{B: []byte("é ")}, hashed("é ")},
		{dialect.Int16, dialect.Cell{N: -100}, hashed("-100")},
		{dialect.Decimal, dialect.Cell{B: []byte("-100.00")}, hashed("-100")},
		{dialect.Numeric, dialect.Cell{B: []byte("100")}, hashed("100")},
		{dialect.Float64, dialect.Cell{N: int64(math.Float64bits(12.5))}, hashed("12.5")},
		{dialect.Boolean, dialect.Cell{N: 1}, hashed("1")},
		{dialect.Date, dialect.Cell{N: -1}, hashed("1969-12-31")},
		{dialect.Time, dialect.Cell{N: noon + 250_000}, hashed("12:00:00.25")},
		{dialect.Timestamp, dialect.Cell{State: dialect.Instant, N: noon}, hashed("1970-01-01 12:00:00")},
		{dialect.Array, dialect.Cell{Items: []dialect.Cell{{N: 1}, null, {N: 2}}}, dialect.Cell{Items: []dialect.Cell{hashed("1"), null, hashed("2")}}},
		{dialect.Text, null, null},
	} {
		if got := treat(t, Hashed, c.kind, c.cell); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v of kind %d becomes %+v, want %+v", c.cell, c.kind, got, c.want)
		}
	}
}

func TestAValueThatDoesNotFitIsNotQuoted(t *testing.T) {
	invalid := dialect.Invalidf("18446744073709551615 does not fit")
	if got := treat(t, Hashed, dialect.Int64, invalid); got.State != dialect.Invalid || strings.Contains(string(got.B), "18446") {
		t.Errorf("hashed, it is %+v", got)
	}
	if got := treat(t, Masked, dialect.Int64, invalid); !reflect.DeepEqual(got, dialect.Cell{}) {
		t.Errorf("masked, it is %+v", got)
	}
}
