package logkey

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func keyOf(values ...string) (key []byte) {
	for _, value := range values {
		key = Append(key, []byte(value))
	}
	return key
}

func TestSplitReturnsWhatWasAppended(t *testing.T) {
	for _, want := range [][]string{nil, {""}, {"42"}, {"a", "bc"}, {"ab", "c"}, {"", "x", ""}, {"\x00\xff", "é"}, {strings.Repeat("k", 300), "1"}} {
		var got []string
		for _, value := range Split(nil, keyOf(want...)) {
			got = append(got, string(value))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysOfWholeNumbersSortAsThoseDo(t *testing.T) {
	var keys [][]byte
	for _, n := range []int64{0, 1, 9, 10, 11, 99, 100, 1e9, math.MaxInt64} {
		keys = append(keys, keyOf(strconv.FormatInt(n, 10)))
	}
	if !slices.IsSortedFunc(keys, bytes.Compare) {
		t.Errorf("out of order: %q", keys)
	}
}

func TestParseGivesTheCellOfASelect(t *testing.T) {
	moment := time.Date(2024, time.February, 29, 13, 4, 5, 120_000_000, time.UTC).UnixMicro()
	for _, c := range []struct {
		kind  dialect.Kind
		value string
		want  dialect.Cell
	}{
		{dialect.Boolean, "t", dialect.Cell{N: 1}},
		{dialect.Boolean, "f", dialect.Cell{}},
		{dialect.Int8, "-128", dialect.Cell{N: -128}},
		{dialect.Int16, "0", dialect.Cell{}},
		{dialect.Int32, "2147483647", dialect.Cell{N: math.MaxInt32}},
		{dialect.Int64, "-9223372036854775808", dialect.Cell{N: math.MinInt64}},
		{dialect.Decimal, "1.50", dialect.Cell{B: []byte("1.50")}},
		{dialect.Numeric, "-0.001", dialect.Cell{B: []byte("-0.001")}},
		{dialect.Text, "Émile ", dialect.Cell{B: []byte("Émile ")}},
		{dialect.Bytes, "\xff\x00", dialect.Cell{B: []byte{0xff, 0}}},
		{dialect.Date, "1970-01-02", dialect.Cell{N: 1}},
		{dialect.Date, "1969-12-31", dialect.Cell{N: -1}},
		{dialect.Timestamp, "1969-12-31 23:59:59", dialect.Cell{N: -1_000_000}},
		{dialect.Timestamp, "2024-02-29 13:04:05.12", dialect.Cell{N: moment}},
		{dialect.Timestamp, "2024-02-29 13:04:05.12+00", dialect.Cell{State: dialect.Instant, N: moment}},
	} {
		got, ok := Parse(dialect.Column{Kind: c.kind}, []byte(c.value))
		if !ok || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q as %v: got %+v, %t, want %+v", c.value, c.kind, got, ok, c.want)
		}
	}
}

func TestParseRefusesWhatIsNoValueOfTheColumn(t *testing.T) {
	for kind, values := range map[dialect.Kind][]string{
		dialect.Boolean:   {"", "true", "1"},
		dialect.Int64:     {"", "1.0", "x", "9223372036854775808"},
		dialect.Text:      {"\xff"},
		dialect.Date:      {"", "infinity", "0000-00-00", "2023-02-29", "2024-01-01 BC"},
		dialect.Timestamp: {"", "infinity", "2024-01-01", "2024-01-01 ", "2024-01-01 25:00:00", "2024-01-01 10:00:00+01", "2024-01-01 10:00:00+00 BC"},
		dialect.Float64:   {"1.5"},
	} {
		for _, value := range values {
			if got, ok := Parse(dialect.Column{Kind: kind}, []byte(value)); ok {
				t.Errorf("%q as %v: got %+v, want a refusal", value, kind, got)
			}
		}
	}
}
