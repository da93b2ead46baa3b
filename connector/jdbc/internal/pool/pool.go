// Package pool shares database connections among all of a worker's tasks, under one cap per server.
package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const (
	// maxIdle is how long a connection may lie unused and still be trusted to work.
	maxIdle = time.Minute
	// maxConnect bounds connecting where the URL does not.
	maxConnect = 5 * time.Minute
)

// Pool is safe for concurrent use.
type Pool struct {
	limit    int
	mu       sync.Mutex
	servers  map[string]*server
	accounts map[string]*Account
}

type server struct {
	shares *shares
	busy   int
	// idle is in order of last use, oldest first.
	idle []*Conn
	// gone is closed once the connections taken out of idle have been, until when they count too.
	gone chan struct{}
}

// Account is one way of connecting to a database. Those who connect in the same way share it.
type Account struct {
	dialect.Database
	pool   *Pool
	server *server
	key    string
	users  int
	// watchers holds what has been seen of each server behind the address.
	watchers map[string]*Watcher
}

// Conn is a borrowed connection.
type Conn struct {
	dialect.Conn
	// Reused is set if the connection had been idle, so that it may have died meanwhile.
	Reused bool
	// Session is zero unless the server can be asked about the connection.
	Session  dialect.Session
	account  *Account
	borrower string
	affinity uint64
	since    time.Time
}

// Request is a request for a connection.
type Request struct {
	// Borrower names those who have one share of the cap between them, such as a connector's tables.
	Borrower string
	// Connecting, if set, is called when the wait for a place is over and a connection has to be made.
	Connecting func()
	// Spare asks for one that the borrower can do without. It is refused with ErrBusy rather than take another's place.
	Spare bool
	// Affinity, unless it is 0, asks for the connection that was last given for that number.
	Affinity uint64
}

// ErrBusy is the error for a spare connection that cannot be had now.
var ErrBusy = errors.New("no connection is to spare")

// Condition is the state in which a connection is returned.
type Condition int

const (
	// Sound connections are kept.
	Sound Condition = iota
	// Spoiled is for one whose statement failed, or was not read to its end. It is closed.
	Spoiled
	// Lost is for one that failed itself. The account's idle ones are closed too, since a restart of the
	// server or a fault of the network would have broken them as well.
	Lost
)

// New returns a pool that opens at most limit connections to each server.
func New(limit int) *Pool {
	return &Pool{limit: limit, servers: map[string]*server{}, accounts: map[string]*Account{}}
}

// Join returns the account for key, which must differ between databases that connect differently.
// Call Leave when done with it.
func (p *Pool) Join(key string, database dialect.Database) *Account {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := database.Address()
	if p.servers[address] == nil {
		p.servers[address] = &server{shares: newShares(p.limit), gone: make(chan struct{})}
		close(p.servers[address].gone)
	}
	if p.accounts[key] == nil {
		p.accounts[key] = &Account{Database: database, pool: p, server: p.servers[address], key: key, watchers: map[string]*Watcher{}}
	}
	p.accounts[key].users++
	return p.accounts[key]
}

// Leave closes the account's connections once its last user has left.
func (a *Account) Leave() {
	a.pool.mu.Lock()
	if a.users--; a.users == 0 {
		delete(a.pool.accounts, a.key)
	}
	a.pool.mu.Unlock()
	a.server.close(a.pool, func(c *Conn) bool { return c.account.users == 0 })
}

// close closes the idle connections that unwanted selects.
func (s *server) close(p *Pool, unwanted func(*Conn) bool) {
	var closing []*Conn
	p.mu.Lock()
	s.idle = slices.DeleteFunc(s.idle, func(c *Conn) bool {
		drop := unwanted(c)
		if drop {
			closing = append(closing, c)
		}
		return drop
	})
	if len(closing) == 0 {
		p.mu.Unlock()
		return
	}
	earlier, gone := s.gone, make(chan struct{})
	s.gone = gone
	p.mu.Unlock()
	for _, c := range closing {
		_ = c.Close()
	}
	<-earlier
	close(gone)
}

// Borrow waits its turn for a connection. Call Return on it.
func (a *Account) Borrow(ctx context.Context, request Request) (*Conn, error) {
	p, s := a.pool, a.server
	if request.Spare {
		if !s.shares.spare(request.Borrower) {
			return nil, ErrBusy
		}
	} else if err := s.shares.acquire(ctx, request.Borrower); err != nil {
		return nil, err
	}
	s.close(p, func(c *Conn) bool { return time.Since(c.since) > maxIdle })
	p.mu.Lock()
	s.busy++
	var evicted *Conn
	if i := a.choose(request.Affinity); i >= 0 {
		c := s.idle[i]
		s.idle = slices.Delete(s.idle, i, i+1)
		p.mu.Unlock()
		c.Reused, c.borrower = true, request.Borrower
		if c.affinity == 0 {
			c.affinity = request.Affinity
		}
		if routed, ok := c.Conn.(dialect.Routed); ok {
			routed.Unpin()
		}
		return c, nil
	}
	if s.busy+len(s.idle) > p.limit {
		evicted, s.idle = s.idle[0], s.idle[1:]
	}
	gone := s.gone
	p.mu.Unlock()
	if request.Connecting != nil {
		request.Connecting()
	}
	if evicted != nil {
		_ = evicted.Close()
	}
	<-gone // Closing has a short deadline of its own.
	c := &Conn{account: a, borrower: request.Borrower, affinity: request.Affinity}
	if err := c.connect(ctx); err != nil {
		c.release(false)
		return nil, err
	}
	return c, nil
}

// choose returns the position of the idle connection to use, or -1 to make one. The caller holds the mutex.
func (a *Account) choose(affinity uint64) int {
	s := a.server
	latest := func(fits func(*Conn) bool) int {
		for i, c := range slices.Backward(s.idle) {
			if c.account == a && fits(c) {
				return i
			}
		}
		return -1
	}
	anyOne := latest(func(*Conn) bool { return true })
	if affinity == 0 {
		return anyOne
	}
	if own := latest(func(c *Conn) bool { return c.affinity == affinity }); own >= 0 {
		return own
	}
	if unclaimed := latest(func(c *Conn) bool { return c.affinity == 0 }); unclaimed >= 0 {
		return unclaimed
	}
	// A connection is made for the sake of an affinity only within half of the cap.
	if s.busy+len(s.idle) <= a.pool.limit/2 {
		return -1
	}
	return anyOne
}

func (c *Conn) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, maxConnect)
	defer cancel()
	if c.Conn, err = c.account.Connect(ctx); err != nil {
		return err
	}
	remote, ok := c.Conn.(dialect.Remote)
	if !ok {
		return nil
	}
	if c.Session, err = remote.Session(ctx); err != nil {
		_ = c.Close()
	}
	return err
}

// Return gives the connection back.
func (c *Conn) Return(condition Condition) {
	if condition != Sound {
		_ = c.Close()
	}
	a := c.account
	c.release(condition == Sound)
	a.server.close(a.pool, func(idle *Conn) bool { return idle.account == a && (condition == Lost || a.users == 0) })
}

func (c *Conn) release(keep bool) {
	p, s, borrower := c.account.pool, c.account.server, c.borrower
	p.mu.Lock()
	if s.busy--; keep {
		c.since, s.idle = time.Now(), append(s.idle, c)
	}
	p.mu.Unlock()
	s.shares.release(borrower)
}

// Watcher returns the watcher of the server that the connection leads to.
func (c *Conn) Watcher(server string) *Watcher {
	a := c.account
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if a.watchers[server] == nil {
		if len(a.watchers) > 64 {
			clear(a.watchers) // Servers get new identities as they are replaced.
		}
		a.watchers[server] = NewWatcher()
	}
	return a.watchers[server]
}
