package jdbc

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

// What the poller's own fixtures cannot pin: the hashes and the offset that real rows and settings give.
func TestEveryVersionIsStillRead(t *testing.T) {
	c, problems := (&source{defaults: map[string]string{}}).parse(map[string]string{"connection.url": "jdbc:sqlite:shop.db", "mode": modeBoth, "timestamp.column.name": "at", "db.timezone": "Europe/Paris"})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	l := &layout{settings: c, zone: zone.New(c.location), times: []string{"at"}, id: "id", identity: []string{"id"}, unique: true,
		columns: []dialect.Column{{Name: "id", Kind: dialect.Int64}}}
	r := row{identity: []int{0}, cells: []dialect.Cell{{N: 42}, {B: []byte("é")}, {State: dialect.Null}, {Items: []dialect.Cell{{N: -1}}}}}

	s, _ := readState(nil)
	s.tracker = windows.New(windows.Options{Width: 1e6, Grouped: true, Signature: 9}, windows.Unknown)
	position := sweep.Position{After: []byte("'k'\x0042"), Ended: time.Unix(1_700_000_000, 0).UTC(), Rows: 5}
	resyncs := []*resync{{ID: "r", Request: progress.ResyncRequest{From: progress.Key{"1"}, Since: position.Ended}, Above: new(int64(3)), Rows: 2}}
	columns := declare([]dialect.Column{{Name: "n", TypeName: "INT", Kind: dialect.Int32}, {Name: "d", TypeName: "DECIMAL", Kind: dialect.Decimal, Precision: 5, Scale: 1, Optional: true}})
	storePart(s, frameSweep, position)
	storePart(s, frameColumns, columns)
	_ = s.tracker.Add(1_500_000, windows.Group{Text: "a"}, big.NewRat(3, 2), false)
	snapshot, replace := s.save(&poll.Checkpoint{State: []byte("one"), Replace: true})
	storePart(s, frameResyncs, resyncs)
	s.tracker.Due(2_000_000)
	anew, again := s.save(&poll.Checkpoint{State: []byte("two"), Replace: true})
	more, _ := s.save(&poll.Checkpoint{State: []byte("three")})
	if !replace || again {
		t.Fatalf("the checkpoints replace the state: %t and %t, want only the first to", replace, again)
	}
	present := fixture.Pinned(t, "state-v2.txt", map[string][]byte{
		"state":  slices.Concat(snapshot, anew, more),
		"hashes": fmt.Appendf(nil, "%x %x %x", r.Identity(), r.Fingerprint(), l.pollConfig().Signature),
		"offset": l.encodeOffset(&poll.Checkpoint{Cursor: poll.Cursor{Major: 1_700_003_600_250_001, Minor: 42}, Tidemark: 1_700_003_540_000_001}),
	})

	first := fixture.Stored(t, "state-v1.txt")
	for _, name := range []string{"hashes", "offset"} {
		if !bytes.Equal(first[name], present[name]) {
			t.Errorf("the %s of version 1 differ from those written today", name)
		}
	}
	for _, stored := range []map[string][]byte{first, present} {
		read, err := readState(stored["state"])
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			Position sweep.Position
			Resyncs  []*resync
			Columns  []declared
		}
		err = errors.Join(loadPart(read, frameSweep, &got.Position), loadPart(read, frameResyncs, &got.Resyncs), loadPart(read, frameColumns, &got.Columns))
		tracker := windows.New(s.tracker.Options, windows.Unknown)
		for _, counts := range read.counts {
			err = errors.Join(err, tracker.Load(counts))
		}
		if err != nil || string(read.poll) != "twothree" || !reflect.DeepEqual(got.Position, position) || !reflect.DeepEqual(got.Resyncs, resyncs) ||
			!slices.Equal(got.Columns, columns) || !bytes.Equal(tracker.Save(true), s.tracker.Save(true)) {
			t.Errorf("the state reads as %q, %+v and %s: %v", read.poll, got, tracker.Save(true), err)
		}
		o, err := jdbcoffset.Decode(stored["offset"])
		if start := l.start(o); err != nil || start.Cursor != (poll.Cursor{Major: 1_700_003_600_250_001, Minor: 42}) || start.Tidemark != 1_700_003_540_000_001 {
			t.Errorf("the offset reads as %+v, %v", start, err)
		}
		for _, damaged := range [][]byte{{stateVersion + 1}, {1, '?', 0}, stored["state"][:len(stored["state"])-1]} {
			if _, err := readState(damaged); err == nil {
				t.Errorf("%x reads as a state", damaged)
			}
		}
	}
}

func TestTheAccountOfRowsLeftOutIsStillRead(t *testing.T) {
	var account leftout.Rows
	account.Skip(leftout.Mark{Identity: 1, Content: 2})
	account.Drop(3)
	account.SpellKeys(5)
	account.Wait(4, []byte("'k'"))
	account.Watch(leftout.Policy, 6)
	account.Watch(leftout.Policy, 7)
	s, _ := readState(nil)
	storePart(s, frameLeftOut, &account)
	written, _ := s.save(&poll.Checkpoint{Replace: true})

	read, err := readState(fixture.Pinned(t, "state-v2-leftout.txt", map[string][]byte{"state": written})["state"])
	if err != nil {
		t.Fatal(err)
	}
	var got leftout.Rows
	err = loadPart(read, frameLeftOut, &got)
	want := leftout.Rows{Skipped: map[uint64]uint64{1: 2}, Dropped: 3, Waiting: map[uint64][]byte{4: []byte("'k'")}, Spelling: 5,
		Hiding: map[leftout.Cause]uint64{leftout.Policy: 7}, Passed: map[leftout.Cause]bool{leftout.Policy: true}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the account reads as %+v, %v", got, err)
	}
}

func TestThePartsOfVersionTwoAreStillRead(t *testing.T) {
	at := time.Unix(1_700_000_000, 0).UTC()
	ids := storedReuse{Anchor: &anchor{Server: "s", Generation: "g", Columns: 1, Low: endRow{2, 3}, Behind: true}, Through: new(int64(4)), Top: &endRow{5, 6}}
	hidden := keptOut{Columns: []declared{{"a", "TEXT"}}, Hidden: []string{"a"}}
	swept := storedSweep{Position: sweep.Position{After: []byte("7"), Ended: at, Rows: 8}, route: route{"s", at}, Spelling: 9, Filling: true, Lineage: lineage{"row x", "token"}}
	resyncs := []*resync{{ID: "r", After: []byte("1"), Spelling: 9, Rows: 2, Done: true}}
	texts := map[string][]byte{}
	for tag, part := range map[byte]any{frameIDs: ids, frameKeptOut: hidden, frameSweep: swept, frameResyncs: resyncs} {
		s, _ := readState(nil)
		storePart(s, tag, part)
		texts[string(tag)] = s.parts[tag]
	}
	fixture.Pinned(t, "parts-v2.txt", texts)
}
