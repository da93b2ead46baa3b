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

// remedy is one way of dealing with late rows.
type remedy struct {
	name     string
	settings []string
	// granted accounts can see open transactions; the others have only SELECT.
	granted bool
}

// promised reports whether the remedy must deliver every row.
func (r remedy) promised() bool { return r.settings == nil }

// remedies begins with the one that the others are compared with.
func remedies() []remedy {
	return []remedy{
		{name: "no lookback", settings: []string{"late.lookback.ms", "0"}},
		{name: "delay of 2 s", settings: []string{"late.lookback.ms", "0", "timestamp.delay.interval.ms", "2000"}},
		{name: "default, SELECT only"},
		{name: "default, with grants", granted: true},
	}
}

// The moments at which each account's cost is read.
const (
	atStart = iota
	atFullWindow
	atLastStamp
	atIdle
	atEnd
	moments
)

// contender is a connector with a worker and an account of its own. All read the same table at once,
// so that they face the very same writes.
type contender struct {
	remedy
	poll    time.Duration
	account *testrig.Database
	worker  *worker
	topic   string
	tally   *tally
	costs   [moments]cost
	fetched int
}

type loss struct {
	*stand
	rows, rate   int
	settle, idle time.Duration
	contenders   []*contender
}

func defineLoss(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "loss.rows", 160_000, 1, "rows to write; the window is full only after a minute of them")
	rate := countFlag(flags, "loss.rate", 2000, 1, "rows written per second")
	short := countFlag(flags, "loss.poll", 100, 1, "the short poll.interval.ms, which runs beside the default")
	settle := countFlag(flags, "loss.settle", 68, 0, "seconds from the last write until the table counts as idle")
	idle := countFlag(flags, "loss.idle", 10, 1, "seconds for which the idle cost is measured")
	return func(ctx context.Context, s *stand) error {
		l := &loss{stand: s, rows: *rows, rate: *rate, settle: time.Duration(*settle) * time.Second, idle: time.Duration(*idle) * time.Second}
		for _, poll := range []time.Duration{5 * time.Second, time.Duration(*short) * time.Millisecond} {
			for _, r := range remedies() {
				l.contenders = append(l.contenders, &contender{remedy: r, poll: poll, tally: newTally(l.rows)})
			}
		}
		return l.run(ctx)
	}
}

func (l *loss) run(ctx context.Context) (err error) {
	db, err := l.database("loss")
	if err != nil {
		return err
	}
	if err := execute(ctx, db.Admin, createOrders("orders")); err != nil {
		return err
	}
	if err := l.logStatements(ctx, true); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.logStatements(ctx, false)) }()
	tallies := map[string]*tally{}
	for _, c := range l.contenders {
		if err := l.enter(ctx, c, db); err != nil {
			return err
		}
		tallies[c.topic] = c.tally
	}
	consumer, err := l.consume(ctx, tallies)
	if err != nil {
		return err
	}
	defer consumer.close()
	committed, err := l.write(ctx, db)
	if err != nil {
		return err
	}
	if err := errors.Join(l.readCosts(ctx, l.settle, atIdle), l.readCosts(ctx, l.idle, atEnd)); err != nil {
		return err
	}
	for _, c := range l.contenders {
		// A row may be found as late as when the tidemark passes it. One that is not, is reported below.
		_ = await(ctx, "every row", 100*time.Millisecond, time.Until(c.costs[atLastStamp].at.Add(2*lookback)), func() (bool, error) {
			return !c.promised() || consumer.lost(c.topic) == 0, nil
		})
		if _, err := c.worker.stop(ctx); err != nil {
			return err
		}
	}
	if err := consumer.finish(ctx); err != nil {
		return err
	}
	for _, c := range l.contenders {
		if c.fetched, err = l.fetched(ctx, c.account, db); err != nil {
			return err
		}
		if delivered := l.rows - c.tally.lost; c.fetched < delivered {
			return fmt.Errorf("MySQL's log shows %d whole rows fetched, yet %d were delivered; it no longer matches the connector's statements", c.fetched, delivered)
		}
	}
	return l.report(committed)
}

// enter starts a contender, and waits for its first poll.
func (l *loss) enter(ctx context.Context, c *contender, db *testrig.Database) (err error) {
	if c.account, err = l.account(ctx, db); err != nil {
		return err
	}
	if c.granted {
		err = grantSight(ctx, c.account)
	}
	settings, topic := source(c.account, "orders", modeBoth)
	c.topic, settings = topic, settings.With(c.settings...).With("poll.interval.ms", fmt.Sprint(c.poll.Milliseconds()))
	if err = errors.Join(err, l.createTopics(ctx, topic)); err != nil {
		return err
	}
	if c.worker, err = l.startWorker(ctx, l.cluster()); err != nil {
		return err
	}
	began := time.Now()
	if err := c.worker.create("loss", settings); err != nil {
		return err
	}
	return c.worker.awaitCaughtUp(ctx, "loss", began)
}

func (l *loss) write(ctx context.Context, db *testrig.Database) (committed []int64, err error) {
	if err := l.readCosts(ctx, 0, atStart); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return l.readCosts(ctx, min(lookback, time.Duration(l.rows)*time.Second/time.Duration(l.rate)*3/4), atFullWindow)
	})
	group.Go(func() (err error) {
		committed, err = writers{db.Admin, []string{"orders"}, l.rate}.write(ctx, l.rows, nil)
		return err
	})
	group.Go(func() error {
		// The last few rows commit seconds after the rest, and would dilute the load.
		return l.readCosts(ctx, time.Duration(l.rows)*time.Second/time.Duration(l.rate), atLastStamp)
	})
	err = group.Wait()
	return committed, err
}

func (l *loss) readCosts(ctx context.Context, after time.Duration, moment int) (err error) {
	if err := sleep(ctx, after); err != nil {
		return err
	}
	for _, c := range l.contenders {
		if c.costs[moment], err = l.cost(ctx, c.account); err != nil {
			return err
		}
	}
	return nil
}

func (l *loss) report(committed []int64) (err error) {
	first := l.contenders[0].costs
	from, to, written := first[atFullWindow].at, first[atLastStamp].at, 0
	for _, at := range committed {
		if from.UnixNano() <= at && at < to.UnixNano() {
			written++
		}
	}
	rate := float64(written) / to.Sub(from).Seconds()
	t := newTable(fmt.Sprintf("loss: %d rows at %.0f rows/s, each committed 0-500 ms after its stamp and 1%% of them 3-8 s after", l.rows, rate),
		"poll|remedy|lost|repeated|p50 ms|p99 ms|p50 against none|fetched/row|examined/row|MySQL % of a core")
	var baseline time.Duration
	for i, c := range l.contenders {
		delays := c.tally.delays(committed)
		p50 := quantile(delays, 0.5)
		if i%len(remedies()) == 0 {
			baseline = p50
		}
		steady, period := c.costs[atLastStamp].since(c.costs[atFullWindow])
		t.row("%s|%s|%d (%.2f%%)|%d|%.0f|%.0f|%+.0f%%|%.2f|%.1f|%.1f", c.poll, c.name, c.tally.lost, 100*float64(c.tally.lost)/float64(l.rows),
			c.tally.repeated, milliseconds(p50), milliseconds(quantile(delays, 0.99)), 100*(p50.Seconds()/baseline.Seconds()-1),
			float64(c.fetched)/float64(l.rows), float64(steady.examined)/period.Seconds()/rate, 100*steady.cpu.Seconds()/period.Seconds())
		if c.promised() {
			err = errors.Join(err, c.tally.complete(fmt.Sprintf("%s, polling every %s", c.name, c.poll)))
		}
	}
	t.print()
	if rate < 0.95*float64(l.rate) {
		fmt.Printf("  The writers fell short of %d rows/s: the machine was overloaded, and rows were later than intended.\n", l.rate)
	}

	t = newTable(fmt.Sprintf("loss: cost of the idle table per poll interval, over %s from %s after the last write", l.idle, l.settle),
		"poll|remedy|statements|examined|MySQL ms")
	for _, c := range l.contenders {
		idle, period := c.costs[atEnd].since(c.costs[atIdle])
		polls := period.Seconds() / c.poll.Seconds()
		t.row("%s|%s|%.1f|%.1f|%.2f", c.poll, c.name, float64(idle.statements)/polls, float64(idle.examined)/polls, milliseconds(idle.cpu)/polls)
	}
	t.print()
	return err
}
