package follow

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// table does with a Member what packages following and sweeping do. It acts in steps between which the reader
// may run, as it may between any two calls.
type table struct {
	world    *world
	relation *relation
	topic    topic
	member   *Member
	// adopts is set if the consumer has the rows from the start, and the ledger has not.
	adopts bool
	// unfit is set while it is not to follow the log, and dropped once its feed has ended for good.
	unfit, dropped bool
	// frozen is set while it does nothing at all.
	frozen bool

	// The rest is lost in a crash.
	ledger [keysPerTable]entry
	// state goes out with the next checkpoint, and sent has gone out with the last.
	state, sent checkpoint
	// known is the last position that the member has found to be stored. It hears nothing of a sweep's checkpoints.
	known dialect.LogPosition
	job
}

// job is what a table loses whenever it is opened again.
type job struct {
	due time.Time
	// then is the next step, unless the table is free to choose. It is not taken before ready, if any, says so.
	then  func()
	ready func() bool

	enrolled bool
	// removed is set if tombstones may have made checksums untrue.
	removed bool
	// announced is the position that the member was last told of.
	announced     dialect.LogPosition
	checkpointDue time.Time
	// sweepWanted asks for a sweep that no debt calls for.
	sweepWanted bool
}

// restart goes on from what has been stored.
func (t *table) restart(hub *Hub) {
	t.ledger, t.sent, t.known = t.topic.ledger, t.topic.stored, t.topic.stored.Position
	hub.Admit(t.relation.name, t.sent.Account)
	t.member = hub.Member(t.relation.name)
	t.reopen()
}

// reopen goes on from the last checkpoint with the same member, as after a change of the table's shape.
func (t *table) reopen() {
	t.state = t.sent
	t.job = job{due: t.world.now.Add(t.world.upTo(time.Second)), then: t.resume, removed: true}
}

func (t *table) resume() {
	if t.adopts && !t.state.begun {
		t.member.Adopt(keysPerTable)
	}
	now, was := t.member.Status().Paying, t.state.Paying
	if !now.Since.Equal(was.Since) || !slices.Equal(now.Causes, was.Causes) {
		t.world.note("a sweep was doubted")
		t.member.DoubtSweep()
	}
	t.state.begun, t.state.Account = true, t.member.Snapshot()
}

func (t *table) step() {
	w := t.world
	t.due = w.now.Add(w.upTo(w.stepTime))
	if t.ready != nil && !t.ready() {
		t.due = w.now.Add(idleTime)
		return
	}
	if then := t.then; then != nil {
		t.then, t.ready = nil, nil
		then()
		return
	}
	s := t.member.Status()
	w.checkDebts(t, s.Account)
	mustFollow := s.Pending > 0 || s.Changed || t.enrolled == t.unfit || !w.now.Before(t.checkpointDue)
	mustSweep := t.state.sweeping || t.sweepWanted || !s.Paying.IsZero() || !s.Owed.IsZero() && s.Awaited.IsZero()
	switch {
	case mustSweep && (!mustFollow || w.oneIn(3)):
		t.sweep()
	case mustFollow:
		t.follow()
	case !s.Awaited.IsZero():
		t.follow()
		t.due = w.now.Add(idleTime)
	default:
		t.due = w.now.Add(w.upTo(2 * idleTime))
	}
}

func (t *table) follow() {
	switch {
	case t.unfit:
		t.enrolled = false
		t.member.Leave()
	case !t.enrolled:
		t.enrolled = true
		t.member.Enroll([]string{"id"})
	}
	w := t.world
	sameServer, work := t.member.Meet(w.server.journal.source), t.member.Next(w.keysAtOnce)
	switch {
	case len(work.Keys) == 0:
		t.then = t.account
	case !sameServer:
		t.due = w.now.Add(idleTime)
	default:
		t.then = func() { t.fetch(work) }
	}
}

func (t *table) fetch(work Work) {
	w := t.world
	if w.callFails() {
		if w.troubled && w.trouble == losses && w.oneIn(2) {
			t.member.Owe("the database refused to look for some keys")
			t.member.Fetched(work)
		}
		return
	}
	for _, named := range work.Keys {
		t.fetchKey(named)
	}
	t.then = func() {
		if ended := t.member.Fetched(work); ended || w.oneIn(3) {
			t.then = t.account
			return
		}
		next := t.member.Next(w.keysAtOnce)
		t.then = func() { t.fetch(next) }
	}
}

func (t *table) fetchKey(named Key) {
	key := int(named.Text[0])
	row, was := t.relation.rows[key], t.ledger[key]
	if named.Deleted {
		t.world.checkGone(t, key)
	}
	switch {
	case row.visible != absent && (row.visible != was.value || was.adopted):
		t.enter(key, entry{value: row.visible}, true)
	case row.visible == absent && named.Deleted:
		t.removed = true
		if was.value != absent || t.member.Status().Adoption.Stage != "" {
			t.enter(key, entry{summed: was.summed}, true)
		}
	}
}

func (t *table) enter(key int, e entry, record bool) {
	if record && e.value == absent {
		t.world.checkGone(t, key)
	}
	if record || e != t.ledger[key] {
		if record || e.adopted && !t.ledger[key].adopted {
			t.world.tracef("%s enters key %d as %+v", t.relation.name.Name, key, e)
		}
		t.ledger[key] = e
		t.topic.send(delivery{key: key, entry: e, record: record})
	}
}

// account looks at open transactions if a debt waits for them, and sends a checkpoint if one is due.
func (t *table) account() {
	w := t.world
	if !t.member.Status().Awaited.IsZero() {
		t.member.Clear(w.server.horizon(w.now))
	}
	s := t.member.Status()
	mustWait := t.announced.IsZero() && !s.Position.IsZero() && s.Adoption.Stage != ""
	if !mustWait && !s.Changed && w.now.Before(t.checkpointDue) {
		return
	}
	t.state.Account, t.checkpointDue = t.member.Snapshot(), w.now.Add(w.checkpointEvery)
	t.checkpoint()
	t.then = func() {
		if at := t.state.Position; at != t.announced {
			t.announced = at
			t.announce(at)
		}
		if mustWait {
			t.ready = t.topic.ticket()
			t.then = func() {}
		}
	}
}

func (t *table) announce(at dialect.LogPosition) {
	isStored := t.topic.ticket()
	t.member.Storing(at, func() bool {
		if isStored() {
			t.known = at
		}
		return isStored()
	})
}

func (t *table) checkpoint() {
	state := t.state
	t.sent = state
	t.topic.send(delivery{checkpoint: &state})
}

// sweep begins a sweep, or compares the next few keys.
func (t *table) sweep() {
	if !t.state.sweeping {
		t.beginSweep()
		return
	}
	const keysPerStep = keysPerTable / 4
	stage := t.member.Status().Adoption.Stage
	for range keysPerStep {
		t.compare(t.state.swept, stage)
		t.state.swept++
	}
	if t.state.swept < keysPerTable {
		t.checkpoint()
		return
	}
	t.then = t.endSweep
}

func (t *table) beginSweep() {
	debt := t.member.BeginSweep()
	t.world.tracef("%s begins a sweep for %q (adoption: %q)", t.relation.name.Name, debt.Causes, t.member.Status().Adoption.Stage)
	t.state.Account, t.state.sweeping, t.state.swept, t.sweepWanted = t.member.Snapshot(), true, 0, false
	if debt.Disowns || debt.Thorough && t.removed {
		t.removed = false
		for key, e := range t.ledger {
			e.summed = absent
			t.enter(key, e, false)
		}
	}
}

func (t *table) compare(key int, stage Stage) {
	value, was := t.relation.rows[key].visible, t.ledger[key]
	switch {
	case value != absent && value == was.summed:
	case value != absent && was.value == absent && stage == Adopting:
		t.enter(key, entry{value: value, summed: value, adopted: true}, false)
	case value != was.value, was.adopted && stage == Cancelled:
		t.enter(key, entry{value: value, summed: value}, true)
	default:
		t.enter(key, entry{value: value, summed: value, adopted: was.adopted}, false)
	}
}

func (t *table) endSweep() {
	t.world.tracef("%s ends its sweep", t.relation.name.Name)
	t.member.EndSweep()
	t.state.Account, t.state.sweeping = t.member.Snapshot(), false
	t.checkpoint()
	t.ready, t.then = t.topic.ticket(), func() {}
}
