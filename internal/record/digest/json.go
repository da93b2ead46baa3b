package digest

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

const notJSON = "it is not JSON"

// json reads a value, and only skips it if n is nil.
func (p *part) json(n *node, depth int) (sum uint64) {
	if depth > maxDepth {
		p.fail("it nests too deep")
	}
	var v value
	switch p.peek() {
	case '{':
		next := 0
		for more := p.open('}'); more; more = p.more('}') {
			var field *node
			if name := p.member(); n != nil {
				field = n.field(name, &next)
			}
			sum += p.json(field, depth+1)
		}
		return sum
	case '[':
		var items *node
		if n != nil {
			items = n.items
		}
		for more := p.open(']'); more; more = p.more(']') {
			sum = mix(sum, p.json(items, depth+1))
		}
		v = value{kind: list, n: int64(sum)}
	case '"':
		if s := p.quoted(); n != nil {
			v = p.jsonString(n, s)
		}
	default:
		v = p.jsonWord(n)
	}
	if n == nil {
		return 0
	}
	return p.leaf(n, v)
}

func (p *part) jsonString(n *node, s []byte) value {
	switch n.typ {
	case connector.Bytes:
		start := len(p.scratch)
		decoded, err := base64.StdEncoding.AppendDecode(p.scratch, s)
		if err != nil {
			break
		}
		if p.scratch = decoded; n.decimal {
			return p.scratch.ofDecimal(decoded[start:], n.scale)
		}
		return value{kind: blob, b: decoded[start:]}
	case connector.Float32, connector.Float64: // NaN and the infinities.
		if v, ok := p.number(n, s); ok {
			return v
		}
	}
	return value{kind: text, b: s}
}

func (p *part) jsonWord(n *node) value {
	end := 0
	for end < len(p.in) && p.in[end] > ' ' && p.in[end] != ',' && p.in[end]|0x20 != '}' { // Nor ']'.
		end++
	}
	word := p.take(int64(end))
	switch string(word) {
	case "null":
		return value{kind: null}
	case "true", "false":
		return ofBool(word[0] == 't')
	}
	if n == nil {
		n = &node{}
	}
	v, ok := p.number(n, word)
	if !ok {
		p.fail(notJSON)
	}
	return v
}

// number reads the text of a number as the leaf's type.
func (p *part) number(n *node, word []byte) (value, bool) {
	if n.typ == connector.Float32 || n.typ == connector.Float64 {
		bits := 64
		if n.typ == connector.Float32 {
			bits = 32
		}
		f, err := decimal.ParseFloat(word, bits)
		return ofFloat(f), err == nil
	}
	v, ok := p.scratch.ofNumber(word)
	if v.kind == whole {
		v = n.unit.of(v.n)
	}
	return v, ok
}

// peek skips space, and returns the next byte, or 0 at the end.
func (p *part) peek() byte {
	for ; len(p.in) > 0; p.in = p.in[1:] {
		if c := p.in[0]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *part) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.in = p.in[1:]
	return true
}

// open enters an object or array, and reports whether anything is in it.
func (p *part) open(closing byte) bool {
	p.in = p.in[1:]
	return !p.accept(closing)
}

func (p *part) more(closing byte) bool {
	if p.accept(',') {
		return true
	}
	if !p.accept(closing) {
		p.fail(notJSON)
	}
	return false
}

func (p *part) member() (name []byte) {
	if p.peek() == '"' {
		if name = p.quoted(); p.accept(':') {
			return name
		}
	}
	p.fail(notJSON)
	return nil
}

// quoted reads a string, from its opening quote on.
func (p *part) quoted() []byte {
	in, start := p.in[1:], -1
	for {
		end := 0
		for end < len(in) && in[end] != '"' && in[end] != '\\' {
			end++
		}
		switch {
		case end == len(in):
			p.fail(notJSON)
			return nil
		case in[end] == '"' && start < 0:
			p.in = in[end+1:]
			return in[:end]
		case start < 0:
			start = len(p.scratch)
		}
		if p.scratch = append(p.scratch, in[:end]...); in[end] == '"' {
			p.in = in[end+1:]
			return p.scratch[start:]
		}
		r, size := unescape(in[end:])
		if size == 0 {
			p.fail(notJSON)
			return nil
		}
		if low, more := unescape(in[end+size:]); utf16.IsSurrogate(r) && utf16.IsSurrogate(low) {
			r, size = utf16.DecodeRune(r, low), size+more
		}
		p.scratch, in = utf8.AppendRune(p.scratch, r), in[end+size:]
	}
}

// unescape returns a size of 0 unless s starts with an escape.
func unescape(s []byte) (r rune, size int) {
	if len(s) < 2 || s[0] != '\\' {
		return 0, 0
	}
	if at := bytes.IndexByte([]byte(`"\/bfnrt`), s[1]); at >= 0 {
		return rune("\"\\/\b\f\n\r\t"[at]), 2
	}
	var code [2]byte
	if s[1] != 'u' || len(s) < 6 {
		return 0, 0
	}
	if _, err := hex.Decode(code[:], s[2:6]); err != nil {
		return 0, 0
	}
	return rune(code[0])<<8 | rune(code[1]), 6
}
