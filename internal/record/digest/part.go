package digest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/record/decode"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
	"github.com/tidemark/tidemark/internal/setup"
)

// node is a place in the present schema. All but a Struct are leaves.
type node struct {
	// avroName is name, as the Avro converter spells it.
	name, avroName string
	path           uint64
	leafType
	fields []*node
	items  *node
	// slot is where in the identity the leaf goes, or -1.
	slot int
	// ignored keeps a leaf out of fingerprints.
	ignored bool
}

// leafType is what formats without a schema of their own need to know.
type leafType struct {
	typ     connector.Type
	unit    unit
	decimal bool
	scale   int
}

func typeOf(s *connector.Schema) leafType {
	return leafType{s.Type, unitOf(s.Name), s.Name == connector.DecimalName, s.Scale()}
}

func newNode(s *connector.Schema, name string, parent uint64) *node {
	n := &node{name: name, avroName: name, path: xxh3.HashStringSeed(name, parent), leafType: typeOf(s), slot: -1}
	for _, f := range s.Fields {
		n.fields = append(n.fields, newNode(f.Schema, f.Name, n.path))
	}
	if s.Items != nil {
		n.items = newNode(s.Items, "", n.path)
	}
	return n
}

func (n *node) leaves() (leaves []*node) {
	if n.typ != connector.Struct {
		return []*node{n}
	}
	for _, f := range n.fields {
		leaves = append(leaves, f.leaves()...)
	}
	return leaves
}

// addToStructs adds a field to each struct that lacks its name, and returns the new paths.
func (n *node) addToStructs(f connector.Field) (paths []uint64) {
	if n.typ != connector.Struct {
		return nil
	}
	for _, child := range n.fields {
		paths = append(paths, child.addToStructs(f)...)
	}
	if n.field([]byte(f.Name), new(0)) != nil {
		return paths
	}
	added := newNode(f.Schema, f.Name, n.path)
	n.fields = append(n.fields, added)
	return append(paths, added.path)
}

// field finds a field by name. It looks at the position next first, since order seldom changes.
func (n *node) field(name []byte, next *int) *node {
	for i := range n.fields {
		at := *next + i
		if at >= len(n.fields) {
			at -= len(n.fields)
		}
		if n.fields[at].name == string(name) {
			*next = at + 1
			return n.fields[at]
		}
	}
	return nil
}

func (n *node) spellAs(t *avroschema.Type) {
	if t = t.Required(); n.items != nil && t.Items != nil {
		n.items.spellAs(t.Items)
	}
	for i, f := range t.Fields[:min(len(t.Fields), len(n.fields))] {
		n.fields[i].avroName = f.Name
		n.fields[i].spellAs(f.Type)
	}
}

type format uint8

const (
	avroFormat format = iota
	jsonFormat
	stringFormat
	// primitiveFormat is a single number in big-endian order, or plain bytes.
	primitiveFormat
)

// part reads the keys or the values of records.
type part struct {
	name   converter.Part
	format format
	root   *node
	// captured holds the leaves of the identity from the last record read.
	captured []value

	// err is the first fault in the record being read.
	err     error
	scratch scratch

	schemas   avroSchemas
	reader    decode.Reader
	envelopes envelopes
	decoder   jx.Decoder
	// charset is nil for UTF-8.
	charset *encoding.Decoder
}

func newPart(c *setup.Connector, name converter.Part, schema *connector.Schema) (*part, error) {
	p := &part{name: name, root: newNode(schema, "", 0)}
	class, settings := c.ConverterSettings(name)
	var err error
	switch class[strings.LastIndexByte(class, '.')+1:] {
	case "AvroConverter":
		p.schemas.registry, err = decode.New(settings)
		describer, _ := c.Converter(name).(converter.Describer)
		p.schemas.derive = func() *avroschema.Type { return derive(describer, schema) }
		// A schema that cannot be derived can still be written with a chosen one, under the names as they are.
		if derived := p.schemas.derive(); derived != nil {
			p.root.spellAs(derived)
		}
	case "JsonConverter":
		p.format = jsonFormat
		p.envelopes.expected = !strings.EqualFold(strings.TrimSpace(settings["schemas.enable"]), "false")
	case "StringConverter":
		p.format = stringFormat
		if name := strings.TrimSpace(settings["converter.encoding"]); name != "" {
			if set := javatext.Charset(name); set != nil && set != unicode.UTF8 {
				p.charset = set.NewDecoder()
			}
		}
	default:
		if p.format = primitiveFormat; schema.Type == connector.Struct || schema.Type == connector.Array {
			err = fmt.Errorf("%w: the output of %s.converter %s for a %s cannot be read back", ErrNoKey, name, class, schema.Type)
		}
	}
	return p, err
}

// read returns the sum of the hashes of a record's leaves.
func (p *part) read(ctx context.Context, data []byte) (sum uint64, err error) {
	clear(p.captured)
	p.err, p.scratch = nil, p.scratch[:0]
	id, body, framed := decode.Unframe(data)
	switch {
	case p.format == avroFormat && framed:
		schema, err := p.schemas.compiled(ctx, id, p.root)
		if err != nil {
			return 0, fmt.Errorf("the %s: %w", p.name, err)
		}
		sum = p.avroRecord(schema, body)
	case p.format == avroFormat && (len(data) == 0 || data[0] != '{'):
		p.fail("it is not Avro")
	case p.format <= jsonFormat: // A topic of Avro may have begun as one of JSON.
		sum = p.jsonRecord(data)
	case p.format == stringFormat:
		sum = p.stringRecord(data)
	default:
		sum = p.primitive(data)
	}
	if p.err != nil {
		return 0, fmt.Errorf("%w: the %s: %w", ErrUnreadable, p.name, p.err)
	}
	return sum, nil
}

func (p *part) fail(reason string) {
	if p.err == nil {
		p.err = errors.New(reason)
	}
}

// leaf returns what a value adds to the fingerprint, and keeps it if it is of the identity.
func (p *part) leaf(n *node, v value) uint64 {
	if n.slot >= 0 {
		p.captured[n.slot] = v
	}
	if n.ignored {
		return 0
	}
	return v.hash(n.path)
}

func (p *part) primitive(data []byte) uint64 {
	var v value
	switch typ, size := p.root.typ, len(data); {
	case typ == connector.Bytes || typ == connector.String:
		v = value{kind: blob, b: data}
	case typ == connector.Boolean && size == 1:
		v = ofBool(data[0] != 0)
	case typ == connector.Float32 && size == 4:
		v = ofFloat(float64(math.Float32frombits(binary.BigEndian.Uint32(data))))
	case typ == connector.Float64 && size == 8:
		v = ofFloat(math.Float64frombits(binary.BigEndian.Uint64(data)))
	case size == 2:
		v = p.root.unit.of(int64(int16(binary.BigEndian.Uint16(data))))
	case size == 4:
		v = p.root.unit.of(int64(int32(binary.BigEndian.Uint32(data))))
	case size == 8:
		v = p.root.unit.of(int64(binary.BigEndian.Uint64(data)))
	default:
		p.fail("it is not the size of a number")
	}
	return p.leaf(p.root, v)
}
