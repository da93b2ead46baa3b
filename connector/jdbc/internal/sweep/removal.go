package sweep

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/internal/outlet"
)

// ErrUnsteady is the error for a table that changed as a whole between two looks for its deleted rows.
var ErrUnsteady = connector.Retriable(errors.New("the table was rewritten, or its access rules changed, while its deleted rows were being confirmed"))

// Census is what a sweep has found of deletions.
type Census struct {
	// Rows counts those that the topic has, and Gone those of them that the table seems to lack.
	Rows, Gone int64
	// Unknown counts the gone ones that cannot be looked up, such as those known only from the topic.
	Unknown int64
	// unprovable is set if there are such ones, or ones that a look-up may miss. polled is set if a poll has sent one of
	// either kind, which no range's checksum may then have covered.
	unprovable, polled bool
}

// manyGone is how many deletions may be the tail of a far greater one, which came when most of the table
// had been checked.
const manyGone = 10

// secondPass is a sweep's second way through the table, which it takes before it believes that rows are
// gone which it cannot look up, or that many are.
type secondPass struct {
	// version is the table's as the pass began.
	version string
	// thorough is set if it reads every range, whatever its checksum.
	thorough bool
}

// removal is the end of a sweep. It goes through the ledger twice: to count the leftovers and, if their
// deletion is allowed, to remove them.
type removal struct {
	live map[int64]bool
	// from is how far it has come.
	from   []byte
	census Census
	// allowed is set once the count has been judged, when the table had version.
	allowed bool
	version string
}

// remove takes one step of the removal, and reports whether the sweep has ended.
func (s *Sweeper) remove(ctx context.Context, t Table) (ended bool, err error) {
	r, most := s.removal, countedAtOnce
	if r.allowed {
		most = lookups
	}
	leftovers, err := s.book.Leftovers(r.from, most, func(stamp int64) bool { return r.live[stamp] })
	if err != nil {
		return false, err
	}
	if r.allowed {
		err = s.removeSome(ctx, t, leftovers.Found)
	} else {
		r.census.add(leftovers, s.config.MayMiss)
	}
	if err != nil {
		s.removal = &removal{live: r.live}
		return false, err
	}
	r.from = leftovers.Next
	if r.from != nil {
		return false, nil
	}
	if !r.allowed {
		s.remaining = r.census.Rows - r.census.Gone
	}
	if r.allowed || r.census.Gone == 0 {
		return s.end(), nil
	}
	return s.judge(ctx, t)
}

const countedAtOnce = 10_000

func (c *Census) add(leftovers outlet.Leftovers, mayMiss func(poll.Key) bool) {
	c.Rows += leftovers.Rows
	c.Gone += int64(len(leftovers.Found))
	for _, l := range leftovers.Found {
		if l.Source == "" {
			c.Unknown++
		}
		if l.Source == "" || mayMiss != nil && mayMiss(poll.Key(l.Source)) {
			c.unprovable = true
			c.polled = c.polled || l.Stamp > 0 && l.Stamp%2 == 1
		}
	}
}

// judge decides what follows the count: a second pass, the removal, or the sweep's end.
func (s *Sweeper) judge(ctx context.Context, t Table) (ended bool, err error) {
	census := s.removal.census
	s.removal = &removal{live: s.removal.live} // After a fault, the count is made again.
	version, err := t.Version(ctx)
	if err != nil {
		return false, err
	}
	thorough := s.config.Ranged && census.polled
	noLookups := s.config.Deletes && (!s.config.Ranged || census.unprovable)
	many := s.config.Deletes && census.Gone >= max(manyGone, census.Rows/100)
	switch {
	case thorough && (s.second == nil || !s.second.thorough), s.second == nil && (noLookups || many):
		return false, s.passAgain(version, thorough)
	case noLookups && version != s.second.version:
		return false, cmp.Or(s.passAgain(version, false), ErrUnsteady)
	}
	allowed, err := t.Allow(ctx, census)
	if err != nil {
		return false, err
	}
	if !allowed {
		return s.end(), nil
	}
	s.removal.allowed, s.removal.version = true, version
	return false, nil
}

func (s *Sweeper) passAgain(version string, thorough bool) error {
	s.second, s.removal = &secondPass{version, thorough}, nil
	s.Position.After, s.Counts.Checked = nil, 0
	if thorough {
		return s.book.ForgetRanges()
	}
	return nil
}

// removeSome looks up the keys of some leftovers, and removes those that are still not found.
func (s *Sweeper) removeSome(ctx context.Context, t Table, leftovers []outlet.Leftover) error {
	if len(leftovers) == 0 {
		return nil
	}
	var keys []poll.Key
	for _, l := range leftovers {
		if l.Source != "" && s.config.Ranged {
			keys = append(keys, poll.Key(l.Source))
		}
	}
	if len(keys) > 0 {
		if err := s.lookUp(ctx, t, keys); err != nil {
			return err
		}
	}
	deleted, err := t.Remove(ctx, leftovers)
	s.Counts.Deleted += deleted
	return err
}

func (s *Sweeper) lookUp(ctx context.Context, t Table, keys []poll.Key) error {
	if _, err := s.compare(ctx, t, Selection{Keys: keys}, s.id); err != nil {
		return err
	}
	version, err := t.Version(ctx)
	if err == nil && version != s.removal.version {
		return ErrUnsteady
	}
	return err
}

func (s *Sweeper) end() (ended bool) {
	s.fill = nil
	s.id, s.Position = 0, Position{Ended: time.Now(), Rows: s.remaining}
	return true
}
