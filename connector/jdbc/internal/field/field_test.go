package field

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
)

func plan(t *testing.T, o Options, columns ...dialect.Column) (*Record, *connector.Vector) {
	t.Helper()
	r, err := Plan("t", columns, o, zone.New(time.FixedZone("", 2*3600)))
	if err != nil {
		t.Fatal(err)
	}
	return r, connector.NewVector(r.Schema)
}

func show(v *connector.Vector) string {
	switch s := v.Schema(); s.Type {
	case connector.String:
		return "string " + string(v.Bytes(0))
	case connector.Bytes:
		return fmt.Sprintf("bytes %x %v", v.Bytes(0), s.Parameters)
	case connector.Float32, connector.Float64:
		return fmt.Sprint(s.Type, " ", v.Float(0))
	default:
		return strings.TrimSpace(fmt.Sprint(s.Type, " ", v.Int(0), " ", s.Name[strings.LastIndexByte(s.Name, '.')+1:]))
	}
}

func TestCellsBecomeTheValuesThatTheOptionsAskFor(t *testing.T) {
	numeric := func(precision, scale int) dialect.Column {
		return dialect.Column{Kind: dialect.Numeric, Precision: precision, Scale: scale}
	}
	text := func(s string) dialect.Cell { return dialect.Cell{B: []byte(s)} }
	const hour = 3600_000_000
	stamp, wall := dialect.Column{Kind: dialect.Timestamp, Scale: 6}, dialect.Cell{N: 2*hour + 1_234_567}
	bestFit := Options{NumericMapping: "best_fit"}
	for _, c := range []struct {
		options Options
		column  dialect.Column
		cell    dialect.Cell
		want    string
	}{
		{Options{}, dialect.Column{Kind: dialect.Int8}, dialect.Cell{N: -128}, "int8 -128"},
		{Options{}, dialect.Column{Kind: dialect.Int8}, dialect.Cell{N: 128}, "column c: 128 does not fit int8"},
		{Options{}, dialect.Column{Kind: dialect.Float32}, dialect.Cell{N: int64(math.Float64bits(1e300))}, "column c: 1e+300 does not fit float32"},
		{Options{}, dialect.Column{Kind: dialect.Text}, dialect.Cell{State: dialect.Null}, "column c: the value is null"},
		{Options{}, numeric(5, 2), text("-1.29"), "bytes ff7f [{scale 2} {connect.decimal.precision 5}]"},
		{Options{}, numeric(5, 2), text("1.234"), "column c: 1.234 does not fit a decimal of scale 2"},
		{Options{Aiven: true}, numeric(5, 2), text("1.28"), "bytes 0080 [{scale 2}]"},
		{bestFit, numeric(2, 0), text("99"), "int8 99"},
		{bestFit, numeric(3, 0), text("999"), "int16 999"},
		{bestFit, numeric(9, 0), text("1"), "int32 1"},
		{bestFit, numeric(18, 0), text("-1"), "int64 -1"},
		{bestFit, numeric(19, 0), text("1"), "bytes 01"},
		{bestFit, numeric(18, 1), text("0.1"), "float64 0.1"},
		{bestFit, dialect.Column{Kind: dialect.Decimal, Precision: 2}, text("1"), "bytes 01"},
		{Options{NumericMapping: "precision_only"}, numeric(4, 1), text("0.1"), "bytes 01"},
		{Options{NumericMapping: "best_fit_eager_double"}, numeric(30, 1), text("0.5"), "float64 0.5"},
		{Options{}, stamp, wall, "int64 1234 Timestamp"},
		{Options{}, stamp, dialect.Cell{State: dialect.Instant, N: -1}, "int64 -1 Timestamp"},
		{Options{Complete: true}, stamp, wall, "int64 1234567 MicroTimestamp"},
		{Options{Granularity: "nanos_long"}, stamp, wall, "int64 1234567000"},
		{Options{Granularity: "nanos_long"}, stamp, dialect.Cell{N: 1e17}, "column c: 5138-11-16 07:46:40 does not fit"},
		{Options{Granularity: "nanos_string"}, stamp, wall, "string 1234567000"},
		{Options{Granularity: "micros_iso_datetime_string"}, stamp, wall, "string 1970-01-01T02:00:01.234567"},
		{Options{}, dialect.Column{Kind: dialect.Time}, dialect.Cell{N: hour}, "int32 82800000 Time"},
		// Thursday, 4 October 1582 was the day before the first Gregorian one, -141427.
		{Options{Julian: true}, dialect.Column{Kind: dialect.Date}, dialect.Cell{N: -141438}, "int32 -141428 Date"},
		{Options{}, dialect.Column{Kind: dialect.Date}, dialect.Cell{N: -141438}, "int32 -141438 Date"},
	} {
		c.column.Name = "c"
		r, v := plan(t, c.options, c.column)
		_, err := r.Append(v, []dialect.Cell{c.cell})
		got := fmt.Sprint(err)
		if err == nil {
			got = show(v.Field(0))
		}
		if !strings.HasPrefix(got+" ", c.want) {
			t.Errorf("%+v of %+v: got %s, want %s", c.options, c.column, got, c.want)
		}
	}
}

func TestARefusedRowLeavesNothingBehind(t *testing.T) {
	r, v := plan(t, Options{}, dialect.Column{Name: "shape"}, dialect.Column{Name: "tags", Kind: dialect.Array, Item: dialect.Text}, dialect.Column{Name: "n", Kind: dialect.Int8})
	for n, tag := range map[int64]string{1: "kept", 1000: "refused", -1000: "refused"} {
		_, err := r.Append(v, []dialect.Cell{{}, {Items: []dialect.Cell{{B: []byte(tag)}}}, {N: n}})
		if (err == nil) != (tag == "kept") {
			t.Fatalf("%d: %v", n, err)
		}
	}
	if items := v.Field(0).Items(); v.Len() != 1 || items.Len() != 1 || show(items) != "string kept" || len(r.Omitted) != 1 {
		t.Errorf("%d rows, %d items and %d columns left out", v.Len(), items.Len(), len(r.Omitted))
	}
}

func TestTwoColumnsOfOneNameAreRefused(t *testing.T) {
	id := dialect.Column{Name: "id", Kind: dialect.Int32}
	if _, err := Plan("", []dialect.Column{id, id}, Options{}, nil); !strings.Contains(fmt.Sprint(err), "alias") {
		t.Errorf("got %v", err)
	}
}
