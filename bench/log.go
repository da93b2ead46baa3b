package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// logTrial is the log workload's sizes, and its tables of results.
type logTrial struct {
	rate, seconds, backlog, huge int
	// rival is set if Debezium is to run too.
	rival                  bool
	steady, drain, largest table
}

func defineLog(flags *flag.FlagSet) experiment {
	rate := countFlag(flags, "log.rate", 5000, 1, "changes per second")
	seconds := countFlag(flags, "log.seconds", 60, 1, "seconds of steady changes")
	backlog := countFlag(flags, "log.backlog", 1_000_000, 5, "changes that wait for a stopped connector")
	huge := countFlag(flags, "log.huge", 5_000_000, 0, "rows of the large transaction")
	rival := flags.Bool("log.debezium", true, "run Debezium too")
	only := flags.String("log.database", "", "MySQL or PostgreSQL, in place of both")
	return func(ctx context.Context, s *stand) error {
		const about = "database|program|"
		t := &logTrial{rate: *rate, seconds: *seconds, backlog: *backlog, huge: *huge, rival: *rival}
		t.steady = titledLater("log: from commit to consumer, one change to a transaction; the database's CPU includes the writers' statements",
			about+"changes/s|p50 ms|p99 ms|p99 of deletes|most ms|repeated|worker % of a core|database % of a core|peak MB")
		t.drain = titledLater("log: draining a backlog, from the request that resumes the connector", about+"changes|changes/s|repeated|worker µs each|database µs each|peak MB")
		t.largest = titledLater("log: one large transaction, from its commit", about+"rows|rows/s|repeated|peak MB")
		defer t.largest.print()
		defer t.drain.print()
		defer t.steady.print()
		for _, product := range []string{"MySQL", "PostgreSQL"} {
			if *only != "" && *only != product {
				continue
			}
			if err := t.run(ctx, s, product); err != nil {
				return fmt.Errorf("%s: %w", product, err)
			}
		}
		return nil
	}
}

func (t *logTrial) run(ctx context.Context, s *stand, product string) (err error) {
	launch := map[string]func(...testrig.Option) (*testrig.DatabaseServer, error){"MySQL": testrig.LaunchMySQL, "PostgreSQL": testrig.LaunchPostgres}[product]
	server, err := launch(append(testrig.LogOptions(product), testrig.FullSize())...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	programs := []func(context.Context, *follower) error{t.ours}
	if t.rival {
		programs = append(programs, t.debezium)
	}
	for i, program := range programs {
		f := &follower{stand: s, server: server, changer: changer{rows: (t.backlog + t.rate*(t.seconds+2*warmSeconds)) * 5 / 6}}
		if f.filled, err = fillForLog(ctx, server, product, fmt.Sprint("orders", i), f.changer.rows); err != nil {
			return err
		}
		if err := errors.Join(program(ctx, f), f.Admin.Close(), s.clear(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func fillForLog(ctx context.Context, server *testrig.DatabaseServer, product, name string, rows int) (d filled, err error) {
	d.product = product
	if d.Database, err = server.CreateDatabase(name); err != nil {
		return d, err
	}
	if product == "MySQL" {
		d.driver = "mysql"
		err = errors.Join(fill(ctx, d.Database, "orders", rows, time.Now().AddDate(0, 0, -1), 365*24*time.Hour), grantSight(ctx, d.Database))
	} else {
		// The rig's own pool pings the server before each statement.
		if err := d.Admin.Close(); err != nil {
			return d, err
		}
		if d.Admin, err = sql.Open("pgx", fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", d.Address(), name)); err != nil {
			return d, err
		}
		err = errors.Join(fillPostgres(ctx, d.Database, rows), execute(ctx, d.Admin, "CREATE PUBLICATION tidemark FOR TABLE orders"))
	}
	return d, errors.Join(err, d.grantReplication(ctx))
}

func (t *logTrial) ours(ctx context.Context, f *follower) (err error) {
	f.program = "Tidemark"
	if err := f.measureUnread(ctx, t); err != nil {
		return err
	}
	settings, topic := source(f.Database, "orders", modeBoth)
	if f.worker, err = f.stand.startWorker(ctx, f.stand.cluster().With(plainJSON()...)); err != nil {
		return err
	}
	if err := f.start(ctx, settings.With("capture", "log", "deletes", "tombstone", "message.key", "primary"), topic); err != nil {
		return err
	}
	err = f.worker.await(ctx, "the first load and its sweep", 200*time.Millisecond, 5*patience, func() (bool, error) {
		table, err := f.worker.progress(followerName)
		return table.Log != nil && table.Log.State == progress.LogFollowing && len(table.Log.Debts) == 0, err
	})
	if err == nil {
		err = f.measure(ctx, t)
	}
	if err == nil && t.huge > 0 {
		err = f.measureLargest(ctx, t)
	}
	return errors.Join(err, f.end())
}

func (t *logTrial) debezium(ctx context.Context, f *follower) (err error) {
	f.program = "Debezium"
	if f.worker, err = f.stand.startJava(ctx, ""); err != nil {
		return err
	}
	settings, topic := f.debezium()
	settings = settings.With("snapshot.mode", "no_data", "publication.name", "tidemark", "publication.autocreate.mode", "disabled",
		"schema.history.internal", "io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename", filepath.Join(f.stand.dir, harness.Unique("history")))
	if err := f.start(ctx, settings, topic); err != nil {
		return err
	}
	// It says that it is running before it reads the log, so only a record shows that.
	err = f.worker.await(ctx, "its first record", 200*time.Millisecond, patience, func() (bool, error) {
		first, errChange := f.changer.next(1)
		errWrite := f.writeAll(ctx, first)
		count, err := f.stand.records(ctx, topic)
		return count > 0, errors.Join(errChange, errWrite, err)
	})
	if err == nil {
		err = sleep(ctx, 2*time.Second) // For the records of the other tries.
	}
	if err == nil {
		err = f.measure(ctx, t)
	}
	return errors.Join(err, f.end())
}
