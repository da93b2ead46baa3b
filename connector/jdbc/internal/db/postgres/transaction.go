package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// serverIdentity is SQL for what tells servers apart. Behind one address they may share all else, but they
// do not start in the same microsecond.
const serverIdentity = "concat_ws('/', inet_server_addr(), inet_server_port(), (pg_postmaster_start_time() AT TIME ZONE 'UTC') || '+00')"

// session is what the configuration says of every transaction.
type session struct{ isolation, searchPath, zone string }

// begin starts a transaction that cannot write. Its SELECT makes that final, and gives the row that readTransaction takes.
func (s session) begin(a abilities) []string {
	begin := "BEGIN READ ONLY"
	switch {
	case !a.locks:
		// A transaction has one statement that reads rows, which sees the same at any level. The others need listRewritten.
		begin += " ISOLATION LEVEL READ COMMITTED"
	case s.isolation != "":
		begin += " ISOLATION LEVEL " + s.isolation
	}
	settings := [][2]string{{"TimeZone", s.zone}, {"DateStyle", "ISO"}, {"standard_conforming_strings", "on"},
		{"IntervalStyle", "postgres"}, {"extra_float_digits", "3"}}
	if s.searchPath != "" {
		settings = append(settings, [2]string{"search_path", s.searchPath})
	}
	if a.rawText {
		settings = append(settings, [2]string{"client_encoding", "SQL_ASCII"})
	}
	var items []string
	for _, setting := range settings {
		items = append(items, "pg_catalog.set_config('"+setting[0]+"', "+quote(setting[1])+", true)")
	}
	// These come last, since the text of the identity depends on the settings.
	items = append(items, serverIdentity, "current_setting('transaction_isolation')", "current_setting('statement_timeout')")
	return []string{begin, "SELECT " + strings.Join(items, ", ")}
}

// transaction is what the server tells as one begins.
type transaction struct {
	// server is empty if the transaction did not begin.
	server string
	// oneSnapshot is set at the isolation levels where all statements share the first one's snapshot.
	oneSnapshot bool
	// timeLimit is statement_timeout, or 0.
	timeLimit time.Duration
}

func readTransaction(rows [][][]byte) transaction {
	const told = 3
	if len(rows) != 1 || len(rows[0]) < told {
		return transaction{}
	}
	row := rows[0][len(rows[0])-told:]
	return transaction{
		server:      string(row[0]),
		oneSnapshot: !strings.HasPrefix(string(row[1]), "read "),
		timeLimit:   readTimeLimit(string(row[2])),
	}
}

// readTimeLimit reads a setting as the server shows it: 0, 250ms, 30s, 5min, 2h or 1d.
func readTimeLimit(text string) time.Duration {
	digits := strings.TrimRight(text, "msinhd")
	units := map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
	return time.Duration(number(digits)) * units[text[len(digits):]]
}

var _ dialect.Routed = (*conn)(nil)

func (c *conn) Unpin() { c.server = "" }

// onOwnServer repeats attempt, which begins a transaction, until that is on the connection's server.
// A pooler in transaction mode chooses a server for each one. Holding a single transaction open
// instead would freeze now() and the snapshot, and run into idle_in_transaction_session_timeout.
func (c *conn) onOwnServer(ctx context.Context, attempt func() (transaction, error)) (transaction, error) {
	for tries := 1; ; tries++ {
		begun, err := attempt()
		c.server = cmp.Or(c.server, begun.server)
		if begun.server == "" || begun.server == c.server {
			return begun, err
		}
		// Whatever that server answered, even that a table is missing, says nothing of ours.
		if err := c.rollBack(ctx); err != nil {
			return transaction{}, err
		}
		if err := dial.AwaitRoute(ctx, tries); err != nil {
			return transaction{}, err
		}
	}
}

func (c *conn) rollBack(ctx context.Context) error {
	const idle = 'I'
	if c.pg.TxStatus() == idle {
		return nil
	}
	_, err := c.run(ctx, []string{"ROLLBACK"})
	return err
}

// listRewritten gives a row if a relation that the transaction has locked is not the one that its
// snapshot shows. TRUNCATE, a rewrite or a swap that commits while a statement waits for its lock
// makes the table look empty to a snapshot from before. The functions read the catalog as it is now.
const listRewritten = `SELECT FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.mode = 'AccessShareLock' AND (c.oid IS NULL
	OR c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))
	OR c.relname <> (pg_identify_object_as_address(c.tableoid, c.oid, 0)).object_names[2])`

func errRewritten() error {
	return connector.Retriable(errors.New("a table was truncated, rewritten or replaced as the statement began, which hides its rows at this isolation level"))
}

func (c *conn) Clock(ctx context.Context) (dialect.Clock, error) {
	r, err := c.fetchRow(ctx, "SELECT extract(epoch FROM date_trunc('second', now()))::int8 * 1000000 + extract(microseconds FROM now())::int8 % 1000000")
	if err != nil {
		return dialect.Clock{}, err
	}
	return dialect.Clock{Instant: number(r[0]), Server: c.server}, nil
}
