package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// Enter takes some rows through the book, and has the sink stage the records that they call for.
func (b *Book) Enter(ctx context.Context, rows outlet.Rows, receipt *outlet.Receipt) (err error) {
	b.sent = append(b.sent[:0], make([]bool, rows.Len)...)
	receipt.Sent = b.sent
	if err := b.fit(ctx, rows.Batch); err != nil {
		return err
	}
	if b.plan == nil {
		return b.enterChanges(ctx, rows)
	}
	keep := func(row int, key, value []byte) (bool, error) { return b.enterRecord(ctx, rows, row, key, value) }
	if receipt.Skipped, err = b.out.Stage(ctx, rows.Batch, keep); err != nil || rows.Stamp == 0 {
		return err
	}
	receipt.Skipped, err = b.spare(ctx, rows, receipt.Skipped)
	return err
}

// enterRecord decides whether a row's record is to be sent, and makes its entry say so.
func (b *Book) enterRecord(ctx context.Context, rows outlet.Rows, row int, key, value []byte) (bool, error) {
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

func (b *Book) newEntry(origin outlet.Origin, fingerprint uint64) Entry {
	return Entry{Fingerprint: fingerprint, Source: origin.Source, Spelling: b.table.Spelling, Residue: origin.Residue}
}

// spare stamps the entries of the rows that a sweep found and could not make records of, since they
// would otherwise look deleted. It returns those of the rows that belong in the topic.
func (b *Book) spare(ctx context.Context, rows outlet.Rows, skipped []outlet.Skip) (wanted []outlet.Skip, err error) {
	for _, skip := range skipped {
		found := false
		key, err := b.out.KeyOf(ctx, b.plan.StandIn(rows.Batch, skip.Row))
		if err == nil {
			found, err = b.stampByKey(ctx, key, rows.Stamp)
		}
		if _, faulty := errors.AsType[*connector.RowError](err); faulty || errors.Is(err, digest.ErrUnreadable) {
			if b.table.Deletes {
				cause := fmt.Errorf("%w; the row cannot be skipped, because without a key it would look like a deleted row", skip.Err)
				return nil, &connector.RowError{Row: skip.Row, Err: cause}
			}
		} else if err != nil {
			return nil, err
		}
		if found || rows.Reason != outlet.Known {
			wanted = append(wanted, skip)
		}
	}
	return wanted, nil
}

// stampByKey stamps the entry of a record's key, and reports whether it has one.
func (b *Book) stampByKey(ctx context.Context, key []byte, stamp int64) (found bool, err error) {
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
func (b *Book) enter(ctx context.Context, rows outlet.Rows, row int, identity []byte, old prior, now *Entry) (send bool, err error) {
	if err := b.checkDistinct(ctx, rows, row, old, now); err != nil {
		return false, err
	}
	// A row with a former key goes out again, to follow that key's tombstone.
	hasFormer := len(old.Former) > 0 && b.table.Deletes && !rows.Dropped && !rows.Routed
	// Compaction keeps no record that lacks a key.
	gainsKey := b.table.Compacts && len(old.Key) == 0 && len(now.Key) > 0
	same := old.found && !old.Deleted && old.Fingerprint == now.Fingerprint && !hasFormer && !gainsKey
	switch rows.Reason {
	case outlet.Polled:
		send = !same || !old.Swept
	case outlet.Compared, outlet.Known:
		if send = !same; rows.Reason == outlet.Known && !old.found {
			return false, nil
		}
	case outlet.Adopted:
		send = old.found && !same
	case outlet.Disowned:
		send = !same || old.Adopted
	case outlet.Forced, outlet.Reloaded:
		send = true
	case outlet.Seen:
		if !old.found {
			return false, nil
		}
		return false, b.put(identity, &old.Entry, rows.Stamp, false)
	}
	if b.sent[row] = send; send && b.table.Format == changes.Versioned {
		// The clock keeps it rising even over a record that a crash kept out of the ledger.
		now.Version = max(old.Version+1, time.Now().UnixMicro())
	} else {
		now.Version = old.Version
	}
	now.Swept = rows.Reason != outlet.Polled && rows.Reason != outlet.Reloaded && (!same || old.Swept)
	now.Adopted = !send && (old.Adopted || !old.found)
	b.settleKeys(old.Entry, now, send && !rows.Dropped && !rows.Routed)
	stamp := cmp.Or(rows.Stamp, rows.PollStamp)
	if same && rows.Stamp == 0 {
		stamp = old.stamp
	}
	flagged := now.Swept != old.Swept || now.Adopted != old.Adopted
	changed := !same || flagged || now.Version != old.Version || now.Residue != old.Residue || !bytes.Equal(now.Key, old.Key)
	return send, b.put(identity, now, stamp, changed)
}
