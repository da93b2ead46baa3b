package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/postgres/pgoutput"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// longestSilence is how long a sender may not answer. It reads our requests only now and then while it goes
// through a large transaction.
const longestSilence = 2 * time.Minute

// sender is a replication connection.
type sender struct {
	pg *pgconn.PgConn
	// source names the server's cluster and its timeline.
	source string
	// unwatch is set once the stream has started.
	unwatch func() bool
	message pgoutput.Message
	// deadline is the connection's, and heard when the server last sent anything.
	deadline, heard time.Time
	quiet           bool
}

// connectSender opens one to the server that s leads to.
func (s *logServer) connectSender(ctx context.Context) (*sender, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	config := s.db.base.Copy()
	config.RuntimeParams["replication"] = "database"
	pg, err := s.db.security.connect(ctx, config, s.host)
	if err != nil {
		return nil, fmt.Errorf("cannot open a replication connection: %w", err)
	}
	n := &sender{pg: pg}
	if err := n.identify(ctx, s.server); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *sender) identify(ctx context.Context, server string) error {
	r, err := n.run(ctx, "SET bytea_output = hex; SET TimeZone = UTC; SET DateStyle = ISO; SELECT "+serverIdentity)
	if err != nil {
		return err
	}
	if r[0] != server {
		return connector.Retriable(errors.New("the address leads to several servers, and the log must be read from a single server"))
	}
	if r, err = n.run(ctx, "IDENTIFY_SYSTEM"); err == nil {
		n.source = r[0] + "/" + r[1]
	}
	return err
}

// run returns the one row of the last of some commands.
func (n *sender) run(ctx context.Context, commands string) ([]string, error) {
	results, err := n.pg.Exec(ctx, commands).ReadAll()
	if err != nil {
		return nil, explain(ctx, err)
	}
	table, err := textOf(results, len(results), len(results)-1)
	if len(table) == 0 {
		return nil, errors.Join(errors.New("the server gave an empty answer"), err)
	}
	return table[0], nil
}

// createSlot waits until the transactions that are writing have ended.
func (n *sender) createSlot(ctx context.Context, names dialect.LogNames) error {
	command := "CREATE_REPLICATION_SLOT " + dialect.Syntax{Quote: '"'}.Name(names.Slot)
	if names.Temporary {
		command += " TEMPORARY"
	}
	if _, err := n.run(ctx, command+" LOGICAL pgoutput NOEXPORT_SNAPSHOT"); err != nil {
		return fmt.Errorf("cannot create replication slot %s: %w", names.Slot, err)
	}
	return nil
}

func (n *sender) start(ctx context.Context, names dialect.LogNames, from uint64) error {
	// A replication command's strings know no escapes but the doubled quote.
	name, text := dialect.Syntax{Quote: '"'}.Name, dialect.Syntax{Quote: '\''}.Name
	n.pg.Frontend().SendQuery(&pgproto3.Query{String: fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s)",
		name(names.Slot), dialect.LogPosition{Source: n.source, Offset: from}, text(name(names.Publication)))})
	limited, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	err := n.pg.Frontend().Flush()
	for err == nil {
		var answer pgproto3.BackendMessage
		answer, err = n.pg.ReceiveMessage(limited)
		switch answer := answer.(type) {
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(answer)
		case *pgproto3.CopyBothResponse:
			socket := n.pg.Conn()
			n.unwatch, n.heard = context.AfterFunc(ctx, func() { _ = socket.Close() }), time.Now()
			return nil
		}
	}
	return explainStream(limited, err)
}

// next returns nil if no message has come in time. The message is valid until the next call.
func (n *sender) next(ctx context.Context, until time.Time) (*pgoutput.Message, error) {
	if !until.Equal(n.deadline) {
		n.deadline = until
		if err := n.pg.Conn().SetReadDeadline(until); err != nil {
			return nil, explain(ctx, err)
		}
	}
	for {
		// Watching a context for each message would cost more than reading it.
		answer, err := n.pg.ReceiveMessage(context.Background())
		if pgconn.Timeout(err) {
			return nil, n.noteSilence()
		}
		n.quiet = false
		switch answer := answer.(type) {
		case *pgproto3.CopyData:
			return &n.message, n.parse(answer.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(answer)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, connector.Retriable(errors.New("the server has ended the stream, as it does when it shuts down"))
		}
		if err != nil {
			return nil, explainStream(ctx, err)
		}
	}
}

func (n *sender) parse(data []byte) error {
	if err := n.message.Parse(data); err != nil {
		return fmt.Errorf("%w: %w", dialect.ErrLogLost, err)
	}
	return nil
}

func (n *sender) noteSilence() error {
	if !n.quiet {
		n.quiet, n.heard = true, time.Now()
	}
	if time.Since(n.heard) > longestSilence {
		return connector.Retriable(errors.New("the replication connection has gone silent"))
	}
	return nil
}

func explainStream(ctx context.Context, err error) error {
	// The publication did not exist at that point of the log; the slot is invalid; a file of the log is gone.
	const undefinedObject, notReady, undefinedFile = "42704", "55000", "58P01"
	if slices.Contains([]string{undefinedObject, notReady, undefinedFile}, codeOf(err)) {
		return fmt.Errorf("%w: %w", dialect.ErrLogLost, explain(ctx, err))
	}
	const inUse = "55006"
	if codeOf(err) == inUse {
		return fmt.Errorf("%w; if that is another connector, give each connector its own capture.slot: %w", dialect.ErrSlotInUse, explain(ctx, err))
	}
	return explain(ctx, err)
}

func (n *sender) confirm(lsn uint64) error {
	err := n.pg.Conn().SetWriteDeadline(time.Now().Add(logCall))
	if err == nil {
		n.pg.Frontend().Send(&pgproto3.CopyData{Data: pgoutput.Status(lsn, time.Now())})
		err = n.pg.Frontend().Flush()
	}
	if err != nil {
		return explain(context.Background(), err)
	}
	return nil
}

func (n *sender) close() {
	if n.unwatch != nil {
		n.unwatch()
	}
	_ = (&conn{pg: n.pg}).Close()
}
