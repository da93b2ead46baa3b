package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
)

// closeTimeout bounds the attempt to stop a statement and say goodbye, since the server may be gone.
const closeTimeout = 3 * time.Second

var errUnanswered = errors.New("the server did not answer every statement")

type conn struct {
	db   *database
	host jdbcurl.Host
	pg   *pgconn.PgConn
	// catalog holds the types met so far that are not built-in scalars.
	catalog    map[uint32]userType
	moneyScale int
	abilities  abilities
	// begin holds the statements that start each transaction.
	begin []string
	// server is the one that all transactions have to run on, or empty until the next has begun.
	server string
}

func batchOf(statements ...string) *pgconn.Batch {
	batch := new(pgconn.Batch)
	for _, sql := range statements {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	return batch
}

// fetch runs a query of our own in a transaction of its own, and returns its rows as text, with "" for null.
func (c *conn) fetch(ctx context.Context, sql string) ([][]string, error) {
	return c.fetchAfter(ctx, nil, sql)
}

// fetchAfter is fetch after some statements that prepare the transaction.
func (c *conn) fetchAfter(ctx context.Context, setup []string, sql string) ([][]string, error) {
	results, err := c.transact(ctx, append(slices.Clip(setup), sql))
	if err != nil {
		return nil, err
	}
	return textOf(results, len(setup)+1, len(setup))
}

// transact runs statements of our own in one transaction and one round trip, and returns the result of each.
func (c *conn) transact(ctx context.Context, statements []string) (results []*pgconn.Result, err error) {
	all, begin := slices.Concat(c.begin, statements, []string{"COMMIT"}), len(c.begin)
	_, err = c.onOwnServer(ctx, func() (begun transaction, err error) {
		results, err = c.pg.ExecBatch(ctx, batchOf(all...)).ReadAll()
		if len(results) >= begin {
			begun = readTransaction(results[begin-1].Rows)
		}
		if err != nil {
			return begun, explain(ctx, err)
		}
		return begun, nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(results) != len(all):
		return nil, errUnanswered
	}
	return results[begin : len(all)-1], nil
}

func (c *conn) fetchRow(ctx context.Context, sql string) ([]string, error) {
	return dial.FirstRow(c.fetch(ctx, sql))
}

// run sends statements at once, and returns the rows of the first.
func (c *conn) run(ctx context.Context, statements []string) ([][]string, error) {
	results, err := c.pg.ExecBatch(ctx, batchOf(statements...)).ReadAll()
	if err != nil {
		return nil, explain(ctx, err)
	}
	return textOf(results, len(statements), 0)
}

func textOf(results []*pgconn.Result, statements, wanted int) ([][]string, error) {
	if len(results) != statements {
		return nil, errUnanswered
	}
	table := make([][]string, len(results[wanted].Rows))
	for i, row := range results[wanted].Rows {
		for _, value := range row {
			table[i] = append(table[i], string(value))
		}
	}
	return table, nil
}

// number reads an integer that the server wrote. Null is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Close relies on the driver, which on breaking off a statement asks the server to cancel it.
func (c *conn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.pg.Close(ctx) // A goodbye that does not arrive harms nobody.
	select {
	case <-c.pg.CleanupDone():
	case <-ctx.Done():
		_ = c.pg.Conn().Close()
	}
	return nil
}
