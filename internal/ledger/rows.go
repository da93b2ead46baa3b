package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
)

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
)

// Rows is some rows of a table.
type Rows struct {
	connector.Batch
	// Sources holds what finds each row in its table.
	Sources []string
	Reason  Reason
	// Stamp, unless it is 0, marks the entries as found by a sweep. No two rows of one stamp may share a key.
	Stamp int64
	// Dropped rows are entered as sent, and not sent.
	Dropped bool
}

// Stage stages the records that rows call for. It reports which rows those were, until the next call.
func (b *Book) Stage(ctx context.Context, rows Rows) (sent []bool, err error) {
	b.sent = append(b.sent[:0], make([]bool, rows.Len)...)
	if rows.Len == 0 {
		return nil, nil
	}
	if err := b.Fit(rows.Batch); err != nil {
		return nil, err
	}
	if b.plan == nil {
		return b.sent, b.stageChanges(ctx, rows)
	}
	return b.sent, b.out.Stage(ctx, rows.Batch, func(row int, key, value []byte) (bool, error) {
		identity, fingerprint, err := b.digest(ctx, key, value)
		if err != nil {
			return false, &connector.RowError{Row: row, Err: err}
		}
		old, stamp, found, err := b.entry(identity)
		if err != nil {
			return false, err
		}
		now := Entry{Fingerprint: fingerprint, Source: rows.Sources[row], Key: b.keyToKeep(key)}
		send, err := b.enter(rows, row, identity, prior{old, stamp, found}, &now)
		return send && !rows.Dropped, err
	})
}

// ErrReshaped means that a table's columns are not those that its book was opened with.
var ErrReshaped = errors.New("the table's columns have changed")

// Fit fails unless a batch has the schema that the book was opened with.
func (b *Book) Fit(batch connector.Batch) error {
	if was, now := b.options.Sample.Value.Schema(), batch.Value.Schema(); was != now {
		if !reflect.DeepEqual(was, now) {
			return ErrReshaped
		}
		b.options.Sample.Value = connector.NewVector(now)
	}
	return nil
}

// prior is a key's entry before a row is entered.
type prior struct {
	Entry
	stamp int64
	found bool
}

// enter decides whether a row is to be sent, and makes its entry say so.
func (b *Book) enter(rows Rows, row int, identity []byte, old prior, now *Entry) (send bool, err error) {
	if old.found && rows.Stamp != 0 && old.stamp == rows.Stamp && (old.Source != now.Source || !b.options.Unique) {
		return false, &connector.RowError{Row: row, Err: fmt.Errorf("another row has the same %s; name columns that tell rows apart in late.key", strings.Join(b.options.Key, ", "))}
	}
	same := old.found && !old.Deleted && old.Fingerprint == now.Fingerprint
	switch rows.Reason {
	case Polled:
		send = !same || !old.Swept
	case Compared, Known:
		if send = !same; rows.Reason == Known && !old.found {
			return false, nil
		}
	case Forced, Reloaded:
		send = true
	case Seen:
		if !old.found {
			return false, nil
		}
		return false, b.put(identity, &old.Entry, rows.Stamp, false)
	}
	if b.sent[row] = send; send && b.options.Format == Versioned {
		// The clock keeps it rising even over a record that a crash kept out of the ledger.
		now.Version = max(old.Version+1, time.Now().UnixMicro())
	} else {
		now.Version = old.Version
	}
	now.Swept = rows.Reason != Polled && rows.Reason != Reloaded && (!same || old.Swept)
	if same && len(old.Key) > 0 && !send {
		now.Key = old.Key // Compaction goes by the bytes that were sent.
	}
	stamp := cmp.Or(rows.Stamp, b.Stamp)
	if same && rows.Stamp == 0 {
		stamp = old.stamp
	}
	return send, b.put(identity, now, stamp, !same || now.Swept != old.Swept || now.Version != old.Version || !bytes.Equal(now.Key, old.Key))
}

// Leftover is an entry that a sweep has not come across.
type Leftover struct {
	Identity []byte
	Source   string
	Stamp    int64
}

// Leftovers returns some entries whose stamps are not live, from an identity on, and where to go on.
// That is nil at the end.
func (b *Book) Leftovers(from []byte, most int, live func(stamp int64) bool) (found []Leftover, next []byte, err error) {
	const mostLooks = 100_000
	looks := 0
	failure := b.each(kindEntry, from, func(identity []byte, stamp int64, value []byte) bool {
		if looks++; len(found) == most || looks > mostLooks {
			next = slices.Clone(identity)
			return false
		}
		if live(stamp) {
			return true
		}
		var e Entry
		if e, err = decodeEntry(value); err == nil && !e.Deleted && (b.options.Deletes || b.plan != nil) {
			found = append(found, Leftover{slices.Clone(identity), e.Source, stamp})
		}
		return err == nil
	})
	return found, next, cmp.Or(failure, err)
}

// Remove stages the deletion of the leftovers whose entries nothing has touched since they were found.
// It returns how many deletions are sent, and how many cannot be because their records had no keys.
func (b *Book) Remove(ctx context.Context, leftovers []Leftover) (deleted, keyless int64, err error) {
	for _, l := range leftovers {
		e, stamp, found, err := b.entry(l.Identity)
		switch {
		case err != nil:
		case !found || stamp != l.Stamp:
		case b.plan == nil:
			err = b.removeChanged(l.Identity, e)
			deleted++
		case !b.options.Deletes:
			err = b.drop(l.Identity)
		case len(e.Key) == 0:
			err = b.drop(l.Identity)
			keyless++
		default:
			err = errors.Join(b.out.StageRecord(ctx, b.topic, e.Key, nil), b.drop(l.Identity))
			deleted++
		}
		if err != nil {
			return 0, 0, err
		}
	}
	if b.plan == nil {
		err = b.out.Stage(ctx, b.changes.take(b.options.Sample.Topic), nil)
	}
	return deleted, keyless, err
}
