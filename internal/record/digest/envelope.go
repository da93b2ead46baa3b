package digest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/tidemark/tidemark/connector"
)

// envelopes remembers the schemas that JSON records came with.
type envelopes struct {
	// expected is set if the converter writes envelopes. Older records may differ, either way.
	expected bool
	roots    map[string]*node
	// prefix is all that came before the payload of the last record, and last is its root.
	prefix []byte
	last   *node
}

// unwrap returns a record's payload and the root to read it by. What is no envelope is its own payload.
func (e *envelopes) unwrap(data []byte, present *node) (root *node, payload []byte) {
	if rest, ok := bytes.CutPrefix(data, e.prefix); ok && e.last != nil {
		if payload, ok := bytes.CutSuffix(bytes.TrimRight(rest, " \t\r\n"), []byte("}")); ok {
			return e.last, payload
		}
	}
	if !e.expected && present.field([]byte("schema"), new(0)) != nil {
		return present, data
	}
	schema, payload := members(data)
	if schema == nil || payload == nil {
		return present, data
	}
	root = e.root(schema, present)
	// Both are slices of data, so their capacities tell where they start.
	if cap(payload) < cap(schema) {
		e.prefix = append(e.prefix[:0], data[:cap(data)-cap(payload)]...)
		e.last = root
	}
	return root, payload
}

// members returns the two members of an envelope, or nils if data is anything but an object of those.
func members(data []byte) (schema, payload []byte) {
	d := jx.DecodeBytes(data)
	if d.Next() != jx.Object {
		return nil, nil
	}
	object, err := d.ObjIter()
	for err == nil && object.Next() {
		switch string(object.Key()) {
		case "schema":
			schema, err = d.Raw()
		case "payload":
			payload, err = d.Raw()
		default:
			return nil, nil
		}
	}
	if err != nil || object.Err() != nil || !atEnd(d) {
		return nil, nil
	}
	return schema, payload
}

// written is the schema in an envelope.
type written struct {
	Type, Name, Field string
	Parameters        struct{ Scale string }
	Fields            []written
	Items             *written
}

func (e *envelopes) root(text []byte, present *node) *node {
	if root := e.roots[string(text)]; root != nil {
		return root
	}
	root := present
	var w written
	if json.Unmarshal(text, &w) == nil {
		root = w.retype(present)
	}
	if e.roots == nil || len(e.roots) >= maxSchemas {
		e.roots = map[string]*node{}
	}
	e.roots[string(text)] = root
	return root
}

// retype returns a copy of n with the types that a record was written with.
func (w *written) retype(n *node) *node {
	c := *n
	if w.Type != "" && n.typ != connector.Struct {
		scale, _ := strconv.Atoi(w.Parameters.Scale)
		typ := map[string]connector.Type{"float": connector.Float32, "double": connector.Float64, "bytes": connector.Bytes}[w.Type]
		c.leafType = leafType{typ, unitOf(w.Name), w.Name == connector.DecimalName, scale}
	}
	if w.Items != nil && n.items != nil {
		c.items = w.Items.retype(n.items)
	}
	c.fields = slices.Clone(n.fields)
	for i, f := range n.fields {
		if at := slices.IndexFunc(w.Fields, func(g written) bool { return g.Field == f.name }); at >= 0 {
			c.fields[i] = w.Fields[at].retype(f)
		}
	}
	return &c
}
