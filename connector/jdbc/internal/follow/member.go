package follow

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/wake"
)

// Member is a table's place in a Hub. It outlives a change of the table's shape. Its exported methods are for the
// table's own goroutine.
type Member struct {
	hub   *Hub
	table dialect.Table
	wake  wake.Signal

	enrolled bool
	// wanted is the key that its records go by, if that is known yet.
	wanted    []string
	described dialect.LogTable
	// lost says why the log does not go on from through.
	lost string
	// met is when its connection last led to the server whose log it follows.
	met time.Time

	account Account
	// asOf goes with the account's position.
	asOf time.Time
	// awaited, unless it is zero, is a time whose open transactions must end before the next sweep counts.
	awaited time.Time
	// through is how far it has been handed the log.
	through mark
	keys    pending
	// served is when it last fetched a key, or had none. busy is when it last said so.
	// shedding is set from a stall until it asks for keys again.
	served, busy time.Time
	shedding     bool
	// changed is set if there is something new to show or to store.
	changed bool

	storage storage
}

func (m *Member) lock() (unlock func()) {
	m.hub.mu.Lock()
	return m.hub.mu.Unlock
}

// Wake is sent when there may be something to do.
func (m *Member) Wake() wake.Signal { return m.wake }

func (m *Member) notify() {
	m.changed = true
	m.wake.Send()
}

// Enroll asks for the log, with rows named by some columns.
func (m *Member) Enroll(key []string) {
	defer m.lock()()
	m.wanted = key
	if !m.enrolled {
		m.enrolled = true
		m.hub.roster++
	}
}

// Leave gives the log up.
func (m *Member) Leave() {
	defer m.lock()()
	m.stop()
	if m.enrolled {
		m.enrolled, m.described = false, dialect.LogTable{}
		m.hub.roster++
	}
}

func (m *Member) isFollowing() bool { return !m.through.position.IsZero() }

func (m *Member) stop() {
	if m.isFollowing() {
		m.owe("it stopped following the log", true)
		m.clearKeys()
		m.through, m.account.Position, m.asOf, m.lost = mark{}, dialect.LogPosition{}, time.Time{}, ""
	}
}

func (m *Member) unfit() string {
	d := m.described
	if d.Unfit == "" && d.Key != nil && m.wanted != nil && !dialect.SameColumns(d.Key, m.wanted) {
		return fmt.Sprintf("the log identifies its rows by (%s), but its records are identified by (%s)", strings.Join(d.Key, ", "), strings.Join(m.wanted, ", "))
	}
	return d.Unfit
}

// take is handed what the log says of the table, up to a mark.
func (m *Member) take(news *news, to mark) {
	if news.described.Unfit != m.described.Unfit {
		m.notify()
	}
	m.described = news.described
	if m.unfit() != "" {
		m.stop()
		return
	}
	switch {
	case !m.isFollowing():
		m.startOver("it has begun to follow the log", to)
	case m.lost != "":
		m.startOver(m.lost, to)
	case m.account.Signature != news.described.Signature:
		m.oweGap("the table was altered, rewritten or replaced")
	}
	m.account.Signature = news.described.Signature
	for _, miss := range news.misses {
		m.owe(miss.Cause, !miss.AddsNoRow)
	}
	m.addKeys(news.keys)
	// After a start, the log is read from the position of whichever table is furthest behind.
	if to.position.Compare(m.through.position) >= 0 {
		m.through = to
	}
	m.storage.notice(m.through.position, m.hub.now())
	m.settle()
}

// startOver goes on from a mark, with a debt for all before it.
func (m *Member) startOver(cause string, at mark) {
	m.oweGap(cause)
	m.through, m.lost, m.keys.end = at, "", at
	m.account.Position, m.asOf = at.position, at.asOf
	m.storage = storage{stored: at.position}
}

func (m *Member) addKeys(keys []Key) {
	switch {
	case len(keys) == 0:
	case m.shedding:
		m.owe(stalled, true)
	default:
		if m.keys.count == 0 {
			m.served = m.hub.now()
		}
		m.reweigh(func() { m.keys.add(keys) })
		m.wake.Send()
	}
}

const stalled = "the table had stalled, so the keys that the log named were dropped"

func (m *Member) hasStalled() bool {
	now, limits := m.hub.now(), m.hub.limits
	patience := limits.Stall
	if now.Sub(m.busy) <= limits.Stall {
		patience = limits.Lapse
	}
	return m.keys.weight > 0 && now.Sub(m.served) > patience
}

func (m *Member) shed() {
	m.owe(stalled, true)
	m.clearKeys()
	m.shedding = true
	m.settle()
}

func (m *Member) clearKeys() { m.reweigh(func() { m.keys = pending{} }) }

// reweigh keeps the hub's weight true over a change of the keys.
func (m *Member) reweigh(change func()) {
	before := m.keys.weight
	change()
	m.hub.weight += m.keys.weight - before
}

// settle moves the account as far as no key is pending.
func (m *Member) settle() {
	if m.keys.count == 0 {
		m.reach(m.through)
	}
}

func (m *Member) reach(to mark) {
	before := m.account.Adoption
	// The log proves nothing of a swap that the catalog has yet to show, or of rows that came from another server.
	proven := slices.MinFunc([]time.Time{to.asOf, to.watched, m.met}, time.Time.Compare)
	m.account.reach(to.position, proven)
	m.asOf = to.asOf
	if m.account.Adoption != before {
		m.notify()
	}
}

// Work is some keys to fetch.
type Work struct {
	Keys []Key
	// Columns names those of their values.
	Columns []string
}

// Next returns the first pending keys. They stay pending until Fetched.
func (m *Member) Next(most int) Work {
	defer m.lock()()
	m.shedding = false
	if !m.keys.inRound() {
		m.keys.beginRound(m.through)
	}
	work := Work{Columns: m.described.Key}
	m.reweigh(func() { work.Keys = m.keys.first(most) })
	return work
}

// Fetched follows the delivery of all that the last Work called for. It reports whether that ends a round.
func (m *Member) Fetched(w Work) (ended bool) {
	defer m.lock()()
	if !m.keys.inRound() {
		return true // They have been dropped meanwhile.
	}
	m.served = m.hub.now()
	m.reweigh(func() { m.keys.remove(len(w.Keys)) })
	if m.keys.inRound() {
		return false
	}
	m.reach(m.keys.end)
	m.settle()
	return true
}

// Busy says that the table is sending rows by other means, and so has not stalled.
func (m *Member) Busy() {
	defer m.lock()()
	m.busy = m.hub.now()
}

// Meet takes the server that the table's connection leads to, and reports whether it is the one whose log is read.
// Only there are the keys known to be visible.
func (m *Member) Meet(server string) (same bool) {
	defer m.lock()()
	h := m.hub
	switch same = server == h.server; {
	case same:
		h.astray = time.Time{}
		if m.lost == "" {
			m.met = h.now()
		}
	case h.astray.IsZero():
		h.astray = h.now()
	}
	return same
}

// Storing says that a position has gone out with a checkpoint. isStored is called from the reader's goroutine.
func (m *Member) Storing(p dialect.LogPosition, isStored func() bool) {
	defer m.lock()()
	m.storage.update()
	m.storage.storing = append(m.storage.storing, storing{p, isStored})
}

// holds returns the position that the server is to keep the log from, for this table. Passing it would be safe,
// but would cost a sweep after a crash.
func (m *Member) holds() (_ dialect.LogPosition, holds bool) {
	m.storage.update()
	lapsed := m.storage.lag(m.hub.now()) > m.hub.limits.Lapse
	return m.storage.stored, m.isFollowing() && m.lost == "" && !lapsed
}

// Status is how a member fares.
type Status struct {
	Account
	// Unfit says why the log does not name its changes, if it does not.
	Unfit string
	// AsOf is a time before which every logged change has been fetched, or is covered by a debt.
	AsOf    time.Time
	Pending int
	// Awaited is zero if a sweep that began now would pay what is owed.
	Awaited time.Time
	// Changed is set if more than the position has, since the last Snapshot.
	Changed bool
	Reader  ReaderState
}

// Status returns it.
func (m *Member) Status() Status {
	defer m.lock()()
	return Status{Account: m.account, Unfit: m.unfit(), AsOf: m.asOf, Pending: m.keys.count, Awaited: m.awaited, Changed: m.changed || m.shedding, Reader: m.hub.state}
}

// Snapshot returns the account, for a checkpoint that follows all that has been fetched.
func (m *Member) Snapshot() Account {
	defer m.lock()()
	m.changed = false
	return m.account
}
