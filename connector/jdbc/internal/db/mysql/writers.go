package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

// errStale says that innodb_trx answered from its cache.
var errStale = errors.New("stale")

// errUnwatched says that the server does not record metadata locks.
var errUnwatched = errors.New("not instrumented")

const (
	unknownAge   = time.Duration(-1)
	noConnection = "0"
)

// writer is an open transaction, and the id of its connection if that is known.
type writer struct {
	dialect.Writer
	connection string
}

// findWriters fills in the writers from the two sources that a server may offer. Metadata locks are
// always current, and show statements that InnoDB has not met yet; InnoDB needs no instruments.
func (c *conn) findWriters(ctx context.Context, a *dialect.Activity, instrumented bool) error {
	var holders []writer
	errLocks := errUnwatched
	if instrumented {
		holders, errLocks = c.lockHolders(ctx)
	}
	if errors.Is(errLocks, errUnavailable) {
		c.advise(a, "open transactions and writes that wait for a table", "SELECT ON performance_schema.*")
	} else if errLocks != nil && !errors.Is(errLocks, errUnwatched) {
		return errLocks
	}
	var transactions []writer
	errInnoDB := c.db.denials.try("innodb_trx", func() (err error) {
		needed := errLocks != nil || slices.ContainsFunc(holders, func(h writer) bool { return h.Age < 0 })
		transactions, err = c.innodbWriters(ctx, needed)
		return err
	})
	switch {
	case errors.Is(errInnoDB, errUnavailable):
		if a.Blind = errLocks != nil; a.Blind {
			c.advise(a, "InnoDB's open transactions", "PROCESS ON *.*")
		}
	case errors.Is(errInnoDB, errStale):
		if a.Stale = errLocks != nil; !a.Stale {
			// The locks show all but a prepared transaction whose connection has gone.
			transactions = slices.DeleteFunc(transactions, func(t writer) bool { return t.connection != noConnection })
		}
	case errInnoDB != nil:
		return errInnoDB
	}
	a.Writers = merge(holders, transactions)
	return nil
}

// merge lists a transaction that both sources show once, under the ID of its locks, which are never stale.
func merge(holders, transactions []writer) []dialect.Writer {
	var writers []dialect.Writer
	for _, t := range transactions {
		i := slices.IndexFunc(holders, func(h writer) bool { return h.connection == t.connection })
		switch {
		case i < 0:
			writers = append(writers, t.Writer)
		case holders[i].Age < 0:
			holders[i].Age = t.Age
		}
	}
	for _, h := range holders {
		writers = append(writers, h.Writer)
	}
	return writers
}

// writeLocks has a row for each thread that holds or awaits a lock for writing. The lock that reading
// the table itself takes is listed too, to prove that the server records locks at all.
const writeLocks = `SELECT OWNER_THREAD_ID AS thread, MIN(IF(writes, OWNER_EVENT_ID, NULL)) AS event,
	MAX(writes) AS writes, MAX(writes AND LOCK_STATUS = 'GRANTED') AS granted
FROM (SELECT OWNER_THREAD_ID, OWNER_EVENT_ID, LOCK_STATUS, OBJECT_NAME,
		OBJECT_TYPE = 'TABLE' AND LOCK_TYPE IN ('SHARED_WRITE', 'SHARED_WRITE_LOW_PRIO', 'SHARED_NO_READ_WRITE')
		OR LOCK_STATUS = 'PENDING' AND (OBJECT_TYPE = 'GLOBAL' AND LOCK_TYPE = 'INTENTION_EXCLUSIVE' OR LOCK_TYPE LIKE 'BACKUP%DML') AS writes
	FROM performance_schema.metadata_locks) m
WHERE writes OR OBJECT_NAME = 'metadata_locks' GROUP BY OWNER_THREAD_ID`

const timedWriteLocks = `SELECT l.*, t.PROCESSLIST_ID AS connection, x.TIMER_WAIT DIV 1000 AS transaction_nanos,
	IF(t.PROCESSLIST_COMMAND = 'Sleep', NULL, t.PROCESSLIST_TIME) AS statement_seconds
FROM (` + writeLocks + `) l
LEFT JOIN performance_schema.threads t ON t.THREAD_ID = l.thread
LEFT JOIN performance_schema.events_transactions_current x ON x.THREAD_ID = l.thread AND x.STATE = 'ACTIVE'`

func (c *conn) lockHolders(ctx context.Context) ([]writer, error) {
	started := time.Now()
	records, err := c.fetchFirst(ctx, timedWriteLocks, writeLocks)
	if len(records) == 0 {
		return nil, cmp.Or(err, errUnwatched)
	}
	var holders []writer
	for _, r := range records {
		if r["writes"] != "1" {
			continue
		}
		w := writer{connection: r["connection"]}
		w.ID, w.Label, w.Age = "thread "+r["thread"]+" event "+r["event"], "connection "+w.connection, lockAge(r)
		if w.connection == "" {
			w.Label = "performance_schema thread " + r["thread"]
		}
		if w.Age >= 0 {
			w.Age += time.Since(started)
		}
		holders = append(holders, w)
	}
	return holders, nil
}

func lockAge(r map[string]string) time.Duration {
	age := unknownAge
	if nanos, err := strconv.ParseInt(r["transaction_nanos"], 10, 64); err == nil {
		age = time.Duration(nanos)
	}
	// A statement takes its time before it waits for a table, and its transaction may begin only after.
	if seconds, err := strconv.Atoi(r["statement_seconds"]); err == nil && (age >= 0 || r["granted"] != "1") {
		age = max(age, time.Duration(seconds+1)*time.Second)
	}
	return age
}

// trxCache spaces our reads of innodb_trx, which is refreshed only after 100 ms without a reader.
type trxCache struct {
	// turn holds a token while a connection reads, and guards the rest.
	turn     chan struct{}
	lastRead time.Time
	last     []writer
}

const (
	trxCacheRest     = 110 * time.Millisecond
	trxCacheAttempts = 4
)

// innodbWriters reads innodb_trx. Only if it is needed does it wait for a fresh answer.
func (c *conn) innodbWriters(ctx context.Context, needed bool) ([]writer, error) {
	cache := &c.db.trxCache
	select {
	case cache.turn <- struct{}{}:
		defer func() { <-cache.turn }()
	case <-ctx.Done():
		return nil, dial.Ended(ctx)
	}
	for attempt := range trxCacheAttempts {
		rest := time.Until(cache.lastRead.Add(trxCacheRest))
		if rest > 0 && !needed {
			break
		}
		if attempt > 0 {
			rest += mathrand.N(trxCacheRest)
		}
		if backoff.Sleep(ctx, rest) != nil {
			return nil, dial.Ended(ctx)
		}
		var err error
		cache.last, err = c.readInnoDB(ctx)
		if cache.lastRead = time.Now(); !errors.Is(err, errStale) {
			return slices.Clone(cache.last), err
		}
	}
	return slices.Clone(cache.last), errStale
}

// readInnoDB knows that the answer is fresh if it shows the very statement that asked for it.
func (c *conn) readInnoDB(ctx context.Context) ([]writer, error) {
	started := time.Now()
	_, table, err := c.transact(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
		"SELECT trx_query LIKE '%"+rand.Text()+"%', trx_id, trx_mysql_thread_id, TO_SECONDS(trx_started), CONNECTION_ID() "+
			"FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 OR trx_state = 'LOCK WAIT' OR trx_mysql_thread_id = CONNECTION_ID()")
	if err != nil {
		return nil, err
	}
	own := slices.IndexFunc(table, func(r []string) bool { return r[0] == "1" })
	var writers []writer
	for _, r := range table {
		if r[2] == r[4] {
			continue
		}
		w := writer{dialect.Writer{ID: "transaction " + r[1] + " of " + r[2], Label: "connection " + r[2], Age: unknownAge}, r[2]}
		if r[2] == noConnection {
			w.Label = "prepared XA transaction " + r[1]
		}
		if own >= 0 {
			// Start times are whole seconds in the zone of the server's system, so they are compared with ours.
			ours, _ := strconv.ParseInt(table[own][3], 10, 64)
			if theirs, err := strconv.ParseInt(r[3], 10, 64); err == nil && ours+1 >= theirs {
				w.Age = time.Duration(ours+1-theirs)*time.Second + time.Since(started)
			}
		}
		writers = append(writers, w)
	}
	if own < 0 {
		return writers, errStale
	}
	return writers, nil
}
