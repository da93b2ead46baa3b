package lifecycle

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// promise is what docs/guarantees.md says of a connector's settings.
type promise struct {
	// everything is set if each row's present state is delivered, whatever polling can see.
	everything bool
	deletes    bool
	ledger     bool
	// resendsAll is set if each pass of bulk mode sends every row.
	resendsAll     bool
	byTime, byID   bool
	lookback       time.Duration
	silentInWindow bool
	// conceals is the column that a transform keeps out.
	conceals string
	// listed is set once a column list has kept it out.
	listed bool
}

func promiseOf(c harness.Settings, m method) promise {
	bulk := c["mode"] == "bulk"
	sweeps := c["reconcile.interval.ms"] != "" || c["bulk.emit"] == "changes" || c["capture"] == "log"
	deletes := c["deletes"] == "tombstone" || m != ""
	return promise{
		everything:     bulk || sweeps,
		deletes:        deletes,
		ledger:         (sweeps || deletes) && m != passes,
		resendsAll:     bulk && !sweeps,
		byTime:         strings.HasPrefix(c["mode"], "timestamp"),
		byID:           strings.HasSuffix(c["mode"], "incrementing"),
		lookback:       cmp.Or(time.Duration(number(c["late.lookback.ms"]))*time.Millisecond, time.Minute),
		silentInWindow: c["late.changes"] == "true",
		conceals:       cmp.Or(c["transforms.hide.fields"], c["transforms.hide.exclude"]),
	}
}

const notOwed = -1

// owedSince returns the index of the oldest snapshot that a row's latest record may show.
func (o *oracle) owedSince(id rowID) int {
	last := len(o.timeline) - 1
	p := o.timeline[last].promise
	if p.everything {
		return last
	}
	since := notOwed
	var before harness.Fields
	for i, s := range o.timeline {
		row := s.rows[id]
		switch {
		case row == nil:
			since = notOwed
		case before == nil || p.cursorOf(row) != p.cursorOf(before):
			// Polling sees states, so a state that it is not bound to find also hides the one before.
			since = notOwed
			if stamped := o.stampedAt(i, id); i == 0 || o.pollingFinds(i, o.timeline[stamped].row(id)) {
				since = stamped
			}
		case p.silentInWindow && changedByAWrite(before, row) && s.inWindow(row):
			since = i
		}
		before = row
	}
	return since
}

// stampedAt returns the snapshot in which a row got the cursor that it has in snapshot i. That is an earlier
// one if a policy has hidden the row meanwhile.
func (o *oracle) stampedAt(i int, id rowID) int {
	p := o.present().promise
	cursor := p.cursorOf(o.timeline[i].row(id))
	for i > 0 && o.timeline[i-1].row(id) != nil && p.cursorOf(o.timeline[i-1].row(id)) == cursor {
		i--
	}
	return i
}

func (p promise) cursorOf(row harness.Fields) (cursor [2]string) {
	if p.byTime {
		cursor[0] = row[stampColumn]
	}
	if p.byID {
		cursor[1] = row[idColumn]
	}
	return cursor
}

func changedByAWrite(before, after harness.Fields) bool {
	return before[amountColumn] != after[amountColumn] || before["grp"] != after["grp"]
}

// pollingFinds reports whether a row that has a new cursor in snapshot i is owed without sweeps. One with
// a null timestamp is: it cannot be sent, so the status must say so.
func (o *oracle) pollingFinds(i int, row harness.Fields) bool {
	s := o.timeline[i]
	if row[stampColumn] == "" || s.inWindow(row) {
		return true
	}
	if s.promise.byTime {
		return false
	}
	for _, earlier := range o.timeline[:i] {
		for _, other := range earlier.rows {
			if number(other[idColumn]) >= number(row[idColumn]) {
				return false
			}
		}
	}
	return true
}

// inWindow reports whether a row's state was certainly visible within the lookback of its stamp.
func (s snapshot) inWindow(row harness.Fields) bool {
	return s.latest.Sub(time.UnixMicro(number(row[stampColumn]))) < s.promise.lookback
}
