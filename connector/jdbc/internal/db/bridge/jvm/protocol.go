package jvm

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/base/wire"
)

// The numbers in this file are also those of java/Protocol.java. Both sides come from one binary, so
// the protocol has no version.

// The types of request. Each has one reply. Start and ping belong to no session.
const (
	requestStart byte = iota + 1
	requestPing
	requestConnect
	requestQuery
	requestDescribe
	requestList
	requestFetch
	// requestClose does not wait its turn: it cancels what the session is doing, which may then go unanswered.
	requestClose
)

// The types of reply.
const (
	replyDone byte = iota + 1
	replyFault
	replyClosed
)

// The exit codes that have a meaning. The first is the JVM's own.
const (
	exitOutOfMemory = 3
	exitStuck       = 4
)

// Tag says what a Value holds.
type Tag byte

// The tags.
const (
	Null Tag = iota
	// Number has N, which for a float holds the bits of a float64.
	Number
	// Bytes has B, which for text is UTF-8.
	Bytes
	// Moment has seconds since 1970 in N, and Nanos. A wall time is given as if it were in UTC.
	Moment
	// Unreadable has the driver's complaint in B.
	Unreadable
	// Oversized is a large object that was not fetched. N is its length.
	Oversized
)

// Getter is the way in which a column is read. Those in capitals may ask the server, so their failure
// fails the statement, where that of another makes one value Unreadable.
type Getter byte

// The getters, as java/Cells.java knows them.
const (
	GetNothing        Getter = '-'
	GetBoolean        Getter = 'z'
	GetLong           Getter = 'l'
	GetFloat          Getter = 'f'
	GetDouble         Getter = 'd'
	GetDecimal        Getter = 'n'
	GetString         Getter = 's'
	GetLongString     Getter = 'S'
	GetBytes          Getter = 'y'
	GetLongBytes      Getter = 'Y'
	GetDate           Getter = 'a'
	GetTime           Getter = 't'
	GetFineTime       Getter = 'u'
	GetTimestamp      Getter = 'm'
	GetLocalDate      Getter = 'e'
	GetLocalTimestamp Getter = 'w'
	GetClob           Getter = 'C'
	GetNClob          Getter = 'N'
	GetBlob           Getter = 'B'
	GetXML            Getter = 'X'
)

// FaultKind is what the class of an exception says of it.
type FaultKind byte

// The kinds of fault.
const (
	Unclassified FaultKind = iota
	Passing
	Lasting
	// NoDriver means that no jar serves the URL. A message says why some driver could not be loaded.
	NoDriver
	// Unsupported means that the driver lacks the call.
	Unsupported
)

// Fault is an exception. Its message is the driver's, and may hold a secret.
type Fault struct {
	Kind FaultKind
	// State is the SQLSTATE, and Code the vendor's number.
	State   string
	Code    int
	Message string
}

func (f *Fault) Error() string { return f.Message }

func readFault(r *wire.Reader) *Fault {
	return &Fault{Kind: FaultKind(r.Byte()), State: string(r.Bytes()), Code: int(r.Signed()), Message: string(r.Bytes())}
}

// payload is the fields of a request, in the forms that java/Request.java reads.
type payload []byte

func (p *payload) count(n int)    { *p = binary.AppendUvarint(*p, uint64(n)) }
func (p *payload) integer(n int)  { *p = binary.AppendVarint(*p, int64(n)) }
func (p *payload) text(of string) { *p = wire.AppendBytes(*p, []byte(of)) }
func (p *payload) flag(is bool)   { *p = wire.AppendBool(*p, is) }

func (p *payload) textOrNull(of *string) {
	p.flag(of != nil)
	if of != nil {
		p.text(*of)
	}
}

func (p *payload) texts(list []string) {
	p.count(len(list))
	for _, item := range list {
		p.text(item)
	}
}

func (p *payload) properties(of map[string]string) {
	p.count(len(of))
	for _, name := range slices.Sorted(maps.Keys(of)) {
		p.text(name)
		p.text(of[name])
	}
}
