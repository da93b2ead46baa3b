package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// rollLimit bounds the writing, which goes on for as long as the restarts do.
const rollLimit = 15 * time.Minute

// roll is a cluster whose workers are replaced one by one, as a deployment of containers is.
type roll struct {
	*stand
	db       *testrig.Database
	settings harness.Settings
	tables   []string
	members  [3]*worker

	// Of each member: the peak of the process that was stopped, and the time from that until the cluster had settled.
	oldPeak     [3]int64
	settled     [3]time.Duration
	connections int
}

func defineRoll(flags *flag.FlagSet) experiment {
	connectors := countFlag(flags, "roll.connectors", 200, 3, "connectors, each with a table of its own")
	rate := countFlag(flags, "roll.rate", 1000, 1, "rows written per second, over all tables")
	return func(ctx context.Context, s *stand) (err error) {
		r := &roll{stand: s, settings: s.cluster().With("scheduled.rebalance.max.delay.ms", "0")}
		if r.db, err = s.database("roll"); err != nil {
			return err
		}
		for i := range *connectors {
			r.tables = append(r.tables, fmt.Sprintf("orders%d", i))
		}
		return r.run(ctx, *rate)
	}
}

func (r *roll) run(ctx context.Context, rate int) error {
	topics, err := r.deploy(ctx)
	if err != nil {
		return err
	}
	// The tables share one series of ids, and so one tally.
	most := rate * int(rollLimit.Seconds())
	all, tallies := newTally(most), map[string]*tally{}
	for _, topic := range topics {
		tallies[topic] = all
	}
	consumer, err := r.consume(ctx, tallies)
	if err != nil {
		return err
	}
	defer consumer.close()

	var committed []int64
	rolled := make(chan struct{})
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		committed, err = writers{r.db.Admin, r.tables, rate}.write(groupCtx, most, rolled)
		return err
	})
	group.Go(func() error { return r.watchConnections(groupCtx, rolled) })
	group.Go(func() error {
		defer close(rolled)
		return r.restartAll(groupCtx)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	unwritten := most - len(committed)
	// A row may be found as late as when the tidemark passes it. One that is not, is reported below.
	_ = await(ctx, "every row", 100*time.Millisecond, 2*lookback, func() (bool, error) { return consumer.lost(topics[0]) <= unwritten, nil })
	if err := consumer.finish(ctx); err != nil {
		return err
	}
	all.arrived, all.lost = all.arrived[:len(committed)], all.lost-unwritten
	return errors.Join(r.report(all, committed), all.complete("the rolling restart"))
}

// deploy starts the workers and the connectors, and returns the topics.
func (r *roll) deploy(ctx context.Context) (topics []string, err error) {
	connectors := make([]harness.Settings, len(r.tables))
	topics = make([]string, len(r.tables))
	for i, table := range r.tables {
		if err := execute(ctx, r.db.Admin, createOrders(table)); err != nil {
			return nil, err
		}
		connectors[i], topics[i] = source(r.db, table, modeBoth)
	}
	if err := r.createTopics(ctx, topics...); err != nil {
		return nil, err
	}
	for i := range r.members {
		if r.members[i], err = r.startWorker(ctx, r.settings); err != nil {
			return nil, err
		}
	}
	for i, table := range r.tables {
		if err := r.members[i%len(r.members)].create(table, connectors[i]); err != nil {
			return nil, err
		}
	}
	_, err = r.awaitSettled(ctx)
	return topics, err
}

func (r *roll) restartAll(ctx context.Context) error {
	// Long enough for each table to be polled, so that every move has a window to carry along.
	const pause = 6 * time.Second
	for i, old := range r.members {
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		began := time.Now()
		used, err := old.stop(ctx)
		if err != nil {
			return err
		}
		if r.members[i], err = r.startWorker(ctx, r.settings); err != nil {
			return err
		}
		settled, err := r.awaitSettled(ctx)
		if err != nil {
			return err
		}
		r.oldPeak[i], r.settled[i] = used.peak, settled.Sub(began)
	}
	return sleep(ctx, pause)
}

// awaitSettled waits until the tasks are shared out and have stayed put for a while, and returns
// when they got there.
func (r *roll) awaitSettled(ctx context.Context) (since time.Time, err error) {
	var last map[string]string
	err = r.members[0].await(ctx, "every task to run, evenly shared", 200*time.Millisecond, patience, func() (bool, error) {
		placed, err := r.placement()
		if !maps.Equal(placed, last) {
			last, since = placed, time.Now()
		}
		return r.even(placed) && time.Since(since) > 2*time.Second, err
	})
	return since, err
}

// placement returns the worker of each connector's task, if both are running.
func (r *roll) placement() (map[string]string, error) {
	var connectors map[string]struct{ Status harness.Status }
	err := r.members[0].call(http.MethodGet, "/connectors?expand=status", nil, &connectors)
	placed := map[string]string{}
	for name, c := range connectors {
		if s := c.Status; s.Connector.State == "RUNNING" && len(s.Tasks) == 1 && s.Tasks[0].State == "RUNNING" {
			placed[name] = s.Tasks[0].Worker
		}
	}
	return placed, err
}

// even reports whether the present members run every task, and each has its share to within one.
func (r *roll) even(placed map[string]string) bool {
	shares, total := map[string]int{}, 0
	for _, address := range placed {
		shares[address]++
	}
	for _, w := range r.members {
		if total += shares[w.address]; shares[w.address] < len(r.tables)/len(r.members) {
			return false
		}
	}
	return total == len(r.tables)
}

func (r *roll) watchConnections(ctx context.Context, rolled <-chan struct{}) error {
	return await(ctx, "the restarts", 50*time.Millisecond, rollLimit, func() (bool, error) {
		open, err := r.stand.connections(ctx, r.db)
		r.connections = max(r.connections, open)
		select {
		case <-rolled:
			return true, err
		default:
			return false, err
		}
	})
}

func (r *roll) report(all *tally, committed []int64) error {
	delays := all.delays(committed)
	t := newTable(fmt.Sprintf("roll: %d connectors under late-committing writers, through a rolling restart of %d workers", len(r.tables), len(r.members)),
		"rows|lost|repeated|p50 ms|p99 ms|most connections")
	t.row("%d|%d|%d|%.0f|%.0f|%d", len(committed), all.lost, all.repeated, milliseconds(quantile(delays, 0.5)), milliseconds(quantile(delays, 0.99)), r.connections)
	t.print()
	t = newTable("roll: each restart, from SIGTERM until every task runs, evenly shared", "worker|settled after|peak MB before|peak MB after")
	defer t.print()
	for i, w := range r.members {
		used, err := w.usage()
		if err != nil {
			return w.explain(err)
		}
		t.row("%d|%.1f s|%.0f|%.0f", i+1, r.settled[i].Seconds(), megabytes(r.oldPeak[i]), megabytes(used.peak))
	}
	return nil
}
