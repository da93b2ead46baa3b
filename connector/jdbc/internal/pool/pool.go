// Package pool shares database connections among all of a worker's tasks, under one cap per server.
package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// maxIdle is how long a connection may lie unused and still be trusted to work.
const maxIdle = time.Minute

// Pool is safe for concurrent use.
type Pool struct {
	limit    int
	mu       sync.Mutex
	servers  map[string]*server
	accounts map[string]*Account
}

type server struct {
	slots *semaphore.Weighted
	busy  int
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
	Reused  bool
	account *Account
	since   time.Time
}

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
		p.servers[address] = &server{slots: semaphore.NewWeighted(int64(p.limit)), gone: make(chan struct{})}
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
func (a *Account) Borrow(ctx context.Context) (*Conn, error) {
	p, s := a.pool, a.server
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	s.close(p, func(c *Conn) bool { return time.Since(c.since) > maxIdle })
	p.mu.Lock()
	s.busy++
	var evicted *Conn
	for i, c := range slices.Backward(s.idle) {
		if c.account == a {
			s.idle = slices.Delete(s.idle, i, i+1)
			p.mu.Unlock()
			c.Reused = true
			return c, nil
		}
	}
	if s.busy+len(s.idle) > p.limit {
		evicted, s.idle = s.idle[0], s.idle[1:]
	}
	gone := s.gone
	p.mu.Unlock()
	if evicted != nil {
		_ = evicted.Close()
	}
	<-gone // Closing has a short deadline of its own.
	c := &Conn{account: a}
	var err error
	if c.Conn, err = a.Connect(ctx); err != nil {
		c.release(false)
		return nil, err
	}
	return c, nil
}

// Return gives the connection back. After a fault it is closed, and so are the account's idle ones,
// which a restart of the server would have broken too.
func (c *Conn) Return(fault error) {
	if fault != nil {
		_ = c.Close()
	}
	a := c.account
	c.release(fault == nil)
	a.server.close(a.pool, func(idle *Conn) bool { return idle.account == a && (fault != nil || a.users == 0) })
}

func (c *Conn) release(keep bool) {
	p, s := c.account.pool, c.account.server
	p.mu.Lock()
	if s.busy--; keep {
		c.since, s.idle = time.Now(), append(s.idle, c)
	}
	p.mu.Unlock()
	s.slots.Release(1)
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
