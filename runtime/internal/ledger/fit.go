package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// errReshaped means that a table's columns are not those that its book was opened with.
var errReshaped = fmt.Errorf("the table's columns have changed, so %w", outlet.ErrRestart)

// fit prepares for a batch. The types of a query's columns may differ from one statement to the next.
func (b *Book) fit(ctx context.Context, batch connector.Batch) error {
	was, now := b.table.Sample.Value.Schema(), batch.Value.Schema()
	if was == now {
		return nil
	}
	lacks := func(name string) bool { return now.FieldIndex(name) < 0 }
	if slices.ContainsFunc(b.table.Key, lacks) || slices.ContainsFunc(b.table.Measures, lacks) {
		return errReshaped
	}
	b.table.Sample.Value = connector.NewVector(now)
	if batch.Key != nil {
		b.table.Sample.Key = connector.NewVector(batch.Key.Schema())
	}
	if reflect.DeepEqual(was, now) {
		return nil
	}
	if err := b.planRows(ctx); err != nil {
		return err
	}
	return b.fitEntries(ctx)
}

// fitEntries makes the book suit the present types of the key columns. The cache remembers the types that
// it was last made to suit.
func (b *Book) fitEntries(ctx context.Context) error {
	types := binary.BigEndian.AppendUint32(nil, b.table.Spelling)
	if b.changes != nil {
		types = b.changes.AppendKeyTypes(types)
	}
	fitted, _, err := b.get(kindFit, nil)
	if err != nil || bytes.Equal(fitted, types) {
		return err
	}
	// The bounds of ranges are SQL of the old types, and in their order.
	if err := b.ForgetRanges(); err != nil {
		return err
	}
	if b.changes != nil {
		if err := b.rekey(ctx); err != nil {
			return err
		}
	}
	return b.set(kindFit, nil, 0, types)
}

// rekey gives each entry of deltas or versions the identity that its row has under the present types.
// Otherwise every row would be new, and deltas would add it a second time. Nothing moves unless all can.
func (b *Book) rekey(ctx context.Context) error {
	misplaced := false
	err := b.eachMisplaced(func([]byte, []byte, Entry) error {
		misplaced = true
		return nil
	})
	if err != nil || !misplaced {
		return err
	}
	return b.eachMisplaced(func(from, to []byte, e Entry) error {
		if err := b.move(from, to, e); err != nil || !b.full() {
			return err
		}
		return b.flush(ctx)
	})
}

func (b *Book) eachMisplaced(visit func(from, to []byte, e Entry) error) error {
	var err error
	failure := b.each(kindEntry, nil, func(identity []byte, _ int64, value []byte) bool {
		var e Entry
		if e, err = decodeEntry(value); err != nil || e.Deleted {
			return err == nil
		}
		var now []byte
		if now, err = b.changes.IdentifyStored(e.Row); err != nil {
			return false
		}
		if now = b.table.WithResidue(now, e.Residue); !bytes.Equal(now, identity) {
			err = visit(identity, now, e)
		}
		return err == nil
	})
	return cmp.Or(failure, err)
}

func (b *Book) move(from, to []byte, e Entry) error {
	there, err := b.entry(to)
	switch {
	case err != nil:
		return err
	case !there.found:
		e.Source = ""
		return cmp.Or(b.put(to, &e, 0, true), b.drop(from))
	case b.table.Format == changes.Delta:
		return nil // The row has been added under both identities. A sweep retracts this one.
	}
	return b.drop(from)
}
