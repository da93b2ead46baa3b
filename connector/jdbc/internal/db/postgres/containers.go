package postgres

import (
	"bytes"
	"encoding/binary"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/java/javatext"
)

func nested() dialect.Cell {
	return dialect.Invalidf("the array has more than one dimension; cast the column to text in a view or query")
}

// array reads the items in order. Their subscripts, which may start anywhere, are not kept.
func (d *decoding) array(r reader, b []byte) dialect.Cell {
	start := len(d.items)
	read := d.textItems
	if r.format() == 1 {
		read = d.binaryItems
	}
	if failure := read(r, b); failure.State == dialect.Invalid {
		return failure
	}
	items := d.items[start:]
	for _, item := range items {
		if item.State == dialect.Invalid {
			return item
		}
	}
	return dialect.Cell{Items: items}
}

func (d *decoding) binaryItems(r reader, b []byte) (failure dialect.Cell) {
	const header = 20 // Dimensions, flags, type, then a length and a lower bound.
	if len(b) >= 4 && binary.BigEndian.Uint32(b) > 1 {
		return nested()
	}
	for b = b[min(header, len(b)):]; len(b) >= 4; {
		size := int(int32(binary.BigEndian.Uint32(b)))
		var value []byte
		if b = b[4:]; size > len(b) {
			return malformed()
		} else if size >= 0 {
			value, b = b[:size], b[size:]
		}
		d.items = append(d.items, d.decode(reader{how: r.how}, value))
	}
	return failure
}

func (d *decoding) textItems(r reader, b []byte) (failure dialect.Cell) {
	_, b, _ = bytes.Cut(b, []byte("{")) // Unusual subscripts come first: [0:1]={a,b}
	if !bytes.HasSuffix(b, []byte("}")) {
		return malformed()
	}
	for b = b[:len(b)-1]; len(b) > 0; {
		if b[0] == '{' {
			return nested()
		}
		var value []byte
		value, b = d.cutItem(b, r.delimiter)
		d.items = append(d.items, d.decode(reader{how: r.how}, value))
	}
	return failure
}

// cutItem reads a quoted or bare value and the delimiter after it. A bare NULL is nil.
func (d *decoding) cutItem(b []byte, delimiter byte) (value, rest []byte) {
	if len(b) == 0 || b[0] != '"' {
		value, rest, _ = bytes.Cut(b, []byte{delimiter})
		if string(value) == "NULL" {
			return nil, rest
		}
		return value, rest
	}
	start, i := len(d.scratch), 1
	for ; i < len(b) && b[i] != '"'; i++ {
		if b[i] == '\\' && i+1 < len(b) {
			i++
		}
		d.scratch = append(d.scratch, b[i])
	}
	if value = d.scratch[start:]; value == nil {
		value = []byte{}
	}
	return value, b[min(i+2, len(b)):]
}

// hstore turns "a"=>"1", "b"=>NULL into a JSON object.
func (d *decoding) hstore(b []byte) dialect.Cell {
	// The pairs are unescaped first, since the JSON must lie in one piece after them.
	first := len(d.items)
	for len(b) > 0 {
		key, rest := d.cutItem(b, '=')
		value, rest := d.cutItem(bytes.TrimPrefix(rest, []byte(">")), ',')
		d.items, b = append(d.items, dialect.Cell{B: key}, dialect.Cell{B: value}), bytes.TrimPrefix(rest, []byte(" "))
	}
	start := len(d.scratch)
	d.scratch = append(d.scratch, '{')
	for i, part := range d.items[first:] {
		if i > 0 {
			d.scratch = append(d.scratch, ",:"[i%2])
		}
		if part.B == nil {
			d.scratch = append(d.scratch, "null"...)
		} else {
			d.scratch = javatext.AppendJSONString(d.scratch, part.B)
		}
	}
	d.scratch, d.items = append(d.scratch, '}'), d.items[:first]
	return dialect.Cell{B: d.scratch[start:]}
}
