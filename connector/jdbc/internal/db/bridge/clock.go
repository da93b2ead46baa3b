package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Clock falls back on the worker's own if the database takes none of the profile's statements. JDBC does
// not tell the servers behind one address apart.
func (c *conn) Clock(ctx context.Context) (dialect.Clock, error) {
	db := c.db
	if db.clock.Load() == nil {
		sql, err := c.findClock(ctx)
		if err != nil {
			return dialect.Clock{}, db.explain(ctx, err)
		}
		db.clock.Store(&sql)
	}
	sql := *db.clock.Load()
	if sql == "" {
		return dialect.Clock{Instant: time.Now().UnixMicro(), Server: db.address}, nil
	}
	clock, err := c.readClock(ctx, sql)
	return clock, db.explain(ctx, err)
}

func (c *conn) findClock(ctx context.Context) (string, error) {
	if len(c.db.clocks) == 1 {
		return c.db.clocks[0], nil
	}
	for _, sql := range c.db.clocks {
		_, err := c.readClock(ctx, sql)
		// A driver need not mark bad SQL as such.
		f, isFault := errors.AsType[*jvm.Fault](err)
		if refused := isFault && f.Kind != jvm.Passing; !refused {
			return sql, err
		}
	}
	return "", nil
}

func (c *conn) readClock(ctx context.Context, sql string) (dialect.Clock, error) {
	columns, err := c.session.Query(ctx, jvm.Statement{SQL: sql})
	if err != nil {
		return dialect.Clock{}, err
	}
	fetched, err := c.session.Fetch(ctx, []jvm.Getter{jvm.GetTimestamp})
	if err != nil {
		return dialect.Clock{}, err
	}
	defer fetched.Close()
	row, err := fetched.Next()
	if err != nil || row[0].Tag != jvm.Moment {
		return dialect.Clock{}, &jvm.Fault{Message: "the database gave no time for " + sql}
	}
	shown := row[0].N*civil.Second + int64(row[0].Nanos)/1000
	if isZoned(columns[0]) {
		return dialect.Clock{Instant: shown, Server: c.db.address}, nil
	}
	// Zones are whole quarters of an hour apart, so the worker's own clock tells which the server is in.
	offset := time.Until(time.UnixMicro(shown)).Round(15 * time.Minute)
	return dialect.Clock{Instant: shown - offset.Microseconds(), Wall: shown, HasWall: true, Server: c.db.address}, nil
}
