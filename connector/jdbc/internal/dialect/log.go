package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Logging is a Database whose log of changes can be followed. Each call has connections of its own.
type Logging interface {
	// OpenLog connects. It fails, with the remedy, if the server or the account does not suit.
	OpenLog(ctx context.Context, names LogNames) (Log, error)
	// CheckLog says what following some tables would need. It changes nothing.
	CheckLog(ctx context.Context, names LogNames, tables []Table) (LogReport, error)
}

// Slotted is a Logging database that keeps its log until a named reader has confirmed it.
type Slotted interface {
	// DropSlot drops a slot once nothing reads it, and fails if that takes long: the reader may be another
	// cluster's. It reports whether there was such a slot.
	DropSlot(ctx context.Context, slot string) (dropped bool, err error)
	// BoundSlot drops one that keeps more than so many bytes, and ends whatever reads it.
	BoundSlot(ctx context.Context, slot string, most int64) (dropped bool, err error)
	// DropSlotSQL returns the statement by which an administrator does that.
	DropSlotSQL(slot string) string
}

// LogNames are those of the server's objects that a log is read through, where it has such.
type LogNames struct {
	Slot, Publication string
	// Temporary is set if the slot is to vanish with its connection.
	Temporary bool
}

// ErrSlotInUse is wrapped by the error for a slot that something else is reading.
var ErrSlotInUse = errors.New("something else is reading the replication slot")

// LogReport is what a server lacks for its log to be followed.
type LogReport struct {
	Needs []LogNeed
	// Unfit says why, for each table that could only be polled.
	Unfit map[Table]string
}

// LogNeed is one such thing.
type LogNeed struct {
	// Why is a sentence. SQL mends it, each statement with its semicolon, unless Why says what does.
	Why string
	SQL []string
	// Advisory is set if the log can be followed all the same.
	Advisory bool
}

func (n LogNeed) Error() string {
	text := n.Why
	for _, statement := range n.SQL {
		text += " " + statement
	}
	return text
}

// Refusal returns the first need that is not advisory, or nil.
func (r LogReport) Refusal() error {
	for _, need := range r.Needs {
		if !need.Advisory {
			return need
		}
	}
	return nil
}

// ErrLogLost is wrapped by the error of a Log that cannot be read on, now or later.
var ErrLogLost = errors.New("the log cannot be read any further")

// Log is one reading of one server's log, by one goroutine. It names the keys that have changed, and no more.
// After any error the caller closes it.
type Log interface {
	// Server is as in Clock.
	Server() string
	// Lacks says why reading cannot go on from a position, as a clause, or returns "" if it can.
	Lacks(ctx context.Context, p LogPosition) (string, error)
	// Start begins at a position that is not lacking or, if that is zero, at the log's end. It returns where.
	Start(ctx context.Context, from LogPosition) (LogPosition, error)
	// Watch has the changes of just these tables named from now on. It describes those that are new, and those
	// that have changed unseen, and so is to be called every few seconds.
	Watch(ctx context.Context, tables []Table, sink LogSink) error
	// Next reads one event, unless none comes in time.
	Next(ctx context.Context, until time.Time, sink LogSink) (read bool, err error)
	// Unseen returns "" once a SELECT sees all that the sink has been told, and all before the start. A server
	// logs a transaction before it shows it. Until then it says what is awaited, and Next is not to be called.
	Unseen(ctx context.Context) (string, error)
	// Head returns the log's end.
	Head(ctx context.Context) (LogHead, error)
	// Confirm lets the server discard what lies before a position. It must be called every few seconds.
	Confirm(p LogPosition) error
	Close()
}

// LogSink takes what a Log reads.
type LogSink interface {
	// Describe comes before a table's first change, and again whenever the description may be another.
	Describe(Table, LogTable)
	// Change names a row of a committed transaction. deleted is set if no row has that key after the change.
	// The key is written by package logkey, and is valid during the call.
	Change(t Table, key []byte, deleted bool)
	// Miss says that rows have changed which the log does not name.
	Miss(Table, Miss)
	// Reach says that all changes before a position have been told, and that those told next lie after it.
	Reach(LogPosition)
}

// Miss is a change whose rows are not named.
type Miss struct {
	// Cause is a clause: "the table was truncated".
	Cause string
	// AddsNoRow is set if it can only have changed or deleted rows.
	AddsNoRow bool
}

// LogTable is how a table appears in the log.
type LogTable struct {
	// Key names the columns of its keys, in the order of their values.
	Key []string
	// Unfit, unless it is empty, says as a clause why its changes are not named.
	Unfit string
	// Signature changes if its rows may have changed without the log's telling. It is stored.
	Signature uint64
}

// LogHead is the end of a log.
type LogHead struct {
	Position LogPosition
	// Retained is how many bytes the server keeps for this reader.
	Retained int64
}

// LogPosition is a place in a log, between two transactions. It is stored.
type LogPosition struct {
	// Source tells apart the logs of two servers, and Epoch two that one server has had under the same File.
	Source string `json:"source"`
	Epoch  int64  `json:"epoch,omitempty"`
	// File is empty if the log is one run of bytes.
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset"`
}

// IsZero reports whether it is no position.
func (p LogPosition) IsZero() bool { return p.Source == "" }

// Compare orders two positions of one log. A file's name ends in a number.
func (p LogPosition) Compare(other LogPosition) int {
	if p.File == other.File {
		return cmp.Compare(p.Offset, other.Offset)
	}
	return cmp.Or(cmp.Compare(len(p.File), len(other.File)), cmp.Compare(p.File, other.File))
}

// String writes it as its server would.
func (p LogPosition) String() string {
	switch {
	case p.IsZero():
		return ""
	case p.File != "":
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	}
	return fmt.Sprintf("%X/%X", p.Offset>>32, uint32(p.Offset))
}
