// Package cluster decides which worker runs what. Kafka's group protocol says who the workers are and
// which of them leads; the leader publishes an assignment; each worker runs its part of it for as
// long as the group's coordinator goes on listing it.
package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/store"
)

// Member is one life of a worker: its URL, "#", and a tag that differs at each start.
type Member string

// URL returns where the member's REST API is.
func (m Member) URL() string {
	url, _, _ := strings.Cut(string(m), "#")
	return url
}

// ID returns the member's "host:port", which statuses call its worker_id.
func (m Member) ID() string {
	_, id, _ := strings.Cut(m.URL(), "://")
	return id
}

// Assignment gives each unit to a member.
type Assignment struct {
	// Epoch rises with every change.
	Epoch   int64
	Members []Member
	Owners  map[store.Unit]Member
	// Departed holds the members that have gone, and until when their units wait for them.
	Departed map[Member]time.Time
}

// Situation is what the leader knows.
type Situation struct {
	Members []Member
	Units   []store.Unit
	Now     time.Time
	// Delay is how long the units of a departed member wait.
	Delay time.Duration
	// Settled is set once Units has not changed for a while. A connector's tasks vanish for a moment
	// when it is reconfigured, and others must not move to fill their place.
	Settled bool
}

// Next returns the assignment that follows a. A running unit moves only to even out the members.
func (a Assignment) Next(s Situation) Assignment {
	next := Assignment{Epoch: a.Epoch, Members: s.Members, Owners: map[store.Unit]Member{}, Departed: map[Member]time.Time{}}
	live := func(m Member) bool { return slices.Contains(s.Members, m) }
	heirs := a.heirs(s.Members)
	// If the whole cluster has been down, there is nobody to wait for.
	patient := s.Delay > 0 && slices.ContainsFunc(a.Members, live)
	var homeless []store.Unit
	for _, u := range s.Units {
		owner := cmp.Or(heirs[a.Owners[u]], a.Owners[u])
		until := a.Departed[owner]
		if until.IsZero() {
			until = s.Now.Add(s.Delay).Truncate(time.Millisecond)
		}
		switch {
		case live(owner):
			next.Owners[u] = owner
		case owner != "" && patient && s.Now.Before(until):
			next.Owners[u], next.Departed[owner] = owner, until
		default:
			homeless = append(homeless, u)
		}
	}
	level := s.Settled || !slices.Equal(a.Members, s.Members)
	for _, tasks := range []bool{false, true} {
		next.share(a, homeless, level, func(u store.Unit) bool { return (u.Task != store.Itself) == tasks })
	}
	if !slices.Equal(a.Members, next.Members) || !maps.Equal(a.Owners, next.Owners) || !maps.EqualFunc(a.Departed, next.Departed, time.Time.Equal) {
		next.Epoch++
	}
	return next
}

// heirs pairs members that have gone with ones that are new: a worker with its own earlier life
// first, since a rolling restart should then move nothing.
func (a Assignment) heirs(members []Member) map[Member]Member {
	owning := slices.Compact(slices.Sorted(maps.Values(a.Owners)))
	gone := slices.DeleteFunc(slices.Clone(owning), func(m Member) bool { return slices.Contains(members, m) })
	idle := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return slices.Contains(a.Members, m) || slices.Contains(owning, m) })
	heirs := map[Member]Member{}
	for _, m := range gone {
		// After a kill, the next life may have joined before the group noticed the end of this one.
		if i := slices.IndexFunc(members, func(heir Member) bool { return heir.URL() == m.URL() }); i >= 0 {
			heirs[m] = members[i]
			idle = slices.DeleteFunc(idle, func(heir Member) bool { return heir == members[i] })
		}
	}
	for _, m := range gone {
		if heirs[m] == "" && len(idle) > 0 {
			heirs[m], idle = idle[0], idle[1:]
		}
	}
	return heirs
}

// share places the homeless units of one kind and, with level set, moves others until no member has
// two more than another.
func (a Assignment) share(before Assignment, homeless []store.Unit, level bool, ofKind func(store.Unit) bool) {
	if len(a.Members) == 0 {
		return
	}
	held := map[Member][]store.Unit{}
	for _, u := range slices.SortedFunc(maps.Keys(a.Owners), store.Unit.Compare) {
		if ofKind(u) {
			held[a.Owners[u]] = append(held[a.Owners[u]], u)
		}
	}
	siblings := func(m Member, u store.Unit) (count int) {
		for _, other := range held[m] {
			if other.Connector == u.Connector {
				count++
			}
		}
		return count
	}
	byLoad := func(m, n Member) int { return cmp.Compare(len(held[m]), len(held[n])) }
	for _, u := range homeless {
		if ofKind(u) {
			m := slices.MinFunc(a.Members, func(m, n Member) int { return cmp.Or(byLoad(m, n), cmp.Compare(siblings(m, u), siblings(n, u))) })
			a.Owners[u], held[m] = m, append(held[m], u)
		}
	}
	for level {
		// Among equals, take from a member with a unit that it has not started yet, since that costs nothing.
		unstarted := func(m Member) int {
			return slices.IndexFunc(held[m], func(u store.Unit) bool { return before.Owners[u] != m })
		}
		from := slices.MaxFunc(a.Members, func(m, n Member) int { return cmp.Or(byLoad(m, n), cmp.Compare(unstarted(m), unstarted(n))) })
		to := slices.MinFunc(a.Members, byLoad)
		if len(held[from])-len(held[to]) < 2 {
			return
		}
		// Of a connector's tasks, take one from where they are thickest.
		u := slices.MaxFunc(held[from], func(u, v store.Unit) int {
			return cmp.Compare(siblings(from, u)-siblings(to, u), siblings(from, v)-siblings(to, v))
		})
		if i := unstarted(from); i >= 0 {
			u = held[from][i]
		}
		held[from] = slices.DeleteFunc(held[from], func(v store.Unit) bool { return v == u })
		a.Owners[u], held[to] = to, append(held[to], u)
	}
}

const assignmentVersion = 1

// storedAssignment is an assignment as JSON. A connector itself is task -1.
type storedAssignment struct {
	Version  int                         `json:"version"`
	Epoch    int64                       `json:"epoch"`
	Members  []Member                    `json:"members"`
	Units    map[Member]map[string][]int `json:"units"`
	Departed map[Member]time.Time        `json:"departed"`
}

func (a Assignment) encode() ([]byte, error) {
	stored := storedAssignment{assignmentVersion, a.Epoch, a.Members, map[Member]map[string][]int{}, a.Departed}
	for _, u := range slices.SortedFunc(maps.Keys(a.Owners), store.Unit.Compare) {
		m := a.Owners[u]
		if stored.Units[m] == nil {
			stored.Units[m] = map[string][]int{}
		}
		stored.Units[m][u.Connector] = append(stored.Units[m][u.Connector], u.Task)
	}
	return json.Marshal(stored)
}

func decodeAssignment(data []byte) (Assignment, error) {
	var stored storedAssignment
	if err := json.Unmarshal(data, &stored); err != nil {
		return Assignment{}, err
	}
	if stored.Version != assignmentVersion {
		return Assignment{}, fmt.Errorf("it has format version %d, which needs a later release", stored.Version)
	}
	a := Assignment{Epoch: stored.Epoch, Members: stored.Members, Owners: map[store.Unit]Member{}, Departed: stored.Departed}
	for m, connectors := range stored.Units {
		for name, tasks := range connectors {
			for _, task := range tasks {
				a.Owners[store.Unit{Connector: name, Task: task}] = m
			}
		}
	}
	return a, nil
}
