package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Remote = (*conn)(nil)

func (c *conn) Session(context.Context) (dialect.Session, error) {
	return dialect.Session{Server: c.server, ID: c.id}, nil
}

// listThreads gives the threads of this connection's user, which need no right to be seen. There is
// always one: that of this statement.
const listThreads = `SELECT %s, p.ID, p.ID = CONNECTION_ID(), p.COMMAND, p.STATE, p.TIME >= %d
FROM information_schema.PROCESSLIST p WHERE p.USER = SUBSTRING_INDEX(USER(), '@', 1)`

func (c *conn) Inquire(ctx context.Context, other dialect.Session, silence time.Duration) (dialect.Inquiry, error) {
	threads, err := c.fetch(ctx, fmt.Sprintf(listThreads, identity, int(silence.Seconds()/2)))
	if isServerError(err, errTableDenied, errDatabaseDenied, errNoSuchTable, errUnknownTable, errSyntax, errNotConvertible) {
		// Not all that speaks the protocol has this table, and MySQL 9 cannot list a statement with a character of four bytes.
		return dialect.Inquiry{}, nil
	}
	if err != nil || len(threads) == 0 || threads[0][0] != other.Server {
		return dialect.Inquiry{}, err
	}
	found := dialect.Inquiry{State: dialect.SessionIdle}
	for _, thread := range threads {
		id, asking, command, state, old := thread[1], thread[2] == "1", thread[3], thread[4], thread[5] == "1"
		wanted := id == strconv.FormatUint(other.ID, 10)
		switch {
		case asking, awaitsClient(command, state):
		case wanted && strings.HasPrefix(state, "Waiting for") && strings.Contains(state, "lock"):
			return dialect.Inquiry{State: dialect.SessionLocked, Lock: "a lock (" + state + ")"}, nil
		case wanted:
			return dialect.Inquiry{State: dialect.SessionWorking}, nil
		case old:
			// A proxy that multiplexes may have given the statement to this thread.
			found.State = dialect.SessionUnknown
		}
	}
	return found, nil
}

// awaitsClient reports whether a thread can do nothing until its client speaks or listens.
func awaitsClient(command, state string) bool {
	return command == "Sleep" || slices.Contains([]string{"Sending to client", "Writing to net"}, state)
}

// Lost goes by running, which any answer of the server clears.
func (c *conn) Lost() bool { return c.running }
