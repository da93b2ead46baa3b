package dialect

import (
	"context"
	"time"
)

// Remote is implemented by a Conn to a server, which can go silent or be lost.
type Remote interface {
	// Session returns what the server knows the connection by.
	Session(ctx context.Context) (Session, error)
	// Inquire asks what another connection of the same account is doing, whose caller has heard nothing
	// for some time. It needs no rights, and answers SessionUnknown where it cannot be sure.
	Inquire(ctx context.Context, other Session, silence time.Duration) (Inquiry, error)
	// Lost reports, after an error, whether the connection failed, as opposed to the server answering.
	Lost() bool
}

// Session identifies a connection. It is zero behind a pooler, where statements have no session of their own.
type Session struct {
	Server string
	ID     uint64
}

// SessionState is what a server is doing for a connection.
type SessionState uint8

// The states of a session.
const (
	SessionUnknown SessionState = iota
	SessionWorking
	SessionLocked
	// SessionIdle means that the session is gone, or is waiting for its client to speak or to listen.
	SessionIdle
)

// Inquiry is a server's account of a session.
type Inquiry struct {
	State SessionState
	// Lock describes what a locked session waits for: "a lock that process 7 holds".
	Lock string
}
