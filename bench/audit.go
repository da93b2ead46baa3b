package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// auditDamage is how many rows are changed, and as many deleted, behind the connector's back.
const auditDamage = 100

type auditRun struct {
	took time.Duration
	usage
}

func defineAudit(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "audit.rows", 1_000_000, 100*auditDamage, "rows of the table that is audited")
	large := countFlag(flags, "audit.large", 0, 0, "rows of the table that is audited once, or 0 for none")
	return func(ctx context.Context, s *stand) error {
		db, err := s.database("audited")
		if err != nil {
			return err
		}
		t := newTable(fmt.Sprintf("audit: ten mixed columns against their Avro topic, with %d rows changed and as many deleted", auditDamage),
			"rows|runs|seconds|rows/s|audit µs/row|peak MB")
		defer t.print()
		if err := s.measureAudit(ctx, t, db, *rows, s.runs); err != nil || *large == 0 {
			return err
		}
		return s.measureAudit(ctx, t, db, max(*large, 100*auditDamage), 1)
	}
}

func (s *stand) measureAudit(ctx context.Context, t table, db *testrig.Database, rows, runs int) error {
	if err := fill(ctx, db, "orders", rows, time.Now().AddDate(0, 0, -1), 365*24*time.Hour); err != nil {
		return err
	}
	cluster := s.cluster()
	settings, topic := source(db, "orders", modeBoth)
	if err := s.createTopics(ctx, topic); err != nil {
		return err
	}
	w, err := s.startWorker(ctx, cluster)
	if err != nil {
		return err
	}
	if err := w.create("audited", settings); err != nil {
		return err
	}
	if err := s.awaitRecords(ctx, w, topic, rows); err != nil {
		return err
	}
	_, err = w.stop(ctx)
	if err = errors.Join(err, execute(ctx, db.Admin, fmt.Sprintf("UPDATE orders SET quantity = 0 WHERE id <= %d", auditDamage),
		fmt.Sprintf("DELETE FROM orders WHERE id > %d AND id <= %d", auditDamage, 2*auditDamage))); err != nil {
		return err
	}
	all := make([]auditRun, runs)
	for i := range all {
		if all[i], err = s.audit(ctx, cluster, settings.With("name", "audited"), rows); err != nil {
			return err
		}
	}
	seconds := median(all, func(r auditRun) float64 { return r.took.Seconds() })
	t.row("%d|%d|%.1f|%.0f|%.2f|%.0f", rows, runs, seconds, float64(rows)/seconds,
		median(all, func(r auditRun) float64 { return float64(r.cpu.Microseconds()) / float64(rows) }),
		median(all, func(r auditRun) float64 { return megabytes(r.peak) }))
	return s.deleteTopics(ctx)
}

// audit times the command from its start to its exit, and checks that it found just the damage.
func (s *stand) audit(ctx context.Context, worker, connector harness.Settings, rows int) (r auditRun, err error) {
	workerFile, connectorFile := filepath.Join(s.dir, "audit-worker.properties"), filepath.Join(s.dir, "audit-connector.properties")
	var out bytes.Buffer
	command := exec.CommandContext(ctx, s.binary, "audit", connectorFile, "--worker", workerFile, "--json")
	command.Stdout, command.Stderr = &out, os.Stderr
	began := time.Now()
	if err := errors.Join(os.WriteFile(workerFile, []byte(worker.Properties()), 0o600),
		os.WriteFile(connectorFile, []byte(connector.Properties()), 0o600), command.Start()); err != nil {
		return r, err
	}
	exited := make(chan error)
	go func() { exited <- command.Wait() }()
	// The kernel keeps the peak, but only until the process ends.
	for running := true; running; {
		select {
		case <-exited:
			running = false
		case <-time.After(10 * time.Millisecond):
			if u, err := readUsage(command.Process.Pid); err == nil {
				r.peak = u.peak
			}
		}
	}
	r.took, r.cpu = time.Since(began), command.ProcessState.UserTime()+command.ProcessState.SystemTime()
	type counts struct{ Rows, Missing, Stale, Extra, Unknown int }
	var report struct{ Tables []counts }
	want := counts{Rows: rows - auditDamage, Stale: auditDamage, Extra: auditDamage}
	if json.Unmarshal(out.Bytes(), &report) != nil || len(report.Tables) != 1 || report.Tables[0] != want {
		return r, fmt.Errorf("the audit should find %+v, but ended with %s and printed: %.2000s", want, command.ProcessState, out.Bytes())
	}
	return r, nil
}
