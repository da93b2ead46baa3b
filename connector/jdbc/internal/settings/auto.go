package settings

import (
	"cmp"
	"maps"
	"strings"
	"time"
)

// autoListing is how often a mirror looks for new tables by default. That takes one statement.
const autoListing = 10 * time.Second

// PassPerRow lengthens the pause after a pass of a table without a key, so that a large one which keeps
// changing cannot flood its topic.
const PassPerRow = time.Millisecond

// autoDefaults returns the defaults that mode=auto changes. Tombstones need sweeps and keys, so they
// are no default for whoever has turned one of those off.
func (p *parser) autoDefaults() map[string]string {
	defaults := map[string]string{
		"topic.template": "{schema}.{table}", "message.key": "primary", "record.headers": "true",
		"types": "complete", "schema.nullability": "optional", "validate.non.null": "false", "reconcile.interval.ms": "30000",
		"load.order": "key",
	}
	seesDeletes := !p.written("reconcile.interval.ms", "0") || p.followsLog()
	if seesDeletes && !p.written("message.key", "none") && !p.written("deletes", "ignore") {
		maps.Copy(defaults, map[string]string{"deletes": "tombstone", "deletes.max.percent": "50"})
	}
	maps.DeleteFunc(defaults, func(key, _ string) bool { return !p.written(key, "") })
	return defaults
}

func (p *parser) auto() {
	c := p.c
	c.Pace.Listing = c.Pace.Catalog
	if !c.Auto {
		return
	}
	for _, key := range []string{"query", "query.masked", "query.suffix"} {
		if p.Has(key) {
			p.Errorf(key, "cannot be set in auto mode, which reads whole tables; use a view, or another mode")
		}
	}
	if !p.Bool("table.names.qualify") {
		p.Errorf("table.names.qualify", "cannot be false in auto mode, where two schemas may have tables of the same name")
	}
	if !c.Repair.Sweeps {
		p.Warnf("reconcile.interval.ms", "is 0, so deletes, and changes that do not move a table's cursor, are never sent")
	}
	if !p.Has("table.poll.interval.ms") {
		c.Pace.Listing = autoListing
	}
	c.Late.ChangesIfCoarse = p.written("late.changes", "")
	c.Repair.SweepShare /= 2
	c.Repair.PollShare = c.Repair.SweepShare
}

// LeavesToSweeps reports whether what a table's polls miss is no news to the user, who did not choose its cursor,
// or has the log find those rows.
func (c *Connector) LeavesToSweeps() bool { return c.Auto && c.Repair.Sweeps || c.Capture.Log }

// Method is how a mirror reads one table. It is stored.
type Method struct {
	// Mode is Bulk for a table that has no cursor. That is left to sweeps or, if it is Keyless, sent whole.
	Mode    Mode     `json:"mode"`
	Keyless bool     `json:"keyless,omitempty"`
	Times   []string `json:"times,omitempty"`
	ID      string   `json:"id,omitempty"`
	// Why follows the word "because".
	Why string `json:"why"`
	// Sent is carried over from one method to the next.
	Sent Sent `json:"sent,omitzero"`
}

// Sent is what a table's earlier schemas bind its later ones to, if a BACKWARD registry is to take them.
type Sent struct {
	// Keyless is set once the table has been sent without a key, and so with all of its fields optional.
	Keyless bool `json:"keyless,omitempty"`
	// Integers names the columns that have been sent as such.
	Integers []string `json:"integers,omitempty"`
	// Key is the primary key, or the unique index that stood for one.
	Key []string `json:"key,omitempty"`
}

// Name says what the method is, in a few words. It is empty for the zero Method.
func (m Method) Name() string {
	times := strings.Join(m.Times, " or ")
	switch {
	case m.Keyless:
		return "whole passes"
	case m.Mode == Bulk:
		return "sweeps alone"
	case m.Mode == ByID:
		return "incrementing on " + m.ID
	case m.Mode == ByTime:
		return "timestamp on " + times
	case m.Mode == ByTimeAndID:
		return "timestamp+incrementing on " + times + " and " + m.ID
	}
	return ""
}

func (m Method) String() string {
	if m.Mode == "" {
		return ""
	}
	return m.Name() + ", because " + m.Why
}

// Under returns the settings of a table that a mirror reads by a method.
func (c *Connector) Under(m Method) *Connector {
	u := *c
	u.Mode, u.Method = m.Mode, m
	u.Cursor.Time = Columns{nameKey: c.Cursor.Time.nameKey, names: m.Times}
	u.Cursor.ID = Columns{nameKey: c.Cursor.ID.nameKey, names: []string{m.ID}}
	if !m.Mode.UsesTime() {
		u.Cursor.Initial.Millis, u.Cursor.StartsNow, u.Windows = nil, false, Windows{}
	}
	if m.Mode == Bulk && c.Repair.Sweeps {
		u.Repair.Sweeps, u.Pace.Poll = false, cmp.Or(c.Repair.Interval, c.Pace.Poll) // Each poll is a sweep.
	}
	if m.Keyless {
		u.KeyByPrimary, u.MessageKey, u.Late.Key, u.SendsAll = false, nil, nil, true
	}
	u.Ledger = !m.Keyless || c.sendsChanges()
	u.Deletes = c.Deletes && u.Ledger
	return &u
}
