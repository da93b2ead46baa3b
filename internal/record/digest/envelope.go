package digest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"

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

func (p *part) jsonRecord() (sum uint64) {
	e, data := &p.envelopes, p.in
	if e.last != nil && bytes.HasPrefix(data, e.prefix) {
		p.in = data[len(e.prefix):]
		sum = p.json(e.last, 0)
		if !p.accept('}') {
			p.fail(notJSON)
		}
	} else if schema, payload, ok := p.unwrap(); ok {
		root := e.root(schema, p.root)
		if len(payload) < len(schema.rest) {
			e.prefix, e.last = append(e.prefix[:0], data[:len(data)-len(payload)]...), root
		}
		p.in = payload
		if sum = p.json(root, 0); p.err == nil {
			p.in = nil // unwrap has been through the rest.
		}
	} else {
		p.in, p.err = data, nil
		sum = p.json(p.root, 0)
	}
	p.peek()
	return sum
}

// span is a JSON value at the start of rest.
type span struct {
	rest []byte
	size int
}

// unwrap finds the two members of an envelope. payload runs to the end of the record.
func (p *part) unwrap() (schema span, payload []byte, ok bool) {
	if p.peek() != '{' || !p.envelopes.expected && p.root.field([]byte("schema"), new(0)) != nil {
		return schema, nil, false
	}
	for more := p.open('}'); more; more = p.more('}') {
		name := p.member()
		if string(name) != "schema" && string(name) != "payload" {
			return schema, nil, false
		}
		rest := p.in
		if p.json(nil, 0); string(name) == "schema" {
			schema = span{rest, len(rest) - len(p.in)}
		} else {
			payload = rest
		}
	}
	p.peek()
	return schema, payload, p.err == nil && len(p.in) == 0 && schema.rest != nil && payload != nil
}

// written is the schema in an envelope.
type written struct {
	Type, Name, Field string
	Parameters        struct{ Scale string }
	Fields            []written
	Items             *written
}

func (e *envelopes) root(schema span, present *node) *node {
	text := schema.rest[:schema.size]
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
