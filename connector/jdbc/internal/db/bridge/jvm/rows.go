package jvm

import (
	"context"
	"io"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// Value is a cell, as its Tag describes it.
type Value struct {
	Tag   Tag
	Nanos int32
	N     int64
	B     []byte
}

// chunk is some rows: each a 1 and its values. A 0 follows them, and then whether more chunks do.
type chunk struct {
	wire.Reader
	more bool
}

func newChunk(data []byte) chunk {
	if len(data) < 2 {
		return chunk{Reader: wire.Reader{Failed: true}}
	}
	last := len(data) - 1
	return chunk{wire.Reader{Data: data[:last]}, data[last] != 0}
}

// next reads a row, and reports false after the last. Failed is set if the chunk is malformed.
func (c *chunk) next(row []Value) bool {
	if !c.Bool() {
		c.Failed = !c.Done()
		return false
	}
	for i := range row {
		v := &row[i]
		*v = Value{Tag: Tag(c.Byte())}
		switch v.Tag {
		case Null:
		case Number, Oversized:
			v.N = c.Signed()
		case Bytes, Unreadable:
			v.B = c.Bytes()
		case Moment:
			v.N = c.Signed()
			nanos := c.Unsigned()
			v.Nanos = int32(nanos)
			c.Failed = c.Failed || nanos >= 1e9
		default:
			c.Failed = true
		}
	}
	return !c.Failed
}

// Rows is a result that is being read. The process fetches two chunks ahead, and no more.
type Rows struct {
	ctx     context.Context
	session *session
	chunk   chunk
	row     []Value
	// err ends the result.
	err error
}

// Fetch begins to read the result of Query or List, with a getter for each of its first columns. ctx covers all of it.
func (c *Conn) Fetch(ctx context.Context, getters []Getter) (*Rows, error) {
	r := &Rows{ctx: ctx, session: c.session, row: make([]Value, len(getters))}
	var fields payload
	fields.text(string(getters))
	err := c.session.send(ctx, requestFetch, fields)
	if err == nil {
		err = r.receive()
	}
	if err != nil {
		c.session.interrupt()
		return nil, err
	}
	return r, nil
}

func (r *Rows) receive() error {
	reply, err := r.session.receive(r.ctx)
	if err != nil {
		return err
	}
	r.chunk = newChunk(reply.Data)
	if r.chunk.more {
		return r.session.send(r.ctx, requestFetch, nil)
	}
	return nil
}

// Next returns a row, which is valid until the next call, or io.EOF after the last.
func (r *Rows) Next() ([]Value, error) {
	for r.err == nil {
		switch {
		case r.chunk.next(r.row):
			return r.row, nil
		case r.chunk.Failed:
			r.err = r.session.garbled()
		case r.chunk.more:
			r.err = r.receive()
		default:
			r.err = io.EOF
		}
	}
	return nil, r.err
}

// Close spends the connection if the result is still open there.
func (r *Rows) Close() {
	if r.chunk.more {
		r.session.interrupt()
	}
	if r.err == nil {
		r.err = errSpent
	}
}
