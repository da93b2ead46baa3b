package reference

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const root = "../../testdata/reference"

// recording is a case's expected.json: what the Java connector did.
type recording struct {
	ConfigErrors map[string][]string `json:"config_errors"`
	AvroSchemas  map[string]string   `json:"avro_schemas"`
	JSONSchemas  map[string]string   `json:"json_schemas"`
	Steps        []*step

	// mentions is what our own message for a refusal or failure must hold.
	mentions []string
	// unmatched holds the entries of the list of tables that we show as missing, and Java passes over.
	unmatched []string
}

type step struct {
	TaskTables   []string `json:"task_tables"`
	Records      []*record
	Filtered     int
	Error        *struct{ Stage string }
	LoggedErrors []json.RawMessage `json:"logged_errors"`
}

type record struct {
	Topic       string
	Headers     [][2]string
	OffsetKey   string  `json:"offset_key"`
	OffsetValue *string `json:"offset_value"`

	ValueAvro       string          `json:"value_avro"`
	ValueAvroSchema string          `json:"value_avro_schema"`
	ValueAvroError  json.RawMessage `json:"value_avro_error"`
	ValueJSON       string          `json:"value_json"`
	ValueJSONSchema string          `json:"value_json_schema"`
	ValueJSONError  json.RawMessage `json:"value_json_error"`
	KeyAvro         string          `json:"key_avro"`
	KeyAvroSchema   string          `json:"key_avro_schema"`
	KeyJSON         string          `json:"key_json"`
	KeyJSONSchema   string          `json:"key_json_schema"`
	KeyString       string          `json:"key_string"`
}

// read returns a file of a case, or "" if it has none of that name.
func read(t *testing.T, name, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name, file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// avroOf encodes a flat JSON payload by its Connect schema. It gives the Avro bytes of the records
// that we expect to differ from Java's.
func avroOf(t *testing.T, schema, payload string) string {
	t.Helper()
	type field struct {
		Type, Field string
		Optional    bool
	}
	values := parse[map[string]any](t, payload)
	var out []byte
	for _, f := range parse[struct{ Fields []field }](t, schema).Fields {
		value := values[f.Field]
		if value == nil {
			out = append(out, 0)
			continue
		}
		if f.Optional {
			out = append(out, 2)
		}
		number, _ := value.(json.Number)
		text, _ := value.(string)
		switch f.Type {
		case "boolean":
			out = append(out, map[bool]byte{true: 1}[value == true])
		case "float":
			x, _ := strconv.ParseFloat(string(number), 32)
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(x)))
		case "double":
			x, _ := number.Float64()
			out = binary.LittleEndian.AppendUint64(out, math.Float64bits(x))
		case "bytes":
			data, _ := base64.StdEncoding.DecodeString(text)
			out = append(binary.AppendVarint(out, int64(len(data))), data...)
		case "string":
			out = append(binary.AppendVarint(out, int64(len(text))), text...)
		default:
			n, _ := number.Int64()
			out = binary.AppendVarint(out, n)
		}
	}
	return hex.EncodeToString(out)
}
