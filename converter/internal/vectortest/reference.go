package vectortest

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
)

// Recorded is a key or value as Java's converters wrote it.
type Recorded struct {
	Case     string
	Part     converter.Part
	Settings map[string]string
	// Values has one row, rebuilt from the JSON.
	Values           *connector.Vector
	JSONSchema, JSON string
	// AvroSchema is empty where Java's converter failed. Avro is in hex, without the header.
	AvroSchema, Avro string
	// String is empty for values.
	String string
}

// Reference returns all that was recorded with JsonConverter. It is for tests one folder beneath converter.
func Reference(t *testing.T) []Recorded {
	t.Helper()
	folders, err := filepath.Glob("../../testdata/reference/*/*/expected.json")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no reference cases: %v", err)
	}
	var all []Recorded
	for _, path := range folders {
		var submitted struct{ Config map[string]string }
		var expected struct {
			Avro  map[string]string `json:"avro_schemas"`
			JSON  map[string]string `json:"json_schemas"`
			Steps []struct{ Records []map[string]any }
		}
		readJSON(t, path, &expected)
		readJSON(t, filepath.Join(filepath.Dir(path), "connector.json"), &submitted)
		for _, step := range expected.Steps {
			for _, record := range step.Records {
				for _, part := range []converter.Part{converter.Key, converter.Value} {
					text := func(name string) string { s, _ := record[string(part)+"_"+name].(string); return s }
					r := Recorded{
						Case: filepath.Dir(path), Part: part, Settings: config.Under(submitted.Config, string(part)+".converter."),
						JSONSchema: expected.JSON[text("json_schema")], JSON: text("json"),
						AvroSchema: expected.Avro[text("avro_schema")], Avro: text("avro"), String: text("string"),
					}
					if r.JSON != "" && r.JSONSchema != "" {
						s := parseSchema(t, []byte(r.JSONSchema)).Schema
						r.Values = Vector(s, FromJSON(t, s, []byte(r.JSON)))
						all = append(all, r)
					}
				}
			}
		}
	}
	return all
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	unmarshal(t, data, into)
}

func unmarshal(t *testing.T, data []byte, into any) {
	t.Helper()
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
}

func parseSchema(t *testing.T, text []byte) connector.Field {
	t.Helper()
	var node struct {
		Type, Name, Field string
		Optional          bool
		Version           int
		Parameters        json.RawMessage
		Fields            []json.RawMessage
	}
	unmarshal(t, text, &node)
	s := &connector.Schema{Optional: node.Optional, Name: node.Name, Version: node.Version}
	name := strings.NewReplacer("float", "float32", "double", "float64").Replace(node.Type)
	for s.Type < connector.Struct && s.Type.String() != name {
		s.Type++
	}
	// Parameters are ordered, and hold no quotes in the reference.
	for parts := strings.Split(string(node.Parameters), `"`); len(parts) > 4; parts = parts[4:] {
		s.Parameters = append(s.Parameters, connector.Parameter{Name: parts[1], Value: parts[3]})
	}
	for _, field := range node.Fields {
		s.Fields = append(s.Fields, parseSchema(t, field))
	}
	return connector.Field{Name: node.Field, Schema: s}
}

// FromJSON reads a payload of JsonConverter with the standard library.
func FromJSON(t *testing.T, s *connector.Schema, data []byte) any {
	t.Helper()
	if string(data) == "null" {
		return nil
	}
	members := []any{}
	switch s.Type {
	case connector.Struct:
		var fields map[string]json.RawMessage
		unmarshal(t, data, &fields)
		for _, f := range s.Fields {
			members = append(members, FromJSON(t, f.Schema, fields[f.Name]))
		}
	case connector.Array:
		var items []json.RawMessage
		unmarshal(t, data, &items)
		for _, item := range items {
			members = append(members, FromJSON(t, s.Items, item))
		}
	default:
		value, err := scalar(s, data)
		if err != nil {
			t.Fatalf("%s as %s: %v", data, s.Type, err)
		}
		return value
	}
	return members
}

func scalar(s *connector.Schema, data []byte) (any, error) {
	var text string
	if data[0] != '"' {
		text = string(data)
	} else if err := json.Unmarshal(data, &text); err != nil {
		return nil, err
	}
	switch s.Type {
	case connector.Boolean:
		return strconv.ParseBool(text)
	case connector.Float32:
		return strconv.ParseFloat(text, 32)
	case connector.Float64:
		return strconv.ParseFloat(text, 64)
	case connector.String:
		return text, nil
	case connector.Bytes:
		if data[0] == '"' {
			return base64.StdEncoding.DecodeString(text)
		}
		number := new(big.Rat)
		err := number.UnmarshalText(data)
		return Unscaled(number, s.Scale()), err
	default:
		return strconv.ParseInt(text, 10, 64)
	}
}
