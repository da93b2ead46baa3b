package avro

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	unnamedRecord    = "io.confluent.connect.avro.ConnectDefault"
	defaultPrecision = 64
)

// style holds the settings that shape a schema's text.
type style struct{ metadata, scrub bool }

// text returns the schema as Java's converter sends it. The registry counts every property as part
// of a schema's identity, so any other text would make a new version.
func (s style) text(schema *connector.Schema) (string, error) {
	w := schemaWriter{style: s, defined: map[string]*connector.Schema{}}
	err := w.schema(schema, "")
	return string(w.out), err
}

// recordName returns the full name of a struct, or of the nth struct without a name.
func (s style) recordName(name string, nth int) string {
	switch {
	case name == "" && nth > 1:
		return unnamedRecord + strconv.Itoa(nth)
	case name == "":
		return unnamedRecord
	}
	parts := strings.Split(strings.TrimPrefix(name, "."), ".")
	for i := range parts {
		parts[i] = s.name(parts[i])
	}
	return strings.Join(parts, ".")
}

// name scrubs a name if that is asked for: it is form-encoded, and what is still invalid becomes "_".
func (s style) name(name string) string {
	if !s.scrub {
		return name
	}
	var out []byte
	for i, b := range []byte(name) {
		switch {
		case b >= '0' && b <= '9' && i == 0:
			out = append(out, 'x', b)
		case b >= '0' && b <= '9', b >= 'a' && b <= 'z', b >= 'A' && b <= 'Z':
			out = append(out, b)
		case strings.IndexByte("_ .-*", b) >= 0:
			out = append(out, '_')
		default:
			out = fmt.Appendf(out, "_%02X", b)
		}
	}
	return string(out)
}

func kindOf(t connector.Type) avroschema.Kind {
	return [...]avroschema.Kind{
		connector.Boolean: avroschema.Boolean, connector.Int8: avroschema.Int, connector.Int16: avroschema.Int,
		connector.Int32: avroschema.Int, connector.Int64: avroschema.Long, connector.Float32: avroschema.Float,
		connector.Float64: avroschema.Double, connector.String: avroschema.String, connector.Bytes: avroschema.Bytes,
		connector.Array: avroschema.Array, connector.Struct: avroschema.Record,
	}[t]
}

// logicalType returns "" for a plain type.
func logicalType(s *connector.Schema) string {
	switch kind := kindOf(s.Type); {
	case s.Name == connector.DecimalName && kind == avroschema.Bytes:
		return avroschema.Decimal
	case s.Name == connector.DateName && kind == avroschema.Int:
		return "date"
	case s.Name == connector.TimeName && kind == avroschema.Int:
		return "time-millis"
	case s.Name == connector.MicroTimeName && kind == avroschema.Long:
		return "time-micros"
	case s.Name == connector.TimestampName && kind == avroschema.Long:
		return "timestamp-millis"
	case s.Name == connector.MicroTimestampName && kind == avroschema.Long:
		return "timestamp-micros"
	}
	return ""
}

func precision(s *connector.Schema) int {
	if n, err := strconv.Atoi(s.Parameter("connect.decimal.precision")); err == nil {
		return n
	}
	return defaultPrecision
}

type schemaWriter struct {
	style
	out     []byte
	defined map[string]*connector.Schema
	unnamed int
}

func (w *schemaWriter) raw(text string)   { w.out = append(w.out, text...) }
func (w *schemaWriter) quote(text string) { w.out = javatext.AppendJSONString(w.out, []byte(text)) }

func (w *schemaWriter) member(name, value string) {
	w.raw(",")
	w.quote(name)
	w.raw(":")
	w.quote(value)
}

func (w *schemaWriter) schema(s *connector.Schema, namespace string) error {
	if s.Optional {
		w.raw(`["null",`)
		defer w.raw("]")
	}
	if s.Type == connector.Struct {
		return w.record(s, namespace)
	}
	start := len(w.out)
	w.raw(`{"type":`)
	w.quote(string(kindOf(s.Type)))
	bare := len(w.out)
	if s.Type == connector.Array {
		w.raw(`,"items":`)
		if err := w.schema(s.Items, namespace); err != nil {
			return err
		}
	}
	if w.properties(s); len(w.out) > bare {
		w.raw("}")
		return nil
	}
	w.out = w.out[:start]
	w.quote(string(kindOf(s.Type)))
	return nil
}

func (w *schemaWriter) record(s *connector.Schema, enclosing string) error {
	if s.Name == "" {
		w.unnamed++
	}
	full := w.recordName(s.Name, w.unnamed)
	dot := strings.LastIndexByte(full, '.')
	namespace, name := full[:max(0, dot)], full[dot+1:]
	if err := checkName("record", name); err != nil {
		return err
	}
	if slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, full) {
		return fmt.Errorf("a record cannot be named %q, like an Avro type; rename it with the SetSchemaMetadata transform", full)
	}
	if first := w.defined[full]; first != nil {
		if !reflect.DeepEqual(first.Fields, s.Fields) {
			return fmt.Errorf("two different structs are named %q; rename one with the SetSchemaMetadata transform", full)
		}
		if namespace == enclosing {
			full = name
		}
		w.quote(full)
		return nil
	}
	w.defined[full] = s

	w.raw(`{"type":"record"`)
	w.member("name", name)
	if namespace != enclosing {
		w.member("namespace", namespace)
	}
	if err := w.fields(s, namespace); err != nil {
		return err
	}
	w.properties(s)
	w.raw("}")
	return nil
}

func (w *schemaWriter) fields(s *connector.Schema, namespace string) error {
	w.raw(`,"fields":[`)
	taken := make(map[string]string, len(s.Fields))
	for i, f := range s.Fields {
		name := w.name(f.Name)
		if err := checkName("field", name); err != nil {
			return err
		}
		if other, clash := taken[name]; clash {
			return fmt.Errorf("fields %q and %q would both be named %q; rename one with the ReplaceField transform", other, f.Name, name)
		}
		taken[name] = f.Name
		if i > 0 {
			w.raw(",")
		}
		w.raw(`{"name":`)
		w.quote(name)
		w.raw(`,"type":`)
		if err := w.schema(f.Schema, namespace); err != nil {
			return err
		}
		if f.Schema.Optional {
			w.raw(`,"default":null`)
		}
		w.raw("}")
	}
	w.raw("]")
	return nil
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("a %s has an empty name, which Avro does not allow; give it one", what)
	case !avroschema.ValidName(name):
		return fmt.Errorf("%q is not a valid Avro %s name, which has only letters, digits and _ and starts with no digit; "+
			"set the converter's scrub.invalid.names=true, or rename it", name, what)
	}
	return nil
}

func (w *schemaWriter) properties(s *connector.Schema) {
	logical := logicalType(s)
	if logical == avroschema.Decimal {
		w.out = fmt.Appendf(w.out, `,"scale":%d,"precision":%d`, s.Scale(), precision(s))
	}
	if w.metadata {
		w.connectProperties(s)
	}
	if logical != "" {
		w.member("logicalType", logical)
	}
	for _, p := range s.Parameters {
		if strings.HasPrefix(p.Name, "avro") {
			w.member(p.Name, p.Value)
		}
	}
}

func (w *schemaWriter) connectProperties(s *connector.Schema) {
	if s.Version != 0 {
		w.raw(`,"connect.version":` + strconv.Itoa(s.Version))
	}
	if len(s.Parameters) > 0 {
		w.raw(`,"connect.parameters":`)
		start := len(w.out)
		for _, p := range s.Parameters {
			w.member(p.Name, p.Value)
		}
		w.out[start] = '{' // In place of the first member's comma.
		w.raw("}")
	}
	if s.Name != "" {
		w.member("connect.name", s.Name)
	}
	if s.Type == connector.Int8 || s.Type == connector.Int16 {
		w.member("connect.type", s.Type.String())
	}
}
