package main

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
)

func defineStart(*flag.FlagSet) experiment {
	return func(ctx context.Context, s *stand) error {
		t := newTable(fmt.Sprintf("start: from starting a worker until /health answers 200, medians of %d runs", s.runs), "worker|ready after ms|peak MB")
		defer t.print()
		standalone := harness.Settings{"bootstrap.servers": s.kafka.Address(), "offset.storage.file.filename": filepath.Join(s.dir, "offsets")}
		for _, kind := range []struct {
			name     string
			settings func() harness.Settings
		}{{"standalone", func() harness.Settings { return standalone.With(plainJSON()...) }}, {"first of a new cluster", s.cluster}} {
			runs := make([]loadRun, s.runs)
			for i := range runs {
				began := time.Now()
				w, err := s.startWorker(ctx, kind.settings())
				if err != nil {
					return err
				}
				runs[i].took = time.Since(began)
				if runs[i].worker, err = w.stop(ctx); err != nil {
					return err
				}
			}
			t.row("%s|%.0f|%.0f", kind.name, 1000*median(runs, loadRun.seconds), median(runs, func(r loadRun) float64 { return megabytes(r.worker.peak) }))
		}
		return nil
	}
}
