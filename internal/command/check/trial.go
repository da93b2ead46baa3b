package check

import (
	"context"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/setup"
)

// trial is the check of one connector.
type trial struct {
	checker *Checker
	c       *setup.Connector
	// stored is nil if the offsets are not known, and topics if Kafka is not asked.
	stored map[string][]byte
	topics *topics
	// claimed holds the offset keys of all tables that the connector selects.
	claimed map[string]bool
	// previews holds those of all tables that could be described.
	previews []connector.Preview
	scanned  func() map[string]*scan.Table
}

// checkTable adds a table to the report.
func (t *trial) checkTable(ctx context.Context, examined outlet.Examined, report *Report) {
	table := Table{Table: examined.Name, Statement: examined.Statement, Method: examined.Method, methodName: examined.MethodName,
		Guarantee: examined.Guarantee, Warnings: append([]string{}, examined.Warnings...)}
	var found config.Problems
	if examined.Described {
		found = t.try(ctx, examined, &table)
		report.addTable(table)
	}
	for i, p := range found {
		found[i].Message = t.c.Redact(p.Message)
	}
	report.addOf(table, examined.Problems, bySource)
	report.addOf(table, found, byCheck)
	if examined.Failed {
		report.fail(table.Table)
	}
}

// try takes a table along a row's path, and fills in what it finds.
func (t *trial) try(ctx context.Context, examined outlet.Examined, table *Table) (found config.Problems) {
	c, p := t.c, examined.Preview
	sent, problem := table.rehearse(ctx, c, p.Sample)
	if problem != nil {
		found = append(found, *problem)
	}
	rehearsed := found.Err() == nil
	var written bool
	if sent != nil {
		if t.checker.live {
			found.Add("", table.compareSchemas(ctx, c, sent))
		}
		written = t.checkTopics(ctx, examined, table, sent.Key != nil, &found)
		found.Add("", t.checkRecord(ctx, p, sent))
	}
	if rehearsed {
		found.Add("", t.start(ctx, examined, written))
	}
	var last *sampling
	if written && t.scanned()[p.Name] != nil {
		var problems config.Problems
		last, problems = table.compareRecords(ctx, c, t.scanned()[p.Name], sent, p.Offset)
		found.Add("", problems)
	}
	if t.stored != nil {
		found.Add("", t.resume(table, p, written, last))
	}
	return found
}

// checkTopics looks at all of a table's topics, and reports whether that of its rows has been written to.
func (t *trial) checkTopics(ctx context.Context, examined outlet.Examined, table *Table, keyed bool, found *config.Problems) (written bool) {
	if err := t.use(table.Topic, forRecords); err != nil {
		found.Errorf(t.c.Needs.TopicKey, "%v", err)
	}
	if t.topics != nil {
		written = t.topics.check(ctx, table, keyed, found)
	}
	for _, name := range sideTopics(t.c, examined, table.Topic) {
		err := t.c.CheckDestination(name)
		if err == nil {
			err = t.use(name, forRecords)
		}
		if err != nil {
			found.Errorf(t.c.Needs.TopicKey, "%v", err)
		} else if t.topics != nil {
			t.topics.check(ctx, &Table{Topic: name}, true, found)
		}
	}
	return written
}

// checkDeadLetters finds what would stop a table at the first row that it skips.
func (t *trial) checkDeadLetters(ctx context.Context) (problems config.Problems) {
	topic, used := t.c.DeadLetterTopic()
	if !used || setup.CheckTopic(topic.Name) != nil {
		return nil // A wrong name has been reported.
	}
	err := t.c.CheckDestination(topic.Name)
	if err == nil {
		err = t.use(topic.Name, forRecords)
	}
	if err == nil && t.topics != nil {
		err = t.topics.checkOwn(ctx, topic)
	}
	if err != nil {
		problems.Errorf("errors.deadletterqueue.topic.name", "%v", err)
	}
	return problems
}
