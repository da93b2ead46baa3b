// Package check says what a worker would do with connectors, and finds what would go wrong. It
// changes nothing, anywhere.
package check

import (
	"context"
	"encoding/json"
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

// Report is what was found of one connector.
type Report struct {
	Name  string `json:"name"`
	Valid bool   `json:"valid"`
	// Skipped says why a cluster's connector was not checked.
	Skipped  string          `json:"skipped,omitempty"`
	Problems config.Problems `json:"problems"`
	Tables   []Table         `json:"tables"`
}

// Table says what a connector would do with one table.
type Table struct {
	Table     string `json:"table"`
	Topic     string `json:"topic"`
	Statement string `json:"sql"`
	Method    string `json:"method,omitempty"`
	Guarantee string `json:"guarantee"`
	// Resume says where reading would begin, if the offsets are known. Offset is the stored one.
	Resume     string          `json:"resume,omitempty"`
	FullReload *bool           `json:"full_reload,omitempty"`
	Offset     json.RawMessage `json:"offset,omitempty"`
	// Key and Value describe the records after their transforms. The schemas are those that a
	// converter would register, and Subjects says how they stand to the registry's.
	Key         string   `json:"key,omitempty"`
	Value       string   `json:"value"`
	KeySchema   string   `json:"key_schema,omitempty"`
	ValueSchema string   `json:"value_schema,omitempty"`
	Subjects    []string `json:"subjects,omitempty"`
	// TopicState says whether the topic exists, if Kafka was asked.
	TopicState string `json:"topic_state,omitempty"`
	// Records says how the topic's last records stand to those that their rows would give.
	Records  string   `json:"records,omitempty"`
	Warnings []string `json:"warnings"`
}

// Checker checks the connectors of one worker.
type Checker struct {
	Worker *setup.Worker
	// Offsets holds those of all connectors by their keys. It is nil if they are not known.
	Offsets map[string][]byte
	// Running names the connectors that run where those offsets are from, and so may have yet to store some.
	Running map[string]bool

	// live is set if the registry is to be asked, and reached if Kafka can be.
	live, reached bool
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
		problems.Add("", checkCluster(ctx, k.Worker))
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
	report := Report{Name: settings["name"], Problems: config.Problems{}, Tables: []Table{}}
	c, problems := k.Worker.Connector(settings, slog.New(slog.DiscardHandler))
	report.Problems.Add("", problems)
	stored := maps.Clone(k.Offsets)
	var topics *topics
	if k.reached && c.Plugin.Source != nil {
		if topics, problems = openTopics(ctx, c); topics != nil {
			defer topics.close()
			problems.Add("", topics.ownOffsets(ctx, stored))
			if topics.ledger = c.Needs.Ledger; topics.ledger {
				problems.Add("", checkStore(ctx, topics.producer, "ledger", c.LedgerTopic()))
			}
		}
		report.Problems.Add("", problems)
	}
	previews, problems := c.Inspect(ctx, stored)
	report.Problems.Add("", problems)
	report.Problems.Add("", unmatched(c, previews))
	scanned := sync.OnceValue(func() map[string]*scan.Table { return scanTables(ctx, c) })
	for _, p := range previews {
		table := Table{Table: p.Name, Statement: p.Statement, Method: p.Method, Guarantee: p.Guarantee, Warnings: append([]string{}, p.Warnings...)}
		var found config.Problems
		var written bool
		sent, problem := table.rehearse(ctx, c, p.Sample)
		if problem != nil {
			found = append(found, *problem)
		}
		if sent != nil && k.live {
			found.Add("", table.compareSchemas(ctx, c, sent))
		}
		if sent != nil && topics != nil {
			written = topics.check(ctx, &table, sent.Key != nil, &found)
			for _, name := range sideTopics(c, p.Sample, table.Topic) {
				topics.check(ctx, &Table{Topic: name}, true, &found)
			}
		}
		var last *sampling
		if written && scanned()[p.Name] != nil {
			last, problems = table.compareRecords(ctx, c, scanned()[p.Name], sent, p.Offset)
			found.Add("", problems)
		}
		if stored != nil {
			hints := func() []string { return mislaid(c.String("name"), p, previews, stored, last) }
			found.Add("", table.resume(p, written, k.Running[c.String("name")], hints))
		}
		for _, problem := range found {
			problem.Message = c.Redact(p.Name + ": " + problem.Message)
			report.Problems = append(report.Problems, problem)
		}
		report.Tables = append(report.Tables, table)
	}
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
