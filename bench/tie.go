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

// tieRun holds the figures of one mode.
type tieRun struct {
	mode              string
	topic             string
	account           *testrig.Database
	delivered, passed time.Duration
	worker            usage
}

func defineTie(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "tie.rows", 10_000_000, 1, "rows that share one timestamp")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("tie")
		if err != nil {
			return err
		}
		stamp, err := fillTie(ctx, db, *rows)
		if err != nil {
			return err
		}
		age := time.Since(stamp).Round(time.Second)
		// Side by side, since the timestamp would be old by the end of the first.
		runs := []*tieRun{{mode: modeTime}, {mode: modeBoth}}
		group, groupCtx := errgroup.WithContext(ctx)
		for _, r := range runs {
			w, err := r.start(ctx, s, db)
			group.Go(func() error {
				if err != nil {
					return err
				}
				return r.follow(groupCtx, s, w, *rows, stamp)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		t := newTable(fmt.Sprintf("tie: %d rows on one timestamp, %s old, read in both modes at once", *rows, age),
			"mode|lost|repeated|delivered after|tidemark passed after|worker µs/row|MySQL µs/row|examined/row|peak MB")
		var missing error
		for _, r := range runs {
			counted, err := s.count(ctx, r.topic, *rows)
			if err != nil {
				return err
			}
			spent, err := s.cost(ctx, r.account)
			if err != nil {
				return err
			}
			t.row("%s|%d|%d|%.1f s|%.1f s|%.2f|%.2f|%.2f|%.0f", r.mode, counted.lost, counted.repeated, r.delivered.Seconds(), r.passed.Seconds(),
				float64(r.worker.cpu.Microseconds())/float64(*rows), float64(spent.cpu.Microseconds())/float64(*rows),
				float64(spent.examined)/float64(*rows), megabytes(r.worker.peak))
			missing = errors.Join(missing, counted.complete(r.mode))
		}
		t.print()
		return errors.Join(missing, s.deleteTopics(ctx), loadByID(ctx, s, db, *rows))
	}
}

// loadByID reads the same table as an ordinary first load, since making one so large takes long.
func loadByID(ctx context.Context, s *stand, db *testrig.Database, rows int) error {
	e := job{db: db, table: "orders", mode: modeID, rows: rows}.as(modeID)
	if err := e.runOnce(ctx, s); err != nil {
		return err
	}
	t := newTable("tie: the same table by id, alone, in one run", figuresHeader)
	t.row("%s", e.figures())
	t.print()
	return nil
}

// fillTie stamps every row with the moment at which, going by a trial, the last will have been
// written. It returns once that moment has passed.
func fillTie(ctx context.Context, db *testrig.Database, rows int) (time.Time, error) {
	trial := min(rows, 200_000)
	if err := fill(ctx, db, "orders", 1, time.Now(), 0); err != nil { // The first filling also makes a table of numbers.
		return time.Time{}, err
	}
	began := time.Now()
	if err := fill(ctx, db, "orders", trial, began, 0); err != nil {
		return time.Time{}, err
	}
	stamp := time.Now().Add(time.Since(began) / time.Duration(trial) * time.Duration(rows)).Truncate(time.Second)
	if err := fill(ctx, db, "orders", rows, stamp, 0); err != nil {
		return time.Time{}, err
	}
	return stamp, sleep(ctx, time.Until(stamp))
}

func (r *tieRun) start(ctx context.Context, s *stand, db *testrig.Database) (w *worker, err error) {
	if r.account, err = s.account(ctx, db); err != nil {
		return nil, err
	}
	// Unless it knows the server to be a primary, a connector needs newer rows to move its tidemark.
	if err := grantSight(ctx, r.account); err != nil {
		return nil, err
	}
	settings, topic := source(r.account, "orders", r.mode)
	r.topic = topic
	if err := s.createTopics(ctx, topic); err != nil {
		return nil, err
	}
	if w, err = s.startWorker(ctx, s.cluster()); err != nil {
		return nil, err
	}
	return w, w.create("tie", settings)
}

// follow waits for the rows, and then for the tidemark, whose last check of them is part of the cost.
func (r *tieRun) follow(ctx context.Context, s *stand, w *worker, rows int, stamp time.Time) error {
	began := time.Now()
	if err := s.awaitRecords(ctx, w, r.topic, rows); err != nil {
		return err
	}
	r.delivered = time.Since(began)
	err := w.await(ctx, "the tidemark to pass the rows", 250*time.Millisecond, lookback+patience+2*r.delivered, func() (bool, error) {
		table, err := w.progress("tie")
		if err != nil || table.Tidemark == "" {
			return false, err
		}
		tidemark, err := time.Parse(time.RFC3339Nano, table.Tidemark)
		return !tidemark.Before(stamp), err
	})
	if err != nil {
		return err
	}
	r.passed = time.Since(began)
	r.worker, err = w.stop(ctx)
	return err
}
