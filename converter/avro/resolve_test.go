package avro_test

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	vt "github.com/tidemark/tidemark/converter/internal/vectortest"
	"github.com/tidemark/tidemark/internal/registry"
)

func record(fields string) string {
	return `{"type":"record","name":"Order","fields":[` + fields + `]}`
}

func decimalType(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

func useLatest(strict bool) settings {
	return settings{"auto.register.schemas": "false", "use.latest.version": "true", "latest.compatibility.strict": strconv.FormatBool(strict)}
}

func withLatest(t *testing.T, text string, strict bool) (site, converter.Converter) {
	t.Helper()
	s := serve(t, registry.New())
	s.register(t, "t-value", text)
	return s, s.converter(t, converter.Value, useLatest(strict))
}

// column returns one row with one field, named c.
func column(s *connector.Schema, value any) *connector.Vector {
	return vt.Vector(vt.Struct("", "c", s), []any{value})
}

const (
	enumType   = `{"type":"enum","name":"e","symbols":["NEW","PAID"]}`
	microsType = `{"type":"long","logicalType":"timestamp-micros"}`
	millisType = `{"type":"long","logicalType":"timestamp-millis"}`
)

func TestConvertsToTheChosenType(t *testing.T) {
	for _, c := range []struct {
		values     *connector.Vector
		kind, want string
	}{
		{column(vt.Required(connector.Int16), -7), `"long"`, "-7"},
		{column(vt.Required(connector.Int32), 7), `"float"`, "7"},
		{column(vt.Required(connector.Int64), 7), `["null","float","double"]`, "map[double:7]"},
		{column(vt.Required(connector.Int32), 7), `["double","string","long"]`, "map[long:7]"},
		{column(vt.Required(connector.Int32), 7), `["long","int"]`, "map[int:7]"},
		{column(vt.Required(connector.Float32), 0.5), `"double"`, "0.5"},
		{column(vt.Optional(connector.String), "x"), `["string","null"]`, "map[string:x]"},
		{column(vt.Optional(connector.String), nil), `["string","null"]`, "<nil>"},
		{column(vt.Required(connector.String), "x"), `"bytes"`, "[120]"},
		{column(vt.Required(connector.String), "PAID"), enumType, "PAID"},
		{column(vt.Required(connector.Bytes), "é"), `"string"`, "é"},
		{column(vt.Required(connector.Bytes), "ab"), `{"type":"fixed","name":"f","size":2}`, "[97 98]"},
		{column(vt.ArrayOf(vt.Required(connector.Int32)), []any{1, 2}), `{"type":"array","items":["double","null"]}`, "[map[double:1] map[double:2]]"},
		{column(connector.Decimal(5, 1, false), []byte{0xF1}), decimalType(30, 25), "-3/2"},
		{column(connector.Decimal(0, 2, false), []byte{0, 150}), decimalType(2, 1), "3/2"},
		{column(connector.Decimal(5, 0, false), []byte{0}), decimalType(2, 2), "0/1"},
		{column(connector.Decimal(5, 1, false), []byte{0xF1}), `{"type":"fixed","name":"f","size":8,"logicalType":"decimal","precision":9,"scale":2}`, "-3/2"},
		{column(connector.Logical(connector.TimestampName, false), 1500), microsType, "1970-01-01 00:00:01.5 +0000 UTC"},
		{column(connector.Logical(connector.MicroTimestampName, false), 1500000), millisType, "1970-01-01 00:00:01.5 +0000 UTC"},
		{column(connector.Logical(connector.TimeName, false), 1500), `{"type":"long","logicalType":"time-micros"}`, "1.5s"},
		{column(connector.Logical(connector.DateName, false), 3), `"int"`, "3"},
	} {
		s, conv := withLatest(t, record(`{"name":"c","type":`+c.kind+`}`), true)
		if got := fmt.Sprint(s.read(t, encode(t, conv, "t", c.values, 0))); got != "map[c:"+c.want+"]" {
			t.Errorf("as %s: got %s, want %s", c.kind, got, c.want)
		}
		vt.CheckNoAllocations(t, plan(t, conv, "t", c.values.Schema()), c.values)
	}
}

func TestAValueThatDoesNotFitFailsItsRow(t *testing.T) {
	for _, c := range []struct {
		values     *connector.Vector
		kind, want string
	}{
		{column(vt.Optional(connector.Int32), nil), `"int"`, "is null"},
		{column(vt.Required(connector.Int64), 1<<31), `"int"`, "cannot hold"},
		{column(vt.Required(connector.String), "LOST"), enumType, "none of the symbols"},
		{column(vt.Required(connector.Bytes), "\xff"), `"string"`, "not UTF-8"},
		{column(vt.Required(connector.Bytes), "a"), `{"type":"fixed","name":"f","size":2}`, "has 1 bytes"},
		{column(connector.Decimal(5, 2, false), []byte{101}), decimalType(5, 1), "decimal(5,1) cannot hold"},
		{column(connector.Decimal(5, 1, false), []byte{100}), decimalType(2, 1), "decimal(2,1) cannot hold"},
		{column(connector.Logical(connector.MicroTimestampName, false), 1), millisType, "cannot hold"},
		{column(connector.Logical(connector.TimestampName, false), int64(math.MaxInt64)), microsType, "cannot hold"},
	} {
		_, conv := withLatest(t, record(`{"name":"c","type":`+c.kind+`}`), false)
		_, _, err := plan(t, conv, "t", c.values.Schema()).Append(nil, c.values, 0)
		wantPermanent(t, err, `field "c"`, c.want)
	}
}

func TestAColumnThatDoesNotFitFailsThePlan(t *testing.T) {
	for _, c := range []struct {
		column       *connector.Schema
		fields, want string
	}{
		{vt.Required(connector.String), `{"name":"c","type":["null","int"]}`, `field "c" is string, which cannot be written as int`},
		{connector.Decimal(5, 2, false), `{"name":"c","type":"string"}`, "is decimal"},
		{connector.Logical(connector.DateName, false), `{"name":"c","type":` + millisType + `}`, "is date"},
		{vt.Required(connector.Int64), `{"name":"c","type":"int"}`, "latest.compatibility.strict=false"},
		{vt.Optional(connector.Int32), `{"name":"c","type":"int"}`, `field "c" is optional`},
		{vt.Required(connector.Int32), `{"name":"C","type":"int","default":0}`, `field "c" has no place`},
		{vt.Required(connector.Int32), `{"name":"c","type":"int"},{"name":"d","type":"int"}`, `field "d" has no default`},
	} {
		_, conv := withLatest(t, record(c.fields), true)
		_, err := conv.Plan(t.Context(), "t", vt.Struct("", "c", c.column))
		wantPermanent(t, err, `subject "t-value"`, c.want)
	}
}

func TestFillsFieldsByNameAliasOrDefault(t *testing.T) {
	s, c := withLatest(t, record(`{"name":"renamed","aliases":["b"],"type":"int"},{"name":"a","type":"int"},
		{"name":"d1","type":"long","default":9007199254740993},{"name":"d2","type":["string","null"],"default":"x"},
		{"name":"d3","type":"bytes","default":"ÿ"},{"name":"d4","type":`+enumType+`,"default":"PAID"},
		{"name":"d5","type":{"type":"map","values":{"type":"array","items":"float"}},"default":{"k":[0.5]}},
		{"name":"d6","type":{"type":"record","name":"i","fields":[{"name":"x","type":"boolean"},{"name":"y","type":"double","default":2}]},"default":{"x":true}},
		{"name":"d7","type":["int","null"]}`), false)
	number := vt.Required(connector.Int32)
	v := vt.Vector(vt.Struct("", "a", number, "dropped", number, "b", number), []any{1, 2, 3})
	const want = "map[a:1 d1:9007199254740993 d2:map[string:x] d3:[255] d4:PAID d5:map[k:[0.5]] d6:map[x:true y:2] d7:<nil> renamed:3]"
	if got := fmt.Sprint(s.read(t, encode(t, c, "t", v, 0))); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestChoosesByIdOrMetadataAndFollowsReferences(t *testing.T) {
	s := serve(t, registry.New())
	s.call(t, http.MethodPut, "/config", `{"compatibility":"NONE"}`)
	s.register(t, "status", enumType)
	s.call(t, http.MethodPost, "/subjects/t-value/versions", `{"schema":`+strconv.Quote(record(`{"name":"c","type":"e"}`))+
		`,"references":[{"name":"e","subject":"status","version":1}],"metadata":{"properties":{"team":"a&b"}}}`)
	s.register(t, "t-value", `"int"`)
	for key, value := range (settings{"use.schema.id": "2", "use.latest.with.metadata": "team=a&b"}) {
		c := s.converter(t, converter.Value, settings{"auto.register.schemas": "false", "use.latest.version": "true", key: value})
		if got := encode(t, c, "t", column(vt.Required(connector.String), "PAID"), 0); string(got) != "\x00\x00\x00\x00\x02\x02" {
			t.Errorf("%s: got %x", key, got)
		}
	}
}

func TestAsksForTheLatestAgainWhenItExpiresOrNoLongerFits(t *testing.T) {
	s, forEver := withLatest(t, record(`{"name":"c","type":"int"}`), true)
	expiring := useLatest(true)
	expiring["latest.cache.ttl.sec"] = "0"
	briefly := s.converter(t, converter.Value, expiring)
	v := column(vt.Required(connector.Int32), 1)
	if _, ok := plan(t, forEver, "t", v.Schema()).(converter.Expiring); ok || !plan(t, briefly, "t", v.Schema()).(converter.Expiring).Expired() {
		t.Error("only the encoder with a time to live must expire")
	}

	s.register(t, "t-value", record(`{"name":"c","type":"long"}`))
	ids := []byte{encode(t, forEver, "t", v, 0)[4], encode(t, briefly, "t", v, 0)[4], encode(t, forEver, "t", column(vt.Required(connector.Int64), 1), 0)[4]}
	if string(ids) != "\x01\x02\x02" {
		t.Errorf("schema ids %v, want 1, 2 and 2", ids)
	}
}
