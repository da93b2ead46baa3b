package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/record/digest"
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
	// Origins holds one for each row.
	Origins []Origin
	Reason  Reason
	// Stamp, unless it is 0, marks the entries as found by a sweep. No two rows of one stamp may share a key.
	Stamp int64
	// Dropped rows are entered as sent, and not sent.
	Dropped bool
	// Routed rows go to the topic for late rows.
	Routed bool
}

// Origin is a row's key as the table has it: the Source and the Residue of its entry.
type Origin struct {
	Source  string
	Residue uint64
}

// Staged is what became of some rows. It is valid until the next call.
type Staged struct {
	// Sent is set for each row that called for a record.
	Sent    []bool
	Skipped []Skip
}

// Stage stages the records that rows call for.
func (b *Book) Stage(ctx context.Context, rows Rows) (Staged, error) {
	b.sent = append(b.sent[:0], make([]bool, rows.Len)...)
	if rows.Len == 0 {
		return Staged{}, nil
	}
	if err := b.fit(ctx, rows.Batch); err != nil {
		return Staged{}, err
	}
	if b.plan == nil {
		return Staged{Sent: b.sent}, b.stageChanges(ctx, rows)
	}
	skipped, err := b.out.Stage(ctx, rows.Batch, func(row int, key, value []byte) (bool, error) {
		return b.enterRecord(ctx, rows, row, key, value)
	})
	if err == nil && rows.Stamp != 0 {
		skipped, err = b.spare(ctx, rows, skipped)
	}
	return Staged{b.sent, skipped}, err
}

// enterRecord decides whether a row's record is to be sent, and makes its entry say so.
func (b *Book) enterRecord(ctx context.Context, rows Rows, row int, key, value []byte) (bool, error) {
	record, err := b.digest(ctx, key, value)
	if err != nil {
		return false, &connector.RowError{Row: row, Err: err}
	}
	old, err := b.entry(record.Identity)
	if err != nil {
		return false, err
	}
	now := b.newEntry(rows.Origins[row], record.Fingerprint)
	now.Key = b.keyToKeep(key)
	send, err := b.enter(ctx, rows, row, record.Identity, old, &now)
	return send && !rows.Dropped, err
}

func (b *Book) newEntry(origin Origin, fingerprint uint64) Entry {
	return Entry{Fingerprint: fingerprint, Source: origin.Source, Spelling: b.options.Spelling, Residue: origin.Residue}
}

// spare stamps the entries of the rows that a sweep found and could not make records of, since they
// would otherwise look deleted. It returns those of the rows that belong in the topic.
func (b *Book) spare(ctx context.Context, rows Rows, skipped []Skip) (wanted []Skip, err error) {
	for _, skip := range skipped {
		found, err := b.stampByKey(ctx, b.plan.StandIn(rows.Batch, skip.Row), rows.Stamp)
		if _, faulty := errors.AsType[*connector.RowError](err); faulty || errors.Is(err, digest.ErrUnreadable) {
			if b.options.Deletes {
				cause := fmt.Errorf("%w; it cannot be skipped, because without a key it cannot be told from a deleted row", skip.Err)
				return nil, &connector.RowError{Row: skip.Row, Err: cause}
			}
		} else if err != nil {
			return nil, err
		}
		if found || rows.Reason != Known {
			wanted = append(wanted, skip)
		}
	}
	return wanted, nil
}

// stampByKey stamps the entry of a batch's one row, and reports whether it has one.
func (b *Book) stampByKey(ctx context.Context, row connector.Batch, stamp int64) (found bool, err error) {
	key, err := b.out.KeyOf(ctx, row)
	if err != nil {
		return false, err
	}
	record, err := b.digest(ctx, key, nil)
	if err != nil {
		return false, err
	}
	old, err := b.entry(record.Identity)
	if err != nil || !old.found {
		return false, err
	}
	return true, b.put(record.Identity, &old.Entry, stamp, false)
}

// prior is a key's entry before a row is entered.
type prior struct {
	Entry
	stamp int64
	found bool
}

// enter decides whether a row is to be sent, and makes its entry say so.
func (b *Book) enter(ctx context.Context, rows Rows, row int, identity []byte, old prior, now *Entry) (send bool, err error) {
	if err := b.checkDistinct(ctx, rows, row, old, now); err != nil {
		return false, err
	}
	// A row with a former key goes out again, to follow that key's tombstone.
	hasFormer := len(old.Former) > 0 && b.options.Deletes && !rows.Dropped && !rows.Routed
	same := old.found && !old.Deleted && old.Fingerprint == now.Fingerprint && !hasFormer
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
	if err := b.settleKeys(ctx, old.Entry, now, send && !rows.Dropped && !rows.Routed); err != nil {
		return false, err
	}
	stamp := cmp.Or(rows.Stamp, b.Stamp)
	if same && rows.Stamp == 0 {
		stamp = old.stamp
	}
	changed := !same || now.Swept != old.Swept || now.Version != old.Version || now.Residue != old.Residue || !bytes.Equal(now.Key, old.Key)
	return send, b.put(identity, now, stamp, changed)
}
