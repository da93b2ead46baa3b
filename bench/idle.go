package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"
)

func defineIdle(flags *flag.FlagSet) experiment {
	count := countFlag(flags, "idle.tables", 1000, 1, "tables of the one connector, each with a row and a topic")
	seconds := countFlag(flags, "idle.seconds", 15, 1, "seconds for which the cost is measured")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("idle")
		if err != nil {
			return err
		}
		settings, prefix := source(db, "", modeBoth)
		// The tables share one series of ids, and so one tally.
		all, tallies := newTally(*count), map[string]*tally{}
		var tables, topics []string
		for i := range *count {
			table := fmt.Sprint("orders", i)
			if err := execute(ctx, db.Admin, createOrders(table), fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, orderValues(fmt.Sprint(i+1), "NOW() - INTERVAL 1 DAY"))); err != nil {
				return err
			}
			tables, topics, tallies[prefix+table] = append(tables, table), append(topics, prefix+table), all
		}
		w, err := s.startWorker(ctx, s.cluster())
		if err = errors.Join(err, s.createTopics(ctx, topics...)); err != nil {
			return err
		}
		consumer, err := s.consume(ctx, tallies)
		if err != nil {
			return err
		}
		defer consumer.close()
		began := time.Now()
		if err := w.create("idle", settings.With("table.whitelist", strings.Join(tables, ","))); err != nil {
			return err
		}
		if err := w.await(ctx, "every row", 100*time.Millisecond, patience, func() (bool, error) { return consumer.lost(topics[0]) == 0, nil }); err != nil {
			return err
		}
		loaded := time.Since(began)
		errFinish := consumer.finish(ctx)
		first, errUsage := w.usage()
		before, errCost := s.cost(ctx, db)
		most := 0
		for err = errors.Join(errFinish, errUsage, errCost); err == nil && time.Since(before.at) < time.Duration(*seconds)*time.Second; {
			open, errOpen := s.connections(ctx, db)
			most, err = max(most, open), errors.Join(errOpen, sleep(ctx, 100*time.Millisecond))
		}
		after, errCost := s.cost(ctx, db)
		last, errUsage := w.stop(ctx)
		if err := errors.Join(err, errUsage, errCost); err != nil {
			return err
		}
		spent, period := after.since(before)
		t := newTable(fmt.Sprintf("idle: %d tables at the default interval, over %d s", *count, *seconds),
			"every row sent after|worker % of a core|MySQL % of a core|statements/s|most connections|peak MB")
		t.row("%.1f s|%.1f|%.1f|%.0f|%d|%.0f", loaded.Seconds(), 100*(last.cpu-first.cpu).Seconds()/period.Seconds(), 100*spent.cpu.Seconds()/period.Seconds(),
			float64(spent.statements)/period.Seconds(), most, megabytes(last.peak))
		t.print()
		return nil
	}
}
