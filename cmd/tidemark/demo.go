package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	_ "github.com/mattn/go-sqlite3" // The demo's writer.
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/logging"
	"github.com/tidemark/tidemark/internal/command/embedded"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/record/decode"
	"github.com/tidemark/tidemark/runtime"
)

const (
	demoRows = 200
	// demoShown is how many records are printed before only the late ones are.
	demoShown = 5
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Copy a table to Kafka with nothing installed, and count the rows that a plain cursor loses",
		Long: `Write to a temporary SQLite table, committing some rows late, and copy it twice through an embedded
broker and registry: as the Java connector polls, and as Tidemark does. It ends by itself.

Exit codes: 0 it ran to its end; 3 it did not.`,
		Example: "  tidemark demo",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "tidemark-demo")
			if err != nil {
				return withCode(exitFailed, err)
			}
			defer os.RemoveAll(dir)
			servers, err := embedded.Start(embedded.Options{})
			if err != nil {
				return withCode(exitFailed, err)
			}
			defer servers.Close()
			d := demo{out: command.OutOrStdout(), servers: servers, path: filepath.Join(dir, "shop.db")}
			return withCode(exitFailed, d.run(command.Context(), runtime.Options{Logger: logging.New(command.ErrOrStderr(), logging.Text)}))
		},
	}
}

type demo struct {
	out     io.Writer
	servers *embedded.Servers
	path    string
	db      *sql.DB
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) run(ctx context.Context, worker runtime.Options) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if d.db, err = sql.Open("sqlite3", "file:"+d.path+"?_journal_mode=WAL&_synchronous=OFF"); err != nil {
		return err
	}
	defer d.db.Close()
	_, err = d.db.ExecContext(ctx, `CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, total DECIMAL(8,2) NOT NULL, updated_at TIMESTAMP NOT NULL);
		CREATE INDEX by_time ON orders (updated_at)`)
	if err != nil {
		return err
	}
	d.say("A writer adds %d orders to a SQLite table. One in twenty is back-dated, as a slow commit makes it look.", demoRows)
	d.say("Two connectors copy the table to an embedded Kafka as Avro. These records are read back and decoded:\n")

	ready := make(chan struct{})
	worker.Settings, worker.Ready = d.servers.Worker(), func(string) { close(ready) }
	worker.Settings["log4j.root.loglevel"] = "ERROR"
	worker.Connectors = []config.Connector{d.connector("cursor-only", "0"), d.connector("tidemark", "60000")}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return runWorker(ctx, worker) })
	group.Go(func() error {
		defer cancel()
		select {
		case <-ready:
			return d.compare(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return group.Wait()
}

func (d *demo) connector(name, lookback string) config.Connector {
	return config.Connector{Name: name, Settings: map[string]string{
		"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "connection.url": "jdbc:sqlite:" + d.path,
		"mode": "timestamp+incrementing", "timestamp.column.name": "updated_at", "incrementing.column.name": "id",
		"table.whitelist": "orders", "topic.prefix": name + ".", "poll.interval.ms": "100", "late.lookback.ms": lookback,
	}}
}

// received is what has been read of a topic. Only highest may be used while the reading goes on.
type received struct {
	ids     map[int]bool
	highest atomic.Int64
}

// compare writes the orders while reading both topics, and counts what each lacks of the table.
func (d *demo) compare(ctx context.Context) error {
	plain, full := &received{ids: map[int]bool{}}, &received{ids: map[int]bool{}}
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error {
		return d.write(reading, func() int64 { return min(plain.highest.Load(), full.highest.Load()) })
	})
	// The last order is on time, so a cursor that has reached it will find no more.
	group.Go(func() error {
		return d.read(reading, "cursor-only.orders", plain, func() bool { return plain.ids[demoRows] }, false)
	})
	group.Go(func() error {
		return d.read(reading, "tidemark.orders", full, func() bool { return len(full.ids) == demoRows }, true)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	rows, err := d.db.QueryContext(ctx, "SELECT id FROM orders")
	if err != nil {
		return err
	}
	defer rows.Close()
	var total, lostPlain, lostFull int
	for rows.Next() {
		var id int
		if err := rows.Scan(&id); err != nil {
			return err
		}
		if total++; !plain.ids[id] {
			lostPlain++
		}
		if !full.ids[id] {
			lostFull++
		}
	}
	d.say("\nThe table has %d rows.", total)
	d.say("  late.lookback.ms=0, as the Java connector polls:  %3d lost", lostPlain)
	d.say("  Tidemark's default:                               %3d lost", lostFull)
	return rows.Err()
}

// write adds the orders. reached returns the highest id that both connectors have sent.
func (d *demo) write(ctx context.Context, reached func() int64) error {
	customers := []string{"Ada", "Björn", "Chidi", "Dana", "Emeka"}
	var stamp time.Time
	for id := 1; id <= demoRows; id++ {
		if id%20 != 15 {
			stamp = time.Now()
		} else {
			// A commit is late only if a poll has passed it, however busy this machine is.
			for reached() < int64(id-1) && ctx.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			stamp = stamp.Add(-3 * time.Second)
		}
		_, err := d.db.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?, ?, ?)",
			id, customers[id%len(customers)], fmt.Sprintf("%d.%02d", id*37%90+5, id*13%100), stamp.UTC().Format("2006-01-02 15:04:05.000"))
		if err := errors.Join(err, backoff.Sleep(ctx, 8*time.Millisecond)); err != nil {
			return err
		}
	}
	return nil
}

// read collects the ids in a topic until done.
func (d *demo) read(ctx context.Context, topic string, got *received, done func() bool, show bool) error {
	decoder, err := decode.New(map[string]string{"schema.registry.url": d.servers.RegistryURL})
	if err != nil {
		return err
	}
	client := kafka.Properties{"bootstrap.servers": d.servers.Bootstrap}
	reader, err := kafka.NewReader(client, topic, false)
	for connector.IsRetriable(err) && backoff.Sleep(ctx, 20*time.Millisecond) == nil {
		reader, err = kafka.NewReader(client, topic, false) // The topic appears with its first record.
	}
	if err != nil {
		return err
	}
	defer reader.Close()
	for newest := ""; !done(); {
		message, err := reader.Next(ctx)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("after %d records of %s: %w", len(got.ids), topic, err)
		}
		if message == nil {
			continue
		}
		var order struct {
			ID      int
			Updated string `json:"updated_at"`
		}
		text, err := decoder.JSON(ctx, message.Value)
		if err == nil {
			err = json.Unmarshal(text, &order)
		}
		if err != nil {
			return err
		}
		got.highest.Store(max(got.highest.Load(), int64(order.ID)))
		switch got.ids[order.ID] = true; {
		case !show:
		case len(got.ids) <= demoShown:
			d.say("  %s", text)
		case order.Updated[:19] < newest:
			d.say("  %s  <- late, and found", text)
		}
		newest = max(newest, order.Updated[:19])
	}
	return nil
}
