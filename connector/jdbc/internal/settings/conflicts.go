package settings

import (
	"slices"

	"github.com/tidemark/tidemark/internal/outlet/changes"
)

func (p *parser) checkRepair() {
	c := p.c
	bulk, tombstones := c.Mode == Bulk, p.String("deletes") == "tombstone"
	if bulk && c.Repair.Interval > 0 {
		p.Warnf("reconcile.interval.ms", "has no effect in bulk mode, where every poll reads the whole table")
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
		p.Errorf("timestamp.initial", "-1 does not tell a sweep which rows are too old to send; give the starting time in epoch milliseconds, or remove the key to send the old rows too")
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
		p.Errorf("late.policy", "must be emit while changes.format=delta, because the sums would be wrong without the late rows")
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
		p.Errorf("windows.ms", "cannot be set while late.lookback.ms=0, because there is then no tidemark to tell when a window is complete")
	case p.Has("windows.min.sum") && !p.Has("windows.sum.column"):
		p.Errorf("windows.sum.column", "is required with windows.min.sum")
	}
}

func (p *parser) checkDelivery() {
	c := p.c
	if c.Atomic && c.Ledger {
		p.Errorf("transaction.boundary", "is set to connector, which sends whole snapshots and so rules out bulk.emit=changes, deletes and changes.format")
	}
	switch {
	case !c.Tolerant:
	case c.Atomic:
		p.Errorf("errors.tolerance", "must be none for atomic snapshots (transaction.boundary=connector), because a snapshot is sent whole or not at all")
	case c.Format != changes.Row:
		p.Errorf("errors.tolerance", "must be none for changes.format=%s, because later records depend on earlier ones, so none may be skipped", c.Format)
	}
	if p.Has("schema.change.accept") && !c.Halts && !c.Transformed && !c.Lists.Given() {
		p.Warnf("schema.change.accept", "has no effect without schema.change.policy=halt, a column.*.list key, or transforms")
	}
}
