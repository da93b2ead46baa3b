package connector

import "time"

// Progress is what a source knows of one stream. Zero values mean "not known" or "does not apply".
type Progress struct {
	// Position is shown once the records sent before it have been acknowledged.
	Position Position
	// Guarantee says in a sentence what is promised for this stream at present.
	Guarantee string
	// HeldBy says what keeps the tidemark from moving, if anything does.
	HeldBy string
	// LastPoll is when the source last read the stream without a fault.
	LastPoll time.Time
	// Fault is the passing fault that is being retried.
	Fault string
	// Load is set while a first load is under way.
	Load     *Load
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

// Lateness sums up the rows that became visible behind the cursor.
type Lateness struct {
	Rows     int64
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
	l.Sum += late
	l.Max = max(l.Max, late)
	for i := range l.Buckets {
		if late <= LatenessBound(i) {
			l.Buckets[i]++
			return
		}
	}
}
