// Package binlog reads the binary log of MySQL and MariaDB, as far as naming changed rows takes. It does not
// decode the values of a row other than its key, and none of its errors quotes one.
package binlog

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
)

// ErrMalformed is the error for an event that cannot be read.
var ErrMalformed = errors.New("an event is malformed")

// Type is that of an event.
type Type uint8

// The types. Those from 160 on are MariaDB's.
const (
	Query             Type = 2
	Stop              Type = 3
	Rotate            Type = 4
	Format            Type = 15
	XID               Type = 16
	Map               Type = 19
	Heartbeat         Type = 27
	GTID              Type = 33
	AnonymousGTID     Type = 34
	XAPrepare         Type = 38
	HeartbeatV2       Type = 41
	TaggedGTID        Type = 42
	MariaDBGTID       Type = 162
	CompressedQuery   Type = 165
	partialUpdateRows Type = 39
	payload           Type = 40
)

// IsInert reports whether events of the type say nothing of rows or of transactions.
func (t Type) IsInert() bool {
	const (
		intVar, rand, userVar, ignorable, rowsQuery, previousGTIDs, context, viewChange = 5, 13, 14, 28, 29, 35, 36, 37
		annotateRows, checkpoint, gtidList, startEncryption                             = 160, 161, 163, 164
	)
	switch t {
	case intVar, rand, userVar, ignorable, rowsQuery, previousGTIDs, context, viewChange, annotateRows, checkpoint, gtidList, startEncryption:
		return true
	}
	return false
}

const headerSize = 19

// Event is one of the log. Its body is valid until the next is read.
type Event struct {
	Type Type
	// Time is in seconds since 1970.
	Time uint32
	// Start and End are its offsets in its file, modulo 2³². End is 0 if it has no place of its own.
	Start, End uint32
	// Ignorable is set if a reader that does not know the type may pass over it.
	Ignorable bool
	Body      []byte
}

func parseHeader(data []byte) (e Event, size uint32) {
	const ignorable = 0x80
	size, end := binary.LittleEndian.Uint32(data[9:]), binary.LittleEndian.Uint32(data[13:])
	return Event{Type: Type(data[4]), Time: binary.LittleEndian.Uint32(data), Start: end - size, End: end, Ignorable: data[17]&ignorable != 0}, size
}

// NextFile returns the file that a Rotate event leads to.
func (e Event) NextFile() (string, error) {
	f := fields{data: e.Body}
	f.take(8)
	return string(f.data), f.err()
}

// BeginsXA reports whether a MariaDBGTID event is that of an XA transaction's rows.
func (e Event) BeginsXA() bool {
	const flagsAt, prepared = 12, 64
	return len(e.Body) > flagsAt && e.Body[flagsAt]&prepared != 0
}

// CommitsAtOnce reports whether an XAPrepare event stands for a commit in one phase.
func (e Event) CommitsAtOnce() bool { return len(e.Body) > 0 && e.Body[0] != 0 }

// fields reads those of an event. Past the end it returns zeros, and sets failed.
type fields struct {
	data   []byte
	failed bool
}

func (f *fields) take(n int) []byte {
	if n < 0 || n > len(f.data) {
		f.data, f.failed = nil, true
		return nil
	}
	taken := f.data[:n:n]
	f.data = f.data[n:]
	return taken
}

// number reads n bytes, the lowest first.
func (f *fields) number(n int) int { return int(littleEndian(f.take(n))) }

// packed reads a number whose first byte says how long it is.
func (f *fields) packed() int {
	switch first := f.number(1); first {
	case 0xfc:
		return f.number(2)
	case 0xfd:
		return f.number(3)
	case 0xfe:
		return f.number(8)
	default:
		return first
	}
}

// name reads a length, a name and a zero.
func (f *fields) name() string {
	name := string(f.take(f.number(1)))
	f.take(1)
	return name
}

// inflate replaces the rest by what MariaDB has compressed into it.
func (f *fields) inflate() {
	const lengthBytes = 7
	f.take(f.number(1) & lengthBytes)
	r, err := zlib.NewReader(bytes.NewReader(f.data))
	if err == nil {
		f.data, err = io.ReadAll(r)
	}
	f.failed = f.failed || err != nil
}

func (f *fields) err() error {
	if f.failed {
		return ErrMalformed
	}
	return nil
}

func littleEndian(b []byte) (n uint64) {
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}
