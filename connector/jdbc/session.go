package jdbc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// session is a running connector's or task's access to its database.
type session struct {
	source *source
	env    connector.Environment
	// connector is the name under which connections are borrowed.
	connector string

	mu       sync.Mutex
	account  *pool.Account
	identity string
	reloaded time.Time
}

func (s *source) open(env connector.Environment) (*settings.Connector, *session, error) {
	raw, err := env.Settings()
	if err != nil {
		return nil, nil, err
	}
	n := &session{source: s, env: env, connector: raw["name"]}
	c, err := n.reload()
	return c, n, err
}

func (s *source) parse(env connector.Environment) (*settings.Connector, error) {
	raw, err := env.Settings()
	if err != nil {
		return nil, err
	}
	c, problems := s.worker.Parse(raw)
	return c, problems.Err()
}

// reload reads the settings afresh, and switches to them if they connect differently.
func (n *session) reload() (*settings.Connector, error) {
	c, err := n.source.parse(n.env)
	if err != nil {
		return nil, err
	}
	if c.Account != n.identity {
		n.close()
		n.account, n.identity = n.source.pool.Join(c.Account, c.Database), c.Account
	}
	return c, nil
}

// borrow returns a connection. A refused login may mean that a secret has been rotated, so the
// providers are asked again for the next try.
func (n *session) borrow(ctx context.Context, request pool.Request) (*pool.Conn, error) {
	n.mu.Lock()
	account := n.account
	n.mu.Unlock()
	conn, err := account.Borrow(ctx, request)
	if errors.Is(err, dialect.ErrLogin) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if time.Since(n.reloaded) > 100*time.Millisecond {
			n.reloaded = time.Now()
			_, reloadErr := n.reload()
			err = errors.Join(err, reloadErr)
		}
	}
	return conn, err
}

func (n *session) close() {
	if n.account != nil {
		n.account.Leave()
	}
}
