package task

import (
	"cmp"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/outlet"
)

// Trail is what this worker knows of a stream over all the runs that have read it.
type Trail struct {
	// Since is when the stream was first opened here, and so when its totals begin.
	Since time.Time
	Reach
	// records and late are the counts that the stream's own status no longer has.
	records int64
	late    connector.Lateness
}

// Reach is how far a stream has been seen to come. A zero moment is not known.
type Reach struct {
	// Opened is when the watch on the stream's position began.
	Opened time.Time
	// CaughtUp and Complete are the last that any position has given.
	CaughtUp, Complete time.Time
	// Settled is Complete as polls alone have it, whatever else has yet to be compared.
	Settled time.Time
	// FirstCaughtUp is the first CaughtUp of the stream's latest run that had one.
	FirstCaughtUp time.Time
}

// TotalRecords counts the records acknowledged since Trail.Since.
func (s StreamStatus) TotalRecords() int64 { return s.Trail.records + s.Records }

// TotalLate sums up the late rows since Trail.Since.
func (s StreamStatus) TotalLate() connector.Lateness { return outlet.AddLateness(s.Trail.late, s.Late) }

// BehindSince returns the moment from which the stream's lag counts. One that has never caught up has
// been behind at least since it was opened, unless there is nothing to read; the moment is then zero.
func (s StreamStatus) BehindSince() time.Time {
	if s.Trail.CaughtUp.IsZero() && !s.Missing {
		return s.Trail.Opened
	}
	return s.Trail.CaughtUp
}

// nextTrail returns the trail for the run that follows this status.
func (s StreamStatus) nextTrail() Trail {
	next, now := s.Trail, time.Now()
	next.Reach = s.Reach() // The next run knows of no doubt until its source has reported.
	next.Since, next.Opened = cmp.Or(next.Since, now), cmp.Or(next.Opened, now)
	next.records, next.late = s.TotalRecords(), s.TotalLate()
	return next
}

// Reach returns how far the stream has come. It has no Complete while the topic may lack what came before that.
func (s StreamStatus) Reach() Reach {
	reach := s.Trail.Reach
	if s.mayDiffer() {
		reach.Complete = time.Time{}
	}
	if s.Sweep != nil && s.repairedThrough().Before(reach.Complete) {
		reach.Complete = s.repairedThrough()
	}
	return reach
}

// repairedThrough returns the moment before which a sweep or the log has found the changes that polls cannot see.
func (s StreamStatus) repairedThrough() time.Time {
	isLogged := s.Log != nil && (s.Log.State == progress.LogFollowing || s.Log.State == progress.LogStalled)
	if isLogged && s.Log.CaughtUp.After(s.Sweep.Began) {
		return s.Log.CaughtUp
	}
	return s.Sweep.Began
}

// mayDiffer reports whether the topic is known to differ from its table, or is still to be filled or compared with it.
func (s StreamStatus) mayDiffer() bool {
	lacksRows := len(s.LeftOut) > 0 || s.StillSkipped() > 0
	awaitsSweep := s.Sweep != nil && (s.Sweep.Held > 0 || s.Sweep.Ended.IsZero())
	owesSweep := s.Log != nil && len(s.Log.Debts) > 0
	return s.Load != nil || lacksRows || awaitsSweep || owesSweep
}

// StillSkipped counts the skipped rows that have not been sent since, as far as that is known.
func (s StreamStatus) StillSkipped() int64 {
	if s.Unsent != nil {
		return *s.Unsent
	}
	return s.Skipped
}

// moveTo shows a position that has been delivered.
func (s *StreamStatus) moveTo(position connector.Position) {
	if s.Position.CaughtUp.IsZero() && !position.CaughtUp.IsZero() {
		s.Trail.FirstCaughtUp = position.CaughtUp
	}
	s.Position = position
	s.Trail.CaughtUp = cmp.Or(position.CaughtUp, s.Trail.CaughtUp)
	s.Trail.Complete = cmp.Or(position.Complete, s.Trail.Complete)
	s.Trail.Settled = cmp.Or(position.Complete, s.Trail.Settled)
}

// take shows a report, apart from its position, which has to be delivered first.
func (s *StreamStatus) take(report connector.Progress) {
	// A source counts afresh when a table changes its shape.
	if report.Late.Rows < s.Late.Rows {
		s.Trail.late = s.TotalLate()
	}
	report.Position = s.Position
	s.Progress = report
}
