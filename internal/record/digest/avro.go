package digest

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/record/decode"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	// rehearsedID is what the encoder of converter.Describer.Rehearse writes for a derived schema.
	rehearsedID = -1
	maxSchemas  = 256
	// A record may have valuesPerByte items and skipped values for each of its bytes, plus minValues.
	valuesPerByte = 4
	minValues     = 1 << 16
)

// avroSchemas holds the schemas met so far, each fitted to the present one.
type avroSchemas struct {
	registry *decode.Decoder
	// derive returns the present schema. Few need it again, so it is not kept.
	derive func() *avroschema.Type
	byID   map[int]*step
	last   *step
	lastID int
}

func derive(describer converter.Describer, schema *connector.Schema) *avroschema.Type {
	if describer == nil {
		return nil
	}
	text, err := describer.Describe(schema)
	if err != nil {
		return nil
	}
	parsed, err := avroschema.Parse(text)
	if err != nil {
		return nil
	}
	return parsed.Root
}

func (s *avroSchemas) compiled(ctx context.Context, id int, root *node) (*step, error) {
	if s.last != nil && id == s.lastID {
		return s.last, nil
	}
	if s.byID[id] == nil {
		var t *avroschema.Type
		if id == rehearsedID {
			t = s.derive()
		} else {
			var err error
			if t, err = s.registry.Schema(ctx, id); err != nil {
				return nil, fmt.Errorf("cannot get schema %d: %w", id, err)
			}
		}
		if t == nil {
			return nil, fmt.Errorf("%w: the registry has no Avro schema %d", ErrUnreadable, id)
		}
		if s.byID == nil || len(s.byID) >= maxSchemas {
			s.byID = map[int]*step{}
		}
		s.byID[id] = new(compile(t, root))
	}
	s.last, s.lastID = s.byID[id], id
	return s.last, nil
}

// step reads one value of a writer's schema.
type step struct {
	t       *avroschema.Type
	decimal bool
	unit    unit
	// node is nil if the present schema has no place for the value.
	node *node
	// steps holds the fields, the branches, or the one step for items.
	steps []step
}

// compile follows the present schema, so it ends even where the writer's is recursive.
func compile(t *avroschema.Type, n *node) step {
	if n == nil || t.Kind == avroschema.Map || t.Kind == avroschema.Array && n.items == nil {
		return step{t: t}
	}
	s := step{t: t, node: n, unit: unitOf(t.Logical), decimal: t.Logical == avroschema.Decimal}
	switch t.Kind {
	case avroschema.Union:
		for _, branch := range t.Branches {
			s.steps = append(s.steps, compile(branch, n))
		}
	case avroschema.Record:
		for _, f := range t.Fields {
			s.steps = append(s.steps, compile(f.Type, fieldFor(f, t, n)))
		}
	case avroschema.Array:
		s.steps = []step{compile(t.Items, n.items)}
	}
	return s
}

// fieldFor matches as the converter does when it writes with a chosen schema: by name, then by alias.
func fieldFor(f avroschema.Field, record *avroschema.Type, n *node) *node {
	at := slices.IndexFunc(n.fields, func(c *node) bool { return c.avroName == f.Name })
	if at < 0 {
		at = slices.IndexFunc(n.fields, func(c *node) bool {
			return slices.Contains(f.Aliases, c.avroName) && !slices.ContainsFunc(record.Fields, func(g avroschema.Field) bool { return g.Name == c.avroName })
		})
	}
	if at < 0 {
		return nil
	}
	return n.fields[at]
}

func (p *part) avroRecord(s *step, body []byte) uint64 {
	if s.t.Kind == avroschema.Bytes {
		return p.leaf(s.node, p.avroBytes(s, body)) // The wire format leaves out the length here.
	}
	p.reader = decode.NewReader(body, valuesPerByte*len(body)+minValues)
	sum := p.avro(s)
	p.err = p.reader.Finish()
	return sum
}

func (p *part) avro(s *step) (sum uint64) {
	r := &p.reader
	if s.node != nil && s.t.Kind == avroschema.Union {
		at, ok := r.Choice(s.t)
		if !ok {
			return 0
		}
		s = &s.steps[at]
	}
	if s.node == nil {
		r.Skip(s.t, 0)
		return 0
	}
	v := value{kind: null}
	switch s.t.Kind {
	case avroschema.Record:
		for i := range s.steps {
			sum += p.avro(&s.steps[i])
		}
		return sum
	case avroschema.Array:
		r.Items(func() { sum = mix(sum, p.avro(&s.steps[0])) })
		v = value{kind: list, n: int64(sum)}
	case avroschema.Int, avroschema.Long:
		v = s.unit.of(r.Long())
	case avroschema.String:
		v = value{kind: text, b: r.Bytes(s.t)}
	case avroschema.Bytes, avroschema.Fixed:
		v = p.avroBytes(s, r.Bytes(s.t))
	case avroschema.Boolean:
		v = ofBool(r.Byte() != 0)
	case avroschema.Float:
		v = ofFloat(r.Float())
	case avroschema.Double:
		v = ofFloat(r.Double())
	case avroschema.Enum:
		if at, ok := r.Choice(s.t); ok {
			start := len(p.scratch)
			p.scratch = append(p.scratch, s.t.Symbols[at]...)
			v = value{kind: text, b: p.scratch[start:]}
		}
	}
	return p.leaf(s.node, v)
}

func (p *part) avroBytes(s *step, data []byte) value {
	if s.decimal {
		return p.scratch.ofDecimal(data, s.t.Scale)
	}
	return value{kind: blob, b: data}
}
