package outlet

import (
	"context"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Table describes a table to its ledger.
type Table struct {
	changes.Shape
	// Sample has the topic and the schemas of the table's rows.
	Sample connector.Batch
	// Deletes is set if a row that is gone is to be sent as such.
	Deletes bool
	// Compacts is set if the topic is to be compacted, should it have to be created.
	Compacts bool
	// RoutesLate is set if late rows go to a topic of their own.
	RoutesLate bool
	// Siblings holds the topics of the connector's other tables, before the transforms.
	Siblings []string
	// Resumed is set if reading goes on from an offset.
	Resumed bool
	// MayAdopt asks for Book.Trimmed.
	MayAdopt bool
	// Spelling changes with the types of the key columns, and is never 0.
	Spelling uint32
	// Filter is what the table is seen through at present.
	Filter Filter
	// BothExist reports whether the table has a row for each of two sources.
	BothExist func(ctx context.Context, a, b string) (bool, error)
	Remedies  Remedies
}

// Remedies are the source's words for the settings that mend what a ledger may find wrong.
type Remedies struct {
	// Unkeyed is the whole message for deletes whose records are not keyed by the table's key.
	Unkeyed string
	// RepeatedKey is for two rows with one key, and NarrowedKey for two keys that records cannot tell apart.
	RepeatedKey, NarrowedKey string
}

// Book is a table's part of the ledger, as Prepare found it.
type Book struct {
	Index Index
	Notes Notes
	// Name differs between any two such parts, and TopicID between two of the table's topics under one name.
	Name, TopicID string
	// New is set if the ledger had nothing of this table and topic, so that no earlier sweep counts. Blank is
	// set if the topic then has no record to start from.
	New, Blank bool
	// Trimmed is set if retention has removed some of the topic's records, and it has lost none in another way.
	Trimmed bool
	// Expires is set if the topic is to be compacted, and is known to have a policy that deletes.
	Expires bool
	// Seeded counts the records that were read from the topic, and Unreadable those that are no rows of the
	// table as it is now.
	Seeded, Unreadable int64
}

// Notes is what a ledger stores for the source.
type Notes struct {
	Proof Proof
	// Memo goes by the table's name, so unlike an offset it outlives a change of mode, key or topic.
	Memo []byte
}

// Index is what a sweep needs of the ledger. It is not used during a delivery.
type Index interface {
	// Range returns the range that begins after a key, or "" for the first.
	Range(after string) (r Range, found bool, err error)
	PutRange(after string, r Range) error
	RemoveRange(after string) error
	// ForgetRanges makes the next sweep read every row.
	ForgetRanges() error
	// Leftovers returns some entries whose stamps are not live, from an identity on.
	Leftovers(from []byte, most int, live func(stamp int64) bool) (Leftovers, error)
	// Sharers returns the names of the other connectors that write to the table's topic.
	Sharers(ctx context.Context) ([]string, error)
}

// Range is a run of a table's keys as a sweep last found it, when its entries were right. Ranges are
// named by the key that they begin after, so each leads to the next. They are kept only in the cache.
type Range struct {
	// Through is its last key, or "" if it runs to the table's end.
	Through string
	// Rows is negative if the checksum cannot be relied on.
	Rows     int64
	Checksum uint64
	// Stamp is that of its entries, or 0 if it has never been read.
	Stamp int64
}

// Leftover is an entry that a sweep has not come across.
type Leftover struct {
	Identity []byte
	// Source is empty if the row cannot be looked up.
	Source string
	Stamp  int64
}

// Leftovers is the outcome of looking through some entries.
type Leftovers struct {
	Found []Leftover
	// Rows counts the rows that those entries stand for, the leftovers among them.
	Rows int64
	// Next is where to go on, or nil at the end.
	Next []byte
}
