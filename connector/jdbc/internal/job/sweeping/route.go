package sweeping

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector"
)

// calmAfter is how long an address must have led to one server before a replica is swept.
const calmAfter = 10 * time.Minute

// route is the last server that the table's address led to, and when that last changed.
type route struct {
	Server   string    `json:"server,omitempty"`
	Switched time.Time `json:"switched,omitzero"`
}

func (j *job) NoteServer(ctx context.Context) error {
	server, err := j.conn.Clock.Server(ctx)
	if err != nil || server == j.stored.Server {
		return err
	}
	if j.stored.Server != "" {
		j.stored.Switched = time.Now()
		j.sweeper.Doubt()
	}
	j.stored.Server = server
	j.store()
	return nil
}

// CheckServer returns the server's time, unless rows have lately been sent from another. Of two replicas,
// one may still show an older state of a row, or not yet show the row at all.
func (j *job) CheckServer(ctx context.Context) (now int64, err error) {
	if now, err = j.conn.Clock.Now(ctx); err != nil {
		return 0, err
	}
	if err := j.NoteServer(ctx); err != nil || time.Since(j.stored.Switched) > calmAfter {
		return now, err
	}
	horizon, err := j.conn.Clock.Horizon(ctx)
	if err == nil && !horizon.Primary {
		err = connector.Retriable(fmt.Errorf("the address has led to another server within %s, and this one is not known to be a primary; "+
			"a sweep needs either a primary or an address that stays on one server", calmAfter))
	}
	return now, err
}
