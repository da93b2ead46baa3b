// Package dial holds what the networked databases share: trying hosts in turn, TLS, and putting
// network faults into words.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

// Hosts is the servers that may answer for a database.
type Hosts struct {
	List []jdbcurl.Host
	// Shuffle spreads connections over the list, which is otherwise tried in order.
	Shuffle bool
	// Timeout, if not zero, limits the attempt on each host.
	Timeout time.Duration
}

// String joins the hosts with commas.
func (h Hosts) String() string {
	names := make([]string, len(h.List))
	for i, host := range h.List {
		names[i] = host.String()
	}
	return strings.Join(names, ",")
}

// Try calls connect for each host until it succeeds. The error gives every host's reason, and is
// retriable if any of them is.
func (h Hosts) Try(ctx context.Context, connect func(context.Context, jdbcurl.Host) (dialect.Conn, error)) (dialect.Conn, error) {
	hosts := slices.Clone(h.List)
	if h.Shuffle {
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	}
	var failure error
	for i, host := range hosts {
		attempt, cancel := h.share(ctx, len(hosts)-i)
		conn, err := connect(attempt, host)
		cancel()
		if err == nil {
			return conn, nil
		}
		err = fmt.Errorf("cannot connect to %s: %w", host, err)
		if failure != nil {
			err = fmt.Errorf("%w; %w", failure, err)
		}
		if failure = err; ctx.Err() != nil {
			break
		}
	}
	return nil, failure
}

// share gives one of the remaining hosts its part of the time, so that a silent host cannot use it all.
func (h Hosts) share(ctx context.Context, remaining int) (context.Context, context.CancelFunc) {
	limit := h.Timeout
	if deadline, ok := ctx.Deadline(); ok && remaining > 1 {
		if part := time.Until(deadline) / time.Duration(remaining); limit == 0 || part < limit {
			limit = part
		}
	}
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}

// FirstRow returns the first row of an answer that must have one.
func FirstRow(table [][]string, err error) ([]string, error) {
	if len(table) == 0 {
		return nil, cmp.Or(err, errors.New("the server gave an empty answer"))
	}
	return table[0], nil
}

// Fault explains an error of the network, of TLS or of ctx, and marks it if it may pass. It returns
// nil for any other error.
func Fault(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return Ended(ctx)
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("TLS: the server's certificate was refused: %w", refused.Err)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return connector.Retriable(errors.New("unknown host"))
		}
		return connector.Retriable(fmt.Errorf("cannot look up the host: %s", lookup.Err))
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isNetwork && op.Op == "remote error":
		return fmt.Errorf("TLS: the server refused the connection (%w); check the client certificate and the TLS versions", op.Err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return connector.Retriable(errors.New("connection refused; is the server running, and on this port?"))
	case isNetwork && op.Timeout(), errors.Is(err, context.DeadlineExceeded):
		return connector.Retriable(errors.New("timed out waiting for the server"))
	case isNetwork:
		return connector.Retriable(fmt.Errorf("the connection failed: %w", op.Err))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return connector.Retriable(errors.New("the server closed the connection"))
	}
	return nil
}

// Ended returns the error for a call whose context has ended.
func Ended(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return connector.Retriable(fmt.Errorf("timed out waiting for the database: %w", ctx.Err()))
	}
	return connector.Retriable(ctx.Err())
}
