package avro

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/charmap"

	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// maxDefaultDepth ends a default that expands to itself.
const maxDefaultDepth = 32

// appendDefault encodes a default, which a schema gives as JSON. It reports whether that fits the type.
func appendDefault(dst []byte, t *avroschema.Type, value json.RawMessage, depth int) ([]byte, bool) {
	text := string(value)
	if depth > maxDefaultDepth || (text == "null" && t.Kind != avroschema.Null && t.Kind != avroschema.Union) {
		return nil, false
	}
	switch t.Kind {
	case avroschema.Null:
		return dst, text == "null"
	case avroschema.Boolean:
		if text == "true" {
			return append(dst, 1), true
		}
		return append(dst, 0), text == "false"
	case avroschema.Int, avroschema.Long:
		n, err := strconv.ParseInt(text, 10, 64)
		return binary.AppendVarint(dst, n), err == nil && (t.Kind == avroschema.Long || n == int64(int32(n)))
	case avroschema.Float:
		f, err := strconv.ParseFloat(text, 32)
		return appendFloat(dst, float32(f)), err == nil
	case avroschema.Double:
		f, err := strconv.ParseFloat(text, 64)
		return appendDouble(dst, f), err == nil
	case avroschema.Union:
		for i, branch := range t.Branches {
			if out, ok := appendDefault(binary.AppendVarint(dst, int64(i)), branch, value, depth+1); ok {
				return out, true
			}
		}
		return nil, false
	case avroschema.Array:
		return appendDefaultArray(dst, t, value, depth+1)
	case avroschema.Record, avroschema.Map:
		return appendDefaultObject(dst, t, value, depth+1)
	default:
		return appendDefaultText(dst, t, value)
	}
}

func appendDefaultText(dst []byte, t *avroschema.Type, value json.RawMessage) ([]byte, bool) {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return nil, false
	}
	if t.Kind == avroschema.String {
		return appendBytes(dst, []byte(text)), true
	}
	if t.Kind == avroschema.Enum {
		at := slices.Index(t.Symbols, text)
		return binary.AppendVarint(dst, int64(at)), at >= 0
	}
	// Each character stands for a byte.
	b, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
	if t.Kind == avroschema.Fixed {
		return append(dst, b...), err == nil && len(b) == t.Size
	}
	return appendBytes(dst, b), err == nil
}

func appendDefaultArray(dst []byte, t *avroschema.Type, value json.RawMessage, depth int) (_ []byte, ok bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil, false
	}
	if len(items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(items)))
	}
	for _, item := range items {
		if dst, ok = appendDefault(dst, t.Items, item, depth); !ok {
			return nil, false
		}
	}
	return append(dst, 0), true
}

func appendDefaultObject(dst []byte, t *avroschema.Type, value json.RawMessage, depth int) (_ []byte, ok bool) {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) != nil {
		return nil, false
	}
	if t.Kind == avroschema.Record {
		for _, f := range t.Fields {
			member, given := members[f.Name]
			if !given {
				member = json.RawMessage(f.Default)
			}
			if dst, ok = appendDefault(dst, f.Type, member, depth); !ok {
				return nil, false
			}
		}
		return dst, true
	}
	if len(members) > 0 {
		dst = binary.AppendVarint(dst, int64(len(members)))
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if dst, ok = appendDefault(appendBytes(dst, []byte(key)), t.Items, members[key], depth); !ok {
			return nil, false
		}
	}
	return append(dst, 0), true
}
