package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// sweepPatience bounds a first load with a ledger, or a sweep.
const sweepPatience = 30 * time.Minute

// sweptOrders starts a worker and a connector on a new table, whose sweeps are not throttled.
func (s *stand) sweptOrders(ctx context.Context, cluster harness.Settings, db *testrig.Database, rows int, more ...string) (w *worker, loaded time.Duration, err error) {
	if err := fill(ctx, db, "orders", rows, time.Now().AddDate(0, 0, -1), 365*24*time.Hour); err != nil {
		return nil, 0, err
	}
	settings, topic := source(db, "orders", modeBoth)
	if err := s.createTopics(ctx, topic); err != nil {
		return nil, 0, err
	}
	if w, err = s.startWorker(ctx, cluster.With("ledger.cache.dir", filepath.Join(s.dir, "ledger"))); err != nil {
		return nil, 0, err
	}
	began := time.Now()
	if err := w.create("swept", settings.With("reconcile.max.load.percent", "100").With(more...)); err != nil {
		return nil, 0, err
	}
	err = w.awaitTable(ctx, "the first load", func(t progress.Table) bool { return t.Records >= int64(rows) })
	return w, time.Since(began), err
}

func (w *worker) awaitTable(ctx context.Context, what string, holds func(progress.Table) bool) error {
	return w.await(ctx, what, 50*time.Millisecond, sweepPatience, func() (bool, error) {
		t, err := w.progress("swept")
		return err == nil && holds(t), err
	})
}

// awaitSweep returns the counts of the task's nth sweep.
func (w *worker) awaitSweep(ctx context.Context, n int64) (counts connector.SweepCounts, err error) {
	err = w.awaitTable(ctx, "a sweep", func(t progress.Table) bool {
		if t.Sweep != nil {
			counts = t.Sweep.Last
		}
		return t.Sweep != nil && t.Sweep.Completed >= n
	})
	return counts, err
}

func defineSweep(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "sweep.rows", 500_000, 10_000, "rows of the table that is swept")
	large := countFlag(flags, "sweep.large", 0, 0, "rows of a second table, or 0 for none")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("swept")
		if err != nil {
			return err
		}
		t := newTable("sweep: a first load with a ledger, the first sweep and a clean one, not throttled",
			"rows|load s|first sweep s|clean sweep s|of that, database s|rows fetched by it|peak MB")
		defer t.print()
		if err := s.measureSweeps(ctx, t, db, *rows); err != nil || *large == 0 {
			return err
		}
		return s.measureSweeps(ctx, t, db, *large)
	}
}

func (s *stand) measureSweeps(ctx context.Context, t table, db *testrig.Database, rows int) error {
	w, loaded, err := s.sweptOrders(ctx, s.cluster(), db, rows, "reconcile.interval.ms", "1000", "deletes", "tombstone", "message.key", "primary")
	var sweeps [2]connector.SweepCounts
	for i := 0; i < len(sweeps) && err == nil; i++ {
		if sweeps[i], err = w.awaitSweep(ctx, int64(i+1)); err == nil && (sweeps[i].Checked != int64(rows) || sweeps[i].Sent+sweeps[i].Deleted > 0) {
			err = fmt.Errorf("a sweep of %d rows that had all been sent: %+v", rows, sweeps[i])
		}
	}
	if err != nil {
		return err
	}
	used, err := w.stop(ctx)
	t.row("%d|%.1f|%.1f|%.1f|%.1f|%d|%.0f", rows, loaded.Seconds(), float64(sweeps[0].Millis)/1e3, float64(sweeps[1].Millis)/1e3,
		float64(sweeps[1].DatabaseMillis)/1e3, sweeps[1].Fetched, megabytes(used.peak))
	return errors.Join(err, s.deleteTopics(ctx))
}

const corrections = 20_000

func defineDeltas(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "deltas.rows", 500_000, 10*corrections, "rows of the table that is corrected")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("corrected")
		if err != nil {
			return err
		}
		return s.measureDeltas(ctx, db, *rows)
	}
}

func (s *stand) measureDeltas(ctx context.Context, db *testrig.Database, rows int) error {
	w, loaded, err := s.sweptOrders(ctx, s.cluster().With("exactly.once.source.support", "enabled"), db, rows,
		"changes.format", "delta", "changes.measures", "amount,quantity", "reconcile.interval.ms", "86400000", "poll.interval.ms", "1000")
	if err != nil {
		return err
	}
	first, err := w.awaitSweep(ctx, 1)
	if err != nil {
		return err
	}
	// The table spans a year, so these are spread over the month that lies half a year back.
	step := max(rows/12/corrections, 2)
	correct := func(remainder int, set string) error {
		return execute(ctx, db.Admin, fmt.Sprintf("UPDATE orders SET amount = amount + 1%s WHERE id > %d AND id <= %d AND id MOD %d = %d",
			set, rows/2, rows/2+step*corrections, step, remainder))
	}
	if err := correct(0, ", updated_at = UTC_TIMESTAMP(6)"); err != nil {
		return err
	}
	committed := time.Now()
	if err := w.awaitCaughtUp(ctx, "swept", committed); err != nil {
		return err
	}
	touched := time.Since(committed)
	polled, err := w.progress("swept")
	if err = errors.Join(err, correct(1, "")); err != nil {
		return err
	}
	if err := w.call("PATCH", "/connectors/swept/config", map[string]string{"reconcile.interval.ms": "1000"}, nil); err != nil {
		return err
	}
	// The new task counts from nothing.
	if err := w.awaitTable(ctx, "the new task", func(t progress.Table) bool { return t.Sweep != nil && t.Records < int64(rows) }); err != nil {
		return err
	}
	swept, err := w.awaitSweep(ctx, 1)
	if err == nil && (polled.Records != int64(rows+corrections) || swept.Sent != corrections) {
		err = fmt.Errorf("polls sent %d corrections and the sweep %d, want %d each", polled.Records-int64(rows), swept.Sent, corrections)
	}
	if err != nil {
		return err
	}
	used, err := w.stop(ctx)
	t := newTable(fmt.Sprintf("deltas: %d corrections to rows of half a year ago, with and without a new timestamp; polls every second", corrections),
		"rows|load s|first sweep s|commit to topic s, with|sweep s, without|rows fetched by it|peak MB")
	t.row("%d|%.1f|%.1f|%.2f|%.1f|%d|%.0f", rows, loaded.Seconds(), float64(first.Millis)/1e3, touched.Seconds(), float64(swept.Millis)/1e3, swept.Fetched, megabytes(used.peak))
	t.print()
	return err
}
