package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/outlet"
)

// mirror starts a feed for each table of a task's share, as they appear. Each feed ends by itself once its
// table is gone. Only a table that had failed before it went starts the task again.
type mirror struct {
	*task
	share   share
	conn    *lease.Lease
	notices notices
	// members holds each table that has had a feed, by its name.
	members map[string]*member
}

// member is a table of a mirror.
type member struct {
	table  dialect.Table
	stream outlet.Stream
	// hadFeed is set once the stream has been used.
	hadFeed bool
	// fate is as of the last look. ended gets the next, from the feed.
	fate  fate
	ended chan fate
	// listed is set if the latest listing has the table, and seen is the last time that one did.
	listed atomic.Bool
	seen   time.Time
}

// fate is what has become of a member.
type fate uint8

const (
	// away means that it has no feed, and is not in the status.
	away fate = iota
	running
	// failed means that it has stopped for good, and the status says why.
	failed
)

// mirror follows the database until ctx ends.
func (t *task) mirror(ctx context.Context, raw map[string]string) error {
	if _, ok := t.Task.(outlet.Task); !ok {
		return errForeignRuntime
	}
	share, err := shareOf(raw)
	if err != nil {
		return err
	}
	m := &mirror{task: t, share: share, notices: notices{task: t, streams: map[string]outlet.Stream{}, shown: map[string]notice{}}, members: map[string]*member{}}
	// The search has a share of the connections to itself, or tables that wait on locks would hold it up.
	m.conn = lease.New(lease.Options{Borrow: t.session.borrow, Borrower: t.session.connector + "\x00plan", Slow: slowListing, Show: func(string, time.Time) {}})
	for err = m.look(ctx, true); err == nil; err = m.look(ctx, false) {
		if backoff.Sleep(ctx, t.catalog.Pace.Listing) != nil {
			break
		}
	}
	return query.MayPass(err)
}

// look lists the tables, and starts the new ones.
func (m *mirror) look(ctx context.Context, first bool) error {
	all, selected, vanished, err := m.list(ctx, first)
	switch {
	case err == nil:
	case first || ctx.Err() != nil:
		return err
	default:
		return m.notices.add(ctx, unread{Name: "new tables", Fault: err.Error()})
	}
	listed := nameSet(selected)
	r := roster{catalog: m.catalog}
	if r.reading, err = m.reap(listed); err != nil {
		return err
	}
	if first {
		r.reading = m.incumbents(selected)
	}
	m.established = m.established || !first
	if m.guard.known.noteNames(listed) && m.share.of > 1 && m.catalog.Lists.Given() && !first {
		m.meetNewTables(ctx)
	}
	// A table that is about to be announced as dropped still has its topic.
	leaving := slices.DeleteFunc(slices.Clone(r.reading), func(t dialect.Table) bool { return listed[t.String()] })
	candidates := slices.DeleteFunc(slices.Concat(selected, leaving), func(t dialect.Table) bool { return !m.owns(t) })
	tables, unreadable := r.resolveClashes(candidates)
	if m.share.number == 1 {
		unreadable = append(unreadable, r.missingEntries(slices.Concat(all, leaving))...)
	}
	if err := m.admit(ctx, slices.Concat(tables, vanished), listed); err != nil {
		return err
	}
	if first {
		m.followLog(ctx)
	}
	return m.notices.show(ctx, unreadable)
}

func (m *mirror) meetNewTables(ctx context.Context) {
	if _, err := m.conn.Begin(ctx); err == nil { // Otherwise the next listing fails, and says why.
		defer m.conn.End()
		m.guard.meet(ctx, m.conn)
	}
}

func (m *mirror) target(t dialect.Table) table.Target { return table.TargetOf(m.catalog.Connector, t) }

func (m *mirror) owns(t dialect.Table) bool { return m.share.has(m.catalog.topicName(t)) }

// incumbents returns the tables that the task has read before. Of two that have had one topic in turn, neither counts.
func (m *mirror) incumbents(selected []dialect.Table) []dialect.Table {
	read := slices.DeleteFunc(slices.Clone(selected), func(t dialect.Table) bool { return !m.owns(t) || !m.hasOffset(m.target(t)) })
	unrivalled, _ := (&roster{catalog: m.catalog}).resolveClashes(read)
	return unrivalled
}

// list is catalog.list. The first time, it also returns the tables that have vanished while no task ran.
func (m *mirror) list(ctx context.Context, first bool) (all, selected, vanished []dialect.Table, err error) {
	if _, err := m.conn.Begin(ctx); err != nil {
		return nil, nil, nil, err
	}
	defer m.conn.End()
	all, selected, err = m.catalog.list(ctx, m.conn)
	if err == nil && first {
		vanished, err = m.vanished(ctx, all)
	}
	return all, selected, vanished, err
}

// vanished returns the tables that have an offset, are still wanted, and are not in a listing. One that has
// only left the connector's scope is not among them.
func (m *mirror) vanished(ctx context.Context, all []dialect.Table) (vanished []dialect.Table, err error) {
	wanted, err := m.catalog.selectTables(unlisted(tableNames(m.stored), all))
	if err != nil {
		return nil, err
	}
	for _, t := range slices.DeleteFunc(wanted, func(t dialect.Table) bool { return !m.owns(t) }) {
		declaration, err := m.catalog.declare(ctx, m.conn, m.target(t))
		// MySQL does not list a table whose grant has been revoked.
		hasNeighbour := slices.ContainsFunc(all, func(other dialect.Table) bool { return other.Namespace == t.Namespace })
		switch denied := errors.Is(err, dialect.ErrDenied); {
		case errors.Is(err, dialect.ErrNoTable), declaration.Partition, denied && hasNeighbour:
			vanished = append(vanished, t)
		case err != nil && !denied:
			return nil, err
		}
	}
	return vanished, nil
}

// tableNames returns the qualified names among those of some offsets' partitions.
func tableNames(partitions []connector.Partition) map[string]bool {
	names := map[string]bool{}
	for _, p := range partitions {
		if p["protocol"] != "" {
			names[p["table"]] = true
		}
	}
	return names
}

// unlisted returns the tables of those of some names that a listing lacks.
func unlisted(names map[string]bool, all []dialect.Table) (tables []dialect.Table) {
	listed := nameSet(all)
	hasSchemas := len(all) == 0 || all[0].Namespace != ""
	hasCatalogs := len(all) > 0 && all[0].Outer != ""
	for whole := range names {
		t := dialect.Table{Name: whole}
		if listed[whole] {
			continue
		}
		if schema, name, qualified := strings.Cut(t.Name, "."); qualified && hasSchemas {
			t = dialect.Table{Namespace: schema, Name: name}
		}
		if schema, name, qualified := strings.Cut(t.Name, "."); qualified && hasCatalogs {
			t = dialect.Table{Outer: t.Namespace, Namespace: schema, Name: name}
		}
		tables = append(tables, t)
	}
	return tables
}

// reap takes in a listing and the feeds that have ended, and returns the tables that are still being read or shown.
func (m *mirror) reap(listed map[string]bool) (reading []dialect.Table, err error) {
	for name, member := range m.members {
		select {
		case member.fate = <-member.ended:
		default:
		}
		member.note(listed[name])
		switch gone := time.Since(member.seen) >= feed.DropGrace; {
		case member.fate != failed || !gone:
		case member.seen.IsZero():
			member.fate = away
			member.stream.Retire()
		default:
			// A stream that has failed can send no marker, and would fail the next table of its name.
			return nil, connector.Retriable(fmt.Errorf("%s had stopped with an error, and is now gone from the database", name))
		}
		if member.fate != away {
			reading = append(reading, member.table)
		}
	}
	return reading, nil
}

func (m *member) note(listed bool) {
	m.listed.Store(listed)
	if listed {
		m.seen = time.Now()
	}
}

// admit starts those of some tables that are not being read. All are opened first, so that the ledger is read once for them.
func (m *mirror) admit(ctx context.Context, tables []dialect.Table, listed map[string]bool) error {
	for _, t := range tables {
		if target := m.target(t); m.members[target.Name] == nil {
			stream, err := m.openTable(target)
			if err != nil {
				return err
			}
			m.members[target.Name] = &member{table: t, stream: stream, ended: make(chan fate, 1)}
			m.members[target.Name].note(listed[target.Name])
		}
	}
	for _, t := range tables {
		if known := m.members[m.target(t).Name]; known.fate == away {
			m.startFeed(ctx, known)
		}
	}
	return nil
}

func (m *mirror) startFeed(ctx context.Context, of *member) {
	options := m.feedOptions(m.target(of.table), of.stream, nil)
	options.Listed = of.listed.Load
	f := feed.New(options)
	run := f.Run
	if of.hadFeed {
		run = f.RunAgain
	}
	of.fate, of.hadFeed = running, true
	m.start(func() error { return of.end(m.runFeed(ctx, of.table, run)) })
}

// end takes the outcome of the member's feed, and returns what of it concerns the task.
func (m *member) end(err error) error {
	if errors.Is(err, feed.ErrDropped) {
		m.ended <- away
		return nil
	}
	m.ended <- failed
	return err
}
