package digest

import (
	"bytes"
	"encoding/hex"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// stringRecord reads what StringConverter writes: Java's toString, such as Struct{id=5,name=x}.
func (p *part) stringRecord(data []byte) uint64 {
	if p.charset != nil {
		var err error
		if data, err = p.charset.Bytes(data); err != nil {
			p.fail("it is not in the converter's character set")
		}
	}
	return p.string(p.root, data)
}

func (p *part) string(n *node, s []byte) (sum uint64) {
	if n.typ != connector.Struct {
		return p.leaf(n, p.parse(n, s))
	}
	s, opened := bytes.CutPrefix(s, []byte("Struct{"))
	s, closed := bytes.CutSuffix(s, []byte("}"))
	if !opened || !closed {
		p.fail("it is not the text of a struct")
		return 0
	}
	for _, f := range n.fields {
		p.leaf(f, value{kind: null}) // The text leaves nulls out.
	}
	// Nothing is escaped, so a value ends where the name of a later field begins.
	for later := n.fields; ; {
		at, start := nextField(s, later)
		if at < 0 {
			return sum
		}
		f := later[at]
		s, later = s[start+len(f.name)+1:], later[at+1:]
		end := bytes.IndexByte(s, ',')
		if end >= 0 && (f.typ == connector.String || f.typ >= connector.Array) {
			skip := end + 1
			if at, start = nextField(s[skip:], later); at < 0 {
				end = -1
			} else {
				end += start
			}
		}
		if end < 0 {
			return sum + p.string(f, s)
		}
		sum += p.string(f, s[:end])
		s = s[end+1:]
	}
}

// nextField finds the first "name=" at the start of s or after a comma. at is -1 if there is none.
func nextField(s []byte, fields []*node) (at, start int) {
	for {
		for at, f := range fields {
			if end := start + len(f.name); end < len(s) && s[end] == '=' && string(s[start:end]) == f.name {
				return at, start
			}
		}
		comma := bytes.IndexByte(s[start:], ',')
		if comma < 0 {
			return -1, 0
		}
		start += comma + 1
	}
}

// parse reads a leaf as its type, and as text if it is not of that type.
func (p *part) parse(n *node, s []byte) value {
	switch {
	case n.typ == connector.String || n.typ == connector.Array:
	case n.typ == connector.Boolean:
		if string(s) == "true" || string(s) == "false" {
			return ofBool(s[0] == 't')
		}
	case n.typ == connector.Bytes && !n.decimal:
		start := len(p.scratch)
		if decoded, err := hex.AppendDecode(p.scratch, s); err == nil {
			p.scratch = decoded
			return value{kind: blob, b: decoded[start:]}
		}
	case n.unit.kind == clock:
		if t, err := time.Parse(time.TimeOnly, string(s)); err == nil {
			return value{kind: clock, n: t.AddDate(1970, 0, 0).UnixMicro()}
		}
	case n.unit.kind == instant:
		if t, err := time.Parse(time.DateTime[:min(len(s), len(time.DateTime))], string(s)); err == nil {
			return value{kind: instant, n: t.UnixMicro()}
		}
	default:
		if v, ok := p.number(n, s); ok {
			return v
		}
	}
	return value{kind: text, b: s}
}
