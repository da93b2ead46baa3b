package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/outlet/scan"
)

func (c *comparison) outOfScope(s *state, d difference) bool {
	initial := c.table.Initial
	if d != missing || s.heads != 0 || major(c.table, initial) == scan.None || major(c.table, s.position) == scan.None {
		return false
	}
	return compare(s.position, initial) <= 0
}

// reasons counts the keys that are not plainly blamed, by why.
type reasons struct{ shared, removed, unstarted, hurried, unreached, backlog int64 }

// judge gives each key that is not right its verdict.
func (c *comparison) judge(ctx context.Context) error {
	found, r, horizon := tally{days: map[int64]*[3]int64{}}, c.result, c.topic.horizon()
	var why reasons
	// notAfter reports whether a row may have been sent at or before a record's time.
	notAfter := func(s *state, micros int64) bool {
		return s.position.Time == scan.None || s.position.Time-c.ahead.Microseconds() <= micros
	}
	err := c.suspects(ctx, func(s *state, latest head, d difference) {
		result, patience := blamed, c.flight.patience(d, s.position)
		if patience > 0 {
			result = c.flight.outcome(s.position, patience, c.waited)
		}
		// A later record of the key may be among those removed, unless it would have been in the same partition.
		overtaken := s.heads == 0 || latest.origin&keyless != 0 && len(c.topic.partitions) > 1 && latest.time < horizon
		switch {
		case s.rows > 1:
			why.shared += int64(s.rows)
		case s.sentSince:
			r.InFlight++
		case c.outOfScope(s, d):
			r.OutOfScope++
		case patience > 0 && (s.rows == 0 && s.foundAgain || s.rows > 0 && !s.unchanged):
			r.InFlight++
		case result == inFlight:
			if r.InFlight++; !c.flight.recent(s.position) && c.table.Timed {
				why.backlog++
			}
		case result == hurried:
			why.hurried++
		case horizon != scan.None && overtaken && notAfter(s, horizon) && (result != unreached || !c.flight.after.stored):
			why.removed++
		case c.table.StartsNow && s.heads == 0 && s.position.Time != scan.None && notAfter(s, c.topic.oldest):
			why.unstarted++
		default:
			if result == unreached {
				why.unreached++
			}
			at := s.position.Time
			if at == scan.None && d != missing {
				at = latest.time
			}
			found.add(d, s.identity, at)
		}
	})
	if err == nil {
		c.conclude(&found, why, horizon)
	}
	return err
}

func (c *comparison) conclude(found *tally, why reasons, horizon int64) {
	r, records, rows := c.result, c.topic.unreadable, c.unreadableRows
	r.Rows, r.Records, r.UnreadableRecords = c.progress.Rows.Load(), c.topic.records, records.count
	r.Unknown = why.shared + why.removed + why.unstarted + why.hurried + rows.count
	// Each row or record that could not be read may be the other half of one difference.
	if found.count(extra) <= rows.count {
		found.retract(extra)
	}
	if found.count(missing)+found.count(stale)+max(0, found.count(extra)-rows.count) <= records.count {
		r.Unknown += found.retract(missing) + found.retract(stale) + found.retract(extra)
	}
	found.fill(r)

	note := func(count int64, format string, args ...any) {
		if count > 0 {
			r.Notes = append(r.Notes, c.config.Redact(fmt.Sprintf(format, append([]any{count}, args...)...)))
		}
	}
	if c.topic.byPlace[place{r.Topic, 0}] == nil {
		r.Notes = append(r.Notes, "the topic does not exist")
	}
	note(why.shared, "%d row(s) share their key with another; name columns that tell rows apart in late.key")
	note(why.removed, "%d row(s) or key(s) cannot be judged, since retention has removed records from before %s", time.UnixMicro(horizon).UTC().Format(time.RFC3339))
	note(why.unstarted, "%d row(s) older than the first record may be from before the connector's start; set timestamp.initial to the time of that start in place of -1")
	note(why.hurried, "%d difference(s) are too recent to judge, since a poll may yet fix them unless the table has failed; see tidemark status, or allow --wait %s to find out", (c.flight.round() + c.table.Lookback/2).Round(time.Second))
	note(why.unreached, "%d row(s) lie beyond the connector's position, which is not advancing; check that the connector is running")
	note(why.backlog, "%d row(s) in flight are not recent: the connector is still catching up")
	note(rows.count, "%d row(s) cannot be made into records; the first: %v", rows.first)
	note(records.count, "%d record(s) cannot be read, and each may account for a difference; the first: %v", records.first)
	switch {
	case r.total() > 0:
		r.Verdict = Different
	case r.Unknown == 0 && records.count == 0:
		r.Verdict = Equal
	}
}
