package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record"
	"github.com/tidemark/tidemark/internal/record/digest"
	"github.com/tidemark/tidemark/internal/setup"
)

const (
	// lastRecords are compared with their rows, which are looked for among mostRows.
	lastRecords, mostRows = 200, 200_000
	// widestZoneGap is how far the time in a record may lie from its row's, if the zone is what differs.
	widestZoneGap = 26 * time.Hour
)

var errEnough = errors.New("enough rows have been read")

// sampling compares the last records of a table's topic with those that its rows give now.
type sampling struct {
	table    *scan.Table
	pipeline *record.Pipeline
	plan     *digest.Plan
	// key and value are nil where records have none.
	key, value *digest.Leaves
	// written holds the records of each identity.
	written map[string]*pair
	// numbers holds the values that the records have of the first column that tells them apart.
	numbers []int64
}

// pair is a record's leaves, and those of its row.
type pair struct {
	was, now []string
	// others holds the further records of its identity, which may be newer, or another table's.
	others [][]string
	rows   int
}

// newSampling reads the records. sent is a sample as it is after the transforms.
func newSampling(ctx context.Context, c *setup.Connector, table *scan.Table, sent *connector.Batch) (_ *sampling, err error) {
	s := &sampling{table: table, written: map[string]*pair{}}
	if s.pipeline, err = record.NewRehearsal(c); err != nil {
		return nil, err
	}
	if s.plan, err = digest.NewPlan(ctx, c, table.Sample, s.identity()); err != nil {
		return nil, err
	}
	if sent.Key != nil {
		if s.key, err = digest.NewLeaves(c, converter.Key, sent.Key.Schema()); err != nil {
			return nil, err
		}
	}
	if sent.Value != nil {
		if s.value, err = digest.NewLeaves(c, converter.Value, sent.Value.Schema()); err != nil {
			return nil, err
		}
	}
	ranges, err := kafka.NewRanges(c.OffsetClients().Consumer)
	if err != nil {
		return nil, err
	}
	defer ranges.Close()
	_, err = ranges.ReadTail(ctx, s.plan.Topic, kafka.Tail{Most: lastRecords}, func(m *kafka.Message) error { return s.takeRecord(ctx, m) })
	return s, err
}

// identity leaves out the timestamp if it can, since that may be what differs.
func (s *sampling) identity() []string {
	t := s.table
	switch {
	case t.Counted:
		return append([]string{t.ID}, slices.DeleteFunc(slices.Clone(t.Key), func(name string) bool { return name == t.ID })...)
	case len(t.Key) > 0:
		return t.Key
	}
	return []string{t.Sample.Value.Schema().Fields[0].Name}
}

func (s *sampling) takeRecord(ctx context.Context, m *kafka.Message) error {
	if m.Value == nil {
		return nil
	}
	r, err := s.plan.Record(ctx, m.Key, m.Value)
	if err != nil {
		return err
	}
	if r.IsNumbered {
		s.numbers = append(s.numbers, r.Number)
	}
	p := &pair{}
	if other := s.written[string(r.Identity)]; other != nil {
		p.others = append(other.others, other.was)
	}
	s.written[string(r.Identity)] = p
	p.was, err = s.leaves(ctx, m.Key, m.Value)
	return err
}

func (s *sampling) leaves(ctx context.Context, key, value []byte) (texts []string, err error) {
	for i, reader := range []*digest.Leaves{s.key, s.value} {
		if reader == nil {
			continue
		}
		some, err := reader.Read(ctx, [][]byte{key, value}[i])
		if err != nil {
			return nil, err
		}
		texts = append(texts, some...)
	}
	return texts, nil
}

func (s *sampling) names() (names []string) {
	for _, reader := range []*digest.Leaves{s.key, s.value} {
		if reader != nil {
			names = append(names, reader.Names...)
		}
	}
	return names
}

// findRows begins where the records' rows are likeliest to be. offset is zero if there is none.
func (s *sampling) findRows(ctx context.Context, offset jdbcoffset.Offset) error {
	starts := []int64{scan.None}
	switch {
	case s.table.Timed && offset.Millis != nil:
		at := offset.Micros()
		starts = []int64{at - time.Second.Microseconds(), at - time.Hour.Microseconds(), at - widestZoneGap.Microseconds(), scan.None}
	case !s.table.Timed && s.table.Counted && len(s.numbers) > 0:
		starts = []int64{slices.Min(s.numbers)}
	}
	for _, from := range starts {
		read, err := s.readRows(ctx, from)
		if err != nil || read >= mostRows || 2*len(s.pairs()) > len(s.written) {
			return err
		}
	}
	return nil
}

func (s *sampling) readRows(ctx context.Context, from int64) (read int, err error) {
	found := map[*pair]int{}
	_, err = s.table.Read(ctx, from, func(rows scan.Rows) error {
		err := s.pipeline.Each(ctx, rows.Batch, s.plan.Topic, func(_ int, key, value []byte) error {
			r, err := s.plan.Record(ctx, key, value)
			if p := s.written[string(r.Identity)]; p != nil && err == nil {
				found[p]++
				p.rows = found[p]
				p.now, err = s.leaves(ctx, key, value)
				if slices.ContainsFunc(p.others, func(other []string) bool { return slices.Equal(other, p.now) }) {
					p.was = p.now
				}
			}
			if errors.Is(err, digest.ErrUnreadable) {
				return nil
			}
			return err
		})
		if read += rows.Batch.Len; err == nil && (read >= mostRows || len(found) == len(s.written)) {
			return errEnough
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return read, nil
	}
	return read, err
}

// pairs returns the records that have exactly one row.
func (s *sampling) pairs() (pairs []*pair) {
	for _, identity := range slices.Sorted(maps.Keys(s.written)) {
		if p := s.written[identity]; p.rows == 1 {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// report returns a line on the whole, and a warning for each field that differs.
func (s *sampling) report() (summary string, problems config.Problems) {
	pairs := s.pairs()
	if len(pairs) == 0 {
		problems.Warnf("", "none of the topic's last %d record(s) has a row of its own to be compared with", len(s.written))
		return "", problems
	}
	for i, name := range s.names() {
		differing := slices.DeleteFunc(slices.Clone(pairs), func(p *pair) bool { return p.was[i] == p.now[i] })
		if len(differing) == 0 {
			continue
		}
		cause := "those rows may have changed since, or another table may share the topic"
		if len(differing) == len(pairs) {
			cause = "unless all of them have changed since, compare db.timezone and the session's zone with Java's"
		}
		problems.Warnf("", "%s would differ in %d of the topic's last %d record(s): one has %.80s, and its row gives %.80s; %s",
			name, len(differing), len(pairs), differing[0].was[i], differing[0].now[i], cause)
	}
	if len(problems) > 0 {
		return fmt.Sprintf("%d field(s) would differ", len(problems)), problems
	}
	return fmt.Sprintf("the last %d are what their rows would give", len(pairs)), nil
}

// bearsOut reports whether an offset may be that of the topic's writer. s may be nil.
func (s *sampling) bearsOut(stored []byte) bool {
	o, err := jdbcoffset.Decode(stored)
	switch {
	case s == nil || err != nil:
		return false
	case s.table.Counted:
		return o.ID != nil && slices.Contains(s.numbers, *o.ID) && (o.Millis != nil) == s.table.Timed
	}
	if o.Millis == nil || o.ID != nil {
		return false
	}
	at := time.UnixMilli(*o.Millis).UTC().Format("2006-01-02T15:04:05.999")
	for _, p := range s.written {
		if slices.ContainsFunc(p.was, func(text string) bool { return strings.HasPrefix(text, at) }) {
			return true
		}
	}
	return false
}

// compareRecords returns nil if the topic's records could not be read, which is no obstacle to running.
func (t *Table) compareRecords(ctx context.Context, c *setup.Connector, table *scan.Table, sent *connector.Batch, offset []byte) (*sampling, config.Problems) {
	s, err := newSampling(ctx, c, table, sent)
	if errors.Is(err, digest.ErrScattered) {
		return nil, config.Problems{{Message: err.Error() + "; a move needs --rewind to lose no late row", Warning: true}}
	}
	if err != nil {
		var problems config.Problems
		problems.Warnf("", "its last records cannot be compared with their rows, and a move needs --rewind to lose no late row: %v", err)
		return nil, problems
	}
	if len(s.written) == 0 {
		return s, nil
	}
	o, _ := jdbcoffset.Decode(offset) // The preview has reported a fault.
	if err := s.findRows(ctx, o); err != nil {
		return s, config.Problems{{Message: "its last records cannot be compared with their rows: " + err.Error(), Warning: true}}
	}
	summary, problems := s.report()
	t.Records = summary
	return s, problems
}

// scanTables returns a connector's by name. The inspection has reported what is wrong with them.
func scanTables(ctx context.Context, c *setup.Connector) map[string]*scan.Table {
	source, scans := c.Plugin.Source.(scan.Source)
	settings, err := c.Settings()
	if !scans || err != nil {
		return nil
	}
	found, _ := source.Tables(ctx, settings, nil)
	tables := map[string]*scan.Table{}
	for i, t := range found {
		if t.Err == nil {
			tables[t.Name] = &found[i]
		}
	}
	return tables
}
