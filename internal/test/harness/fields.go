package harness

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"testing"

	"github.com/linkedin/goavro/v2"
)

// Fields is a flat record as text, which is the same whether Avro or JSON carried it. Numbers are
// decimals without trailing zeros, dates and times are the numbers that stand for them, and bytes are
// in base64. A field that is null is absent.
type Fields map[string]string

// Decoder reads keys and values into Fields. They may be Avro, or JSON without schemas and with
// decimal.format=NUMERIC.
type Decoder struct {
	schemas *Avro
	codecs  map[uint32]*goavro.Codec
}

// NewDecoder returns a decoder that looks for Avro's schemas in a registry.
func NewDecoder(registryURL string) *Decoder {
	return &Decoder{schemas: NewAvro(registryURL), codecs: map[uint32]*goavro.Codec{}}
}

// Fields decodes a key or a value. A missing one gives nil.
func (d *Decoder) Fields(t testing.TB, data []byte) Fields {
	t.Helper()
	if data == nil {
		return nil
	}
	decode := d.decodeAvro
	if bytes.HasPrefix(data, []byte("{")) {
		decode = decodeJSON
	}
	fields := Fields{}
	for name, value := range decode(t, data) {
		if value != nil {
			fields[name] = fieldText(t, value)
		}
	}
	return fields
}

func decodeJSON(t testing.TB, data []byte) (record map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&record); err != nil {
		t.Fatalf("%v in the record %s", err, data)
	}
	return record
}

var timeLogicalType = regexp.MustCompile(`"logicalType"(\s*:\s*"(date|time|local-time))`)

func (d *Decoder) decodeAvro(t testing.TB, data []byte) map[string]any {
	t.Helper()
	id := SchemaID(t, data)
	if d.codecs[id] == nil {
		// Without their logical types, dates and times stay numbers, as they are in JSON.
		schema := timeLogicalType.ReplaceAllString(d.schemas.Schema(t, data), `"doc"$1`)
		codec, err := goavro.NewCodec(schema)
		if err != nil {
			t.Fatalf("%v in the schema %s", err, schema)
		}
		d.codecs[id] = codec
	}
	value, rest, err := d.codecs[id].NativeFromBinary(data[5:])
	record, ok := value.(map[string]any)
	if err != nil || len(rest) > 0 || !ok {
		t.Fatalf("%x decodes to %v with %d bytes left: %v", data, value, len(rest), err)
	}
	return record
}

func fieldText(t testing.TB, value any) string {
	t.Helper()
	switch v := value.(type) {
	case string:
		return v
	case bool, int32, int64:
		return fmt.Sprint(v)
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case *big.Rat:
		return DecimalText(v)
	case json.Number, float32, float64:
		if number, ok := new(big.Rat).SetString(fmt.Sprint(v)); ok {
			return DecimalText(number)
		}
	case map[string]any: // A branch of an Avro union.
		for _, branch := range v {
			if len(v) == 1 {
				return fieldText(t, branch)
			}
		}
	}
	t.Fatalf("the field %v, a %[1]T, has no text", value)
	return ""
}

// DecimalText returns a number as Fields holds it.
func DecimalText(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
