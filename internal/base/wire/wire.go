// Package wire reads and writes the fields of our binary formats.
package wire

import "encoding/binary"

// AppendBytes appends a length and the bytes.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// AppendBool appends one byte.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Reader reads fields. Past the end it returns zeros, and sets Failed.
type Reader struct {
	Data   []byte
	Failed bool
}

// More reports whether there is something left to read.
func (r *Reader) More() bool { return len(r.Data) > 0 && !r.Failed }

// Done reports whether exactly all was read.
func (r *Reader) Done() bool { return len(r.Data) == 0 && !r.Failed }

// Take reads n bytes, which share the data.
func (r *Reader) Take(n int) []byte {
	if n > len(r.Data) {
		r.Failed = true
		return make([]byte, n)
	}
	taken := r.Data[:n:n]
	r.Data = r.Data[n:]
	return taken
}

// Byte reads one.
func (r *Reader) Byte() byte { return r.Take(1)[0] }

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Fixed reads eight bytes, the highest first.
func (r *Reader) Fixed() uint64 { return binary.BigEndian.Uint64(r.Take(8)) }

// Unsigned reads a varint.
func (r *Reader) Unsigned() uint64 {
	value, n := binary.Uvarint(r.Data)
	if n <= 0 {
		r.Failed = true
		return 0
	}
	r.Data = r.Data[n:]
	return value
}

// Signed reads a zigzag varint.
func (r *Reader) Signed() int64 {
	u := r.Unsigned()
	return int64(u>>1) ^ -int64(u&1)
}

// Length reads a count of things that each take at least a byte.
func (r *Reader) Length() int {
	n := r.Unsigned()
	if n > uint64(len(r.Data)) {
		r.Failed = true
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Length()) }
