package emit

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/conceal"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/leftout"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sweep"
	"github.com/tidemark/tidemark/connector/jdbc/internal/windows"
	"github.com/tidemark/tidemark/internal/base/wire"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

func TestEveryVersionIsStillRead(t *testing.T) {
	s, _ := readState(nil)
	s.tracker = windows.New(windows.Options{Width: 1e6, Grouped: true, Signature: 9}, windows.Unknown)
	position := sweep.Position{After: []byte("'k'\x0042"), Ended: time.Unix(1_700_000_000, 0).UTC(), Rows: 5}
	resyncs := json.RawMessage(`[{"id":"r","request":{"from":["1"],"since":"2023-11-14T22:13:20Z"},"above":3,"rows":2}]`)
	columns := declare([]dialect.Column{{Name: "n", TypeName: "INT", Kind: dialect.Int32}, {Name: "d", TypeName: "DECIMAL", Kind: dialect.Decimal, Precision: 5, Scale: 1, Optional: true}})
	Store(s, PartSweep, position)
	Store(s, partColumns, columns)
	_ = s.tracker.Add(1_500_000, windows.Group{Text: "a"}, big.NewRat(3, 2), false)
	snapshot, replace := s.save(&poll.Checkpoint{State: []byte("one"), Replace: true})
	Store(s, PartResyncs, resyncs)
	s.tracker.Due(2_000_000)
	anew, again := s.save(&poll.Checkpoint{State: []byte("two"), Replace: true})
	more, _ := s.save(&poll.Checkpoint{State: []byte("three")})
	if !replace || again {
		t.Fatalf("the checkpoints replace the state: %t and %t, want only the first to", replace, again)
	}
	present := fixture.Pinned(t, "state-v2.txt", map[string][]byte{
		"state": slices.Concat(snapshot, anew, more),
	})

	first := fixture.Stored(t, "state-v1.txt")
	for _, stored := range []map[string][]byte{first, present} {
		read, err := readState(stored["state"])
		if err != nil {
			t.Fatal(err)
		}
		var got struct {
			Position sweep.Position
			Resyncs  json.RawMessage
			Columns  []declared
		}
		err = errors.Join(Load(read, PartSweep, &got.Position), Load(read, PartResyncs, &got.Resyncs), Load(read, partColumns, &got.Columns))
		tracker := windows.New(s.tracker.Options, windows.Unknown)
		for _, counts := range read.counts {
			err = errors.Join(err, tracker.Load(counts))
		}
		if err != nil || string(read.poll) != "twothree" || !reflect.DeepEqual(got.Position, position) || !reflect.DeepEqual(got.Resyncs, resyncs) ||
			!slices.Equal(got.Columns, columns) || !bytes.Equal(tracker.Save(true), s.tracker.Save(true)) {
			t.Errorf("the state reads as %q, %+v and %s: %v", read.poll, got, tracker.Save(true), err)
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
	Store(s, partLeftOut, &account)
	written, _ := s.save(&poll.Checkpoint{Replace: true})

	read, err := readState(fixture.Pinned(t, "state-v2-leftout.txt", map[string][]byte{"state": written})["state"])
	if err != nil {
		t.Fatal(err)
	}
	var got leftout.Rows
	err = Load(read, partLeftOut, &got)
	want := leftout.Rows{Skipped: map[uint64]uint64{1: 2}, Dropped: 3, Waiting: map[uint64][]byte{4: []byte("'k'")}, Spelling: 5,
		Hiding: map[leftout.Cause]uint64{leftout.Policy: 7}, Passed: map[leftout.Cause]bool{leftout.Policy: true}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the account reads as %+v, %v", got, err)
	}
}

func TestTheMaskedColumnsAreStoredAsBefore(t *testing.T) {
	s, _ := readState(nil)
	Store(s, partKeptOut, keptOut{Columns: []declared{{"a", "TEXT"}}, Hidden: []string{"a"}})
	fixture.Pinned(t, "keptout-v2.txt", map[string][]byte{"K": s.parts[partKeptOut]})
}

// The text of a type is stored, and hashed into tokens.
func TestIntegersAreDeclaredWithTheirWidth(t *testing.T) {
	for kind, want := range map[dialect.Kind]string{dialect.Boolean: "1", dialect.Int8: "8", dialect.Int16: "16", dialect.Int32: "32", dialect.Int64: "64"} {
		if got := declare([]dialect.Column{{TypeName: "T", Kind: kind, Optional: true}})[0].Type; got != "T ["+want+" bits]" {
			t.Errorf("kind %d is declared as %s", kind, got)
		}
	}
}

func TestBoundsThatVersionOneDamagedAreMended(t *testing.T) {
	const whole = `[{"request":{"from":["1"],"to":["a\"b","2"]}},{"request":{"from":[""],"to":["\"to\":\"x\"\"]"]}}]`
	const damaged = `[{"request":{"from":"1""],"to":"a\"b"","2"]}},{"request":{"from":"""],"to":"\"to\":\"x\"\"]""]}}]`
	for _, text := range []string{whole, damaged} {
		s, err := readState(wire.AppendBytes([]byte{1, PartResyncs}, []byte(text)))
		if err != nil || string(s.parts[PartResyncs]) != whole {
			t.Errorf("%s reads as %s: %v", text, s.parts[PartResyncs], err)
		}
	}
}

func TestWhatAMirrorStoresIsStillRead(t *testing.T) {
	mirrored := Mirrored{Method: settings.Method{Mode: settings.ByTimeAndID, Times: []string{"at"}, ID: "id", Why: "w"}, MarkerTopic: "t.windows", Dropped: true}
	lists := listed{Signature: 1, Salt: "ab", Columns: []declared{{"a", "text"}}, Treatments: map[string]conceal.Treatment{"a": conceal.Hashed}, Partial: true}
	s, _ := readState(nil)
	Store(s, partMirror, mirrored)
	Store(s, partLists, lists)
	Store(s, partOwed, true)
	written, _ := s.save(&poll.Checkpoint{Replace: true})

	stored := fixture.Pinned(t, "state-v2-mirror.txt", map[string][]byte{"state": written})["state"]
	recalled, err := Recall(stored)
	if err != nil || !reflect.DeepEqual(recalled, mirrored) {
		t.Fatalf("the method reads as %+v, %v", recalled, err)
	}
	read, _ := readState(stored)
	var got listed
	var owed bool
	if err := errors.Join(Load(read, partLists, &got), Load(read, partOwed, &owed)); err != nil || !owed || !reflect.DeepEqual(got, lists) {
		t.Errorf("the lists read as %+v, and owed as %t: %v", got, owed, err)
	}
}
