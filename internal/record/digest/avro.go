package digest

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/record/decode"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

const (
	// frameBytes is the length of the zero byte and the schema id that start a record.
	frameBytes = 5
	// rehearsedID is what the encoder of converter.Describer.Rehearse writes for a derived schema.
	rehearsedID = -1
	maxSchemas  = 256
)

// avroSchemas holds the schemas met so far, each fitted to the present one.
type avroSchemas struct {
	registry *decode.Decoder
	derived  *avroschema.Type
	byID     map[int32]*step
	last     *step
	lastID   int32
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

func (s *avroSchemas) compiled(ctx context.Context, id int32, root *node) (*step, error) {
	if s.last != nil && id == s.lastID {
		return s.last, nil
	}
	if s.byID[id] == nil {
		t := s.derived
		if id != rehearsedID {
			var err error
			if t, err = s.registry.Schema(ctx, int(id)); err != nil {
				return nil, fmt.Errorf("cannot get schema %d: %w", id, err)
			}
		}
		if t == nil {
			return nil, fmt.Errorf("%w: the registry has no Avro schema %d", ErrUnreadable, id)
		}
		if s.byID == nil || len(s.byID) >= maxSchemas {
			s.byID = map[int32]*step{}
		}
		s.byID[id] = new(compile(t, root))
	}
	s.last, s.lastID = s.byID[id], id
	return s.last, nil
}

type op uint8

const (
	opSkip op = iota
	opNull
	opBoolean
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opEnum
	opUnion
	opRecord
	opArray
)

// step reads one value of a writer's schema.
type step struct {
	op      op
	decimal bool
	unit    unit
	t       *avroschema.Type
	node    *node
	// steps holds the fields, the branches, or the one step for items.
	steps []step
}

// compile follows the present schema, so it ends even where the writer's is recursive.
func compile(t *avroschema.Type, n *node) step {
	s := step{t: t, node: n, unit: unitOf(t.Logical), decimal: t.Logical == avroschema.Decimal}
	switch {
	case n == nil:
	case t.Kind == avroschema.Union:
		s.op = opUnion
		for _, branch := range t.Branches {
			s.steps = append(s.steps, compile(branch, n))
		}
	case t.Kind == avroschema.Record:
		s.op = opRecord
		for _, f := range t.Fields {
			s.steps = append(s.steps, compile(f.Type, fieldFor(f, t, n)))
		}
	case t.Kind == avroschema.Array && n.items != nil:
		s.op, s.steps = opArray, []step{compile(t.Items, n.items)}
	default:
		s.op = map[avroschema.Kind]op{
			avroschema.Null: opNull, avroschema.Boolean: opBoolean, avroschema.Int: opLong, avroschema.Long: opLong,
			avroschema.Float: opFloat, avroschema.Double: opDouble, avroschema.String: opString,
			avroschema.Bytes: opBytes, avroschema.Fixed: opBytes, avroschema.Enum: opEnum,
		}[t.Kind]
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

func (p *part) avroRecord(s *step) uint64 {
	if p.in = p.in[frameBytes:]; s.t.Kind == avroschema.Bytes {
		return p.leaf(s.node, p.avroBytes(s, p.take(int64(len(p.in))))) // The wire format leaves out the length here.
	}
	return p.avro(s)
}

func (p *part) avro(s *step) (sum uint64) {
	if s.op == opUnion {
		at, ok := p.choice(len(s.steps))
		if !ok {
			return 0
		}
		s = &s.steps[at]
	}
	v := value{kind: null}
	switch s.op {
	case opSkip:
		p.skipAvro(s.t, 0)
		return 0
	case opRecord:
		for i := range s.steps {
			sum += p.avro(&s.steps[i])
		}
		return sum
	case opArray:
		p.items(func() { sum = mix(sum, p.avro(&s.steps[0])) })
		v = value{kind: list, n: int64(sum)}
	case opLong:
		v = s.unit.of(p.long())
	case opString:
		v = value{kind: text, b: p.take(p.long())}
	case opBytes:
		size := int64(s.t.Size)
		if s.t.Kind != avroschema.Fixed {
			size = p.long()
		}
		v = p.avroBytes(s, p.take(size))
	case opBoolean:
		if b := p.take(1); b != nil {
			v = ofBool(b[0] != 0)
		}
	case opFloat:
		if b := p.take(4); b != nil {
			v = ofFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
		}
	case opDouble:
		if b := p.take(8); b != nil {
			v = ofFloat(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case opEnum:
		if at, ok := p.choice(len(s.t.Symbols)); ok {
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

func (p *part) skipAvro(t *avroschema.Type, depth int) {
	if p.budget--; depth > maxDepth || p.budget < 0 {
		p.fail("it nests too deep, or has too many values")
		return
	}
	switch t.Kind {
	case avroschema.Boolean:
		p.take(1)
	case avroschema.Int, avroschema.Long, avroschema.Enum:
		p.long()
	case avroschema.Float:
		p.take(4)
	case avroschema.Double:
		p.take(8)
	case avroschema.String, avroschema.Bytes:
		p.take(p.long())
	case avroschema.Fixed:
		p.take(int64(t.Size))
	case avroschema.Union:
		if at, ok := p.choice(len(t.Branches)); ok {
			p.skipAvro(t.Branches[at], depth+1)
		}
	case avroschema.Record:
		for i := 0; i < len(t.Fields) && p.err == nil; i++ {
			p.skipAvro(t.Fields[i].Type, depth+1)
		}
	case avroschema.Array, avroschema.Map:
		p.items(func() {
			if t.Kind == avroschema.Map {
				p.take(p.long())
			}
			p.skipAvro(t.Items, depth+1)
		})
	}
}

// items calls read for each item of an array or map. A count is never used to size anything.
func (p *part) items(read func()) {
	for count := p.long(); count != 0; count = p.long() {
		left := uint64(count)
		if count < 0 {
			left = -left
			p.long() // The block's size in bytes.
		}
		for ; left > 0 && p.err == nil; left-- {
			if p.budget--; p.budget < 0 {
				p.fail("it has too many values")
			}
			read()
		}
	}
}

func (p *part) long() int64 {
	var n uint64
	for i, b := range p.in[:min(len(p.in), binary.MaxVarintLen64)] {
		if n |= uint64(b&0x7F) << (7 * uint(i) & 63); b < 0x80 {
			p.in = p.in[i+1:]
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	p.fail("it ends too early, or a number is too long")
	return 0
}

// take returns nil if there are not that many bytes.
func (p *part) take(n int64) []byte {
	if n < 0 || n > int64(len(p.in)) {
		p.fail("it ends too early")
		return nil
	}
	taken := p.in[:n]
	p.in = p.in[n:]
	return taken
}

func (p *part) choice(count int) (int, bool) {
	n := p.long()
	if n < 0 || n >= int64(count) {
		p.fail("a union or enum has no such choice")
	}
	return int(n), p.err == nil
}
