package task

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// readFor opens a stream, and has it send five records, of which two are late.
func readFor(m *Memory, caughtUp time.Time) StreamStatus {
	s := StreamStatus{Name: "t", Trail: m.resume("t"), Records: 5}
	s.take(connector.Progress{Late: connector.Lateness{Rows: 2}})
	s.moveTo(connector.Position{CaughtUp: caughtUp, Complete: caughtUp})
	return s
}

func TestAStreamsCountsAndLagOutlastItsRunAndItsTask(t *testing.T) {
	var m Memory
	caughtUp := time.Now().Add(-time.Hour)
	m.keep(0, []StreamStatus{readFor(&m, caughtUp)})
	if listed := m.Streams(0); len(listed) != 1 || len(m.Streams(1)) != 0 {
		t.Fatalf("the task's streams are %+v", listed)
	}
	m.keep(1, []StreamStatus{readFor(&m, time.Time{})})
	s := readFor(&m, time.Time{})
	if s.TotalRecords() != 15 || s.TotalLate().Rows != 6 || !s.BehindSince().Equal(caughtUp) || !s.Trail.Complete.Equal(caughtUp) {
		t.Errorf("the third run has %+v", s)
	}
	if listed := append(m.Streams(0), m.Streams(1)...); len(listed) > 0 {
		t.Errorf("a stream that is open is also listed as %+v", listed)
	}
}

func TestAnOutdatedStreamKeepsItsCountsAndClaimsNoPosition(t *testing.T) {
	var m Memory
	m.keep(0, []StreamStatus{readFor(&m, time.Now().Add(-time.Hour))})
	m.Outdate(0)
	if listed := m.Streams(0); len(listed) > 0 {
		t.Errorf("it is listed as %+v", listed)
	}
	if s := readFor(&m, time.Time{}); s.TotalRecords() != 10 || !s.Trail.CaughtUp.IsZero() || !s.Trail.Complete.IsZero() {
		t.Errorf("the next run has %+v", s)
	}
}

func TestAStreamInDoubtIsNotCompleteWhenReadPausedOrStartedAgain(t *testing.T) {
	now := time.Now()
	for doubt, raise := range map[string]func(*StreamStatus){
		"a load":         func(s *StreamStatus) { s.Load = &connector.Load{} },
		"rows left out":  func(s *StreamStatus) { s.LeftOut = []string{"3 rows"} },
		"a skipped row":  func(s *StreamStatus) { s.Skipped = 1 },
		"an unsent row":  func(s *StreamStatus) { s.Unsent = new(int64(1)) },
		"held deletes":   func(s *StreamStatus) { s.Sweep = &connector.Sweep{State: "HELD", Held: 1, Began: now, Ended: now} },
		"those, stalled": func(s *StreamStatus) { s.Sweep = &connector.Sweep{State: "STALLED", Held: 1, Began: now, Ended: now} },
		"a first sweep":  func(s *StreamStatus) { s.Sweep = &connector.Sweep{State: "SWEEPING", Began: now} },
		"a sweep owed":   func(s *StreamStatus) { s.Log = &connector.Log{Debts: []string{"TRUNCATE"}} },
	} {
		var m Memory
		s := readFor(&m, now)
		if s.Reach().Complete.IsZero() {
			t.Fatal("it is not complete without a doubt")
		}
		raise(&s)
		m.keep(0, []StreamStatus{s})
		for stage, seen := range map[string]StreamStatus{"read": s, "paused": s.Resting(), "started again": {Trail: m.resume("t")}} {
			if reach := seen.Reach(); !reach.Complete.IsZero() || !reach.CaughtUp.Equal(now) {
				t.Errorf("with %s, when %s, it has %+v", doubt, stage, reach)
			}
		}
	}
}

func TestAStreamThatIsSweptIsCompleteOnlyAsFarAsItsLastSweepOrItsLog(t *testing.T) {
	now := time.Now()
	swept, logged := now.Add(-time.Hour), now.Add(-time.Minute)
	for _, c := range []struct {
		began time.Time
		log   *connector.Log
		want  time.Time
	}{
		{began: swept, want: swept},
		{began: now.Add(time.Second), want: now},
		{},
		{began: swept, log: &connector.Log{State: "FOLLOWING", CaughtUp: logged}, want: logged},
		{began: swept, log: &connector.Log{State: "POLLING", CaughtUp: logged}, want: swept},
	} {
		s := readFor(&Memory{}, now)
		s.Sweep, s.Log = &connector.Sweep{Began: c.began, Ended: now}, c.log
		if got := s.Reach().Complete; !got.Equal(c.want) {
			t.Errorf("%+v: complete through %s", c, got)
		}
	}
}

func TestLateRowsStayCountedWhenTheSourceCountsAfresh(t *testing.T) {
	s := readFor(&Memory{}, time.Now())
	for rows := range int64(2) {
		s.take(connector.Progress{Late: connector.Lateness{Rows: rows}})
	}
	if rows := s.TotalLate().Rows; rows != 3 {
		t.Errorf("got %d late rows, want 3", rows)
	}
}

func TestARestingStreamKeepsWhatItsTopicLacksAndHasNoWorkUnderWay(t *testing.T) {
	s := StreamStatus{Failure: errors.New("a bad row"), Progress: connector.Progress{Fault: "refused", Waiting: "a lock", LeftOut: []string{"3 rows"},
		Sweep: &connector.Sweep{State: "SWEEPING"}, Log: &connector.Log{State: "FOLLOWING"}}}.Resting()
	if s.Failure != nil || s.Fault != "" || s.Waiting != "" || s.Sweep != nil || s.Log != nil {
		t.Errorf("it seems to be read: %+v", s)
	}
	if len(s.LeftOut) != 1 {
		t.Errorf("it seems to be well: %+v", s)
	}
}
