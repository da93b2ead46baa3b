package jdbc

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/job/following"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// openTable opens a target's stream. If it is to follow the log, that is kept for it from its stored position
// on, however long its ledger takes to open.
func (t *task) openTable(target table.Target) (outlet.Stream, error) {
	if t.catalog.Capture.Log {
		own, ok := t.Task.(outlet.Task)
		if !ok {
			return nil, errForeignRuntime
		}
		t.hub.Admit(target.Listed, following.Recall(own.State(target.Partitions[0])))
	}
	return t.open(target.Name, target.Partitions[0])
}

// runFeed runs a table's feed. Once that has ended, the table holds nothing back.
func (t *task) runFeed(ctx context.Context, listed dialect.Table, run func(context.Context) error) error {
	err := run(ctx)
	// As the task stops, the others' leaving must not have the log confirmed beyond what they have stored.
	if member := t.hub.Member(listed); member != nil && ctx.Err() == nil && (err == nil || errors.Is(err, feed.ErrDropped)) {
		member.Leave()
	}
	return err
}

// followLog starts the reader, once the tables that have a position have been opened.
func (t *task) followLog(ctx context.Context) {
	if !t.catalog.Capture.Log {
		return
	}
	reader := &follow.Reader{Hub: t.hub, Open: t.session.openLog, Log: t.Logger(), Backoff: t.catalog.Pace.Backoff}
	t.start(func() error {
		reader.Run(ctx)
		return nil
	})
}

// openLog reads the settings afresh, since a secret may have been rotated.
func (n *session) openLog(ctx context.Context) (dialect.Log, error) {
	c, err := n.source.parse(n.env)
	if err != nil {
		return nil, err
	}
	database, logs := c.Database.(dialect.Logging)
	if !logs {
		return nil, errors.New("connection.url has become that of a database without a log")
	}
	return database.OpenLog(ctx, c.Capture.Names)
}
