package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const (
	// tendEvery is how often the log's end is looked at, and its position confirmed.
	tendEvery = time.Second
	// The catalog is looked at every watchEvery, but for no more than a part of the time.
	watchEvery          = 2 * time.Second
	watchRest, joinRest = 50, 5
	mostHeads           = 600

	forTables = "tables to fetch the rows that it has named"
)

var (
	errRewound = errors.New("the log's end has moved back")
	// errUnwanted ends a session that is going through old files for a table which has left.
	errUnwanted = errors.New("no table wants this part of the log")
)

// session is one reading of one server's log.
type session struct {
	hub   *Hub
	log   dialect.Log
	began time.Time
	batch batch
	// gathered is set while the batch waits to be seen, and released once any has been handed over.
	gathered, released bool

	// roster is the hub's as of the last look at the catalog, which ended at watched and took watchTook.
	roster    int
	tables    []dialect.Table
	watched   time.Time
	watchTook time.Duration

	tended time.Time
	// heads holds the log's ends that have not been reached, oldest first. asOf is the time of the last that has.
	heads []mark
	asOf  time.Time
	// handed is the position of the last release.
	handed dialect.LogPosition

	// waiting is what the session has been waiting for since waitBegan.
	waiting   string
	waitBegan time.Time
}

func (s *session) step(ctx context.Context) (pause time.Duration, err error) {
	if s.hub.now().Sub(s.tended) >= tendEvery {
		if err := s.tend(ctx); err != nil {
			return 0, err
		}
	}
	if s.gathered {
		return s.release(ctx)
	}
	if !s.hub.hasRoom() {
		s.wait(forTables)
		return roomGlance, nil
	}
	s.wait("")
	if err := s.watch(ctx); err != nil {
		return 0, err
	}
	s.gathered = true
	return 0, s.gather(ctx)
}

func (s *session) wait(what string) {
	if what != s.waiting {
		s.waiting, s.waitBegan = what, s.hub.now()
	}
}

// slowWait returns the present wait, if it has lasted.
func (s *session) slowWait() string {
	if s.hub.now().Sub(s.waitBegan) < slowWait {
		return ""
	}
	return s.waiting
}

func (s *session) tend(ctx context.Context) error {
	if s.hub.isAstray() {
		return errAstray
	}
	s.tended = s.hub.now()
	head, err := s.log.Head(ctx)
	if err != nil {
		return err
	}
	if head.Position.Compare(s.batch.position) < 0 {
		return errRewound
	}
	s.hub.showRetained(head.Retained)
	s.heads = append(s.heads[:min(len(s.heads), mostHeads)], mark{position: head.Position, asOf: s.tended})
	if !s.released {
		return s.log.Confirm(dialect.LogPosition{})
	}
	return s.log.Confirm(s.hub.confirmable(s.handed))
}

// watch tells the log which tables are enrolled.
func (s *session) watch(ctx context.Context) error {
	began := s.hub.now()
	rested := began.Sub(s.watched)
	if rested < joinRest*s.watchTook {
		return nil
	}
	enrolled, roster := s.hub.enrolled(s.roster)
	if enrolled == nil && rested < max(watchEvery, watchRest*s.watchTook) {
		return nil
	}
	if enrolled != nil {
		if s.isUnwanted(enrolled) {
			return errUnwanted
		}
		s.roster, s.tables = roster, slices.Collect(maps.Keys(enrolled))
		maps.DeleteFunc(s.batch.tables, func(t dialect.Table, _ *news) bool {
			_, stays := enrolled[t]
			return !stays
		})
	}
	err := s.log.Watch(ctx, s.tables, &s.batch)
	s.batch.watched, s.watched = began, s.hub.now()
	s.watchTook = min(s.watched.Sub(began), watchEvery)
	return err
}

func (s *session) isUnwanted(enrolled map[dialect.Table]dialect.LogPosition) bool {
	for _, through := range enrolled {
		if through.File == s.batch.position.File || through.Compare(s.batch.position) < 0 {
			return false
		}
	}
	return s.released && len(enrolled) > 0
}

// gather reads until the first change has lingered, the batch is full, or it is time to look around.
func (s *session) gather(ctx context.Context) error {
	limits, lingering := s.hub.limits, false
	for until := s.hub.now().Add(glance); s.batch.weight < limits.Batch; {
		now := s.hub.now()
		if s.batch.told && !lingering {
			until, lingering = now.Add(limits.Linger), true
		}
		if !now.Before(until) {
			break
		}
		if read, err := s.log.Next(ctx, until, &s.batch); !read || err != nil {
			return err
		}
	}
	return nil
}

// release hands the batch over once a SELECT can see it.
func (s *session) release(ctx context.Context) (pause time.Duration, err error) {
	unseen, err := s.log.Unseen(ctx)
	if err != nil {
		return 0, err
	}
	if s.wait(unseen); unseen != "" {
		const least, most = 500 * time.Microsecond, 100 * time.Millisecond
		return min(max(s.hub.now().Sub(s.waitBegan)/4, least), most), nil
	}
	for len(s.heads) > 0 && s.heads[0].position.Compare(s.batch.position) <= 0 {
		s.asOf, s.heads = s.heads[0].asOf, s.heads[1:]
	}
	s.hub.release(&s.batch, s.asOf)
	s.batch.clear()
	s.handed, s.gathered, s.released = s.batch.position, false, true
	return 0, nil
}
