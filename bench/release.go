package main

import (
	"context"
	"flag"
	"fmt"
)

// defineRelease compares first loads with those of the latest release, both built by make build.
func defineRelease(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "release.rows", 1_000_000, 1, "rows of each load beside the release")
	return func(ctx context.Context, s *stand) error {
		t := newTable(fmt.Sprintf("release: first load of ten mixed columns to Avro, beside the latest release, medians of %d runs", s.runs),
			"database|mode|program|"+figuresHeader+"|against the release")
		defer t.print()
		return s.eachDatabase(ctx, *rows, func(d filled) error {
			for _, mode := range []string{modeID, modeBoth} {
				j := job{db: d.Database, table: "orders", mode: mode, rows: *rows}
				ours := j.as("this build")
				j.binary = s.release
				released := j.as("release")
				if err := s.takeTurns(ctx, ours, released); err != nil {
					return err
				}
				t.row("%s|%s|%s|%s|", d.product, mode, released.name, released.figures())
				t.row("%s|%s|%s|%s|%.2f", d.product, mode, ours.name, ours.figures(), ours.rate()/released.rate())
			}
			return nil
		})
	}
}
