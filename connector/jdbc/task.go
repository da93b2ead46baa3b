package jdbc

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/sweeping"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/outlet"
)

var errForeignRuntime = errors.New("the JDBC source runs only in Tidemark's own runtime")

// Run implements connector.Source. Each table has its own goroutine and its own fate.
func (s *source) Run(ctx context.Context, task connector.Task) error {
	c, session, err := s.open(task)
	if err != nil {
		return err
	}
	defer session.close()
	raw, err := task.Settings()
	if err != nil {
		return err
	}
	targets, others, err := assigned(c, raw)
	if err != nil {
		return err
	}
	crew, throttle, topics := feed.NewCrew(), &sweeping.Throttle{}, &topicList{catalog: catalog{c}, own: targets}
	var work []func(context.Context) error
	for _, t := range targets {
		stream, ok := task.Open(t.Name, t.Partitions[0]).(outlet.Stream)
		if !ok {
			return errForeignRuntime
		}
		log := task.Logger().With("table", t.Name)
		work = append(work, feed.New(feed.Options{
			Settings: c, Target: t, Stream: stream, Log: log, Crew: crew, Offset: task.Offset, Topics: topics.get, Joins: joins(throttle),
			Lease: lease.Options{Borrow: session.borrow, Borrower: session.connector, Disk: s.disk},
		}).Run)
	}
	for _, u := range others {
		stream, ok := task.Open(u.Name, u.partition()).(outlet.Stream)
		if !ok {
			return errForeignRuntime
		}
		reason := u.reason(c.Tables.Setting)
		task.Logger().Warn("cannot read; retrying", "table", u.Name, "error", reason)
		work = append(work, func(ctx context.Context) error {
			u.show(ctx, stream, reason)
			return nil
		})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range work {
		group.Go(func() error { return panics.Catch(func() error { return run(ctx) }) })
	}
	group.Go(func() error {
		<-ctx.Done() // Even with every table stopped, what they sent is still to be delivered.
		return nil
	})
	return group.Wait()
}

// topicList holds the topics, before any transform, of all of a connector's tables. The first table of a task
// that opens a ledger finds them.
type topicList struct {
	catalog catalog
	own     []table.Target
	found   atomic.Pointer[[]string]
}

func (l *topicList) get(ctx context.Context, conn dialect.Conn) (topics []string, err error) {
	if l.catalog.Query.Given() {
		return nil, nil
	}
	if found := l.found.Load(); found != nil {
		return *found, nil
	}
	_, tables, err := l.catalog.list(ctx, conn)
	if err != nil {
		return nil, err
	}
	// A table that is absent at this moment has a topic all the same.
	for _, t := range slices.Concat(l.own, l.catalog.targets(tables)) {
		topics = append(topics, t.Topic)
	}
	slices.Sort(topics)
	l.found.CompareAndSwap(nil, new(slices.Compact(topics)))
	return *l.found.Load(), nil
}
