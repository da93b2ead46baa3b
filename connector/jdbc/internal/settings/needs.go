package settings

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/changes"
)

// Needs says what a connector asks of the runtime. Its settings may be wrong, or have unresolved variables.
func (w Worker) Needs(raw map[string]string) outlet.Needs {
	p := w.parser(raw)
	bulk := p.c.Mode == Bulk
	needs := outlet.Needs{
		Ledger: p.needsLedger(), TopicKey: "topic.prefix", Offsetless: bulk, Mirrors: p.c.Auto, FollowsLog: p.followsLog(), Holds: p.holding(),
		MarkerTopic: p.isAtomic() || p.Int64("windows.ms") > 0, LateTopic: !bulk && p.String("late.policy") == string(Route),
		Interval: p.Millis("poll.interval.ms"), Lookback: p.Millis("late.lookback.ms"),
	}
	if p.c.Auto {
		needs.Interval = max(needs.Interval, p.Millis("reconcile.interval.ms")) // Some tables have only sweeps.
	}
	needs.LosesLate = needs.Lookback == 0
	isSet := func(key string) bool { return raw[key] != "" }
	needs.BeyondJava = needs.Ledger || slices.ContainsFunc([]string{"message.key", "message.key.mapping", "types", "windows.ms", "schema.change.policy",
		"topic.template", "schema.nullability", "record.headers", "column.exclude.list", "column.mask.list", "column.hash.list"}, isSet)
	if p.sendsChanges() {
		needs.BuildsOnLedger = "changes.format"
	}
	if p.written("changes.format", string(changes.Delta)) {
		needs.Sums = true
		needs.ExactlyOnce = &config.Problem{Key: "changes.format",
			Message: "delta needs a worker with exactly.once.source.support=enabled, since a repeated delta makes every sum wrong"}
	}
	return needs
}

// written reports whether a key was given one of some values.
func (p *parser) written(key string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(strings.TrimSpace(p.raw[key])))
}

func (p *parser) sendsChanges() bool { return !p.written("changes.format", "", string(changes.Row)) }

// needsLedger goes by what was written, so that an unresolved variable counts as asking for one.
func (p *parser) needsLedger() bool { return p.followsLog() || p.needsLedgerToPoll() }

func (p *parser) needsLedgerToPoll() bool {
	switch {
	case p.sendsChanges(), p.c.Auto:
		return true
	case p.c.Mode == Bulk:
		return p.written("bulk.emit", "changes") || p.written("deletes", "tombstone")
	}
	return !p.written("reconcile.interval.ms", "", "0")
}

func (p *parser) isAtomic() bool {
	return p.c.Mode == Bulk && p.written("transaction.boundary", "connector")
}
