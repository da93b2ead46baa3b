package avroschema

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxDepth     = 100
	maxFixedSize = 1 << 20

	// defaultProperty carries a field's default past the library, which would round a long.
	defaultProperty = "tidemark.default"
	// swappedProperty marks a field whose two branches the library was given in reverse.
	swappedProperty = "tidemark.swapped"
	escapePrefix    = "_0x_"
)

var (
	plainName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	escapedName = regexp.MustCompile(`\b` + escapePrefix + `(?:[0-9a-f]{2})+\b`)
)

// adapter rewrites a schema that Java accepts into one that the library does. The library's only
// way to allow names beyond ASCII is a global switch, so such names travel through it in hex.
type adapter struct {
	// symbols holds those of the enums seen so far, since a default may name one.
	symbols map[string]bool
}

func (a adapter) text(text string) ([]byte, error) {
	if !json.Valid([]byte(text)) {
		return nil, errors.New("the schema is not valid JSON")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var node any
	if err := decoder.Decode(&node); err != nil {
		return nil, err
	}
	node, err := a.schema(node, 0)
	if err != nil {
		return nil, err
	}
	return json.Marshal(node)
}

func (a adapter) schema(node any, depth int) (_ any, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("the schema nests more than %d levels deep", maxDepth)
	}
	switch node := node.(type) {
	case string:
		return escapeFullName(node), nil
	case []any:
		for i := range node {
			if node[i], err = a.schema(node[i], depth+1); err != nil {
				return nil, err
			}
		}
		return node, nil
	case map[string]any:
		return node, a.object(node, depth)
	}
	return nil, errors.New("a type must be a string, an object or an array")
}

// object rewrites a type or a field, which have most of their members in common.
func (a adapter) object(node map[string]any, depth int) (err error) {
	for _, key := range []string{"type", "items", "values", "fields"} {
		if child, ok := node[key]; ok {
			if node[key], err = a.schema(child, depth+1); err != nil {
				return err
			}
		}
	}
	if name, ok := node["name"].(string); ok {
		node["name"] = escapeFullName(name)
	}
	if namespace, ok := node["namespace"].(string); ok && namespace != "" {
		node["namespace"] = strings.TrimSuffix(escapeFullName(namespace+"._"), "._")
	}
	for _, key := range []string{"aliases", "symbols"} {
		names, _ := node[key].([]any)
		for i := range names {
			if name, ok := names[i].(string); ok {
				a.symbols[name] = a.symbols[name] || key == "symbols"
				names[i] = escapeFullName(name)
			}
		}
	}
	if size, ok := node["size"].(json.Number); ok && node["type"] == string(Fixed) {
		if n, err := size.Int64(); err != nil || n < 0 || n > maxFixedSize {
			return fmt.Errorf("the size of a fixed type must be from 0 to %d", maxFixedSize)
		}
	}
	return a.defaultValue(node)
}

func (a adapter) defaultValue(node map[string]any) error {
	delete(node, defaultProperty)
	delete(node, swappedProperty)
	value, ok := node["default"]
	if !ok {
		return nil
	}
	text, err := json.Marshal(value)
	node[defaultProperty] = string(text)
	if symbol, ok := value.(string); ok && a.symbols[symbol] {
		node["default"] = escapeFullName(symbol)
	}
	// Since Avro 1.12 a default may belong to either branch; the library wants it in the first.
	if union, _ := node["type"].([]any); len(union) == 2 {
		if null := slices.Index(union, any(string(Null))); null >= 0 && (null == 0) != (value == nil) {
			slices.Reverse(union)
			node[swappedProperty] = true
		}
	}
	return err
}

// escapeFullName leaves an invalid name for the library to refuse. Java does not check namespaces.
func escapeFullName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		allowed := ValidName(part) || (i < len(parts)-1 && part != "")
		if allowed && (!plainName.MatchString(part) || strings.HasPrefix(part, escapePrefix)) {
			parts[i] = escapePrefix + hex.EncodeToString([]byte(part))
		}
	}
	return strings.Join(parts, ".")
}

func unescape(text string) string {
	return escapedName.ReplaceAllStringFunc(text, func(escaped string) string {
		name, _ := hex.DecodeString(escaped[len(escapePrefix):]) // The pattern matches only hex.
		return string(name)
	})
}

func unescapeAll(names []string) []string {
	var plain []string
	for _, name := range names {
		plain = append(plain, unescape(name))
	}
	return plain
}
