package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/wake"
	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/store"
)

const (
	// lookEvery is how often a worker asks the coordinator who the members are.
	lookEvery = 300 * time.Millisecond
	// settleAfter is how long the set of units must stay the same before any moves to even it out.
	settleAfter = 5 * time.Second
)

// Cluster is this worker's view of the others. It is safe for concurrent use.
type Cluster struct {
	self    Member
	worker  *setup.Worker
	log     *slog.Logger
	changed func()
	wake    wake.Signal

	mu         sync.Mutex
	assignment Assignment
	members    []Member
	leader     Member
	// lease is until when this worker may act on what it knows.
	lease time.Time
	// rebalances counts the changes of members, the last of them at rebalanced.
	rebalances int64
	rebalanced time.Time
}

// New returns the view of a worker that has not yet joined. changed must not block.
func New(worker *setup.Worker, url string, log *slog.Logger, changed func()) *Cluster {
	return &Cluster{self: Member(url + "#" + rand.Text()[:8]), worker: worker, log: log, changed: changed, wake: wake.New()}
}

// View is a snapshot of the cluster.
type View struct {
	Self Member
	// Joined is false while this worker cannot be sure that the others count on it. It then runs nothing.
	Joined  bool
	Members []Member
	// Leader is empty while there is none.
	Leader     Member
	Epoch      int64
	Rebalances int64
	Rebalanced time.Time

	alone  bool
	owners map[store.Unit]Member
}

// View returns a snapshot.
func (c *Cluster) View() View {
	if !c.worker.Distributed() {
		return View{Self: c.self, Joined: true, Members: []Member{c.self}, Leader: c.self, alone: true}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.lease) {
		return View{Self: c.self, Epoch: c.assignment.Epoch, Rebalances: c.rebalances, Rebalanced: c.rebalanced}
	}
	return View{Self: c.self, Joined: true, Members: c.members, Leader: c.leader, Epoch: c.assignment.Epoch,
		Rebalances: c.rebalances, Rebalanced: c.rebalanced, owners: c.assignment.Owners}
}

// Owner returns the live member that is to run a unit, or "".
func (v View) Owner(u store.Unit) Member {
	if v.alone {
		return v.Self
	}
	if owner := v.owners[u]; slices.Contains(v.Members, owner) {
		return owner
	}
	return ""
}

// Has reports whether a worker_id is that of a live member.
func (v View) Has(id string) bool {
	return slices.ContainsFunc(v.Members, func(m Member) bool { return m.ID() == id })
}

// Read takes an assignment from the board.
func (c *Cluster) Read(value []byte) {
	a, err := decodeAssignment(value)
	if err != nil && value != nil {
		// With none, this worker runs nothing until the leader publishes one that it can read.
		c.log.Error("cannot read the cluster's assignment", "error", err)
	}
	c.mu.Lock()
	c.assignment = a
	c.mu.Unlock()
	c.Poke()
	c.changed()
}

// Poke tells a leader that the units may have changed.
func (c *Cluster) Poke() { c.wake.Send() }

// Run is a member of the group until ctx ends or Kafka refuses it. While it leads, it assigns the
// units that units returns, and publishes that on board.
func (c *Cluster) Run(ctx context.Context, board *store.Statuses, units func() []store.Unit) error {
	if !c.worker.Distributed() {
		<-ctx.Done()
		return nil
	}
	observer, err := kafka.NewObserver(c.worker.Client())
	if err != nil {
		return err
	}
	defer observer.Close()
	properties := c.worker.Client().With(map[string]string{"client.id": string(c.self),
		"session.timeout.ms": c.worker.String("session.timeout.ms"), "heartbeat.interval.ms": c.worker.String("heartbeat.interval.ms")})
	membership, err := kafka.JoinGroup(properties, c.worker.String("group.id"), c.worker.Topic("config").Name)
	if err != nil {
		return err
	}
	defer observer.Dismiss(c.worker.String("group.id"), string(c.self))
	defer membership.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = membership.Poll(100 * time.Millisecond)
		}
		return err
	})
	group.Go(func() error {
		c.watch(ctx, link{membership, observer, board})
		return nil
	})
	group.Go(func() error {
		return c.lead(ctx, board, units)
	})
	return group.Wait()
}

// link is this worker's ties to the others.
type link struct {
	membership *kafka.Group
	observer   *kafka.Observer
	board      *store.Statuses
}

// watch renews the lease for as long as the coordinator lists this worker. The lease runs out before
// the coordinator would drop a worker that was cut off, and so before its units are given away.
func (c *Cluster) watch(ctx context.Context, l link) {
	term := c.worker.Millis("session.timeout.ms") - c.worker.Millis("heartbeat.interval.ms")
	for joined, pause := false, time.Duration(0); backoff.Sleep(ctx, pause) == nil; {
		asked := time.Now()
		lapsed, err := c.look(ctx, l, asked.Add(term))
		view := c.View()
		switch {
		case view.Joined && joined && lapsed:
			c.log.Warn("this worker was out of touch with the cluster for a moment, so its tasks may start again")
		case view.Joined && !joined:
			c.log.Info("joined the cluster", "workers", len(view.Members))
		case joined && !view.Joined && ctx.Err() == nil:
			c.log.Warn("out of touch with the cluster, so stopping this worker's tasks until it is back", "error", err)
		}
		if joined, pause = view.Joined, lookEvery; view.Leader == "" {
			pause = lookEvery / 6
		}
	}
}

// look asks the coordinator once, and reports whether the lease had run out before it answered.
func (c *Cluster) look(ctx context.Context, l link, lease time.Time) (lapsed bool, err error) {
	facts, err := l.observer.Group(ctx, c.worker.String("group.id"))
	if err != nil {
		return false, err
	}
	members, leader := make([]Member, len(facts.Members)), Member(facts.Leader)
	for i, id := range facts.Members {
		members[i] = Member(id)
	}
	before := c.View()
	switch {
	case !slices.Contains(members, c.self):
		lease, err = time.Time{}, errors.New("the group's coordinator does not list this worker")
	case !before.Joined:
		// The assignment may have changed while this worker was away.
		syncing, cancel := context.WithDeadline(ctx, lease)
		defer cancel()
		if err := l.board.Sync(syncing); err != nil {
			return false, err
		}
	}
	if leader == c.self && !l.membership.Leading() {
		leader = ""
	}
	c.mu.Lock()
	if !slices.Equal(c.members, members) {
		c.rebalances, c.rebalanced = c.rebalances+1, time.Now()
	}
	c.members, c.leader, c.lease = members, leader, lease
	c.mu.Unlock()
	if after := c.View(); after.Joined != before.Joined || after.Leader != before.Leader || after.Rebalances != before.Rebalances {
		c.Poke()
		c.changed()
	}
	return !before.Joined, err
}

// lead keeps the assignment right while this worker is the leader. It always starts from what is
// published, so it also repairs whatever a deposed leader may write.
func (c *Cluster) lead(ctx context.Context, board *store.Statuses, list func() []store.Unit) error {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	var units []store.Unit
	var since time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.wake:
		case <-ticker.C:
		}
		if c.View().Leader != c.self {
			continue
		}
		if now := list(); !slices.Equal(now, units) {
			units, since = now, time.Now()
		}
		next := func() (Assignment, bool) {
			c.mu.Lock()
			current, members := c.assignment, c.members
			c.mu.Unlock()
			a := current.Next(Situation{Members: members, Units: units, Now: time.Now(),
				Delay: c.worker.Millis("scheduled.rebalance.max.delay.ms"), Settled: time.Since(since) > settleAfter})
			return a, a.Epoch != current.Epoch
		}
		if _, differs := next(); !differs {
			continue
		}
		if err := c.publish(ctx, board, next); kafka.IsForbidden(err) {
			return fmt.Errorf("cannot publish the cluster's assignment: %w", err)
		} else if err != nil && ctx.Err() == nil {
			c.log.Warn("cannot publish the cluster's assignment; retrying", "error", err)
			_ = backoff.Sleep(ctx, time.Second)
		}
	}
}

func (c *Cluster) publish(ctx context.Context, board *store.Statuses, next func() (Assignment, bool)) error {
	ctx, cancel := context.WithTimeout(ctx, c.worker.Millis("session.timeout.ms"))
	defer cancel()
	if err := board.Sync(ctx); err != nil {
		return err
	}
	a, differs := next()
	if !differs || c.View().Leader != c.self {
		return nil
	}
	value, err := a.encode()
	if err != nil {
		return err
	}
	return board.PutAssignment(ctx, value)
}
