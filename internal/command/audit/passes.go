package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// passPerRow is how much longer a mirror may pause after a pass, for each of its rows.
const passPerRow = time.Millisecond

// passes compares a table without a key with its last marked pass. Rows count by their content alone.
type passes struct {
	*comparison
	markers follower
	// last is the id of the last pass with a marker, or 0. Ids rise.
	last int64
	// unreadable counts such records by their pass.
	unreadable map[int64]int64
}

// comparePasses calls scanned once it has read the table.
func (c *comparison) comparePasses(ctx context.Context, scanned func()) error {
	p := &passes{comparison: c, unreadable: map[int64]int64{}}
	p.markers = follower{ranges: c.topic.ranges, topics: []string{c.topic.plan.Topic + outlet.MarkerSuffix}, progress: &Progress{}, instead: p.takeMarker}
	c.topic.instead = func(m *kafka.Message) error { return p.takeRecord(ctx, m) }
	began := time.Now()
	unreadable, err := c.scan(ctx, scan.None, &c.join.rows, &c.progress.Rows)
	c.flight.took = time.Since(began)
	scanned()
	if err != nil {
		return err
	}
	if unreadable.count > 0 {
		return fmt.Errorf("%d row(s) cannot be made into records; the first: %w", unreadable.count, unreadable.first)
	}
	c.result.Rows = c.progress.Rows.Load()
	patience := c.flight.round() + time.Duration(c.result.Rows)*passPerRow
	found, err := p.await(ctx, min(patience, c.options.Wait))
	if err != nil {
		return err
	}
	if found.total() == 0 && p.unreadable[p.last] == 0 {
		c.result.Verdict = Equal
		return nil
	}
	doubt, err := p.doubt(ctx, patience)
	if doubt != "" {
		c.result.Unknown, c.result.Notes = found.total(), append(c.result.Notes, "the table differs from its last pass (the latest full copy in the topic), but "+doubt)
	} else if err == nil {
		c.result.Counts, c.result.Verdict = found, Different
	}
	return err
}

func (p *passes) takeMarker(m *kafka.Message) error {
	var marker struct{ Type, Pass string }
	if json.Unmarshal(m.Value, &marker) == nil && marker.Type == "pass" {
		p.last = passID(marker.Pass)
	}
	return nil
}

// passID returns 0 for what is none.
func passID(text string) int64 {
	id, _ := strconv.ParseInt(text, 10, 64)
	return id
}

func (p *passes) takeRecord(ctx context.Context, m *kafka.Message) error {
	pass := passID(string(m.Header(outlet.PassHeader)))
	if pass == 0 || pass < p.last {
		return nil
	}
	record, err := p.topic.plan.Record(ctx, nil, m.Value)
	if errors.Is(err, digest.ErrUnreadable) {
		p.unreadable[pass]++
		return nil
	} else if err != nil {
		return err
	}
	return p.join.records.add(entry{identity: record.Identity, fingerprint: record.Fingerprint, other: pass})
}

// await compares the rows with each new pass, until one equals them or the time is up.
func (p *passes) await(ctx context.Context, longest time.Duration) (found Counts, err error) {
	if err := errors.Join(p.markers.begin(ctx), p.topic.begin(ctx)); err != nil {
		return found, err
	}
	deadline := time.Now().Add(longest)
	for compared := int64(-1); ; p.progress.set(Waiting) {
		// The marker first: all of its rows are then in the topic.
		if err := p.markers.catchUp(ctx, false); err != nil {
			return found, err
		}
		if p.last != compared {
			if found, err = p.compareLast(ctx); err != nil {
				return found, err
			}
			compared = p.last
		}
		if found.total() == 0 || time.Now().After(deadline) {
			return found, nil
		}
		if err := backoff.Sleep(ctx, followEvery); err != nil {
			return found, err
		}
	}
}

func (p *passes) compareLast(ctx context.Context) (Counts, error) {
	if err := p.topic.catchUp(ctx, true); err != nil {
		return Counts{}, err
	}
	p.result.Records, p.result.UnreadableRecords = 0, p.unreadable[p.last]
	return subtract(&p.join.rows, &p.join.records, func(e *entry) bool {
		if e.other == p.last {
			p.result.Records++
		}
		return e.other == p.last
	})
}

// subtract counts the entries that only rows has as missing, and those that count and only others has as extra.
func subtract(rows, others *spill, counts func(*entry) bool) (found Counts, err error) {
	surplus := map[uint64]int64{}
	for bucket := range buckets {
		clear(surplus)
		err := errors.Join(
			rows.each(bucket, func(e *entry) { surplus[e.fingerprint]-- }),
			others.each(bucket, func(e *entry) {
				if counts(e) {
					surplus[e.fingerprint]++
				}
			}))
		if err != nil {
			return found, err
		}
		for _, n := range surplus {
			found.Missing += max(-n, 0)
			found.Extra += max(n, 0)
		}
	}
	return found, nil
}

// doubt returns a reason not to blame the connector for a difference, if there is one.
func (p *passes) doubt(ctx context.Context, patience time.Duration) (string, error) {
	switch {
	case p.unreadable[p.last] > 0:
		return "some of that pass's records cannot be read", nil
	case patience > p.options.Wait:
		return fmt.Sprintf("another pass may be due; allow --wait %s to find out", patience.Truncate(time.Second)+time.Second), nil
	}
	p.progress.set(Rereading)
	if _, err := p.scan(ctx, scan.None, &p.join.again, new(atomic.Int64)); err != nil {
		return "", err
	}
	changed, err := subtract(&p.join.rows, &p.join.again, func(*entry) bool { return true })
	switch {
	case changed.total() > 0:
		return "the table changed during the audit", err
	case p.last == 0 && slices.ContainsFunc(p.markers.partitions, func(p *partition) bool { return p.trimmed }):
		return "retention has removed that pass; tidemark resync sends another", err
	}
	return "", err
}
