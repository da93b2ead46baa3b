// Package pgoutput reads the messages of PostgreSQL's logical replication, in version 1 of their protocol.
// It copies no value, and none of its errors quotes one.
package pgoutput

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"
)

// ErrMalformed is the error for a message that cannot be read.
var ErrMalformed = errors.New("a message of the replication stream is malformed")

// Kind is that of a message.
type Kind byte

// The kinds that say something of rows. Keepalive says how far the server has looked.
const (
	Keepalive Kind = 'k'
	Begin     Kind = 'B'
	Commit    Kind = 'C'
	Relation  Kind = 'R'
	Insert    Kind = 'I'
	Update    Kind = 'U'
	Delete    Kind = 'D'
	Truncate  Kind = 'T'
)

// Message is one of the stream. Each field belongs to some kinds only.
type Message struct {
	Kind Kind
	// LSN is where a transaction's commit begins for Begin, and where it ends for Commit.
	LSN uint64
	XID uint32
	// Table is the OID of a Relation, or that of a row's table. Columns names a Relation's.
	Table   uint32
	Columns []string
	// Old is empty unless a row's identity has changed or gone, or the table's identity is the whole row.
	Old, New  Tuple
	Truncated []uint32
}

// Tuple is a row's values, as text. One is nil if it is null or left out.
type Tuple [][]byte

// Parse reads the content of a CopyData. The tuples share its memory, and reuse that of the last message.
func (m *Message) Parse(data []byte) error {
	f := fields{data: data}
	*m = Message{Kind: Kind(f.number(1)), Old: m.Old[:0], New: m.New[:0]}
	if m.Kind == Keepalive {
		m.LSN = f.number(8)
		return f.err()
	}
	const positionsAndTime = 24
	f.take(positionsAndTime)
	switch m.Kind = Kind(f.number(1)); m.Kind {
	case Begin:
		m.LSN = f.number(8)
		f.take(8)
		m.XID = uint32(f.number(4))
	case Commit:
		f.take(1 + 8)
		m.LSN = f.number(8)
	case Relation:
		m.readRelation(&f)
	case Insert, Update, Delete:
		m.readRow(&f)
	case Truncate:
		count := f.number(4)
		f.take(1)
		for ; count > 0 && !f.failed; count-- {
			m.Truncated = append(m.Truncated, uint32(f.number(4)))
		}
	}
	return f.err()
}

func (m *Message) readRelation(f *fields) {
	m.Table = uint32(f.number(4))
	f.name() // Its schema, its name and its kind of identity are taken from the catalog.
	f.name()
	f.take(1)
	for range f.number(2) {
		f.take(1)
		m.Columns = append(m.Columns, f.name())
		f.take(4 + 4)
	}
}

func (m *Message) readRow(f *fields) {
	m.Table = uint32(f.number(4))
	for len(f.data) > 0 {
		if f.number(1) == 'N' {
			m.New = f.tuple(m.New)
		} else {
			m.Old = f.tuple(m.Old)
		}
	}
}

// Status returns the content of the CopyData that confirms a position, unless that is 0, and asks for a Keepalive.
func Status(confirmed uint64, now time.Time) []byte {
	data := []byte{'r'}
	for range 3 { // It is written, flushed and applied.
		data = binary.BigEndian.AppendUint64(data, confirmed)
	}
	sinceEpoch := now.Sub(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	return append(binary.BigEndian.AppendUint64(data, uint64(sinceEpoch.Microseconds())), 1)
}

// fields reads those of a message. Past the end it returns zeros, and sets failed.
type fields struct {
	data   []byte
	failed bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.data)) {
		f.data, f.failed = nil, true
		return nil
	}
	taken := f.data[:n:n]
	f.data = f.data[n:]
	return taken
}

func (f *fields) number(size uint64) (n uint64) {
	for _, c := range f.take(size) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (f *fields) name() string {
	name, rest, ended := bytes.Cut(f.data, []byte{0})
	f.data, f.failed = rest, f.failed || !ended
	return string(name)
}

func (f *fields) tuple(into Tuple) Tuple {
	for range f.number(2) {
		var value []byte
		if f.number(1) == 't' {
			value = f.take(f.number(4))
		}
		into = append(into, value)
	}
	return into
}

func (f *fields) err() error {
	if f.failed {
		return ErrMalformed
	}
	return nil
}
