package poll

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata" // The repeated hour must not depend on the machine's zone files.
)

var (
	histories = flag.Int("histories", 2000, "how many histories to simulate")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// scenario is what stays fixed through one history.
type scenario struct {
	config   Config
	topology topology
	// unit is the scale of all delays, in microseconds: the lookback, unless that is 0.
	unit   int64
	autumn bool
	// sharing is how many keys have one identity, and searchable whether rows can be selected by it.
	sharing              int
	searchable, volatile bool
	// step is the distance between ids. With sharedIDs, several rows may have one.
	step        int64
	sharedIDs   bool
	numbering   numbering
	suffixLimit int

	// spacing is the longest usual time between transactions, and burst the most rows in one.
	transactions, burst int
	spacing             int64
	// updates is the percentage of writes that go to an existing row.
	updates          int
	faults, restarts bool
	// helped is set if another job claims now and then to be sending the late rows, and sends none.
	helped bool
	// head is how many of the transactions begin before the worker does, at least.
	head int
	// dozes is set if an idle table is only watched.
	dozes bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomScenario(r *rand.Rand) scenario {
	s := scenario{topology: topology(r.IntN(int(topologies))), autumn: r.IntN(6) == 0, sharing: 1, step: pick[int64](r, 1, 1, 2, 40),
		suffixLimit: pick(r, 2, 7, 1000), transactions: pick(r, 12, 25, 40), burst: pick(r, 4, 24), updates: pick(r, 0, 30, 60),
		faults: r.IntN(3) > 0, restarts: r.IntN(3) > 0}
	if r.IntN(4) == 0 {
		s.topology = primary
	}
	lookback := 10 * time.Second
	if s.autumn {
		lookback = pick(r, lookback, 10*time.Minute)
	}
	s.unit = lookback.Microseconds()
	s.spacing = s.unit / pick[int64](r, 1, 3, 10)
	s.config = Config{Mode: pick(r, ByID, ByTime, ByTime, ByTimeAndID, ByTimeAndID), Paged: r.IntN(3) > 0, Suffixed: r.IntN(5) == 0,
		Unique: r.IntN(2) == 0, BatchRows: pick(r, 1, 3, 100), Lookback: lookback, Stateless: r.IntN(10) == 0, Signature: 7, Limits: DefaultLimits()}
	c := &s.config
	s.searchable, s.sharedIDs = r.IntN(4) > 0, r.IntN(3) == 0
	if c.Keyed = c.Unique && s.searchable && !c.Suffixed; !c.Unique {
		s.sharing, s.volatile = pick(r, 1, 1, 3, 1000), r.IntN(3) == 0
	}
	if c.Mode != ByID {
		c.Tick = pick(r, time.Microsecond, time.Second, lookback/2)
		c.Delay = pick(r, 0, 0, 0, lookback/5, 2*lookback)
		c.Changes = !s.volatile && r.IntN(3) == 0
	}
	if r.IntN(4) > 0 {
		l := &c.Limits
		l.PageBytes, l.PageRows, l.FirstPage = pick(r, 2, 5, 40)*rowBytes, pick(r, 2, 4, 16), pick(r, 2, 8)
		l.Entries, l.Gaps = pick(r, 4, 12, 1000, 1000), pick(r, 2, 6, 1000, 1000)
		l.SmallWindow, l.Terms, l.Turn = pick(r, 0, 5, 1000), pick(r, 1, 3, 200), pick(r, 0, lookback/50, lookback)
	}
	c.SortsTies = r.IntN(3) == 0
	if c.Mode == ByID {
		s.numbering = pick(r, rising, rising, inBlocks, withStrays)
	}
	if s.helped = r.IntN(4) == 0; s.helped {
		c.Limits.LargeWindow = 0
	}
	c.MixesTies = c.Mode == ByTimeAndID && r.IntN(3) == 0
	c.Tracks, s.dozes = pick(r, 0, 1, 2, 4), r.IntN(3) == 0
	if c.Keyed && r.IntN(4) > 0 {
		c.Numbers = keyNumbers()
	}
	c.KeyOrder, c.Spelling = c.Keyed && c.Mode != ByID && r.IntN(2) == 0, 1
	c.KeyInDoubt = c.Keyed && !c.KeyOrder && r.IntN(2) == 0
	return s
}

// history is one run of a worker on a world, and what it came across.
type history struct {
	*worker
	// happened names the rare paths that were taken.
	happened map[string]bool
	// forgotten is set if the poller reported giving up gaps. It need not for the ids through backlog,
	// which it read while catching up.
	forgotten bool
	backlog   int64
}

func newHistory(t *testing.T, s scenario, r *rand.Rand) *history {
	var berlin *time.Location
	if s.autumn {
		var err error
		if berlin, err = time.LoadLocation("Europe/Berlin"); err != nil {
			t.Fatal(err)
		}
	}
	w := newWorld(s, r, berlin)
	w.config.Now, w.config.Earlier = w.clock, w.zone.Earlier
	return &history{worker: &worker{world: w, horizons: map[uint32]Horizon{}}, happened: map[string]bool{}}
}

// turn polls once, and notes what came of it.
func (h *history) turn() (more bool, err error) {
	g, _ := h.poller.window.(*gaps)
	loading := g != nil && g.loaded == 0
	h.poller.Assist(h.claimOfHelp())
	more, err = h.poll()
	s, p := h.poller.Status(), h.poller
	if g != nil {
		h.forgotten = h.forgotten || s.Forgotten > 0
		if loading {
			h.backlog = max(h.backlog, p.top.Major)
		}
	}
	d, _ := p.window.(*dictionary)
	for _, path := range [...]struct {
		name  string
		taken bool
	}{
		{"a late row", s.Late.Rows > 0}, {"a summary", s.Summarized}, {"a repeat", s.Repeated > 0}, {"a gap given up", s.Forgotten > 0},
		{"a tie", p.tie != ""}, {"a half-read group", p.tie == "" && p.top != p.cursor}, {"a held tidemark", s.HeldBy != ""},
		{"a load in key order", s.ByKey}, {"a server behind a load", errors.Is(err, errBehind)}, {"pages read out of order", h.outOfOrder > 0},
		{"a poll spared", h.spared > 0},
		{"a window closed in slices", d != nil && more && !d.goal.isZero()}, {"a server behind the floor", d != nil && d.shower != p.server && d.tidemark() < d.floor},
	} {
		if path.taken {
			h.happened[path.name] = true
		}
	}
	return more, err
}

// claimOfHelp is false, so it names the present only where nothing is left to the other job.
func (h *history) claimOfHelp() time.Time {
	c := h.poller.config
	switch {
	case !h.helped || h.calm || h.oneIn(8):
		return time.Time{}
	case c.Limits.Entries >= 1000 && c.Limits.Terms >= 200 && c.Paged && !c.Changes:
		return c.Now()
	}
	return time.Unix(0, 0)
}

// live polls through all of the writes, with faults, stops and crashes.
func (h *history) live() {
	if h.oneIn(2) {
		h.pass(h.upTo(8 * h.unit)) // The table has a past.
	}
	for h.transactions-h.left < h.head {
		h.pass(h.spacing)
	}
	h.start(true)
	interval := h.unit / pick[int64](h.rand, 1, 3, 8)
	for polls := 0; h.problem == nil && (h.left > 0 || len(h.open) > 0); polls++ {
		h.disturb()
		if h.restarts && h.stopIn <= 0 && h.oneIn(6) {
			h.stopIn = 1 + h.rand.IntN(6)
		}
		more, err := h.turn()
		switch {
		case errors.Is(err, errStopped) || h.restarts && h.oneIn(25):
			if h.oneIn(3) {
				h.crash()
			}
			h.pass(h.upTo(pick(h.rand, 1, h.unit, 6*h.unit)))
			h.start(!h.oneIn(15))
		case !more:
			h.pass(h.upTo(interval * int64(2+polls/20)))
		}
	}
}

// rest polls without faults for several hours.
func (h *history) rest() {
	h.calm, h.stopIn = true, 0
	for _, s := range h.servers {
		s.lag, s.stalled = 0, 0
	}
	hour := time.Hour.Microseconds()
	for _, pause := range []int64{h.unit / 2, h.unit, 3 * h.unit, 6 * h.unit, 2 * hour, 2 * hour, 3 * h.unit} {
		h.pass(pause)
		// A suffix may allow only a few rows at a time.
		for sends := -1; h.problem == nil && sends != len(h.sends); {
			sends = len(h.sends)
			for more := true; more && h.problem == nil; {
				more, _ = h.turn()
			}
		}
	}
}

// finish lets a history come to rest and checks it. It returns how many rows the topic lacks.
func (h *history) finish() (lost int, err error) {
	h.rest()
	behind := h.happened["a server behind the floor"] || h.poller.load.active
	mayDoubt := h.topology.shared() && h.config.Changes // Two servers may have shown one row in different states.
	if h.problem == nil && h.topology != primary && (h.poller.Status().Summarized || behind || mayDoubt) {
		h.heartbeat() // Off a primary, only a newer row can close the window.
		h.rest()
	}
	if h.problem != nil {
		return 0, h.problem
	}
	a := newAudit(h.world)
	if err := a.replay(h.sends); err != nil {
		return 0, err
	}
	all, promised := a.lost()
	for _, v := range promised {
		if !h.crowded || !h.forgotten && h.topology == primary && h.numbering == rising && v.cursor.Major > h.backlog {
			return 0, fmt.Errorf("row %+v was lost", *v)
		}
	}
	return len(all), h.checkIdle()
}

// checkIdle checks that a table at rest costs little, and that a primary's window has closed.
func (h *history) checkIdle() error {
	s := h.poller.Status()
	g, _ := h.poller.window.(*gaps)
	held := g != nil && len(g.open) > 0 && g.open[0].Through > h.reserve().Above
	if h.topology == primary && h.config.Lookback > 0 {
		if held && (s.Complete.IsZero() || s.HeldBy != "the counter") {
			return fmt.Errorf("with gaps held open, the status is %+v", s)
		}
		if !held && s.Tidemark != s.Cursor.Major {
			return fmt.Errorf("the tidemark stays at %d, below the cursor at %d", s.Tidemark, s.Cursor.Major)
		}
		if !held && (s.Complete.IsZero() || s.HeldBy != "" || h.stateSize > 1000) {
			return fmt.Errorf("at rest the status is %+v, and the state takes %d bytes", s, h.stateSize)
		}
	}
	const polls = 8
	h.servers, h.server = h.servers[:1], nil
	_, _ = h.turn()
	if h.numbering == withStrays {
		// A gap's lookback begins only once the primary has shown its counter.
		for range 3 {
			h.pass(2 * h.unit)
			_, _ = h.turn()
		}
	}
	before, sends := h.tally, len(h.sends)
	for range polls {
		h.pass(5 * time.Second.Microseconds())
		_, _ = h.turn()
	}
	// Off a primary the window stays open, and one of the rare checks of it may fall into these polls.
	statements, rows := 3*polls, 0
	if h.topology != primary || held {
		statements, rows = statements+len(h.latest), 4*len(h.latest)
	}
	if held && h.config.Paged {
		statements, rows = statements+polls, rows+polls*len(h.latest) // Any poll may find a new row in a held gap.
	}
	if h.tally.statements-before.statements > statements || h.tally.scanned+h.tally.fetched-before.scanned-before.fetched > rows || len(h.sends) > sends {
		return fmt.Errorf("%d idle polls took the load from %+v to %+v, and sent %d times", polls, before, h.tally, len(h.sends)-sends)
	}
	return h.problem
}

// simulate runs the history of a seed. adjust, which may be nil, changes its scenario.
func simulate(t *testing.T, seed uint64, adjust func(*scenario)) (h *history, lost int) {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	s := randomScenario(r)
	if adjust != nil {
		adjust(&s)
	}
	defer func() {
		if p := recover(); p != nil {
			panic(fmt.Sprintf("seed %d: %v", seed, p))
		}
	}()
	h = newHistory(t, s, r)
	h.live()
	lost, err := h.finish()
	if err != nil {
		t.Errorf("seed %d (repeat with -seed=%[1]d -histories=1): %v\n%+v", seed, err, s)
	}
	return h, lost
}

func TestGuaranteeHoldsInRandomHistories(t *testing.T) {
	t.Parallel()
	happened := map[string]int{}
	for i := 0; i < *histories && !t.Failed(); i++ {
		h, _ := simulate(t, *firstSeed+uint64(i), nil)
		for name := range h.happened {
			happened[name]++
		}
	}
	t.Log(happened)
	if len(happened) < 12 && *histories >= 1000 && !t.Failed() {
		t.Errorf("the histories no longer take every rare path: %v", happened)
	}
}

// longLoad gives a scenario a first load of many pages, during which the writers go on.
func longLoad(s *scenario) {
	s.transactions, s.head = 120, 70
	c := &s.config
	c.Suffixed, c.Paged, c.Keyed = false, c.Paged || !c.KeyOrder, c.Unique && s.searchable
	c.Tracks, c.Limits.PageBytes, c.Limits.PageRows, c.Limits.FirstPage = max(c.Tracks, 1), 5*rowBytes, min(c.Limits.PageRows, 6), 2
}

func TestGuaranteeHoldsThroughLongLoads(t *testing.T) {
	t.Parallel()
	inKeyOrder := func(s *scenario) {
		c := &s.config
		if c.Mode == ByID {
			c.Mode, c.Tick, s.numbering = ByTimeAndID, time.Microsecond, rising
		}
		c.Unique, c.KeyOrder, c.Stateless, s.searchable, s.sharing, s.volatile = true, true, false, true, 1, false
		c.KeyInDoubt = false // No load follows such a key.
		if s.step == 1 {
			c.Numbers = keyNumbers()
		}
		longLoad(s)
	}
	noLookback := func(s *scenario) {
		inKeyOrder(s)
		s.config.Lookback, s.config.Changes, s.config.KeyOrder = 0, false, s.burst > 4
	}
	for name, c := range map[string]struct {
		adjust func(*scenario)
		wanted []string
	}{
		"as drawn":     {longLoad, []string{"pages read out of order"}},
		"in key order": {inKeyOrder, []string{"pages read out of order", "a load in key order", "a server behind a load", "a late row"}},
		"no lookback":  {noLookback, []string{"pages read out of order", "a load in key order"}},
	} {
		t.Run(name, func(t *testing.T) {
			happened, runs := map[string]int{}, max(*histories/4, 200)
			for i := 0; i < runs && !t.Failed(); i++ {
				h, _ := simulate(t, *firstSeed+uint64(i), c.adjust)
				for name := range h.happened {
					happened[name]++
				}
			}
			for _, path := range c.wanted {
				if happened[path] < runs/50 && !t.Failed() {
					t.Errorf("few of %d histories had %s: %v", runs, path, happened)
				}
			}
		})
	}
}

func TestRowsAreLostWithoutLookback(t *testing.T) {
	t.Parallel()
	losing, runs := map[Mode]int{}, map[Mode]int{}
	for i := 0; i < max(*histories/10, 100) && !t.Failed(); i++ {
		h, lost := simulate(t, *firstSeed+uint64(i), func(s *scenario) { s.config.Lookback, s.config.Changes, s.numbering = 0, false, rising })
		runs[h.config.Mode]++
		losing[h.config.Mode] += min(lost, 1)
	}
	for _, mode := range []Mode{ByID, ByTime, ByTimeAndID} {
		if losing[mode] <= runs[mode]/4 {
			t.Errorf("mode %d lost rows in only %d of %d histories, so they prove little", mode, losing[mode], runs[mode])
		}
	}
}

func TestHistoriesAreDeterministic(t *testing.T) {
	t.Parallel()
	for seed := range uint64(40) {
		a, _ := simulate(t, seed, nil)
		b, _ := simulate(t, seed, nil)
		if a.tally != b.tally || a.now != b.now || len(a.sends) != len(b.sends) {
			t.Errorf("seed %d ran in two ways: %+v and %+v", seed, a.tally, b.tally)
		}
	}
}

func TestBusyTableIsFetchedAboutOnce(t *testing.T) {
	t.Parallel()
	for _, mode := range []Mode{ByID, ByTime, ByTimeAndID} {
		for _, topology := range []topology{primary, blind} {
			for _, unique := range []bool{true, false} {
				unit := time.Minute.Microseconds()
				h := newHistory(t, scenario{topology: topology, unit: unit, sharing: 1, searchable: true, step: 1, transactions: 400, burst: 4, spacing: unit / 50,
					config: Config{Mode: mode, Paged: true, Keyed: unique, Unique: unique, BatchRows: 100, Lookback: time.Minute, Tick: time.Second, Limits: DefaultLimits()},
				}, rand.New(rand.NewPCG(1, 0)))
				h.calm = true
				for h.start(true); h.left > 0; h.pass(5 * time.Second.Microseconds()) {
					_, _ = h.turn()
				}
				if _, err := h.finish(); err != nil {
					t.Error(err)
				}
				written := 0
				for _, v := range h.versions {
					written += v.copies
				}
				if h.tally.fetched > written*12/10 || !h.happened["a late row"] {
					t.Errorf("mode %d, topology %d, unique %t: %d rows were fetched for %d written; %v", mode, topology, unique, h.tally.fetched, written, h.happened)
				}
			}
		}
	}
}
