package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

const bridgeNote = `  Each load has a new worker, so a bridged one includes starting its JVM, in time and in CPU. Only the first may also compile the bridge.
  Only the last column leaves that out. Both ratios are the bridge's rate over the built-in one.
  "µs/row" and "peak MB" are the worker's alone. Peaks are the highest of all runs.
  "together" adds the worker's to the JVM's; the compiler has ended before the JVM starts.
  The targets are a ratio of 0.50 or more, and under 350 MB together.`

// defineBridge compares MySQL's first load through Connector/J with that of the built-in dialect.
func defineBridge(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "bridge.rows", 1_000_000, 1, "rows of the smaller table that is loaded through the JDBC bridge")
	large := countFlag(flags, "bridge.large", 10_000_000, 0, "rows of the larger one, or 0 for none")
	return func(ctx context.Context, s *stand) error {
		drivers, err := testrig.Folder("jdbc-drivers")
		if err != nil {
			return err
		}
		t := newTable(fmt.Sprintf("bridge: first load of ten mixed columns from MySQL to Avro, built in and through Connector/J, medians of %d runs\n%s", s.runs, bridgeNote),
			"mode|read by|"+figuresHeader+"|first record s|JVM µs/row|JVM peak MB|together MB|ratio|ratio from the first record")
		defer t.print()
		if err := s.compareBridge(ctx, t, drivers, *rows); err != nil || *large == 0 {
			return err
		}
		return s.compareBridge(ctx, t, drivers, *large)
	}
}

// compareBridge adds the figures for a table of one size.
func (s *stand) compareBridge(ctx context.Context, t table, drivers string, rows int) error {
	db, err := s.oldOrders(ctx, "bridge", rows)
	if err != nil {
		return err
	}
	for _, mode := range []string{modeID, modeBoth} {
		j := job{db: db, table: "orders", mode: mode, rows: rows}
		builtIn := j.as("built-in")
		j.bridged = true
		j.worker = []string{"jdbc.bridge.allow", "mysql", "jdbc.drivers", drivers}
		bridged := j.as("bridge")
		if err := s.takeTurns(ctx, builtIn, bridged); err != nil {
			return err
		}
		t.row("%s|%s|%s|%.1f|||||", mode, builtIn.name, builtIn.figures(), builtIn.secondsToFirst())
		t.row("%s|%s|%s|%.1f|%s|%.2f|%.2f", mode, bridged.name, bridged.figures(), bridged.secondsToFirst(), bridged.jvmFigures(),
			bridged.rate()/builtIn.rate(), builtIn.secondsFromFirst()/bridged.secondsFromFirst())
	}
	return s.clear(ctx)
}

func (e *entrant) secondsToFirst() float64 {
	return median(e.runs, func(r loadRun) float64 { return r.first.Seconds() })
}

func (e *entrant) secondsFromFirst() float64 {
	return median(e.runs, func(r loadRun) float64 { return (r.took - r.first).Seconds() })
}

// jvmFigures returns the cells of the JVM's CPU per row, its peak, and the sum of its peak and the worker's.
func (e *entrant) jvmFigures() string {
	var peak, together int64
	for _, r := range e.runs {
		peak = max(peak, r.jvm.peak)
		together = max(together, r.jvm.peak+r.worker.peak)
	}
	cpu := median(e.runs, func(r loadRun) float64 { return float64(r.jvm.cpu.Microseconds()) })
	return fmt.Sprintf("%.2f|%.0f|%.0f", cpu/float64(e.rows), megabytes(peak), megabytes(together))
}
