package audit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// The model keeps every record of each key, and has no buckets and no file.
func TestJoinAgreesWithAModel(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	random, j := rand.New(rand.NewPCG(1, 2)), &join{}
	defer j.close()
	add := func(s *spill, e entry) {
		if err := s.add(e); err != nil {
			t.Fatal(err)
		}
	}
	right, duplicates := map[string]bool{}, int64(0)
	for i := range 20_000 {
		key, row := fmt.Sprint(i, strings.Repeat("k", i%400)), random.Uint64N(3)
		if row != 0 {
			add(&j.rows, entry{[]byte(key), row, scan.None, int64(i)})
		}
		last, seen, newest := map[int64]entry{}, map[uint64]bool{}, int64(0)
		for range 1 + random.IntN(5) {
			e := entry{[]byte(key), random.Uint64N(3), random.Int64N(3), random.Int64N(3) << originShift}
			if add(&j.records, e); seen[e.fingerprint] {
				duplicates++
			}
			last[e.other], seen[e.fingerprint] = e, true
		}
		for _, e := range last {
			newest = max(newest, e.time)
		}
		for _, e := range last {
			right[key] = right[key] || e.time == newest && e.fingerprint == row
		}
	}
	if left, _ := os.ReadDir(folder); j.records.size == 0 || len(left) > 0 {
		t.Errorf("%d bytes were spilled, and the folder holds %v", j.records.size, left)
	}
	for bucket := range buckets {
		found, err := j.load(t.Context(), bucket)
		if err != nil {
			t.Fatal(err)
		}
		duplicates -= found
		for _, s := range j.states {
			if want, known := right[string(s.identity)]; !known || j.right(&s) != want {
				t.Fatalf("key %.10s: known %v, want %v", s.identity, known, want)
			}
			delete(right, string(s.identity))
		}
	}
	if len(right) > 0 || duplicates != 0 {
		t.Errorf("%d keys were lost, and the duplicates are off by %d", len(right), duplicates)
	}
}

func TestSpillNamesTheRemedy(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/absent")
	s, large := &spill{}, entry{identity: make([]byte, blockBytes)}
	_ = s.add(large)
	if err := s.add(large); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsInFlight(t *testing.T) {
	ago := func(seconds int64) scan.Position { return scan.Position{Time: -seconds * 1e6, ID: scan.None} }
	ours, javas, derived := mark{true, ago(10), new(ago(70).Time)}, mark{stored: true, cursor: ago(10)}, mark{cursor: ago(10)}
	behind := mark{stored: true, cursor: ago(1000)}
	for _, c := range []struct {
		name      string
		mark      mark
		row       scan.Position
		advancing bool
		patience  time.Duration
		want      outcome
	}{
		{"below the tidemark", ours, ago(80), true, 0, blamed},
		{"in the window of a running connector", ours, ago(20), true, 22 * time.Second, inFlight},
		{"in the window of an idle one", ours, ago(20), false, 22 * time.Second, blamed},
		{"passed by Java", javas, ago(11), true, 0, blamed},
		{"at Java's cursor", javas, ago(10), true, 0, blamed},
		{"passed lately by an unknown writer", derived, ago(11), true, 12 * time.Second, blamed},
		{"passed long ago by one", derived, ago(100), true, 0, blamed},
		{"new", javas, ago(1), false, 12 * time.Second, inFlight},
		{"in the future", javas, ago(-9000), false, 12 * time.Second, inFlight},
		{"in a backlog", behind, ago(900), true, 12 * time.Second, inFlight},
		{"beyond a stopped connector", behind, ago(900), false, 12 * time.Second, unreached},
		{"without a time", behind, scan.Position{Time: scan.None, ID: 5}, true, 0, blamed},
	} {
		f := flight{table: &scan.Table{Timed: true, PollInterval: 5 * time.Second, Lookback: time.Minute}, before: c.mark, after: c.mark, advancing: c.advancing}
		patience := f.patience(missing, c.row)
		if got := f.outcome(c.row, patience, time.Hour); patience != c.patience || got != c.want {
			t.Errorf("%s: waits %s, and then outcome %d", c.name, patience, got)
		}
	}
}
