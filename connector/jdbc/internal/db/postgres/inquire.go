package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Remote = (*conn)(nil)

func (c *conn) Session(ctx context.Context) (dialect.Session, error) {
	r, err := c.fetchRow(ctx, "SELECT pg_catalog.pg_backend_pid(), "+serverIdentity)
	if err != nil {
		return dialect.Session{}, err
	}
	// A pooler makes up the process id that it gives at login.
	if number(r[0]) != int64(c.pg.PID()) {
		return dialect.Session{}, nil
	}
	return dialect.Session{Server: r[1], ID: uint64(c.pg.PID())}, nil
}

// Inquire reads pg_stat_activity, in which an account sees all of its own sessions.
func (c *conn) Inquire(ctx context.Context, other dialect.Session, _ time.Duration) (dialect.Inquiry, error) {
	if !c.abilities.activity {
		return dialect.Inquiry{}, nil
	}
	r, err := c.fetchRow(ctx, fmt.Sprintf(`SELECT %s, a.pid, a.state, a.wait_event_type, a.wait_event,
	CASE WHEN a.wait_event_type = 'Lock' THEN array_to_string(pg_catalog.pg_blocking_pids(a.pid), ', ') END
FROM (SELECT) one LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = %d`, serverIdentity, other.ID))
	if err != nil {
		return dialect.Inquiry{}, err
	}
	server, exists, state, waitType, wait, blockers := r[0], r[1] != "", r[2], r[3], r[4], r[5]
	switch {
	case server != other.Server:
		return dialect.Inquiry{}, nil
	case !exists, strings.HasPrefix(state, "idle"), wait == "ClientRead", wait == "ClientWrite":
		return dialect.Inquiry{State: dialect.SessionIdle}, nil
	case blockers != "":
		return dialect.Inquiry{State: dialect.SessionLocked, Lock: "a lock, behind process " + blockers}, nil
	case waitType == "Lock":
		return dialect.Inquiry{State: dialect.SessionLocked, Lock: "a lock"}, nil
	case state == "active":
		return dialect.Inquiry{State: dialect.SessionWorking}, nil
	}
	return dialect.Inquiry{}, nil
}

// Lost relies on the driver, which closes a connection after a fault of the network or a fatal error.
func (c *conn) Lost() bool { return c.pg.IsClosed() }
