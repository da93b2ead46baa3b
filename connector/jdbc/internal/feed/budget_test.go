package feed

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// debtor is a simulated table, which takes a step whenever its budget lets it.
type debtor struct {
	cost time.Duration
	lane lane
	debt debt
	// next is when it asks again. last is the time of its last step, and longest the most between two.
	next, last time.Time
	longest    time.Duration
}

// simulate runs some debtors for a while, and returns the cost of all their steps.
func simulate(b *budget, debtors []*debtor, length time.Duration) (spent time.Duration) {
	start := time.Unix(1e9, 0)
	for _, d := range debtors {
		d.next, d.last = start, start
	}
	for {
		d := slices.MinFunc(debtors, func(a, b *debtor) int { return a.next.Compare(b.next) })
		now := d.next
		if now.Sub(start) > length {
			break
		}
		if b.wait(now, d.debt) == 0 {
			d.debt = b.charge(now, d.lane, d.cost)
			d.last, d.longest = now, max(d.longest, now.Sub(d.last))
			spent += d.cost
		}
		d.next = now.Add(b.wait(now, d.debt))
	}
	for _, d := range debtors {
		d.longest = max(d.longest, start.Add(length).Sub(d.last))
	}
	return spent
}

func TestBudgetKeepsItsShareAndStarvesNoTable(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := &budget{share: 0.05 + 0.45*random.Float64()}
		var debtors []*debtor
		var round time.Duration
		rounds := map[lane]time.Duration{}
		for range 1 + random.IntN(60) {
			cost := time.Duration((1 + random.Float64()) * float64(5*time.Millisecond))
			if random.IntN(8) == 0 {
				cost <<= random.IntN(10)
			}
			d := &debtor{cost: cost, lane: laneOf(cost, cost < quickPoll)}
			debtors, round = append(debtors, d), round+cost
			rounds[d.lane] += cost
		}
		length := time.Duration(float64(20*round) / b.share)
		spent := simulate(b, debtors, length)

		allowed := time.Duration(float64(length) * b.share)
		if spent > allowed+round {
			t.Errorf("seed %d: %s was spent, though only %s and one step of each table are allowed", seed, spent, allowed)
		}
		if spent < allowed*95/100 {
			t.Errorf("seed %d: tables were kept waiting, though only %s of %s was spent", seed, spent, allowed)
		}
		for _, d := range debtors {
			// What the other lanes cost does not come into it.
			bound := time.Duration(float64(rounds[d.lane])*float64(len(rounds))/b.share) + 2*time.Millisecond
			if d.longest > bound {
				t.Errorf("seed %d: a table that costs %s waited %s, want at most %s", seed, d.cost, d.longest, bound)
			}
		}
	}
}

func TestBudgetSavesNothingUpWhileIdle(t *testing.T) {
	b, now := &budget{share: 0.125}, time.Now()
	b.charge(now, quick, time.Millisecond)
	now = now.Add(time.Hour)
	if wait := b.wait(now, b.charge(now, slow, 100*time.Millisecond)); wait != 800*time.Millisecond {
		t.Errorf("100 ms at an eighth must wait 800 ms, not %s", wait)
	}
}

func TestLargeSweepDoesNotWaitForAllSmallOnes(t *testing.T) {
	b, now := &budget{share: 0.125}, time.Now()
	for range 1000 {
		b.charge(now, laneOf(10*time.Millisecond, true), 10*time.Millisecond)
	}
	if wait := b.wait(now, b.charge(now, laneOf(ChoreTurn, false), ChoreTurn)); wait != 16*ChoreTurn {
		t.Errorf("a step of %s waits %s, want half of the share", ChoreTurn, wait)
	}
}

func TestWhatAPollIsChargedTo(t *testing.T) {
	const took = time.Hour
	for name, c := range map[string]struct {
		mode                settings.Mode
		auto                bool
		loading, besideLoad bool
		polls, sweeps       time.Duration
	}{
		"a poll":                     {mode: settings.ByID, auto: true, polls: took},
		"a load":                     {mode: settings.ByID, auto: true, loading: true},
		"a poll beside a load":       {mode: settings.ByID, auto: true, besideLoad: true, polls: idlePoll},
		"sweeps alone":               {mode: settings.Bulk, auto: true, sweeps: took},
		"a load by sweeps alone":     {mode: settings.Bulk, auto: true, loading: true},
		"sweeps alone beside a load": {mode: settings.Bulk, auto: true, besideLoad: true, sweeps: took},
		"a pass outside a mirror":    {mode: settings.Bulk},
	} {
		s := &settings.Connector{Mode: c.mode, Auto: c.auto, Repair: settings.Repair{PollShare: 0.125, SweepShare: 0.125}}
		crew := NewCrew(s)
		p := pacer{reading: &reading{Options: Options{Settings: s}, conn: &query.Conn{}}, crew: crew}
		if c.besideLoad {
			crew.loaded.Store(new(time.Now().Add(time.Minute)))
		}
		p.charge(took, true, c.loading)
		polls := crew.polls.charged[quick] + crew.polls.charged[lanes-1]
		sweeps := crew.sweeps.charged[lanes-1]
		if waits := p.tab.Wait() > 0; polls != c.polls || sweeps != c.sweeps || waits != (c.polls+c.sweeps > 0) {
			t.Errorf("%s: charged %s to polls and %s to sweeps, and waits %t", name, polls, sweeps, waits)
		}
	}
}
