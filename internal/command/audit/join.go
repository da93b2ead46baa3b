package audit

import (
	"context"
	"errors"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/internal/outlet/scan"
)

// A record's origin is the number of its partition, among those of all the table's topics, and two flags.
const (
	// afterStart marks a record that was written after the audit began.
	afterStart = 1 << iota
	// keyless marks one whose key's other records may be in any partition.
	keyless
	originShift = iota
)

// state is all that is known of one key.
type state struct {
	identity []byte
	// rows counts those that the scan found. The fields after it are of the last one.
	rows        int
	fingerprint uint64
	position    scan.Position
	// foundAgain is set if a second reading found the row, and unchanged if it was just the same.
	foundAgain, unchanged bool

	// heads is where in join.heads its list starts, or 0 if it had no record when the audit began.
	heads int
	// sentSince is set if it got a record after that, and caughtUp if one of those equals the row.
	sentSince, caughtUp bool
}

// head is a key's last record in one partition.
type head struct {
	fingerprint  uint64
	time, origin int64
	next         int
}

// join brings together the rows and the records of a table, one bucket at a time.
type join struct {
	rows, records, again spill

	index      map[xxh3.Uint128]int
	states     []state
	heads      []head
	identities []byte
	// seen holds the contents of the keys that have several records.
	seen map[content]struct{}
}

type content struct {
	state       int
	fingerprint uint64
}

func (j *join) close() {
	j.rows.close()
	j.records.close()
	j.again.close()
}

// load fills states from a bucket, and returns how many of its records are duplicates.
func (j *join) load(ctx context.Context, bucket int) (duplicates int64, err error) {
	if j.index == nil {
		j.index, j.seen = map[xxh3.Uint128]int{}, map[content]struct{}{}
	}
	clear(j.index)
	clear(j.seen)
	j.states, j.heads, j.identities = j.states[:0], append(j.heads[:0], head{}), j.identities[:0]
	err = errors.Join(ctx.Err(),
		j.rows.each(bucket, func(e *entry) {
			s := &j.states[j.find(e.identity)]
			s.rows, s.fingerprint, s.position = s.rows+1, e.fingerprint, scan.Position{Time: e.time, ID: e.other}
		}),
		j.records.each(bucket, func(e *entry) {
			if j.addRecord(e) {
				duplicates++
			}
		}),
		j.again.each(bucket, func(e *entry) {
			s := &j.states[j.find(e.identity)]
			s.foundAgain, s.unchanged = true, e.fingerprint == s.fingerprint && s.position == scan.Position{Time: e.time, ID: e.other}
		}))
	return duplicates, err
}

func (j *join) find(identity []byte) int {
	hash := xxh3.Hash128(identity)
	at, known := j.index[hash]
	if !known {
		start := len(j.identities)
		j.identities, at = append(j.identities, identity...), len(j.states)
		j.index[hash] = at
		j.states = append(j.states, state{identity: j.identities[start:], position: scan.Position{Time: scan.None, ID: scan.None}})
	}
	return at
}

func (j *join) addRecord(e *entry) (duplicate bool) {
	at := j.find(e.identity)
	s := &j.states[at]
	if e.other&afterStart != 0 {
		s.sentSince, s.caughtUp = true, s.caughtUp || e.fingerprint == s.fingerprint
		return false
	}
	if s.heads != 0 {
		j.seen[content{at, j.heads[s.heads].fingerprint}] = struct{}{} // The first was not noted, to spare keys that have one.
		_, duplicate = j.seen[content{at, e.fingerprint}]
		j.seen[content{at, e.fingerprint}] = struct{}{}
	}
	for i := s.heads; i != 0; i = j.heads[i].next {
		if h := &j.heads[i]; h.origin>>originShift == e.other>>originShift {
			h.fingerprint, h.time, h.origin = e.fingerprint, e.time, e.other
			return duplicate
		}
	}
	j.heads = append(j.heads, head{e.fingerprint, e.time, e.other, s.heads})
	s.heads = len(j.heads) - 1
	return duplicate
}

// latest returns the record that stood for a key when the audit began. Partitions have no order but
// that of time, so of two records with the same time, the one that agrees with the table counts.
// A key without records has a fingerprint of 0, as a deleted one has.
func (j *join) latest(s *state) head {
	latest := head{time: math.MinInt64}
	for i := s.heads; i != 0; i = j.heads[i].next {
		if h := j.heads[i]; h.time > latest.time || h.time == latest.time && h.fingerprint == s.fingerprint {
			latest = h
		}
	}
	return latest
}

// right reports whether the topic agrees, or has since agreed, with what the scan found.
func (j *join) right(s *state) bool {
	return s.rows <= 1 && (s.caughtUp || j.latest(s).fingerprint == s.fingerprint)
}
