// Package check says what a worker would do with connectors, and finds what would go wrong. It
// changes nothing, anywhere.
package check

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/setup"
)

// Scope says how much of a row's path is checked.
type Scope uint8

// The scopes. Offline has the worker's settings, and asks neither Kafka nor the registry.
const (
	Everything Scope = iota
	Offline
	DatabaseOnly
)

// Checker checks the connectors of one worker.
type Checker struct {
	Worker *setup.Worker
	Scope  Scope
	// Offsets holds those of all connectors by their keys. It is nil if they are not known.
	Offsets map[string][]byte
	// Running names the connectors that run where those offsets are from, and so may have yet to store some.
	Running map[string]bool
	// Migrating is set if the connectors are to take over from another cluster's, or from Java workers.
	Migrating bool

	// live is set if the registry is to be asked, and reached if Kafka can be.
	live, reached bool
	// ledgers holds, by topic, the connector that was last found to keep a ledger of it.
	ledgers map[string]string
	// usages holds the topics so far, by the name that Kafka tells them apart by.
	usages map[string][]usage
}

// Connect has the checks ask Kafka and the registry too, and returns what Kafka would refuse the
// worker itself. Unless the offsets are known already, it reads the worker's.
func (k *Checker) Connect(ctx context.Context) (problems config.Problems) {
	k.live = true
	if problems = k.Worker.CheckMode(); problems.Err() != nil {
		return problems
	}
	if _, err := kafka.Await(ctx, k.Worker.Client(), kafka.Brief, func(error) {}); err != nil {
		problems.Errorf("bootstrap.servers", "%v", err)
		return problems
	}
	if k.reached = true; k.Worker.Distributed() {
		problems.Add("", k.checkCluster(ctx))
	}
	if k.Offsets == nil {
		var err error
		if k.Offsets, err = k.Worker.ReadOffsets(ctx); err != nil {
			problems.Errorf("", "cannot tell where connectors would resume: %v", err)
		}
	}
	return problems
}

// Check checks one connector.
func (k *Checker) Check(ctx context.Context, settings map[string]string) Report {
	report := NewReport(settings["name"])
	report.scope = k.Scope
	c, problems := k.Worker.Connector(settings, slog.New(slog.DiscardHandler))
	report.Add(problems)
	t := &trial{checker: k, c: c, stored: maps.Clone(k.Offsets)}
	t.scanned = sync.OnceValue(func() map[string]*scan.Table { return scanTables(ctx, c) })
	if k.reached && c.Plugin.Source != nil {
		t.topics, problems = openTopics(ctx, c)
		report.Add(problems)
	}
	if t.topics != nil {
		defer t.topics.close()
		report.Add(t.topics.ownOffsets(ctx, t.stored))
	}
	report.Add(t.checkLedger(ctx))
	report.Add(t.checkDeadLetters(ctx))
	found, problems := c.Examine(ctx, t.stored)
	report.Add(problems)
	t.claimed = claims(c.String("name"), found)
	for _, examined := range found.Tables {
		if examined.Described {
			t.previews = append(t.previews, examined.Preview)
		}
	}
	report.Add(unmatched(c, t.previews))
	report.lone = len(found.Tables) == 1
	for _, examined := range found.Tables {
		t.checkTable(ctx, examined, &report)
	}
	report.SQL, report.quoted = found.Script, found.Quoted
	report.Valid = report.Problems.Err() == nil
	return report
}

// compareSchemas asks the registry about the schemas of a sample.
func (t *Table) compareSchemas(ctx context.Context, c *setup.Connector, sent *connector.Batch) (problems config.Problems) {
	compare := func(key string, with converter.Converter, values *connector.Vector) {
		describer, ok := with.(converter.Describer)
		if !ok || values == nil {
			return
		}
		switch finding, changes, err := describer.Compare(ctx, t.Topic, values.Schema()); {
		case err != nil:
			problems.Errorf(key, "%v", err)
		case changes:
			problems.Warnf(key, "consumers will meet a changed schema: %s", finding)
			fallthrough
		default:
			t.Subjects = append(t.Subjects, finding)
		}
	}
	compare("key.converter", c.Key, sent.Key)
	compare("value.converter", c.Value, sent.Value)
	return problems
}
