package poll

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// noon is the time of the files in testdata, which a release wrote in format version 1. They must
// keep opening, so they are never written again.
const noon = 1740830400_000_000

// storedTable is a table whose state is in testdata.
type storedTable struct {
	name   string
	config Config
	// sharing is how many rows have one identity. rows were there when the state was stored.
	sharing int
	rows    []Cursor
	// late is a row that commits afterwards, and want the keys that are then still to be sent.
	late Cursor
	want []int
}

func storedTables() []storedTable {
	before := func(seconds ...int64) (cursors []Cursor) {
		for _, s := range seconds {
			cursors = append(cursors, Cursor{Major: noon - s*1e6})
		}
		return cursors
	}
	tie, multiset, ids := timed(ByTime), timed(ByTime), timed(ByID)
	tie.Limits.Entries, tie.Limits.FirstPage, tie.Limits.PageRows, tie.Limits.Turn = 6, 3, 3, 0
	multiset.Unique, multiset.Keyed = false, false
	return []storedTable{
		{"summary-and-tie", tie, 1, before(50, 45, 40, 35, 30, 25, 20, 10, 10, 10, 10, 10), before(22)[0], []int{10, 11, 12}},
		{"multiset", multiset, 1000, before(30, 30, 30, 20, 10), before(30)[0], []int{5}},
		{"gaps", ids, 1, []Cursor{{Major: 1}, {Major: 5}, {Major: 9}, {Major: 3}}, Cursor{Major: 7}, []int{4}},
	}
}

func (s storedTable) open(t *testing.T) *history {
	h := stillTable(t, s.config)
	h.sharing = s.sharing
	h.commit(s.rows...)
	return h
}

func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/state-v1-" + name + ".bin")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestStateOfVersionOneGoesOnWithoutLossOrRepeat(t *testing.T) {
	for _, table := range storedTables() {
		t.Run(table.name, func(t *testing.T) {
			h := table.open(t)
			h.serial++ // A row was deleted from the multiset, and the late one differs from it.
			h.commit(table.late)
			h.sends = []send{{checkpoint: &Checkpoint{State: fixture(t, table.name)}}}
			h.config.Limits = DefaultLimits()
			h.start(true)
			h.rest()
			if h.problem != nil {
				t.Fatal(h.problem)
			}
			wantKeys(t, slices.Sorted(slices.Values(h.keysSent())), table.want)
		})
	}
}

func TestStateOfVersionOneKeepsItsMeaning(t *testing.T) {
	read := func(name string, unique bool) *state {
		s, err := readState(fixture(t, name), Config{Signature: 7, Unique: unique})
		if err != nil || s == nil {
			t.Fatal(name, s, err)
		}
		return s
	}
	s := read("summary-and-tie", true)
	want := position{cursor: Cursor{Major: noon - 20e6}, top: Cursor{Major: noon - 10e6}, tie: "100000009"}
	if s.position != want || s.mark != noon-71e6-1 || len(s.entries) != 6 || len(s.summaries) != 1 || s.summaries[0].rows != 4 {
		t.Errorf("read %+v", s)
	}
	s = read("multiset", false)
	if e := s.entries[mix(mix(0, 1), noon-30e6)]; e.present != 3 || e.server != 1 || s.extra != 3 || len(s.entries) != 3 {
		t.Errorf("read %+v", s)
	}
	s = read("gaps", true)
	if got := spansOf(s.gaps); !reflect.DeepEqual(got, []Span{{1, 2}, {3, 4}, {5, 8}}) || s.cursor.Major != 9 || s.mark != 1 {
		t.Errorf("read %+v", s)
	}
}

func TestStateOfOtherSettingsIsDroppedAndTheWindowRepeated(t *testing.T) {
	config := timed(ByID)
	config.Signature, config.Now = 8, time.Now
	p, rewound, err := New(config, nil, Start{Cursor: Cursor{Major: 9}, Tidemark: 1, State: fixture(t, "gaps")})
	if err != nil || !rewound || p.Status().Cursor.Major != 1 {
		t.Errorf("got %v, rewound %t", err, rewound)
	}
}

func TestUnreadableStateIsAnError(t *testing.T) {
	data, config := fixture(t, "gaps"), Config{Signature: 7}
	for _, damaged := range [][]byte{data[:1], data[:10], data[:len(data)-1], data[1:], append(slices.Clone(data), '?'), slices.Concat(data[:1], []byte{0}, data[2:])} {
		if _, err := readState(damaged, config); !errors.Is(err, errState) {
			t.Errorf("%x: got %v, want %v", damaged, err, errState)
		}
	}
	data[1] = stateVersion + 1
	if _, err := readState(data, config); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v for a later version", err)
	}
}

// FuzzReadState checks that whatever opens can be stored again, with the same meaning.
func FuzzReadState(f *testing.F) {
	for _, table := range storedTables() {
		f.Add(fixture(f, table.name), uint8(table.config.Mode), table.config.Unique)
	}
	f.Fuzz(func(t *testing.T, data []byte, mode uint8, unique bool) {
		config := timed(Mode(mode % 3))
		config.Unique, config.Changes, config.Signature, config.Now = unique, true, 7, time.Now
		first, _, err := New(config, nil, Start{State: data})
		if err != nil {
			return
		}
		second, _, err := New(config, nil, Start{State: first.checkpoint().State})
		if err != nil {
			t.Fatal(err)
		}
		if first.head() != second.head() || first.window.size() != second.window.size() {
			t.Errorf("%+v of size %d became %+v of size %d", first.head(), first.window.size(), second.head(), second.window.size())
		}
	})
}
