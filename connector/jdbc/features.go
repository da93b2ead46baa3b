package jdbc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/ledger"
)

// features is what a connector does beyond polling.
type features struct {
	format ledger.Format
	// ledger is set if the connector keeps one, sweeps if it reconciles beside its polls, and deletes if it
	// sends what is gone.
	ledger, sweeps, deletes bool
	// atomic is set if each bulk pass is one transaction.
	atomic bool
	// transformed is set if it has transforms, and tolerant if it skips the rows that cannot be sent.
	transformed, tolerant bool
	// transforms holds their settings, without the prefix.
	transforms map[string]string
	// salt changes with any setting that may change what a row is sent as.
	salt uint64
}

func (c *settings) parseFeatures(raw map[string]string, problems *config.Problems) {
	bulk := c.mode == modeBulk
	c.format, c.ledger = ledger.Format(c.String("changes.format")), ledger.Needed(raw)
	c.sweeps = !bulk && c.Int64("reconcile.interval.ms") > 0
	c.deletes = c.String("deletes") == "tombstone" || !c.Has("deletes") && c.format != ledger.Row && c.queryKey == ""
	c.atomic = bulk && strings.EqualFold(strings.TrimSpace(raw["transaction.boundary"]), "connector")
	c.transformed = strings.TrimSpace(raw["transforms"]) != ""
	c.transforms = config.Under(raw, "transforms.")
	c.tolerant = strings.EqualFold(strings.TrimSpace(raw["errors.tolerance"]), "all")
	for key, value := range raw {
		if mayShapeRecords(key) {
			c.salt += xxh3.HashString(key + "=" + value)
		}
	}
	if c.mode == "" {
		return
	}
	c.checkRepair(problems)
	c.checkFormat(problems)
	c.checkWindows(problems)
	if c.atomic && c.ledger {
		problems.Errorf("transaction.boundary", "connector sends whole snapshots, which rules out bulk.emit=changes, deletes and changes.format")
	}
	switch {
	case !c.tolerant:
	case c.atomic:
		problems.Errorf("errors.tolerance", "must be none for atomic snapshots, which are whole or not sent at all")
	case c.format != ledger.Row:
		problems.Errorf("errors.tolerance", "must be none for changes.format=%s, whose later records build on each one", c.format)
	}
	if c.Has("schema.change.accept") && c.String("schema.change.policy") != "halt" && !c.transformed {
		problems.Warnf("schema.change.accept", "has no effect without schema.change.policy=halt or transforms")
	}
}

func mayShapeRecords(key string) bool {
	family, _, _ := strings.Cut(key, ".")
	onlyPaces := slices.Contains([]string{"reconcile", "poll", "batch", "tasks", "tables", "deletes"}, family)
	return !onlyPaces && !config.IsSecret(key)
}

func (c *settings) checkRepair(problems *config.Problems) {
	bulk, tombstones := c.mode == modeBulk, c.String("deletes") == "tombstone"
	if bulk && c.Int64("reconcile.interval.ms") > 0 {
		problems.Warnf("reconcile.interval.ms", "has no effect in bulk mode, where every pass reads the whole table")
	}
	if !bulk && c.String("bulk.emit") == "changes" {
		problems.Warnf("bulk.emit", "has no effect in %s mode", c.mode)
	}
	if tombstones && !bulk && !c.sweeps {
		problems.Errorf("deletes", "polling cannot see a deleted row; set reconcile.interval.ms too")
	}
	if tombstones && c.format == ledger.Row && slices.Equal(c.List("message.key"), []string{"none"}) && !c.transformed {
		problems.Errorf("deletes", "a tombstone needs a key; set message.key=primary")
	}
	for _, key := range []string{"deletes.max.percent", "deletes.accept"} {
		if c.Has(key) && !c.deletes {
			problems.Warnf(key, "has no effect without deletes=tombstone")
		}
	}
	if c.deletes && c.query.FiltersByClock() {
		problems.Warnf("deletes", "the query has a moving time window, and a row that leaves it is sent as deleted")
	}
	if c.sweeps && c.usesTime() && c.Int64("timestamp.initial") == -1 {
		problems.Errorf("timestamp.initial", "-1 does not tell a sweep which rows are too old to send; give that time in epoch milliseconds, or remove the key to have them sent")
	}
}

func (c *settings) checkFormat(problems *config.Problems) {
	if c.format != ledger.Delta {
		if c.Has("changes.measures") {
			problems.Warnf("changes.measures", "has no effect without changes.format=delta")
		}
		return
	}
	if !c.Has("changes.measures") {
		problems.Errorf("changes.measures", "is required for changes.format=delta")
	}
	if c.String("late.policy") != "emit" {
		problems.Errorf("late.policy", "must be emit for deltas, or the topic would not add up")
	}
	if c.mode != modeBulk && !c.sweeps {
		problems.Warnf("reconcile.interval.ms", "is not set, so deletes, and updates that polling cannot see, never reach the sums")
	}
}

func (c *settings) checkWindows(problems *config.Problems) {
	const longest = 100 * 365 * 24 * 3600 * 1000
	switch width := c.Int64("windows.ms"); {
	case width == 0:
		for _, key := range []string{"windows.min.rows", "windows.sum.column", "windows.min.sum", "windows.group.by"} {
			if c.Has(key) {
				problems.Warnf(key, "has no effect without windows.ms")
			}
		}
	case width > longest:
		problems.Errorf("windows.ms", "is longer than a century")
	case !c.usesTime():
		problems.Errorf("windows.ms", "needs a timestamp column, which %s mode lacks", c.mode)
	case c.Int64("late.lookback.ms") == 0:
		problems.Errorf("windows.ms", "needs a tidemark, and late.lookback.ms=0 gives none")
	case c.Has("windows.min.sum") && !c.Has("windows.sum.column"):
		problems.Errorf("windows.sum.column", "is required beside windows.min.sum")
	}
}

// findFields returns the fields of the columns that a key names.
func (l *layout) findFields(key string, names ...string) ([]string, error) {
	_, spelled, err := l.findAll(key, names)
	for _, name := range spelled {
		if l.record.Schema.FieldIndex(name) < 0 {
			return nil, keyError{key, fmt.Errorf("column %s of %s has a type that is left out of records; set types=complete", name, l.name)}
		}
	}
	return spelled, err
}

// findFeatures checks that the table suits what is asked of it.
func (l *layout) findFeatures() (err error) {
	if l.Int64("windows.ms") > 0 {
		if err := l.findWindowColumns(); err != nil {
			return err
		}
	}
	if !l.ledger {
		return nil
	}
	// A guess at the key will do for finding late rows, but a wrong one would corrupt sums.
	if named := l.unique || l.Has("late.key"); len(l.identity) == 0 || !named && l.format != ledger.Row {
		err := fmt.Errorf("%s has no primary key, and its rows cannot be followed without one; name the columns that tell them apart in late.key", l.name)
		return keyError{"late.key", dialect.Mark(err, errUnready)}
	}
	if _, err := l.findFields("late.key", l.identity...); err != nil {
		return err
	}
	l.findLosses()
	if l.format == ledger.Delta {
		if l.measures, err = l.findFields("changes.measures", l.List("changes.measures")...); err != nil {
			return err
		}
	}
	if _, err := ledger.Preview(l.ledgerShape(), connector.Batch{Value: connector.NewVector(l.record.Schema)}); err != nil {
		return keyError{"changes.format", fmt.Errorf("%s: %w", l.name, err)}
	}
	return nil
}

func (l *layout) ledgerShape() ledger.Shape {
	return ledger.Shape{Format: l.format, Key: l.identity, Unique: l.unique, Lossless: l.lossless, Measures: l.measures, Cursor: append(slices.Clone(l.times), l.id)}
}
