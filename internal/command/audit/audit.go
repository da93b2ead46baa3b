// Package audit compares tables with the latest record of each key in their topics. It changes
// nothing, anywhere, and needs no state, so it also serves for topics that Java's connector wrote.
package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/offsets"
)

// maxTables is how many tables may be under way. One is read at a time, while the others wait for rows.
const maxTables = 4

// Options are the choices of the user.
type Options struct {
	// Tables picks some by their qualified or bare names. With none, all are audited.
	Tables []string
	// Running names the tables that a worker has for the connector, if one was asked.
	Running []string
	// Wait is the longest to wait, for each table, for rows in flight.
	Wait time.Duration
	// Watch, if set, is called as each table is begun.
	Watch func(table string, progress *Progress)
}

type auditor struct {
	config  *setup.Connector
	options Options
	tables  []scan.Table
	// offsets is from before any topic was looked at.
	offsets map[string][]byte
	// reading is held while a table is read whole, and asking while the offsets are.
	reading, asking sync.Mutex
}

// Run audits a connector. An error means that it got to no table; a table's own is in the report.
func Run(ctx context.Context, c *setup.Connector, options Options) (Report, error) {
	report := Report{Verdict: Equal, Notes: []string{}}
	source, ok := c.Plugin.Source.(scan.Source)
	if !ok {
		return report, fmt.Errorf("%s has no tables to audit", c.Plugin.Class)
	}
	settings, err := c.Settings()
	if err != nil {
		return report, err
	}
	tables, problems := source.Tables(ctx, settings, options.Running)
	if err := problems.Err(); err != nil {
		return report, err
	}
	picked, err := pick(tables, options.Tables)
	if err != nil {
		return report, err
	}
	if len(options.Tables) == 0 {
		for _, p := range problems {
			report.Verdict, report.Notes = Undecided, append(report.Notes, c.Redact(p.String()))
		}
	}
	if _, err := kafka.Await(ctx, readerProperties(c), kafka.Brief, func(error) {}); err != nil {
		return report, err
	}
	a := &auditor{config: c, options: options, tables: tables}
	if a.offsets, err = a.readOffsets(ctx); err != nil {
		report.Notes = append(report.Notes, c.Redact(fmt.Sprintf("going on without the connector's offsets: %v", err)))
	}
	report.Tables = make([]Table, len(picked))
	var group errgroup.Group
	group.SetLimit(maxTables)
	for i, t := range picked {
		group.Go(func() error {
			report.Tables[i] = a.audit(ctx, t)
			return ctx.Err()
		})
	}
	if group.Wait() != nil {
		return report, errors.New("interrupted")
	}
	for _, t := range report.Tables {
		report.Verdict = report.Verdict.and(t.Verdict)
	}
	return report, nil
}

func pick(tables []scan.Table, names []string) (picked []*scan.Table, err error) {
	var all []string
	unmatched := slices.Clone(names)
	for i, t := range tables {
		means := func(name string) bool { return t.Name == name || strings.HasSuffix(t.Name, "."+name) }
		// An audit of all tables has the warnings for what is unmatched.
		isImplied := len(names) == 0 && !t.Unmatched
		if isImplied || slices.ContainsFunc(names, means) {
			picked = append(picked, &tables[i])
		}
		unmatched, all = slices.DeleteFunc(unmatched, means), append(all, t.Name[strings.LastIndexByte(t.Name, '.')+1:])
	}
	switch {
	case len(unmatched) > 0:
		return nil, fmt.Errorf("the connector reads no table %s%s", unmatched[0], nearest.Hint(unmatched[0], all))
	case len(picked) == 0:
		return nil, errors.New("the connector reads no table")
	}
	return picked, nil
}

// readerProperties are those of the connector's consumer, unless its records go to another cluster.
func readerProperties(c *setup.Connector) kafka.Properties {
	if c.Consumer["bootstrap.servers"] != c.Producer["bootstrap.servers"] {
		return c.Producer
	}
	return c.Consumer
}

func (a *auditor) readOffsets(ctx context.Context) (map[string][]byte, error) {
	a.asking.Lock()
	defer a.asking.Unlock()
	stored := map[string][]byte{}
	for _, read := range []func(context.Context) (map[string][]byte, error){a.config.Worker.ReadOffsets, a.config.ReadOwnOffsets} {
		found, err := read(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(stored, found)
	}
	return stored, nil
}

func (a *auditor) mark(stored map[string][]byte, t *scan.Table) mark {
	for _, p := range t.Partitions {
		if o, err := jdbcoffset.Decode(stored[offsets.Key(a.config.String("name"), p)]); err == nil {
			return markOf(t, o)
		}
	}
	return mark{}
}

func (a *auditor) audit(ctx context.Context, t *scan.Table) Table {
	result := Table{Table: t.Name, Topic: t.Topic, Verdict: Undecided, Key: append([]string{}, t.Key...),
		Samples: Samples{[]string{}, []string{}, []string{}}, Days: []Day{}, Notes: []string{}}
	if err := a.compare(ctx, t, &result); err != nil {
		result.Error, result.Duplicates, result.InFlight, result.OutOfScope = a.config.Redact(err.Error()), 0, 0, 0
	}
	return result
}

func (a *auditor) compare(ctx context.Context, t *scan.Table, result *Table) error {
	if t.Err != nil {
		return t.Err
	}
	plan, err := newPlan(ctx, a.config, t, t.Sample)
	if err != nil {
		return err
	}
	result.Topic = plan.Topic
	topics, err := a.topics(t, plan)
	if err != nil {
		return err
	}
	ranges, err := kafka.NewRanges(readerProperties(a.config))
	if err != nil {
		return err
	}
	defer ranges.Close()
	c := &comparison{auditor: a, table: t, result: result, progress: &Progress{}, flight: flight{table: t, before: a.mark(a.offsets, t)}}
	c.topic = follower{ranges: ranges, topics: topics, plan: plan, into: &c.join.records, progress: c.progress, outgrewPasses: t.SweepInterval > 0}
	defer c.join.close()
	defer c.progress.set(Done)

	a.reading.Lock()
	if a.options.Watch != nil {
		a.options.Watch(t.Name, c.progress)
	}
	if t.Passes {
		return c.comparePasses(ctx, a.reading.Unlock)
	}
	err = c.read(ctx)
	if a.reading.Unlock(); err != nil {
		return err
	}
	if err := c.await(ctx); err != nil {
		return err
	}
	return c.judge(ctx)
}

func newPlan(ctx context.Context, c *setup.Connector, t *scan.Table, sample connector.Batch) (*digest.Plan, error) {
	if t.Passes {
		return digest.NewContentPlan(c, sample)
	}
	return digest.NewPlan(ctx, c, sample, t.Key)
}

// topics returns those that hold a table's records. It fails if they hold another's too.
func (a *auditor) topics(t *scan.Table, plan *digest.Plan) ([]string, error) {
	topics := []string{plan.Topic}
	if t.LateTopic != "" {
		late, err := plan.Route(t.LateTopic)
		if err != nil {
			return nil, err
		}
		if late != "" && late != plan.Topic {
			topics = append(topics, late)
		}
	}
	for _, other := range a.tables {
		if other.Topic == "" {
			continue // The table was not found.
		}
		// An error comes from a transform that is only for the other table, and its columns.
		if topic, _ := plan.Route(other.Topic); other.Name != t.Name && slices.Contains(topics, topic) {
			return nil, fmt.Errorf("it shares topic %s with %s, and a record does not say which table it came from", topic, other.Name)
		}
	}
	return topics, nil
}
