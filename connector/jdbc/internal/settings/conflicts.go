package settings

import (
	"slices"

	"github.com/tidemark/tidemark/internal/outlet/changes"
)

func (p *parser) checkRepair() {
	c := p.c
	bulk, tombstones := c.Mode == Bulk, p.String("deletes") == "tombstone"
	if bulk && c.Repair.Interval > 0 {
		p.Warnf("reconcile.interval.ms", "has no effect in bulk mode, where every pass reads the whole table")
	}
	if !bulk && p.String("bulk.emit") == "changes" {
		p.Warnf("bulk.emit", "has no effect in %s mode", c.Mode)
	}
	if tombstones && !bulk && !c.Repair.Sweeps {
		p.Errorf("deletes", "polling cannot see a deleted row; set reconcile.interval.ms too, or capture=log")
	}
	if tombstones && c.Format == changes.Row && slices.Equal(p.List("message.key"), []string{"none"}) && !c.Transformed && !c.KeyMapping.Given() {
		p.Errorf("deletes", "a tombstone needs a key; set message.key=primary")
	}
	for _, key := range []string{"deletes.max.percent", "deletes.accept"} {
		if p.Has(key) && !c.Deletes {
			p.Warnf(key, "has no effect without deletes=tombstone")
		}
	}
	if c.Deletes && c.Query.Text.FiltersByClock() {
		p.Warnf("deletes", "the query has a moving time window, and a row that leaves it is sent as deleted")
	}
	if c.Repair.Sweeps && c.Cursor.StartsNow {
		p.Errorf("timestamp.initial", "-1 does not tell a sweep which rows are too old to send; give that time in epoch milliseconds, or remove the key to have them sent")
	}
}

func (p *parser) checkFormat() {
	c := p.c
	if c.Format != changes.Delta {
		if p.Has("changes.measures") {
			p.Warnf("changes.measures", "has no effect without changes.format=delta")
		}
		return
	}
	if !p.Has("changes.measures") {
		p.Errorf("changes.measures", "is required for changes.format=delta")
	}
	if c.Late.Policy != Emit {
		p.Errorf("late.policy", "must be emit for deltas, or the topic would not add up")
	}
	if c.Mode != Bulk && !c.Repair.Sweeps {
		p.Warnf("reconcile.interval.ms", "is not set, so deletes, and updates that polling cannot see, never reach the sums")
	}
}

func (p *parser) checkWindows() {
	c := p.c
	const longest = 100 * 365 * 24 * 3600 * 1000
	switch width := p.Int64("windows.ms"); {
	case width == 0:
		for _, key := range []string{"windows.min.rows", "windows.sum.column", "windows.min.sum", "windows.group.by"} {
			if p.Has(key) {
				p.Warnf(key, "has no effect without windows.ms")
			}
		}
	case width > longest:
		p.Errorf("windows.ms", "is longer than a century")
	case !c.Mode.UsesTime() && !c.Auto:
		p.Errorf("windows.ms", "needs a timestamp column, which %s mode lacks", c.Mode)
	case c.Late.Lookback == 0:
		p.Errorf("windows.ms", "needs a tidemark, and late.lookback.ms=0 gives none")
	case p.Has("windows.min.sum") && !p.Has("windows.sum.column"):
		p.Errorf("windows.sum.column", "is required beside windows.min.sum")
	}
}

func (p *parser) checkDelivery() {
	c := p.c
	if c.Atomic && c.Ledger {
		p.Errorf("transaction.boundary", "connector sends whole snapshots, which rules out bulk.emit=changes, deletes and changes.format")
	}
	switch {
	case !c.Tolerant:
	case c.Atomic:
		p.Errorf("errors.tolerance", "must be none for atomic snapshots, which are whole or not sent at all")
	case c.Format != changes.Row:
		p.Errorf("errors.tolerance", "must be none for changes.format=%s, whose later records build on each one", c.Format)
	}
	if p.Has("schema.change.accept") && !c.Halts && !c.Transformed && !c.Lists.Given() {
		p.Warnf("schema.change.accept", "has no effect without schema.change.policy=halt, a list of columns, or transforms")
	}
}
