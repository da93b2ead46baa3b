package poll

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

// bulkTable notes the statements of a pass, and takes its rows.
type bulkTable struct {
	*worker
	selections []Selection
	batches    []int
	refusal    error
}

func newBulkTable(t *testing.T, keyed bool, rows int, turn time.Duration) (*bulkTable, *Bulk) {
	h := stillTable(t, Config{Keyed: keyed, BatchRows: 3, Limits: Limits{PageBytes: 20 * rowBytes, PageRows: 8, FirstPage: 8, Terms: 1, Turn: turn}})
	for key := range rows {
		h.commit(Cursor{Major: int64(rows - key)}) // The server's own order is the reverse of the key's.
	}
	table := &bulkTable{worker: h.worker}
	return table, NewBulk(h.config, table)
}

func (b *bulkTable) Read(ctx context.Context, s Selection, visit func(Row) error) error {
	b.selections = append(b.selections, s)
	return b.worker.Read(ctx, s, visit)
}

func (b *bulkTable) Send(_ context.Context, from, to int, late bool, checkpoint *Checkpoint) error {
	if late || checkpoint != nil {
		return errors.New("a pass has no late rows and no position")
	}
	if b.refusal == nil {
		b.sends, b.batches = append(b.sends, send{rows: slices.Clone(b.buffer[from:to])}), append(b.batches, to-from)
	}
	return b.refusal
}

// pass polls until a pass has ended, and returns its keys and how many turns it took.
func (b *bulkTable) pass(t *testing.T, bulk *Bulk) (keys []int, turns int) {
	t.Helper()
	b.sends, b.selections, b.spent = nil, nil, false
	for more := true; more; turns++ {
		var err error
		if more, err = bulk.Poll(t.Context(), b); err != nil || b.problem != nil {
			t.Fatal(err, b.problem)
		}
	}
	return b.keysSent(), turns
}

func reversed(keys []int) []int {
	slices.Reverse(keys)
	return keys
}

func TestBulkReadsASmallTableInTheServersOrder(t *testing.T) {
	table, bulk := newBulkTable(t, true, 7, time.Hour)
	for range 2 {
		keys, _ := table.pass(t, bulk)
		wantKeys(t, keys, reversed(upTo(7)))
		if len(table.selections) != 1 {
			t.Errorf("the pass took the statements %+v", table.selections)
		}
	}
	if want := []int{3, 3, 1, 3, 3, 1}; !slices.Equal(table.batches, want) {
		t.Errorf("the batches held %v rows, want %v", table.batches, want)
	}
}

func TestBulkPagesALargeTableByKey(t *testing.T) {
	for _, rows := range []int{8, 9, 16, 50} {
		table, bulk := newBulkTable(t, true, rows, 0)
		for range 2 {
			keys, turns := table.pass(t, bulk)
			wantKeys(t, keys, upTo(rows))
			if turns != rows/8+1 {
				t.Errorf("%d rows took %d turns", rows, turns)
			}
		}
		if first := table.selections[0]; !first.ByKey || first.AfterKey != "" {
			t.Errorf("the second pass began with %+v", first)
		}
	}
}

func TestBulkNeverGoesByARowsKeyThatIsInDoubt(t *testing.T) {
	// A page has eight rows, or nine where the eighth's key would not find it.
	for rows, pages := range map[int]int{8: 2, 9: 2, 16: 2, 17: 3, 50: 7} {
		table, bulk := newBulkTable(t, true, rows, 0)
		bulk.config.KeyInDoubt, table.config.KeyInDoubt = true, true
		for range 2 {
			keys, turns := table.pass(t, bulk)
			wantKeys(t, keys, upTo(rows))
			if turns != pages {
				t.Errorf("%d rows took %d turns, want %d", rows, turns, pages)
			}
		}
		if slices.ContainsFunc(table.selections, func(s Selection) bool { return s.Limit > 0 }) {
			t.Errorf("the second pass took the statements %+v", table.selections)
		}
	}
}

func TestBulkStreamsATableWithoutAKey(t *testing.T) {
	table, bulk := newBulkTable(t, false, 203, 0)
	keys, _ := table.pass(t, bulk)
	wantKeys(t, keys, reversed(upTo(203)))
	if s := table.selections; len(s) != 1 || !s[0].Suffix || s[0].Limit != 0 {
		t.Errorf("the pass took the statements %+v", s)
	}
}

func TestBulkSendsNothingForAnEmptyTable(t *testing.T) {
	for _, keyed := range []bool{true, false} {
		table, bulk := newBulkTable(t, keyed, 0, 0)
		if _, turns := table.pass(t, bulk); turns != 1 || len(table.batches) > 0 {
			t.Errorf("%d turns sent the batches %v", turns, table.batches)
		}
	}
}

func TestBulkGoesOnFromItsLastPageAfterAFault(t *testing.T) {
	table, bulk := newBulkTable(t, true, 30, time.Hour)
	if _, err := bulk.Poll(t.Context(), faulty{table.worker, 19, errFault}); !errors.Is(err, errFault) {
		t.Fatalf("got %v, want the fault", err)
	}
	before := table.keysSent()
	after, _ := table.pass(t, bulk)
	if wantKeys(t, append(before, after...), upTo(30)); len(before) != 16 {
		t.Errorf("%d rows were sent before the fault, want two pages", len(before))
	}
}

func TestBulkSendsTheRowsBeforeAnUnreadableOne(t *testing.T) {
	for keyed, want := range map[bool][]int{true: upTo(19), false: reversed(upTo(30)[20:])} {
		table, bulk := newBulkTable(t, keyed, 30, time.Hour)
		if _, err := bulk.Poll(t.Context(), faulty{table.worker, 19, errUnreadable}); !errors.Is(err, ErrRow) {
			t.Errorf("got %v, want the row's error", err)
		}
		wantKeys(t, table.keysSent(), want)
	}
}

func TestBulkRefusesAKeyThatCannotBeSearchedFor(t *testing.T) {
	table, bulk := newBulkTable(t, true, 30, time.Hour)
	table.searchable = false
	if _, err := bulk.Poll(t.Context(), table); !errors.Is(err, errNoKey) {
		t.Errorf("got %v, want %v", err, errNoKey)
	}
}

func TestBulkStopsWhenTheSinkFails(t *testing.T) {
	for _, keyed := range []bool{true, false} {
		table, bulk := newBulkTable(t, keyed, 30, time.Hour)
		table.refusal = errStopped
		if _, err := bulk.Poll(t.Context(), table); !errors.Is(err, errStopped) || table.Buffered() > 0 {
			t.Errorf("got %v, with %d bytes left in the buffer", err, table.Buffered())
		}
	}
}
