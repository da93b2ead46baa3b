package pool

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// host counts the connections to one address. Closing takes time, as it does on a network.
type host struct {
	dialect.Database
	address string

	mu         sync.Mutex
	open, most int
	refusal    error
}

func (h *host) Address() string { return h.address }

func (h *host) Connect(context.Context) (dialect.Conn, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusal != nil {
		return nil, h.refusal
	}
	h.open, h.most = h.open+1, max(h.most, h.open+1)
	return &link{host: h}, nil
}

type link struct {
	dialect.Conn
	host *host
}

func (l *link) Close() error {
	time.Sleep(5 * time.Millisecond)
	l.host.mu.Lock()
	defer l.host.mu.Unlock()
	l.host.open--
	return nil
}

func borrow(t *testing.T, a *Account) *Conn {
	t.Helper()
	c, err := a.Borrow(t.Context(), Request{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAConnectionIsReusedUntilItHasLainTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{}
		a := New(2).Join("a", h)
		for _, step := range []struct {
			rest   time.Duration
			reused bool
		}{{0, false}, {maxIdle / 2, true}, {maxIdle / 2, true}, {2 * maxIdle, false}} {
			time.Sleep(step.rest)
			c := borrow(t, a)
			equal(t, "reused after "+step.rest.String(), c.Reused, step.reused)
			c.Return(Sound)
		}
		equal(t, "open", h.open, 1)
	})
}

func TestABorrowerWaitsAtTheCapOfItsOwnServerOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, h := New(1), &host{address: "one"}
		held := borrow(t, p.Join("a", h))
		borrow(t, p.Join("elsewhere", &host{address: "two"}))
		b := p.Join("b", h)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := b.Borrow(ctx, Request{})
		equal(t, "the wait ran out", errors.Is(err, context.DeadlineExceeded), true)

		held.Return(Sound)
		equal(t, "another account's connection is reused", borrow(t, b).Reused, false)
		equal(t, "most at once", h.most, 1)
	})
}

func TestALostConnectionClosesTheIdleConnectionsOfItsAccountAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, h := New(3), &host{}
		a, b := p.Join("a", h), p.Join("b", h)
		broken, idle, other := borrow(t, a), borrow(t, a), borrow(t, b)
		idle.Return(Sound)
		other.Return(Sound)
		broken.Return(Lost)
		equal(t, "open", h.open, 1)
		equal(t, "the other account's is reused", borrow(t, b).Reused, true)
	})
}

func TestARefusedConnectionGivesItsPlaceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{refusal: dialect.ErrLogin}
		a := New(1).Join("a", h)
		_, err := a.Borrow(t.Context(), Request{})
		equal(t, "the refusal is passed on", errors.Is(err, dialect.ErrLogin), true)
		h.refusal = nil
		borrow(t, a)
	})
}

func TestTheLastUserToLeaveClosesAnAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, h := New(2), &host{}
		a := p.Join("a", h)
		equal(t, "the account is shared", p.Join("a", h), a)
		idle, busy := borrow(t, a), borrow(t, a)
		equal(t, "a server's watcher is shared", idle.Watcher("x"), busy.Watcher("x"))
		equal(t, "two servers share one", idle.Watcher("x") == idle.Watcher("y"), false)
		idle.Return(Sound)
		a.Leave()
		equal(t, "open with one user left", h.open, 2)
		a.Leave()
		equal(t, "open with none", h.open, 1)
		busy.Return(Sound)
		equal(t, "open once all are back", h.open, 0)
	})
}

func TestTheCapHoldsWhileUsersComeFailAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, h := New(4), &host{}
		var users sync.WaitGroup
		for seed := range uint64(8) {
			users.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				pause := func(most int) { time.Sleep(time.Duration(random.IntN(most)) * time.Millisecond) }
				for range 200 {
					a := p.Join(string(rune('a'+random.IntN(3))), h)
					c, err := a.Borrow(t.Context(), Request{Borrower: string(rune('a' + seed))})
					if err != nil {
						t.Error(err)
						return
					}
					pause(10)
					c.Return([]Condition{Sound, Sound, Sound, Spoiled, Lost}[random.IntN(5)])
					pause(20)
					a.Leave()
				}
			})
		}
		users.Wait()
		equal(t, "most at once", h.most, 4)
		equal(t, "left open", h.open, 0)
	})
}

func TestASpoiledConnectionIsClosedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{}
		a := New(3).Join("a", h)
		spoiled, idle := borrow(t, a), borrow(t, a)
		idle.Return(Sound)
		spoiled.Return(Spoiled)
		equal(t, "open", h.open, 1)
		equal(t, "the idle one is reused", borrow(t, a), idle)
	})
}

// crowd has a borrower ask for many connections at once, and delivers those that it gets.
func crowd(t *testing.T, a *Account, borrower string) <-chan *Conn {
	got := make(chan *Conn, 40)
	for range cap(got) {
		go func() {
			if c, err := a.Borrow(t.Context(), Request{Borrower: borrower}); err == nil {
				got <- c
			}
		}()
	}
	synctest.Wait()
	return got
}

func TestBorrowersWhoReturnNothingLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := New(16).Join("a", &host{})
		equal(t, "the first has", len(crowd(t, a, "first")), 12)
		equal(t, "the second has", len(crowd(t, a, "second")), 2)
		equal(t, "the third has", len(crowd(t, a, "third")), 1)
		equal(t, "the fourth has", len(crowd(t, a, "fourth")), 1)
	})
}

func TestAReturnedPlaceGoesToWhoeverHoldsLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := New(16).Join("a", &host{})
		early, late := crowd(t, a, "early"), crowd(t, a, "late")
		for range 10 {
			(<-early).Return(Sound)
			synctest.Wait()
		}
		equal(t, "the early borrower has", len(early), 6)
		equal(t, "the late one has", len(late), 6)
	})
}

func TestASpareConnectionLeavesAQuarterOfThePlaces(t *testing.T) {
	for limit, want := range map[int]int{1: 0, 2: 1, 8: 5, 16: 11} {
		a := New(limit).Join("a", &host{})
		borrow(t, a)
		spares := 0
		for ; spares <= limit; spares++ {
			if _, err := a.Borrow(t.Context(), Request{Spare: true}); errors.Is(err, ErrBusy) {
				break
			}
		}
		equal(t, "spares beside one connection", spares, want)
	}
}

func TestAnAffinityKeepsItsConnectionWithinHalfOfTheCap(t *testing.T) {
	h := &host{}
	a := New(6).Join("a", h)
	use := func(affinity uint64) *Conn {
		c, err := a.Borrow(t.Context(), Request{Affinity: affinity})
		if err != nil {
			t.Fatal(err)
		}
		c.Return(Sound)
		return c
	}
	plain := use(0)
	own := []*Conn{use(1), use(2), use(3)}
	equal(t, "the first affinity takes the idle connection", own[0], plain)
	use(4)
	equal(t, "connections", h.open, 3)
	for i, c := range own {
		equal(t, "an affinity's connection", use(uint64(i+1)), c)
	}
}
