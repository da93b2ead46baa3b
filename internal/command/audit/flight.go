package audit

import (
	"cmp"
	"time"

	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// slack is what a healthy connector may take to get a row that it has polled into the topic.
const slack = 2 * time.Second

// mark is how far a connector has come in a table.
type mark struct {
	// stored is set if it comes from an offset. Otherwise cursor is that of the last row found in the topic.
	stored bool
	cursor scan.Position
	// tidemark is the time or id above which late rows are still looked for. It is nil for Java's offsets.
	tidemark *int64
}

func markOf(t *scan.Table, o jdbcoffset.Offset) mark {
	m := mark{cursor: scan.Position{Time: scan.None, ID: scan.None}, tidemark: o.Tidemark}
	if t.Timed && o.Millis != nil {
		m.cursor.Time = o.Micros()
	}
	if t.Counted && o.ID != nil {
		m.cursor.ID = *o.ID
	}
	m.stored = major(t, m.cursor) != scan.None
	return m
}

// major returns the part of a position that polls go by, or scan.None if they cannot see the row.
func major(t *scan.Table, p scan.Position) int64 {
	if t.Timed {
		return p.Time
	}
	return p.ID
}

func compare(a, b scan.Position) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID))
}

// flight tells the differences that the connector is about to mend from those that it will not.
type flight struct {
	table *scan.Table
	// now is the database's time when the scan ended, and took how long the scan was.
	now  int64
	took time.Duration
	// before is from before the audit. after is from after the wait, and before the topic's last reading.
	before, after mark
	// advancing is set if the offset or the topic moved in between.
	advancing bool
}

// round is how long a healthy connector may take to send a row that its next poll, or a mirror's sweep, will find.
func (f *flight) round() time.Duration {
	round := 2*max(f.table.PollInterval, f.table.SweepInterval) + f.table.Delay + slack
	if f.rereadsAll() {
		round += 2 * f.took
	}
	return round
}

// rereadsAll reports whether the connector keeps reading the whole table. For a mirror it then does not matter
// that its stored method, which an audit cannot see, may go by other columns than ours.
func (f *flight) rereadsAll() bool {
	return f.table.SweepInterval > 0 || !f.table.Timed && !f.table.Counted
}

func (f *flight) recent(p scan.Position) bool {
	since := f.now - (f.table.Lookback + f.table.Tick + f.round()).Microseconds()
	return p.Time != scan.None && since < p.Time && p.Time < jdbcoffset.AfterYear9999
}

func (f *flight) open(m mark, p scan.Position) bool {
	return m.tidemark != nil && major(f.table, p) > *m.tidemark
}

// patience returns how long after the scan a difference may still be mended by polling.
func (f *flight) patience(d difference, p scan.Position) time.Duration {
	t := f.table
	switch {
	case f.rereadsAll():
		return f.round()
	case d == extra, d == stale && !t.Timed, major(t, p) == scan.None:
		return 0
	case f.open(f.before, p) && compare(p, f.before.cursor) <= 0:
		// The older a part of the window is, the less often it is looked at again.
		age := t.Lookback
		if t.Timed {
			age = time.Duration(min(max(f.now-p.Time, 0), age.Microseconds())) * time.Microsecond
		}
		return f.round() + age/2
	case compare(p, f.before.cursor) > 0, !f.before.stored && (!t.Timed || f.recent(p)):
		return f.round()
	}
	return 0
}

// outcome is what becomes of a difference that has been waited for.
type outcome uint8

const (
	blamed outcome = iota
	// unreached is blamed too, on a connector that has stopped short of the row.
	unreached
	inFlight
	// hurried means that the wait was too short to tell.
	hurried
)

func (f *flight) outcome(p scan.Position, patience, waited time.Duration) outcome {
	beyond := major(f.table, p) != scan.None && compare(p, f.after.cursor) > 0
	switch {
	case beyond && (f.advancing || f.recent(p)), f.open(f.after, p) && f.advancing, patience > waited && f.recent(p):
		return inFlight
	case patience > waited:
		return hurried
	case beyond:
		return unreached
	}
	return blamed
}
