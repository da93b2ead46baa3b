package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/outlet"
)

// world is a table, its ledger and its topic. Keys sort backwards, unlike Go's strings.
type world struct {
	t      *testing.T
	random *rand.Rand
	table  map[string]int
	// sent is the ledger, which is the topic too.
	sent   map[string]int
	stamps map[string]int64
	ranges map[string]outlet.Range
	stamp  int64
	faulty bool

	// hiding is how many more statements see an empty table, and version counts the changes of that.
	hiding, version int
	// sourceless is set if no entry can be looked up, and refusing if deletions are not allowed.
	sourceless, refusing bool
	judged               []Census
	// elusive is set if looking a key up never finds its row.
	elusive bool
}

func (w *world) rows(after, through string, most int64) (keys []string) {
	if w.faulty && w.hiding == 0 && w.random.IntN(40) == 0 {
		w.hiding = 1 + w.random.IntN(30)
		w.version++
	}
	if w.hiding > 0 {
		if w.hiding--; w.hiding == 0 {
			w.version++
		}
		return nil
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(w.table))) {
		if (after == "" || key < after) && key >= through && int64(len(keys)) < most {
			keys = append(keys, key)
		}
	}
	return keys
}

func (w *world) hash(key string) uint64 { return xxh3.HashString(fmt.Sprint(key, " ", w.table[key])) }

var errCut = errors.New("cut off")

func (w *world) Checksum(_ context.Context, after, through string, most int64) (rows int64, sum uint64, err error) {
	for _, key := range w.rows(after, through, most) {
		rows, sum = rows+1, sum+w.hash(key)
	}
	return rows, sum, nil
}

func (w *world) Count(_ context.Context, after, through string, most int64) (int64, error) {
	return int64(len(w.rows(after, through, most))), nil
}

func (w *world) Compare(_ context.Context, s Selection, stamp int64) (page Page, err error) {
	keys := w.rows(s.After, s.Through, cmp.Or(s.Limit, math.MaxInt64))
	for _, key := range keys {
		if s.Keys != nil && (w.elusive || !slices.Contains(s.Keys, poll.Key(key))) {
			continue
		}
		if w.faulty && w.random.IntN(100) == 0 {
			return page, errCut
		}
		if was, ok := w.sent[key]; !ok || was != w.table[key] {
			page.Sent++
		}
		w.sent[key], w.stamps[key] = w.table[key], stamp
		if page.Rows, page.Bytes, page.Checksum = page.Rows+1, page.Bytes+rangeBytes/8, page.Checksum+w.hash(key); page.Rows == s.Limit {
			page.Last = key
		}
	}
	return page, nil
}

func (w *world) Version(context.Context) (string, error) { return fmt.Sprint(w.version), nil }

// Allow holds deletions while rows are being hidden, which shows by then.
func (w *world) Allow(_ context.Context, c Census) (bool, error) {
	w.judged = append(w.judged, c)
	return w.hiding == 0 && !w.refusing, nil
}

func (w *world) Remove(_ context.Context, leftovers []outlet.Leftover) (deleted int64, err error) {
	for _, l := range leftovers {
		if key := string(l.Identity); w.stamps[key] == l.Stamp {
			if _, there := w.table[key]; there {
				w.t.Fatalf("a false tombstone for %s", key)
			}
			delete(w.sent, key)
			deleted++
		}
	}
	return deleted, nil
}

func (w *world) Range(after string) (r outlet.Range, found bool, err error) {
	r, found = w.ranges[after]
	return r, found, nil
}
func (w *world) PutRange(after string, r outlet.Range) error { w.ranges[after] = r; return nil }
func (w *world) RemoveRange(after string) error              { delete(w.ranges, after); return nil }
func (w *world) ForgetRanges() error                         { clear(w.ranges); return nil }

func (w *world) Leftovers(from []byte, _ int, live func(int64) bool) (l outlet.Leftovers, err error) {
	for _, key := range slices.Sorted(maps.Keys(w.sent)) {
		if key < string(from) {
			continue
		}
		if len(l.Found) == 5 {
			l.Next = []byte(key)
			break
		}
		if l.Rows++; !live(w.stamps[key]) {
			leftover := outlet.Leftover{Identity: []byte(key), Source: key, Stamp: w.stamps[key]}
			if w.sourceless {
				leftover.Source = ""
			}
			l.Found = append(l.Found, leftover)
		}
	}
	return l, nil
}

// change writes to the table, and half the time a poll sends the row.
func (w *world) change() {
	key := fmt.Sprintf("%03d", w.random.IntN(120))
	switch w.random.IntN(20) {
	case 0:
		maps.DeleteFunc(w.table, func(other string, _ int) bool { return other[:2] == key[:2] })
	case 1, 2, 3:
		delete(w.table, key)
	default:
		if w.table[key] = w.random.IntN(2); w.random.IntN(2) == 0 {
			w.sent[key], w.stamps[key] = w.table[key], w.stamp
		}
	}
}

func TestAWholeSweepMendsAnyHistory(t *testing.T) {
	for seed := range uint64(200) {
		w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), table: map[string]int{}, sent: map[string]int{}, stamps: map[string]int64{}, ranges: map[string]outlet.Range{}, faulty: true}
		config := Config{Ranged: seed%10 != 0, Deletes: true, Began: func(stamp int64) { w.stamp = stamp }}
		s := New(config, w, Position{})
		stored := s.Position
		for range 300 {
			switch n := w.random.IntN(60); {
			case n < 30:
				w.change()
			case n == 30:
				clear(w.ranges) // The cache is lost.
				clear(w.stamps)
				fallthrough
			case n == 31:
				clock := s.clock
				s = New(config, w, stored)
				s.clock, w.stamp = clock, 0
			case n < 36:
				stored = s.Position
			default:
				_, _ = s.Step(t.Context(), w, 0)
			}
		}
		w.faulty, w.hiding, w.version = false, 0, w.version+1
		finish := func() {
			for steps, ended := 0, false; !ended; steps++ {
				var err error
				if ended, err = s.Step(t.Context(), w, 0); err != nil && !errors.Is(err, ErrUnsteady) || steps > 1000 {
					t.Fatalf("seed %d: after %d steps: %v", seed, steps, err)
				}
			}
		}
		finish()
		if finish(); !maps.Equal(w.sent, w.table) {
			t.Fatalf("seed %d: the topic has %v, and the table %v", seed, w.sent, w.table)
		}
		if finish(); s.Counts.Checked != int64(len(w.table)) || s.Counts.Sent+s.Counts.Deleted > 0 || config.Ranged && s.Counts.Fetched > int64(len(w.table))/10 {
			t.Errorf("seed %d: a clean sweep of %d rows: %+v", seed, len(w.table), s.Counts)
		}
	}
}

// filled returns a world whose 200 rows have been swept, and a function that sweeps to the next end.
func filled(t *testing.T, ranged bool) (w *world, s *Sweeper, finish func()) {
	w = &world{t: t, table: map[string]int{}, sent: map[string]int{}, stamps: map[string]int64{}, ranges: map[string]outlet.Range{}}
	for i := range 200 {
		w.table[fmt.Sprintf("%03d", i)] = 0
	}
	s = New(Config{Ranged: ranged, Deletes: true, Began: func(stamp int64) { w.stamp = stamp }}, w, Position{})
	finish = func() {
		for steps, ended := 0, false; !ended; steps++ {
			var err error
			if ended, err = s.Step(t.Context(), w, 0); err != nil && !errors.Is(err, ErrUnsteady) || steps > 1000 {
				t.Fatalf("after %d steps: %v", steps, err)
			}
		}
	}
	finish()
	return w, s, finish
}

func TestASweepThatIsResumedKnowsTheSizeOfTheWholeTable(t *testing.T) {
	w, s, _ := filled(t, true)
	for s.Counts.Checked < 120 || !s.Sweeping() {
		if _, err := s.Step(t.Context(), w, 0); err != nil {
			t.Fatal(err)
		}
	}
	s = New(s.config, w, s.Position)
	if ended, err := s.Step(t.Context(), w, time.Hour); !ended || err != nil || s.Position.Rows != 200 {
		t.Errorf("ended %t with %v, and %d rows", ended, err, s.Position.Rows)
	}
}

func TestATruncationInMidSweepIsJudgedWhole(t *testing.T) {
	w, s, finish := filled(t, true)
	for s.Counts.Checked < 120 || !s.Sweeping() {
		if _, err := s.Step(t.Context(), w, 0); err != nil {
			t.Fatal(err)
		}
	}
	clear(w.table)
	w.refusing = true
	finish()
	if want := []Census{{Rows: 200, Gone: 200}}; !slices.Equal(w.judged, want) || len(w.sent) != 200 {
		t.Errorf("judged %+v, and %d rows are left", w.judged, len(w.sent))
	}
	w.refusing = false
	if finish(); len(w.sent) != 0 {
		t.Errorf("%d rows are left once their deletion is allowed", len(w.sent))
	}
}

func TestOneEmptyAnswerDeletesNothing(t *testing.T) {
	for _, ranged := range []bool{false, true} {
		for hiding := 1; hiding < 80; hiding++ {
			w, _, finish := filled(t, ranged)
			w.sourceless, w.hiding = true, hiding
			if finish(); len(w.sent) != 200 {
				t.Fatalf("ranged %t, %d empty answers: %d rows are left", ranged, hiding, len(w.sent))
			}
		}
	}
}

func TestARowThatALookUpCannotFindIsNotTakenForDeleted(t *testing.T) {
	w, s, finish := filled(t, true)
	w.elusive = true
	s.config.MayMiss = func(poll.Key) bool { return true }
	w.stamps["007"] = w.stamp // A poll has sent it again, unchanged, so its range's checksum is the same.
	delete(w.table, "150")
	if finish(); !maps.Equal(w.sent, w.table) {
		t.Errorf("the topic has %d rows, and the table %d", len(w.sent), len(w.table))
	}
}
