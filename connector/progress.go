package connector

import (
	"math"
	"time"
)

// Progress is what a source knows of one stream. Zero values mean "not known" or "does not apply".
type Progress struct {
	// Position is shown once the records sent before it have been acknowledged.
	Position Position
	// Method says how the stream is read and why, where the source has chosen that.
	Method string
	// Guarantee says in a sentence what is promised for this stream at present.
	Guarantee string
	// HeldBy says what keeps the tidemark from moving, if anything does.
	HeldBy string
	// LastPoll is when the source last read the stream without a fault.
	LastPoll time.Time
	// Fault is the passing fault that is being retried.
	Fault string
	// Waiting says what the source has been waiting for, if that has taken longer than it should. It
	// follows the words "waiting for". WaitingSince is when that wait began.
	Waiting      string
	WaitingSince time.Time
	// Missing is set while the thing to be read does not exist. Fault then says more.
	Missing bool
	// LeftOut has a sentence, with the remedy, for each kind of row that the source has and the topic
	// lacks, and that reading on will not bring soon. With any, the stream is not complete.
	LeftOut []string
	// Load is set while a first load is under way.
	Load *Load
	// Sweep is set if the stream is reconciled, and Resyncs lists the latest ranges that were asked for again.
	Sweep   *Sweep
	Resyncs []Resync
	// Log is set if the stream is to follow a log of changes.
	Log      *Log
	Late     Lateness
	Warnings []string
}

// Position is how far a stream has come.
type Position struct {
	// Cursor is the highest value sent, and Tidemark the value through which the topic is complete.
	Cursor, Tidemark string
	// CaughtUp is the last moment at which the source held nothing that has not been sent.
	CaughtUp time.Time
	// Complete is the moment before which no more rows are expected to have been written.
	Complete time.Time
}

// Load is the progress of a first load.
type Load struct {
	Rows int64 `json:"rows"`
	// Fraction estimates the part that is done, from 0 to 1.
	Fraction float64 `json:"fraction"`
}

// Sweep is the progress of reconciling.
type Sweep struct {
	// State is SEEDING while the ledger is read, SWEEPING, WAITING for the next sweep, or STALLED by Error.
	// It is HELD while deletions wait for the user's word; Error then says why, and how to give it.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Fraction estimates the part of the present sweep that is done, or is 0 if that is not known.
	Fraction float64 `json:"fraction"`
	// Present counts the sweep under way, Last the one that ended at Ended, and Total all since the task started.
	Present SweepCounts `json:"present"`
	Last    SweepCounts `json:"last"`
	Total   SweepCounts `json:"total"`
	// Completed counts the sweeps since the task started.
	Completed int64     `json:"completed"`
	Ended     time.Time `json:"ended,omitzero"`
	// Began is when the sweep that ended at Ended began to read, if that is known. It found every change made before then.
	Began time.Time `json:"began,omitzero"`
	// Held counts the deletions that are held at present.
	Held int64 `json:"held,omitempty"`
	// MassDeletions counts the sweeps, since the task started, that found most of a large table gone.
	MassDeletions int64 `json:"mass_deletions,omitempty"`
}

// SweepCounts is the work of sweeping.
type SweepCounts struct {
	// Checked rows were compared, by checksum or by being Fetched. Sent rows differed, and Deleted ones were gone.
	Checked int64 `json:"checked"`
	Fetched int64 `json:"fetched"`
	Sent    int64 `json:"sent"`
	Deleted int64 `json:"deleted"`
	// DatabaseMillis is the time spent in statements, and Millis all the time, rests included.
	DatabaseMillis int64 `json:"database_ms"`
	Millis         int64 `json:"ms"`
}

// Resync is the progress of sending a range again.
type Resync struct {
	ID    string `json:"id"`
	Range string `json:"range"`
	// State is WAITING, SENDING, DONE, or STALLED by Error.
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	Rows  int64  `json:"rows"`
}

// Log is the progress of following a database's log.
type Log struct {
	// State is STARTING, FOLLOWING, STALLED by Error, or POLLING if the log cannot serve the stream. Reason says why
	// it is starting or polling.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	// Position is where the log has been followed to. Each change that was logged before CaughtUp has been sent,
	// or is covered by a debt.
	Position string    `json:"position,omitempty"`
	CaughtUp time.Time `json:"caught_up,omitzero"`
	// Pending counts the keys that wait to be fetched.
	Pending int64 `json:"pending"`
	// Debts holds the causes of changes that the log did not name, and that no sweep has yet sent. The first
	// arose at OwedSince.
	Debts     []string  `json:"debts,omitempty"`
	OwedSince time.Time `json:"owed_since,omitzero"`
	// Retained is how many bytes of its log the server keeps for the connector.
	Retained int64 `json:"retained_bytes,omitempty"`
	// Fetched rows were read by their keys since the task started, Sent ones differed, and Deleted ones were gone.
	Fetched int64 `json:"fetched"`
	Sent    int64 `json:"sent"`
	Deleted int64 `json:"deleted"`
}

// Lateness sums up the rows that became visible behind the cursor.
type Lateness struct {
	Rows int64
	// Sum stops at the longest Duration, some 290 years.
	Sum, Max time.Duration
	// Buckets counts rows by lateness: bucket i holds those not in an earlier bucket and no later
	// than LatenessBound(i). Rows later than the last bound are in none.
	Buckets [16]int64
}

// LatenessBound returns the upper limit of a bucket: 125 ms, doubling up to about 68 minutes.
func LatenessBound(bucket int) time.Duration { return 125 * time.Millisecond << bucket }

// Add counts one late row.
func (l *Lateness) Add(late time.Duration) {
	late = max(late, 0)
	l.Rows++
	l.Sum += min(late, math.MaxInt64-l.Sum)
	l.Max = max(l.Max, late)
	for i := range l.Buckets {
		if late <= LatenessBound(i) {
			l.Buckets[i]++
			return
		}
	}
}
