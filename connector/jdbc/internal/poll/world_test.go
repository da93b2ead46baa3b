package poll

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/zone"
)

// topology is what lies behind the database's address.
type topology int

const (
	primary topology = iota // Its open transactions can be seen.
	blind                   // A primary that shows neither its role nor its transactions.
	replica
	twoReplicas
	primaryAndReplica
	topologies
)

func (t topology) lags() bool   { return t >= replica }
func (t topology) shared() bool { return t >= twoReplicas }

// version is one committed state of a row.
type version struct {
	// serial rises with each version of a key, and stands for its content.
	serial, key int
	cursor      Cursor
	identity    uint64
	// copies is how many identical rows it stands for; 0 makes it a delete.
	copies int
	// covered is set if the guarantee applies to it.
	covered bool
	// committed is when it did, or its stamp if that is later.
	committed int64
	// next is the version that replaced it.
	next *version
}

type transaction struct {
	began, stamped, ends int64
	rollsBack            bool
	writes               []*version
}

// server has applied a prefix of the commits.
type server struct {
	id      uint32
	primary bool
	applied int
	// rows is in cursor order, and is replaced rather than changed, so a statement can hold on to it.
	rows []*version
	// lag is how far behind it replays, and it replays nothing before stalled.
	lag, stalled int64
}

// world is a table, its writers and its servers, on a virtual clock. Times are in microseconds.
type world struct {
	scenario
	rand *rand.Rand
	now  int64
	zone *zone.Zone

	// left counts the transactions still to begin, the first of them at nextWrite.
	left      int
	nextWrite int64
	open      []*transaction
	commits   []*transaction
	servers   []*server
	// latest and locked are by key. versions holds all that have committed.
	latest   []*version
	locked   []bool
	versions []*version
	serial   int
	// lastID is the id of the last row inserted, and counter the highest that has been handed out.
	// blocks holds the ids that each writer has in hand, and strays those that were used out of turn.
	lastID, counter int64
	blocks          [3]Span
	strays          []int64
}

// numbering is how a table gets its ids.
type numbering int

const (
	rising numbering = iota
	inBlocks
	withStrays // A writer may supply an id far above the counter.
)

func (w *world) nextID() int64 {
	if w.numbering == inBlocks {
		block := &w.blocks[w.rand.IntN(len(w.blocks))]
		if block.Above == block.Through {
			*block = Span{w.counter, w.counter + 6}
			w.counter = block.Through
		}
		block.Above++
		return block.Above
	}
	if stray := w.counter + 25*w.step; w.numbering == withStrays && w.oneIn(15) && !slices.Contains(w.strays, stray) {
		w.strays = append(w.strays, stray)
		return stray
	}
	for w.counter += w.step; slices.Contains(w.strays, w.counter); {
		w.counter += w.step
	}
	return w.counter
}

func (w *world) reserve() Reserve {
	return Reserve{Above: [...]int64{rising: Highest, inBlocks: Lowest, withStrays: w.counter}[w.numbering], Reason: "the counter"}
}

func newWorld(s scenario, r *rand.Rand, berlin *time.Location) *world {
	w := &world{scenario: s, rand: r, zone: zone.New(time.UTC), left: s.transactions}
	w.now = time.Date(2025, time.October, 26, 1, 0, 0, 0, time.UTC).UnixMicro() // The clocks go back.
	if s.autumn {
		w.zone = zone.New(berlin)
	}
	w.now -= w.upTo(12 * s.unit)
	w.nextWrite = w.now
	w.servers = []*server{{id: 1, primary: s.topology == primary || s.topology == primaryAndReplica}}
	if s.topology.shared() {
		w.servers = append(w.servers, &server{id: 3})
	}
	return w
}

func (w *world) oneIn(n int) bool     { return w.rand.IntN(n) == 0 }
func (w *world) upTo(n int64) int64   { return w.rand.Int64N(n + 1) }
func (w *world) clock() time.Time     { return time.UnixMicro(w.now) }
func (w *world) stamp(at int64) int64 { return floor(w.zone.Wall(at), w.config.Tick.Microseconds()) }

// pass lets time go by, and with it the writes and commits that fall due.
func (w *world) pass(d int64) {
	for end := w.now + d; ; {
		at, ending := end+1, -1
		if w.left > 0 {
			at = w.nextWrite
		}
		for i, t := range w.open {
			if t.ends <= at {
				at, ending = t.ends, i
			}
		}
		if at > end {
			w.now = end
			return
		}
		if w.now = at; ending < 0 {
			w.begin()
			continue
		}
		t := w.open[ending]
		w.open = slices.Delete(w.open, ending, ending+1)
		w.end(t)
	}
}

// begin starts a transaction, which stamps its rows at once.
func (w *world) begin() {
	w.left--
	if w.nextWrite += w.upTo(w.spacing); w.oneIn(w.transactions/2 + 1) {
		w.nextWrite += w.upTo(4 * w.unit)
	}
	t := &transaction{began: w.now, ends: w.now, rollsBack: w.oneIn(10)}
	stamped := w.now
	switch n := w.rand.IntN(20); {
	case n < 7:
	case n < 13:
		t.ends += w.upTo(w.unit / 20)
	case n < 15:
		t.ends += w.upTo(w.unit - 1)
	case n < 17:
		stamped -= w.upTo(w.unit - 1)
	case n < 18:
		stamped -= w.upTo(w.unit - 1)
		t.ends += w.upTo(w.unit / 2)
	case n < 19:
		t.ends += w.upTo(8 * w.unit)
	case w.oneIn(2):
		stamped -= w.upTo(3 * w.unit)
	case !w.topology.lags():
		stamped += w.upTo(5 * w.unit)
	}
	if w.config.Mode == ByID {
		stamped = w.now
	}
	t.stamped = stamped
	lookback := w.config.Lookback.Microseconds()
	covered := t.ends-stamped < lookback || w.topology == primary && t.began-stamped < lookback
	if lookback == 0 {
		covered = t.ends == stamped && !w.topology.lags() && !w.autumn
	}
	rows := 1 + w.rand.IntN(2)
	if w.oneIn(12) {
		rows += w.rand.IntN(w.burst)
	}
	for range rows {
		w.write(t, w.stamp(stamped), covered)
	}
	w.open = append(w.open, t)
}

// write adds an insert, an update or a delete to a transaction.
func (w *world) write(t *transaction, stamp int64, covered bool) {
	w.serial++
	v := &version{serial: w.serial, key: len(w.latest), copies: 1, covered: covered}
	var old *version
	if n := len(w.latest); n > 0 && w.rand.IntN(100) < w.updates {
		if key := n - 1 - w.rand.IntN(min(n, 1+w.rand.IntN(30))); !w.locked[key] {
			old = w.latest[key]
		}
	}
	// Only its stamps can tell which of two servers has the later state of a row.
	if old != nil && old.copies > 0 && (!w.topology.shared() || w.config.Mode == ByID || stamp >= old.cursor.Major && !w.autumn) {
		v.key, v.cursor, v.identity, v.copies = old.key, old.cursor, old.identity, old.copies
		if w.config.Mode == ByID {
			v.covered = old.covered
		} else {
			v.cursor.Major = stamp
		}
		if w.oneIn(6) {
			v.copies = 0
		}
	} else {
		w.insert(t, v, stamp)
	}
	w.locked[v.key], t.writes = true, append(t.writes, v)
}

func (w *world) insert(t *transaction, v *version, stamp int64) {
	w.latest, w.locked = append(w.latest, nil), append(w.locked, false)
	// A join can give one id several rows, which then commit together.
	if n := len(t.writes); !w.sharedIDs || n == 0 || t.writes[n-1].key != v.key-1 || w.latest[v.key-1] != nil || w.oneIn(5) {
		w.lastID = w.nextID()
	}
	v.cursor = [...]Cursor{ByID: {w.lastID, 0}, ByTime: {stamp, 0}, ByTimeAndID: {stamp, w.lastID}}[w.config.Mode]
	v.identity = mix(uint64(v.key/w.sharing), 1)
	if !w.config.Unique && w.oneIn(10) {
		v.copies = 2
	}
}

func (w *world) end(t *transaction) {
	for _, v := range t.writes {
		if w.locked[v.key] = false; t.rollsBack {
			continue
		}
		if old := w.latest[v.key]; old != nil {
			old.next = v
		}
		v.committed = max(t.ends, t.stamped)
		w.latest[v.key], w.versions = v, append(w.versions, v)
	}
	if !t.rollsBack {
		w.commits = append(w.commits, t)
	}
}

// heartbeat commits one new row, on time.
func (w *world) heartbeat() {
	w.updates = 0
	t := &transaction{began: w.now, ends: w.now}
	w.write(t, w.stamp(w.now), true)
	w.end(t)
}

// disturb may stall a replica, or change its lag.
func (w *world) disturb() {
	s := w.servers[w.rand.IntN(len(w.servers))]
	switch {
	case !w.topology.lags() || s.primary:
	case w.oneIn(12):
		s.stalled = w.now + w.upTo(6*w.unit)
	case w.oneIn(8):
		s.lag = w.upTo(4 * w.unit)
	case w.oneIn(4):
		s.lag /= 2
	}
}

// snapshot returns the rows that a server shows now.
func (w *world) snapshot(s *server) []*version {
	for fresh := false; s.applied < len(w.commits) && s.stalled <= w.now && w.commits[s.applied].ends+s.lag <= w.now; s.applied++ {
		if !fresh {
			s.rows, fresh = slices.Clone(s.rows), true
		}
		for _, v := range w.commits[s.applied].writes {
			s.rows = slices.DeleteFunc(s.rows, func(old *version) bool { return old.key == v.key })
			// Rows of one cursor value come in no particular order.
			at := above(s.rows, v.cursor)
			for at > 0 && s.rows[at-1].cursor == v.cursor && w.oneIn(2) {
				at--
			}
			for range v.copies {
				s.rows = slices.Insert(s.rows, at, v)
			}
		}
	}
	return s.rows
}

// above returns the index of the first row beyond a cursor value.
func above(rows []*version, c Cursor) int {
	i, _ := slices.BinarySearchFunc(rows, c, func(v *version, c Cursor) int {
		if c.before(v.cursor) {
			return 1
		}
		return -1
	})
	return i
}

// horizon is what a server shows of open transactions. Only a primary has any.
func (w *world) horizon(s *server) Horizon {
	h := Horizon{Primary: s.primary, Clear: w.clock()}
	for _, t := range w.open {
		if began := time.UnixMicro(t.began); s.primary && began.Before(h.Clear) {
			h.Clear, h.Holder = began, "a transaction"
		}
	}
	return h
}
