package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

const idleSeconds = 15

func defineIdle(flags *flag.FlagSet) experiment {
	count := countFlag(flags, "idle.tables", 1000, 1, "tables of the one connector, each with a row and a topic")
	periods := countFlag(flags, "idle.periods", 3, 1, fmt.Sprintf("periods of %d s for which the cost is measured", idleSeconds))
	mode := flags.String("idle.mode", modeBoth, "the connector's mode")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("idle")
		if err != nil {
			return err
		}
		settings, prefix := source(db, "", *mode)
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
		t := newTable(fmt.Sprintf("idle: %d tables at the default interval, whose rows were all sent after %.1f s", *count, time.Since(began).Seconds()),
			"seconds since|worker % of a core|MySQL % of a core|statements/s|most connections|peak MB")
		defer t.print()
		if err := consumer.finish(ctx); err != nil {
			return err
		}
		// A table's window is checked ever less often as it stays idle.
		for period := range *periods {
			figures, err := s.watchIdle(ctx, w, db)
			if err != nil {
				return err
			}
			t.row("%d-%d|%s", period*idleSeconds, (period+1)*idleSeconds, figures)
		}
		return nil
	}
}

// watchIdle returns the cells for one period.
func (s *stand) watchIdle(ctx context.Context, w *worker, db *testrig.Database) (string, error) {
	first, errUsage := w.usage()
	before, errCost := s.cost(ctx, db)
	earlier, errMachine := s.machine()
	most, err := 0, errors.Join(errUsage, errCost, errMachine)
	for err == nil && time.Since(before.at) < idleSeconds*time.Second {
		open, errOpen := s.connections(ctx, db)
		most, err = max(most, open), errors.Join(errOpen, sleep(ctx, time.Second))
	}
	last, errUsage := w.usage()
	after, errCost := s.cost(ctx, db)
	later, errMachine := s.machine()
	spent, period := after.since(before)
	return fmt.Sprintf("%.1f|%.1f|%.0f|%d|%.0f", 100*(last.cpu-first.cpu).Seconds()/period.Seconds(), 100*later.since(earlier).database.Seconds()/period.Seconds(),
		float64(spent.statements)/period.Seconds(), most, megabytes(last.peak)), errors.Join(err, errUsage, errCost, errMachine)
}
