package digest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/decimal"
)

var errNotJSON = errors.New("it is not JSON")

func (p *part) jsonRecord(data []byte) uint64 {
	root, payload := p.envelopes.unwrap(data, p.root)
	p.decoder.ResetBytes(payload)
	sum, err := p.json(root)
	if err != nil || !atEnd(&p.decoder) {
		p.err = errNotJSON
	}
	return sum
}

func atEnd(d *jx.Decoder) bool { return errors.Is(d.Skip(), io.EOF) }

// json reads a value, and only skips it if n is nil.
func (p *part) json(n *node) (sum uint64, err error) {
	if n == nil {
		return 0, p.decoder.Skip()
	}
	switch p.decoder.Next() {
	case jx.Object:
		next := 0
		err = p.decoder.ObjBytes(func(_ *jx.Decoder, name []byte) error {
			field, err := p.json(n.field(name, &next))
			sum += field
			return err
		})
		return sum, err
	case jx.Array:
		err = p.decoder.Arr(func(*jx.Decoder) error {
			item, err := p.json(n.items)
			sum = mix(sum, item)
			return err
		})
		return p.leaf(n, value{kind: list, n: int64(sum)}), err
	}
	raw, err := p.decoder.Raw()
	if err != nil {
		return 0, err
	}
	switch raw[0] {
	case '"':
		return p.leaf(n, p.jsonString(n, p.unquote(raw))), nil
	case 't', 'f':
		return p.leaf(n, ofBool(raw[0] == 't')), nil
	case 'n':
		return p.leaf(n, value{kind: null}), nil
	}
	v, ok := p.number(n, raw)
	if !ok {
		return 0, errNotJSON
	}
	return p.leaf(n, v), nil
}

// escapes matches two escaped surrogates as one, whether or not they make a pair.
var escapes = regexp.MustCompile(`(?:\\u[dD][89a-fA-F]..){2}|\\u....|\\.`)

// unquote returns the content of a valid string, which it copies only if that has escapes.
func (p *part) unquote(quoted []byte) []byte {
	content := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(content, '\\') < 0 {
		return content
	}
	start := len(p.scratch)
	p.scratch, _ = jx.DecodeBytes(quoted).StrAppend(p.scratch)
	if !bytes.Contains(p.scratch[start:], []byte("\uFFFD\uFFFD")) {
		return p.scratch[start:]
	}
	// Of two surrogates that are no pair, the library makes two U+FFFD, but stored digests have one.
	return escapes.ReplaceAllFunc(content, func(escape []byte) []byte {
		text, _ := jx.DecodeStr(`"` + string(escape) + `"`).StrBytes()
		_, size := utf8.DecodeRune(text)
		return text[:size]
	})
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
