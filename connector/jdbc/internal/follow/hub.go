package follow

import (
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/wake"
)

// Limits bounds the memory and the patience of following.
type Limits struct {
	// Pending is the bytes of keys at which the reader waits for the tables, and Batch those at which it hands
	// them over without lingering.
	Pending, Batch int
	// Linger is how long changes are gathered, so that one statement fetches many.
	Linger time.Duration
	// Stall is how long a table may keep the reader waiting, before its keys are dropped for a debt.
	// One that is busy has until Lapse.
	Stall time.Duration
	// Lapse is how long a table that stores no position keeps the server from discarding its log.
	Lapse time.Duration
	// Astray is how long the tables' connections may lead to another server before the reader connects anew.
	Astray time.Duration
}

// DefaultLimits returns those for real tables. Some 900,000 keys of numbers may be pending.
func DefaultLimits() Limits {
	return Limits{Pending: 8 << 20, Batch: 256 << 10, Linger: 40 * time.Millisecond, Stall: 30 * time.Second, Lapse: 10 * time.Minute, Astray: 5 * time.Second}
}

// Hub stands between the reader of a log and the tables. It is safe for concurrent use.
type Hub struct {
	limits Limits
	now    func() time.Time

	// mu guards the rest, and the members.
	mu      sync.Mutex
	members map[dialect.Table]*Member
	// roster counts the changes of who is enrolled. started is set once the reader has asked, and found any.
	roster  int
	started bool
	// weight is that of all pending keys.
	weight int
	// server is the one whose log is read. astray is since when the tables have met only others.
	server string
	astray time.Time
	state  ReaderState
}

// ReaderState is how the reading of the log fares.
type ReaderState struct {
	// Fault is being retried. Waiting follows the words "waiting for". Since is when either began.
	Fault, Waiting string
	Since          time.Time
	// Retained is as in dialect.LogHead.
	Retained int64
}

// IsHeldUp reports whether the reader has a fault, or waits for anything but the tables themselves.
func (s ReaderState) IsHeldUp() bool {
	return s.Fault != "" || s.Waiting != "" && s.Waiting != forTables
}

// NewHub returns one without members.
func NewHub(limits Limits, now func() time.Time) *Hub {
	return &Hub{limits: limits, now: now, members: map[dialect.Table]*Member{}}
}

// Admit gives a table its member, with the account that was stored. One that comes after the reader has
// started owes a sweep, since the log is not read again for it.
func (h *Hub) Admit(table dialect.Table, stored Account) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &Member{hub: h, table: table, wake: wake.New(), account: stored, enrolled: !stored.Position.IsZero()}
	m.through.position, m.storage.stored = stored.Position, stored.Position
	if !stored.Owed.IsZero() {
		m.awaited = h.now()
	}
	if h.started && m.enrolled {
		m.lost = "the table was not being read while the log went on"
	}
	h.members[table] = m
	h.roster++
}

// Member returns that of a table, or nil.
func (h *Hub) Member(table dialect.Table) *Member {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.members[table]
}

// enrolled returns the tables that want the log, each with the position up to which it has been handed the log.
// It returns nil if that has not changed since the roster was known.
func (h *Hub) enrolled(known int) (tables map[dialect.Table]dialect.LogPosition, roster int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known == h.roster {
		return nil, known
	}
	tables = map[dialect.Table]dialect.LogPosition{}
	for table, m := range h.members {
		if m.enrolled {
			tables[table] = m.through.position
		}
	}
	h.started = h.started || len(tables) > 0
	return tables, h.roster
}

// begin notes that a server's log is being read, and why it lacks the positions of some tables.
func (h *Hub) begin(server string, lost map[dialect.Table]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.server, h.astray = server, time.Time{}
	for table, m := range h.members {
		if lost[table] != "" && m.enrolled {
			m.lost = lost[table]
		}
		m.wake.Send()
	}
}

// release hands the tables a batch that a SELECT can see.
func (h *Hub) release(b *batch, asOf time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for table, news := range b.tables {
		if m := h.members[table]; m.enrolled {
			m.take(news, mark{b.position, asOf, b.watched})
		}
	}
}

// hasRoom reports whether more keys may be read. If not, it drops those of the tables that have stalled.
func (h *Hub) hasRoom() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.weight < h.limits.Pending {
		return true
	}
	for _, m := range h.members {
		if m.hasStalled() {
			m.shed()
		}
	}
	return h.weight < h.limits.Pending
}

// confirmable returns the lowest position that a table may still need after a crash, up to the reader's own.
func (h *Hub) confirmable(read dialect.LogPosition) dialect.LogPosition {
	h.mu.Lock()
	defer h.mu.Unlock()
	lowest := read
	for _, m := range h.members {
		if stored, holds := m.holds(); holds && stored.Compare(lowest) < 0 {
			lowest = stored
		}
	}
	return lowest
}

func (h *Hub) isAstray() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.astray.IsZero() && h.now().Sub(h.astray) > h.limits.Astray
}

// show replaces the reader's fault and its wait, and reports whether it had a fault.
func (h *Hub) show(fault, waiting string) (hadFault bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	was := h.state
	if was.Fault == fault && was.Waiting == waiting {
		return was.Fault != ""
	}
	h.state.Fault, h.state.Waiting = fault, waiting
	if was.Fault == "" || fault == "" {
		h.state.Since = h.now()
	}
	for _, m := range h.members {
		m.notify()
	}
	return was.Fault != ""
}

func (h *Hub) showRetained(bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state.Retained = bytes
}
