package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	modeID   = "incrementing"
	modeTime = "timestamp"
	modeBoth = "timestamp+incrementing"
)

// loadCase is a first load of one table.
type loadCase struct {
	mode string
	// recent rows were all stamped within the last minute; the others over a year that ended a day ago.
	recent bool
}

func (c loadCase) table() string {
	if c.recent {
		return "recent"
	}
	return "old"
}

func (c loadCase) fill(ctx context.Context, db *testrig.Database, rows int) error {
	if c.recent {
		return fill(ctx, db, c.table(), rows, time.Now(), lookback/4)
	}
	return fill(ctx, db, c.table(), rows, time.Now().AddDate(0, 0, -1), 365*24*time.Hour)
}

func defineLoad(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "load.rows", 500_000, 1, "rows of each first load")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("first_load")
		if err != nil {
			return err
		}
		cases := []loadCase{{modeID, false}, {modeBoth, false}, {modeBoth, true}}
		with, without, err := alternate(ctx, s, db, cases, *rows)
		if err != nil {
			return err
		}
		t := newTable(fmt.Sprintf("load: first load of ten mixed columns to Avro, medians of %d runs", s.runs),
			"mode|timestamps|lookback|rows|rows/s|time against none|worker µs/row|MySQL µs/row|examined/row|peak MB|repeated")
		defer t.print()
		for i, c := range cases {
			c.report(t, "none", *rows, without[i], "")
			c.report(t, "default", *rows, with[i], fmt.Sprintf("%+.0f%%", 100*(median(with[i], loadRun.seconds)/median(without[i], loadRun.seconds)-1)))
		}
		return nil
	}
}

// alternate runs each case with the default lookback and without one, in turns.
func alternate(ctx context.Context, s *stand, db *testrig.Database, cases []loadCase, rows int) (with, without [][]loadRun, err error) {
	if err := cases[0].fill(ctx, db, rows); err != nil {
		return nil, nil, err
	}
	// The broker's JVM is slow until it has compiled its hot paths.
	if _, err := cases[0].run(ctx, s, db, rows, true); err != nil {
		return nil, nil, err
	}
	with, without = make([][]loadRun, len(cases)), make([][]loadRun, len(cases))
	order := []bool{false, true}
	for range s.runs {
		for i, c := range cases {
			if c.recent {
				if err := c.fill(ctx, db, rows); err != nil {
					return nil, nil, err
				}
			}
			for _, looksBack := range order {
				r, err := c.run(ctx, s, db, rows, looksBack)
				if err != nil {
					return nil, nil, err
				}
				if looksBack {
					with[i] = append(with[i], r)
				} else {
					without[i] = append(without[i], r)
				}
			}
		}
		slices.Reverse(order)
	}
	return with, without, nil
}

func (c loadCase) run(ctx context.Context, s *stand, db *testrig.Database, rows int, looksBack bool) (loadRun, error) {
	j := job{db: db, table: c.table(), mode: c.mode, rows: rows}
	if !looksBack {
		j.connector = []string{"late.lookback.ms", "0"}
	}
	return j.run(ctx, s)
}

func (c loadCase) report(t table, lookback string, rows int, runs []loadRun, against string) {
	repeated := 0
	for _, r := range runs {
		repeated += r.repeated
	}
	n := float64(rows)
	t.row("%s|%s|%s|%d|%.0f|%s|%.2f|%.2f|%.2f|%.0f|%d", c.mode, c.table(), lookback, rows, n/median(runs, loadRun.seconds), against,
		median(runs, func(r loadRun) float64 { return float64(r.worker.cpu.Microseconds()) / n }),
		median(runs, func(r loadRun) float64 { return float64(r.database.cpu.Microseconds()) / n }),
		median(runs, func(r loadRun) float64 { return float64(r.database.examined) / n }),
		median(runs, func(r loadRun) float64 { return megabytes(r.worker.peak) }), repeated)
}
