package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/internal/outlet/scan"
	"github.com/tidemark/tidemark/internal/record/digest"
)

// transactionPatience outlasts the time-out of a transaction that a crashed worker left open.
const transactionPatience = 90 * time.Second

// follower digests the records of a table's topics, from their beginning on.
type follower struct {
	ranges   *kafka.Ranges
	topics   []string
	plan     *digest.Plan
	into     *spill
	progress *Progress

	partitions []*partition
	byPlace    map[place]*partition
	// records counts those from before the audit, and grew is set once there has been a later one.
	records    int64
	grew       bool
	unreadable faults
	// oldest is the least time of any record.
	oldest int64
	// arrived, if set, is told the identity of each record.
	arrived func(identity []byte)
	// instead, if set, is given each record in place of its being digested.
	instead func(*kafka.Message) error
	// outgrewPasses is set for a mirror's table with a key. Its passes are from before it had one.
	outgrewPasses bool
}

type place struct {
	topic  string
	number int
}

type partition struct {
	place
	// origin is its position in follower.partitions.
	origin int
	// began is its end when the audit began, and end the last one seen.
	next, began, end int64
	// trimmed is set if records were removed unread. resumed is the time of the next one, or scan.None.
	trimmed bool
	resumed int64
}

// begin notes where the topics end. Whatever is before that was read from the table before the scan.
func (f *follower) begin(ctx context.Context) error {
	f.byPlace, f.oldest = map[place]*partition{}, math.MaxInt64
	if err := f.look(ctx); err != nil {
		return err
	}
	for _, p := range f.partitions {
		p.began = p.end
		f.progress.Total.Add(p.end - p.next)
	}
	return nil
}

func (f *follower) look(ctx context.Context) error {
	for _, topic := range f.topics {
		starts, ends, err := f.ranges.Bounds(ctx, topic)
		if err != nil {
			return err
		}
		for i, start := range starts {
			p := f.byPlace[place{topic, i}]
			if p == nil {
				p = &partition{place: place{topic, i}, origin: len(f.partitions)}
				f.byPlace[p.place], f.partitions = p, append(f.partitions, p)
			}
			if p.end = ends[i]; p.next < start {
				p.next, p.trimmed, p.resumed = start, true, scan.None
			}
		}
	}
	return nil
}

// catchUp reads to the present ends. Unless patient, it stops at an open transaction.
func (f *follower) catchUp(ctx context.Context, patient bool) error {
	if err := f.look(ctx); err != nil {
		return err
	}
	return f.read(ctx, patient)
}

// read goes to the ends that were last seen.
func (f *follower) read(ctx context.Context, patient bool) error {
	for _, p := range f.partitions {
		for end, moved := p.end, time.Now(); p.next < end; {
			from := p.next
			next, err := f.ranges.Fetch(ctx, p.topic, p.number, from, func(m *kafka.Message) error { return f.take(ctx, p, m) })
			if p.next = next; errors.Is(err, kafka.ErrTrimmed) {
				if failure := f.look(ctx); failure != nil || p.next > from {
					err = failure
				}
			}
			switch {
			case err != nil:
				return err
			case p.next > from:
				f.progress.Records.Add(max(0, min(p.next, p.began)-from))
				moved = time.Now()
			case !patient:
				end = p.next
			case time.Since(moved) > transactionPatience:
				return fmt.Errorf("a transaction has held up partition %d of topic %s, at offset %d, for %s", p.number, p.topic, from, transactionPatience)
			}
		}
	}
	return nil
}

func (f *follower) take(ctx context.Context, p *partition, m *kafka.Message) error {
	if f.instead != nil {
		return f.instead(m)
	}
	if f.outgrewPasses && m.Header(outlet.PassHeader) != nil {
		return nil
	}
	at, origin := m.Time.UnixMicro(), int64(p.origin)<<originShift
	if f.oldest = min(f.oldest, at); p.resumed == scan.None {
		p.resumed = at
	}
	if m.Offset < p.began {
		f.records++
	} else {
		f.grew, origin = true, origin|afterStart
	}
	if m.Key == nil || !f.plan.Keyed || len(f.topics) > 1 {
		origin |= keyless
	}
	record, err := f.plan.Record(ctx, m.Key, m.Value)
	if err != nil {
		if !errors.Is(err, digest.ErrUnreadable) {
			return err
		}
		if f.unreadable.count == 0 {
			err = fmt.Errorf("offset %d of partition %d of %s: %w", m.Offset, p.number, p.topic, err)
		}
		f.unreadable.add(err)
		return nil
	}
	if f.arrived != nil {
		f.arrived(record.Identity)
	}
	return f.into.add(entry{record.Identity, record.Fingerprint, at, origin})
}

// horizon returns the time after which retention has removed no record, or scan.None if it has removed none.
func (f *follower) horizon() int64 {
	horizon := int64(scan.None)
	for _, p := range f.partitions {
		if p.trimmed && p.resumed == scan.None {
			horizon = max(horizon, time.Now().UnixMicro())
		} else if p.trimmed {
			horizon = max(horizon, p.resumed)
		}
	}
	return horizon
}
