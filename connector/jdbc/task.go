package jdbc

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/sweeping"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/outlet"
)

var errForeignRuntime = errors.New("the JDBC source runs only in Tidemark's own runtime")

// Run implements connector.Source. Each table has its own goroutine and its own fate.
func (s *source) Run(ctx context.Context, given connector.Task) error {
	c, session, err := s.open(given)
	if err != nil {
		return err
	}
	defer session.close()
	raw, err := given.Settings()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	t := &task{Task: given, catalog: catalog{c}, session: session, group: group, crew: feed.NewCrew(c), hub: follow.NewHub(follow.DefaultLimits(), time.Now)}
	t.joins = joins(&sweeping.Throttle{}, t.hub)
	t.guard = &guard{catalog: t.catalog}
	if own, ok := given.(outlet.Task); ok {
		t.stored = own.Partitions()
		if c.Lists.Given() {
			t.guard.known.recall(own, t.stored)
		}
	}
	t.established = len(t.stored) > 0
	group.Go(func() error {
		if c.Auto {
			return panics.Catch(func() error { return t.mirror(ctx, raw) })
		}
		if err := panics.Catch(func() error { return t.startAssigned(ctx, raw) }); err != nil {
			return err
		}
		<-ctx.Done() // Even with every table stopped, what they sent is still to be delivered.
		return nil
	})
	return group.Wait()
}

// task is a running one.
type task struct {
	connector.Task
	catalog catalog
	session *session
	group   *errgroup.Group
	crew    *feed.Crew
	joins   []feed.Join
	// hub has no members unless the connector follows the log.
	hub *follow.Hub

	// stored holds the connector's partitions that had an offset at the start. A program that wraps the task hides them.
	stored []connector.Partition
	// established is set if the connector has been reading, so that a table without an offset has come since.
	established bool

	// topics holds those of all of the connector's tables.
	topics lookup[[]string]
	guard  *guard
}

func (t *task) startAssigned(ctx context.Context, raw map[string]string) error {
	targets, others, err := assigned(t.catalog.Connector, raw)
	if err != nil {
		return err
	}
	t.established = t.established || slices.ContainsFunc(targets, t.hasOffset)
	var feeds []*feed.Feed
	for _, target := range targets {
		stream, err := t.openTable(target)
		if err != nil {
			return err
		}
		feeds = append(feeds, feed.New(t.feedOptions(target, stream, targets)))
	}
	for _, u := range others {
		stream, err := t.open(u.Name, u.partition())
		if err != nil {
			return err
		}
		t.showUnread(ctx, u, stream)
	}
	for i, f := range feeds {
		t.start(func() error { return t.runFeed(ctx, targets[i].Listed, f.Run) })
	}
	t.followLog(ctx)
	return nil
}

func (t *task) open(name string, partition connector.Partition) (outlet.Stream, error) {
	stream, ok := t.Open(name, partition).(outlet.Stream)
	if !ok {
		return nil, errForeignRuntime
	}
	return stream, nil
}

func (t *task) start(work func() error) { t.group.Go(func() error { return panics.Catch(work) }) }

func (t *task) hasOffset(target table.Target) bool {
	return table.StoredOffset(target.Partitions, t.Offset) != nil
}

// feedOptions returns those of a target. known holds the targets that count as the connector's even while they are absent.
func (t *task) feedOptions(target table.Target, stream outlet.Stream, known []table.Target) feed.Options {
	met, latecomer := time.Now(), t.established && !t.hasOffset(target)
	return feed.Options{
		Settings: t.catalog.Connector, Target: target, Stream: stream, Log: t.Logger().With("table", target.Name),
		Crew: t.crew, Offset: t.Offset, Joins: t.joins,
		Lease: lease.Options{Borrow: t.session.borrow, Borrower: t.session.connector, Disk: t.session.source.disk},
		Topics: func(ctx context.Context, conn dialect.Conn) ([]string, error) {
			return t.topics.since(met, func() ([]string, error) { return t.catalog.rivalTopics(ctx, conn, known) })
		},
		CheckLists: func(ctx context.Context, conn dialect.Conn, described *table.Table, news emit.ListsNews, after time.Time) error {
			return t.guard.check(ctx, conn, described, news, latecomer, after)
		},
	}
}

// showUnread keeps a table in the status until ctx ends.
func (t *task) showUnread(ctx context.Context, u unread, stream outlet.Stream) {
	reason := u.reason(t.catalog.Tables.Selector())
	t.Logger().Warn("cannot read; retrying", "table", u.Name, "error", reason)
	t.start(func() error {
		stream.Report(connector.Progress{Fault: reason.Error(), Missing: u.isMissing()})
		u.refuseResyncs(ctx, stream, reason)
		return nil
	})
}
