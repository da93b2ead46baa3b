package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/command/terminal"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// Verdict is what an audit comes to.
type Verdict string

// The verdicts. A definite difference outweighs whatever could not be told.
const (
	Equal     Verdict = "equal"
	Undecided Verdict = "undecided"
	Different Verdict = "different"
)

func (v Verdict) and(other Verdict) Verdict {
	if v == Different || other == Equal {
		return v
	}
	return other
}

// Report is the result for a connector.
type Report struct {
	Verdict Verdict  `json:"verdict"`
	Tables  []Table  `json:"tables"`
	Notes   []string `json:"notes"`
}

// Table is the result for one table.
type Table struct {
	Table   string  `json:"table"`
	Topic   string  `json:"topic"`
	Verdict Verdict `json:"verdict"`
	// Error says why the table could not be compared at all.
	Error   string   `json:"error,omitempty"`
	Key     []string `json:"key"`
	Rows    int64    `json:"rows"`
	Records int64    `json:"records"`
	Counts
	// Duplicates counts the records that repeat an earlier one's key and content.
	Duplicates int64 `json:"duplicates"`
	InFlight   int64 `json:"in_flight"`
	// OutOfScope counts the rows before the configured start that were, rightly, never sent.
	OutOfScope int64 `json:"out_of_scope"`
	// Unknown counts the rows and keys of which it cannot be told whether they are right.
	Unknown           int64    `json:"unknown"`
	UnreadableRecords int64    `json:"unreadable_records"`
	Samples           Samples  `json:"samples"`
	Days              []Day    `json:"days"`
	Notes             []string `json:"notes"`
}

// Counts holds the differences.
type Counts struct {
	// Missing rows have no record, or a tombstone. Stale ones differ from their latest record.
	Missing int64 `json:"missing"`
	Stale   int64 `json:"stale"`
	// Extra keys have a record and no row.
	Extra int64 `json:"extra"`
}

func (c Counts) total() int64 { return c.Missing + c.Stale + c.Extra }

// Day holds the differences of one day in UTC. Its name is empty for those that have no time.
type Day struct {
	Day string `json:"day"`
	Counts
}

// Samples holds some of the keys that differ, as text that is safe for a terminal.
type Samples struct {
	Missing []string `json:"missing"`
	Stale   []string `json:"stale"`
	Extra   []string `json:"extra"`
}

const (
	maxSamples     = 10
	maxSampleBytes = 200
	microsPerDay   = 86_400_000_000
)

// difference is the way in which a key is wrong.
type difference uint8

const (
	missing difference = iota
	stale
	extra
)

// tally collects the differences of a table.
type tally struct {
	days    map[int64]*[3]int64
	samples [3][]string
}

func (t *tally) add(d difference, identity []byte, micros int64) {
	day := int64(scan.None)
	if micros != scan.None {
		day = time.UnixMicro(micros).Truncate(24*time.Hour).UnixMicro() / microsPerDay
	}
	if t.days[day] == nil {
		t.days[day] = new([3]int64)
	}
	t.days[day][d]++
	// The shortest and then the least, so that runs agree and numbers come in order.
	kept := t.samples[d]
	if len(kept) == maxSamples && len(identity) > len(kept[maxSamples-1]) {
		return
	}
	at, _ := slices.BinarySearchFunc(kept, string(identity), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	kept = slices.Insert(kept, at, string(identity))
	t.samples[d] = kept[:min(len(kept), maxSamples)]
}

func (t *tally) count(d difference) (n int64) {
	for _, counts := range t.days {
		n += counts[d]
	}
	return n
}

// retract takes back all differences of a kind, and returns how many they were.
func (t *tally) retract(d difference) int64 {
	n := t.count(d)
	for _, counts := range t.days {
		counts[d] = 0
	}
	t.samples[d] = nil
	return n
}

func (t *tally) fill(table *Table) {
	table.Counts = Counts{t.count(missing), t.count(stale), t.count(extra)}
	table.Samples = Samples{printable(t.samples[missing]), printable(t.samples[stale]), printable(t.samples[extra])}
	for _, day := range slices.Sorted(maps.Keys(t.days)) {
		d := Day{Counts: Counts{t.days[day][missing], t.days[day][stale], t.days[day][extra]}}
		if day != scan.None {
			d.Day = time.UnixMicro(day * microsPerDay).UTC().Format(time.DateOnly)
		}
		if d.total() > 0 {
			table.Days = append(table.Days, d)
		}
	}
}

func printable(keys []string) []string {
	safe := make([]string, len(keys))
	for i, key := range keys {
		if len(key) > maxSampleBytes {
			key = key[:maxSampleBytes] + "…"
		}
		safe[i] = terminal.Escape(key)
	}
	return safe
}
