package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func defineDelay(flags *flag.FlagSet) experiment {
	rate := countFlag(flags, "delay.rate", 5000, 1, "rows written per second")
	seconds := countFlag(flags, "delay.seconds", 20, 1, "seconds of writing")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("delay")
		if err != nil {
			return err
		}
		// The rows of the minute before fill the window, as they would in a steady state.
		earlier, rows := *rate*int(lookback.Seconds()), *rate**seconds
		if err := fill(ctx, db, "orders", earlier, time.Now(), lookback); err != nil {
			return err
		}
		settings, topic := source(db, "orders", modeBoth)
		w, err := s.startWorker(ctx, s.cluster())
		if err = errors.Join(err, s.createTopics(ctx, topic)); err != nil {
			return err
		}
		all := newTally(earlier + rows)
		consumer, err := s.consume(ctx, map[string]*tally{topic: all})
		if err != nil {
			return err
		}
		defer consumer.close()
		awaitAllBut := func(left int) error {
			return w.await(ctx, "the rows", 50*time.Millisecond, patience, func() (bool, error) { return consumer.lost(topic) <= left, nil })
		}
		if err := errors.Join(w.create("delay", settings.With("poll.interval.ms", "100")), awaitAllBut(rows)); err != nil {
			return err
		}
		idle, errUsage := w.usage()
		before, errCost := s.cost(ctx, db)
		committed, err := writePromptly(ctx, db, earlier, rows, *rate)
		if err = errors.Join(errUsage, errCost, err); err != nil {
			return err
		}
		used, errUsage := w.usage()
		after, errCost := s.cost(ctx, db)
		if err := errors.Join(errUsage, errCost, awaitAllBut(0), consumer.finish(ctx)); err != nil {
			return err
		}
		spent, period := after.since(before)
		all.arrived = all.arrived[earlier:]
		delays := all.delays(committed)
		t := newTable("delay: from commit to consumer at poll.interval.ms=100, with a full window", "rows|rows/s|repeated|p50 ms|p99 ms|most ms|worker % of a core|MySQL % of a core|peak MB")
		t.row("%d|%.0f|%d|%.0f|%.0f|%.0f|%.1f|%.1f|%.0f", rows, float64(rows)/period.Seconds(), all.repeated, milliseconds(quantile(delays, 0.5)), milliseconds(quantile(delays, 0.99)),
			milliseconds(quantile(delays, 1)), 100*(used.cpu-idle.cpu).Seconds()/period.Seconds(), 100*spent.cpu.Seconds()/period.Seconds(), megabytes(used.peak))
		t.print()
		return nil
	}
}

// writePromptly has eight writers insert the rows after an id, one to a transaction, at a steady rate.
// It returns when each was committed, in Unix nanoseconds.
func writePromptly(ctx context.Context, db *testrig.Database, after, rows, rate int) ([]int64, error) {
	const writers = 8
	db.Admin.SetMaxIdleConns(writers)
	committed, began := make([]int64, rows), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for first := range writers {
		group.Go(func() error {
			for i := first; i < rows; i += writers {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
				err := execute(ctx, db.Admin, fmt.Sprintf("INSERT INTO orders VALUES (%d, 7, 'paid', 'customer7@example.com', 19.99, 1.5, 2, '2024-01-01', 'Leave at the door', NOW(6))", after+i+1))
				if err != nil {
					return err
				}
				committed[i] = time.Now().UnixNano()
			}
			return nil
		})
	}
	return committed, group.Wait()
}
