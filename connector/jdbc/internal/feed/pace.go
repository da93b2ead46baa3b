package feed

import (
	"math/rand/v2"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// idlePoll is about what a poll takes that finds nothing.
const idlePoll = 5 * time.Millisecond

// pacer decides when a table is polled.
type pacer struct {
	reading *reading
	crew    *Crew

	// began is the time of the poll under way, and passBegan that of the first since one had no more to do.
	began, passBegan time.Time
	// rows and records are the emitter's counts after the last poll. polled is set once there has been one.
	rows, records int64
	polled        bool
	// tab is what the last poll has left to pay.
	tab Tab
}

// begin comes before a poll, and returns the time as of which it can leave the topic complete.
func (p *pacer) begin() time.Time {
	p.began = time.Now()
	if p.passBegan.IsZero() {
		p.passBegan = p.began
	}
	if out := p.reading.out; out != nil {
		p.rows, p.records = out.Sent(), out.Records()
	}
	if p.reading.settings().Mode == settings.Bulk {
		return p.passBegan // A pass does not go back to the rows of its earlier steps.
	}
	return p.began
}

// end follows a poll that took some of the database's time, and returns the least pause before the next.
func (p *pacer) end(took time.Duration, more bool) time.Duration {
	var rows, records int64
	if out := p.reading.out; out != nil {
		rows, records = out.Sent()-p.rows, out.Records()-p.records
	}
	const manyRecords = 1000
	mostlyNew := more && records > 0 && 2*records >= rows
	p.charge(took, more, !p.polled || mostlyNew || records >= manyRecords)
	p.polled = true
	if more {
		return p.betweenTurns(took)
	}
	p.passBegan = time.Time{}
	if p.reading.settings().Method.Keyless {
		return max(p.interval(), time.Duration(records)*settings.PassPerRow)
	}
	if p.reading.isPrompt() {
		// The log waits for each poll, which without an index reads the whole table.
		const logsShare, longest = 10, 30 * time.Second
		return max(p.interval(), min(logsShare*took, longest))
	}
	return p.interval()
}

// betweenTurns spreads a poll over up to two intervals while the log sends the rows. A burst would hold those up.
func (p *pacer) betweenTurns(took time.Duration) time.Duration {
	if !p.reading.isPrompt() || time.Since(p.passBegan) > 2*p.reading.settings().Pace.Poll {
		return 0
	}
	return 2 * took
}

// charge leaves the table a debt for a poll. A load is free. A poll beside one costs no more than an idle one,
// since its time tells more of our own queues than of the database. Without a cursor, a poll is a sweep.
func (p *pacer) charge(took time.Duration, more, loading bool) {
	now, crew := time.Now(), p.crew
	if loading {
		crew.loaded.Store(&now)
	}
	if p.reading.settings().Mode != settings.Bulk {
		if crew.isLoading(now) {
			took = min(took, idlePoll)
		}
		if !loading {
			p.tab = Tab{&crew.polls, crew.polls.charge(now, laneOf(took, took < quickPoll), took)}
		}
		return
	}
	p.tab = Tab{budget: &crew.sweeps}
	switch {
	case !loading:
		p.tab.Charge(took, more)
	case !more:
		p.tab.EndLoad(took)
	}
}

func (p *pacer) interval() time.Duration {
	interval, now := p.reading.settings().Pace.Poll, time.Now()
	pause := interval - interval/20 + rand.N(interval/10+1)
	if t := p.reading.conn.Table; t != nil && t.Paged {
		// Or a deep check of the window would add to the delay of the rows that follow it.
		pause -= min(now.Sub(p.began), interval*3/4)
	}
	// Tables wake in groups, since waking an idle process costs about as much as an empty poll.
	return max(now.Add(pause).Round(interval/20).Sub(now), time.Millisecond)
}
