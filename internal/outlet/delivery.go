package outlet

import (
	"context"

	"github.com/tidemark/tidemark/connector"
)

// Delivery is what a table sends as one, so that no transaction can part it. Any field may be empty.
type Delivery struct {
	Rows Rows
	// Deletes holds the entries of the ledger whose rows are gone.
	Deletes []Leftover
	// Gone holds the keys of rows that are gone.
	Gone Gone
	// Headers are given to the records of Rows, Deletes and Gone, past the transforms and converters.
	Headers []Header
	// Markers go out as they are.
	Markers []Marker
	// Skips holds rows that an earlier Receipt has listed, to be counted, logged and told to the dead-letter topic.
	Skips []Skip
	// More holds all of that back until a delivery without it, so that a checkpoint can depend on the Receipt.
	// Rows that may be skipped need it.
	More bool
	// Notes, Checkpoint and Firm are only taken from that last delivery. Firm has the checkpoints so far stored
	// even if the transforms have dropped the latest rows.
	Notes      Notes
	Checkpoint *connector.Checkpoint
	Firm       bool
}

// Gone is some rows that the table no longer has.
type Gone struct {
	// Keys has a field for each of the key's columns, in its order. Origins holds one for each row.
	Keys    *connector.Vector
	Origins []Origin
	// Unentered is set while consumers may have rows that the ledger has no entry for.
	Unentered bool
}

// Rows is some rows of a table. Without a ledger only the Batch counts.
type Rows struct {
	connector.Batch
	// Origins holds one for each row.
	Origins []Origin
	Reason  Reason
	// Stamp, unless it is 0, marks the entries as found by a sweep. No two rows of one stamp may share a key.
	// Otherwise PollStamp is given to the entries that change.
	Stamp, PollStamp int64
	// Dropped rows are entered as sent, and not sent. Routed rows go to the topic for late rows.
	Dropped, Routed bool
}

// Origin is a row's key as the table has it. Source finds the row there. Residue is a hash of the key
// columns that lose something in records, or 0.
type Origin struct {
	Source  string
	Residue uint64
}

// Reason says why rows were read, and so which of them are to be sent.
type Reason uint8

// The reasons.
const (
	// Polled rows are sent unless a sweep has already sent the same.
	Polled Reason = iota
	// Reloaded rows are polled too, but sent in any case.
	Reloaded
	// Compared rows are sent if they differ from their entries.
	Compared
	// Known rows are compared if they have entries, and otherwise left alone.
	Known
	// Forced rows are always sent, except as deltas.
	Forced
	// Seen rows are not sent, because a poll is about to.
	Seen
	// Adopted rows are compared if they have entries, and otherwise entered as sent.
	Adopted
	// Disowned rows are compared, but sent in any case if they were adopted.
	Disowned
)

// Header is one that is encoded already.
type Header struct{ Name, Value string }

// Marker is a record that is encoded already.
type Marker struct {
	Topic      string
	Key, Value []byte
}

// Skip is a row of a batch that could not become a record, and that errors.tolerance=all lets go.
type Skip struct {
	Row int
	Err error
	// Key names the row. Content is the row as text, if the user wants that in the log.
	Key, Content string
}

// Receipt is what became of a delivery. Its slices are valid until the next.
type Receipt struct {
	// Sent is set for each row that called for a record. It is nil without a ledger.
	Sent    []bool
	Skipped []Skip
	// Deleted counts the deletions that are sent, and Keyless those that cannot be, for want of a record's key.
	Deleted, Keyless int64
	// Doubted counts the Gone keys whose entries are those of another key. Only a sweep can tell if that is gone too.
	Doubted int64
	// Ticket is nil while the delivery is held back.
	Ticket Ticket
}

// Ticket follows a delivery, and all of its stream's before it.
type Ticket interface {
	// Acknowledged waits until Kafka has their records, and Stored until their checkpoints are stored too.
	// Stored also waits for the stream's later deliveries, since one commit takes them all.
	Acknowledged(ctx context.Context) error
	Stored(ctx context.Context) error
	// IsStored reports whether a Firm one is, and hurries nothing. Any goroutine may call it.
	IsStored() bool
}
