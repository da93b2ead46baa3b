package dial

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

func TestEveryHostGivesItsReason(t *testing.T) {
	hosts := Hosts{List: []jdbcurl.Host{{Name: "a", Port: 1}, {Name: "b", Port: 2}}}
	_, err := hosts.Try(t.Context(), func(ctx context.Context, host jdbcurl.Host) (dialect.Conn, error) {
		if host.Name == "a" {
			return nil, Fault(ctx, &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}})
		}
		return nil, errors.New("unknown database")
	})
	const want = "cannot connect to a:1: unknown host; cannot connect to b:2: unknown database"
	if err == nil || err.Error() != want || !connector.IsRetriable(err) {
		t.Errorf("got %v; want a retriable %q", err, want)
	}
}

func TestASilentHostLeavesTimeForTheNext(t *testing.T) {
	end := time.Now().Add(time.Hour)
	ctx, cancel := context.WithDeadline(t.Context(), end)
	defer cancel()
	var deadlines []time.Time
	_, err := Hosts{List: make([]jdbcurl.Host, 2)}.Try(ctx, func(ctx context.Context, _ jdbcurl.Host) (dialect.Conn, error) {
		deadline, _ := ctx.Deadline()
		deadlines = append(deadlines, deadline)
		return nil, context.DeadlineExceeded
	})
	if err == nil || len(deadlines) != 2 || end.Sub(deadlines[0]) < 20*time.Minute || !deadlines[1].Equal(end) {
		t.Errorf("deadlines %v, with the end at %v: %v", deadlines, end, err)
	}
}
