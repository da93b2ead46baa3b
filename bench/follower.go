package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	followerName = "follower"
	// warmSeconds of changes come before those that are measured, for the sake of Java's compiler.
	warmSeconds = 10
)

// follower is one program that follows the log of a table of its own.
type follower struct {
	filled
	stand   *stand
	server  *testrig.DatabaseServer
	program string
	worker  *worker
	topic   string
	changer changer
}

func (f *follower) start(ctx context.Context, settings harness.Settings, topic string) error {
	f.topic = topic
	return errors.Join(f.stand.createTopics(ctx, topic), f.worker.create(followerName, settings))
}

func (f *follower) end() error {
	return f.worker.call(http.MethodDelete, "/connectors/"+followerName, nil, nil)
}

// spent is what some work took.
type spent struct {
	period, database time.Duration
	worker           usage
}

func (f *follower) spend(work func() error) (s spent, err error) {
	look := func() (now spent) {
		var errDatabase, errWorker error
		now.database, errDatabase = familyCPU(f.server.Pid())
		if f.worker != nil {
			now.worker, errWorker = f.worker.usage()
		}
		err = errors.Join(err, errDatabase, errWorker)
		return now
	}
	before, began := look(), time.Now()
	err = errors.Join(err, work())
	s = look()
	s.period, s.database, s.worker.cpu = time.Since(began), s.database-before.database, s.worker.cpu-before.worker.cpu
	return s, err
}

func (s spent) percent(cpu time.Duration) float64 { return 100 * cpu.Seconds() / s.period.Seconds() }

// measureUnread shows what the writers alone cost the database.
func (f *follower) measureUnread(ctx context.Context, t *logTrial) error {
	changes, err := f.changer.next(t.rate * warmSeconds)
	if err != nil {
		return err
	}
	s, err := f.spend(func() error {
		_, err := f.writeSteadily(ctx, changes, t.rate)
		return err
	})
	t.steady.row("%s|no reader|%.0f|||||||%.0f|", f.product, float64(len(changes))/s.period.Seconds(), s.percent(s.database))
	return err
}

func (f *follower) measure(ctx context.Context, t *logTrial) error {
	if _, err := f.changeSteadily(ctx, t.rate, warmSeconds); err != nil {
		return err
	}
	figures, err := f.changeSteadily(ctx, t.rate, t.seconds)
	if err != nil {
		return err
	}
	t.steady.row("%s|%s|%s", f.product, f.program, figures)
	return f.measureDrain(ctx, t)
}

// tallyFromNow returns one for the records that are yet to come, of ids up to the latest.
func (f *follower) tallyFromNow(ctx context.Context) (*tally, error) {
	from, err := f.stand.records(ctx, f.topic)
	t := newTally(f.changer.rows + f.changer.added)
	t.from, t.deleted = int64(from), make([]bool, len(t.arrived))
	return t, err
}

// changeSteadily returns the cells of its figures.
func (f *follower) changeSteadily(ctx context.Context, rate, seconds int) (string, error) {
	changes, errChanges := f.changer.next(rate * seconds)
	all, err := f.tallyFromNow(ctx)
	if err = errors.Join(errChanges, err); err != nil {
		return "", err
	}
	consumer, err := f.stand.consume(ctx, map[string]*tally{f.topic: all})
	if err != nil {
		return "", err
	}
	defer consumer.close()
	var committed []int64
	s, err := f.spend(func() (err error) {
		committed, err = f.writeSteadily(ctx, changes, rate)
		return err
	})
	if err == nil {
		err = f.worker.await(ctx, "the changes", 50*time.Millisecond, patience, func() (bool, error) { return len(all.arrived)-consumer.lost(f.topic) >= len(changes), nil })
	}
	if err = errors.Join(err, consumer.finish(ctx)); err != nil {
		return "", err
	}
	var delays, ofDeletes []time.Duration
	for i, c := range changes {
		delays = append(delays, time.Duration(max(all.arrived[c.id-1]-committed[i], 0)))
		if c.kind == deleted {
			ofDeletes = append(ofDeletes, delays[i])
		}
	}
	figures := fmt.Sprintf("%.0f|%.0f|%.0f|%.0f|%.0f|%d|%.0f|%.0f|%.0f", float64(len(changes))/s.period.Seconds(), milliseconds(quantile(delays, 0.5)), milliseconds(quantile(delays, 0.99)),
		milliseconds(quantile(ofDeletes, 0.99)), milliseconds(quantile(delays, 1)), all.repeated, s.percent(s.worker.cpu), s.percent(s.database), megabytes(s.worker.peak))
	return figures, checkChanges(all, changes)
}

// awaitChanges waits for the records of some changes, and checks them.
func (f *follower) awaitChanges(ctx context.Context, all *tally, changes []change, begin func() error) (spent, error) {
	s, err := f.spend(func() error {
		if err := begin(); err != nil {
			return err
		}
		return f.stand.awaitRecords(ctx, f.worker, f.topic, int(all.from)+len(changes))
	})
	if err != nil {
		return s, err
	}
	consumer, err := f.stand.consume(ctx, map[string]*tally{f.topic: all})
	if err != nil {
		return s, err
	}
	defer consumer.close()
	err = f.worker.await(ctx, "the changes", 50*time.Millisecond, patience, func() (bool, error) { return len(all.arrived)-consumer.lost(f.topic) >= len(changes), nil })
	if err = errors.Join(err, consumer.finish(ctx)); err != nil {
		return s, err
	}
	return s, checkChanges(all, changes)
}

func (f *follower) measureDrain(ctx context.Context, t *logTrial) error {
	const path = "/connectors/" + followerName
	changes, err := f.changer.next(t.backlog)
	if err = errors.Join(err, f.worker.call(http.MethodPut, path+"/stop", nil, nil)); err != nil {
		return err
	}
	err = f.worker.await(ctx, "the task to stop", 100*time.Millisecond, patience, func() (bool, error) {
		var status harness.Status
		err := f.worker.call(http.MethodGet, path+"/status", nil, &status)
		return len(status.Tasks) == 0, err
	})
	all, errTally := f.tallyFromNow(ctx)
	if err = errors.Join(err, errTally, f.writeAll(ctx, changes)); err != nil {
		return err
	}
	s, err := f.awaitChanges(ctx, all, changes, func() error { return f.worker.call(http.MethodPut, path+"/resume", nil, nil) })
	each := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / float64(len(changes)) }
	if err == nil {
		t.drain.row("%s|%s|%d|%.0f|%d|%.1f|%.1f|%.0f", f.product, f.program, len(changes), float64(len(changes))/s.period.Seconds(), all.repeated,
			each(s.worker.cpu), each(s.database), megabytes(s.worker.peak))
	}
	return err
}

func (f *follower) measureLargest(ctx context.Context, t *logTrial) error {
	after, changes := f.changer.rows+f.changer.added, make([]change, t.huge)
	for i := range changes {
		changes[i] = change{after + i + 1, inserted}
	}
	f.changer.added += t.huge
	numbers := fmt.Sprintf("generate_series(1, %d) n", t.huge)
	if f.driver == "mysql" {
		const known = 100_000
		numbers = fmt.Sprintf("(SELECT (a.n - 1) * %d + b.n AS n FROM numbers a STRAIGHT_JOIN numbers b WHERE a.n <= %d) counted WHERE n <= %d", known, t.huge/known+1, t.huge)
	}
	all, err := f.tallyFromNow(ctx)
	if err == nil {
		err = execute(ctx, f.Admin, fmt.Sprintf("INSERT INTO orders SELECT n + %d, 7, 'paid', 'customer7@example.com', 19.99, 1.5, 2, '2024-01-01', NULL, '2020-01-01' FROM %s", after, numbers))
	}
	if err != nil {
		return err
	}
	s, err := f.awaitChanges(ctx, all, changes, func() error { return nil })
	if err == nil {
		t.largest.row("%s|%s|%d|%.0f|%d|%.0f", f.product, f.program, t.huge, float64(t.huge)/s.period.Seconds(), all.repeated, megabytes(s.worker.peak))
	}
	return err
}
