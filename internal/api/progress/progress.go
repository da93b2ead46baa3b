// Package progress is the JSON of GET /connectors/{name}/progress.
package progress

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// Connector is the progress of one connector.
type Connector struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Errors holds what is wrong with the connector or a task as a whole.
	Errors []string `json:"errors"`
	Tables []Table  `json:"tables"`
}

// Table is the progress of one table. What is not known, or does not apply, is left out.
type Table struct {
	Table  string `json:"table"`
	Task   int    `json:"task"`
	Worker string `json:"worker_id"`
	// State is STARTING, LOADING, POLLING, RETRYING, FAILED or PAUSED. A paused table is as it was last read.
	State string `json:"state"`
	// Verdict and Why are the status page's word for the table, and its reason.
	Verdict   string `json:"verdict,omitempty"`
	Why       string `json:"why,omitempty"`
	Method    string `json:"method,omitempty"`
	Guarantee string `json:"guarantee,omitempty"`
	Cursor    string `json:"cursor,omitempty"`
	Tidemark  string `json:"tidemark,omitempty"`
	// CompleteThrough is the moment before which no committed row is still to come. Unconfirmed is set
	// in its place while a table that has just caught up has yet to be watched for one lookback.
	CompleteThrough time.Time `json:"complete_through,omitzero"`
	Unconfirmed     bool      `json:"unconfirmed,omitempty"`
	// TidemarkAge is the time since the moment that the tidemark stands for.
	TidemarkAge *int64 `json:"tidemark_age_ms,omitempty"`
	HeldBy      string `json:"held_by,omitempty"`
	// Lag is the time since the topic last held all that the table showed.
	Lag      *int64    `json:"lag_ms,omitempty"`
	LastPoll time.Time `json:"last_good_poll,omitzero"`
	Error    string    `json:"error,omitempty"`
	// Missing is set while the table does not exist. Its state is then RETRYING.
	Missing bool `json:"missing,omitempty"`
	// Waiting names what the table has been waiting for, since WaitingFor ago.
	Waiting    string `json:"waiting,omitempty"`
	WaitingFor int64  `json:"waiting_ms,omitempty"`
	// LeftOut has a sentence for each kind of row that the table has and the topic lacks.
	LeftOut   []string           `json:"left_out,omitempty"`
	Records   int64              `json:"records"`
	Skipped   int64              `json:"skipped"`
	FirstLoad *connector.Load    `json:"first_load,omitempty"`
	Sweep     *connector.Sweep   `json:"sweep,omitempty"`
	Resyncs   []connector.Resync `json:"resyncs,omitempty"`
	Log       *Log               `json:"log,omitempty"`
	Late      Late               `json:"late"`
	Warnings  []string           `json:"warnings"`
}

// Paused is the state of a table whose task is paused.
const Paused = "PAUSED"

// Log is a table's progress in following the log. Lag is the time since CaughtUp.
type Log struct {
	connector.Log
	Lag *int64 `json:"lag_ms,omitempty"`
}

// The states of a Log.
const (
	LogStarting  = "STARTING"
	LogFollowing = "FOLLOWING"
	LogStalled   = "STALLED"
	LogPolling   = "POLLING"
)

// Late sums up the rows that were found behind the cursor since the task started.
type Late struct {
	Rows int64 `json:"rows"`
	Mean int64 `json:"mean_ms"`
	Max  int64 `json:"max_ms"`
	// Buckets leaves out the empty ones.
	Buckets []Bucket `json:"buckets"`
}

// Bucket counts the late rows that were no later than UpTo, and later than half of it.
type Bucket struct {
	UpTo int64 `json:"up_to_ms"`
	Rows int64 `json:"rows"`
}

// LongWait is how long a named wait lasts before it counts as trouble. A busy worker has shorter ones.
const LongWait = 10 * time.Second

// The states of a sweep that keep a table from being complete.
const (
	SweepSeeding = "SEEDING"
	SweepHeld    = "HELD"
)

// HoldsDeletes reports whether deletions wait for the user's word.
func (t Table) HoldsDeletes() bool { return t.Sweep != nil && t.Sweep.State == SweepHeld }

// Troubled reports whether the table needs attention: it, its log, its sweep or a resync has an error, it has
// waited long, or its topic is known to differ from it.
func (t Table) Troubled() bool {
	sweepStalled := t.Sweep != nil && t.Sweep.Error != ""
	resyncStalled := slices.ContainsFunc(t.Resyncs, func(r connector.Resync) bool { return r.Error != "" })
	stuck := t.WaitingFor > LongWait.Milliseconds()
	logStalled := t.Log != nil && t.Log.Error != ""
	differs := t.HoldsDeletes() || len(t.LeftOut) > 0 || t.Skipped > 0
	return t.Error != "" || logStalled || sweepStalled || resyncStalled || stuck || differs
}
