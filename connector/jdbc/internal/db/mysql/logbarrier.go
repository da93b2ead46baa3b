package mysql

import (
	"context"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// barrier tells when the transactions that have been read from the log are visible. The server writes a transaction
// to the log, and sends it, before its engine commits.
type barrier struct {
	server *logServer
	// named and anonymous are set while transactions with and without GTIDs are awaited on MySQL.
	named, anonymous bool
	owners, commits  awaited
	// after is where the last awaited transaction begins on MariaDB.
	after dialect.LogPosition
	// xa holds the ids of the awaited commits of XA transactions, and xaSince when only those were left.
	xa      []string
	xaSince time.Time
}

// awaited is the transactions that were committing at a first look, and have been at each since.
type awaited struct {
	looked bool
	left   []string
}

// ended takes those that are committing now.
func (a *awaited) ended(now []string) bool {
	if a.looked {
		now = slices.DeleteFunc(a.left, func(one string) bool { return !slices.Contains(now, one) })
	}
	*a = awaited{looked: len(now) > 0, left: now}
	return len(now) == 0
}

// transaction is what the barrier needs to know of one. A zero one stands for any that may have been logged.
type transaction struct {
	start            dialect.LogPosition
	named, anonymous bool
}

func (b *barrier) await(t transaction) {
	if b.server.mariaDB {
		b.after = t.start
		return
	}
	b.named, b.anonymous = b.named || !t.anonymous, b.anonymous || !t.named
}

const committing = "a transaction that the log has named to become visible, as it does once a semi-synchronous replica has answered"

func (b *barrier) unseen(ctx context.Context) (string, error) {
	for _, look := range []func(context.Context) (bool, error){b.namedAreSeen, b.anonymousAreSeen, b.snapshotHasPassed, b.xaHaveEnded} {
		seen, err := look(ctx)
		switch {
		case err != nil:
			return "", err
		case !seen && b.anonymous && !b.server.showsCommits:
			return "a moment when no transaction is committing; with GTIDs, or SELECT on performance_schema, it would need none", nil
		case !seen:
			return committing, nil
		}
	}
	return "", nil
}

var ownedGTID = regexp.MustCompile(`\d+#\d+`)

// namedAreSeen goes by the GTIDs that sessions own, as each does from before it is logged until it has committed.
func (b *barrier) namedAreSeen(ctx context.Context) (bool, error) {
	if !b.named {
		return true, nil
	}
	records, err := b.server.ask(ctx, "SELECT @@global.gtid_owned AS owned")
	if len(records) == 0 {
		return false, err
	}
	b.named = !b.owners.ended(ownedGTID.FindAllString(records[0]["owned"], -1))
	return !b.named, nil
}

// listCommits has a row for each transaction that has come to being logged.
const listCommits = "SELECT CONCAT(THREAD_ID, '/', EVENT_ID) AS id FROM performance_schema.events_transactions_current " +
	"WHERE STATE = 'ACTIVE' AND GTID <> 'AUTOMATIC'"

func (b *barrier) anonymousAreSeen(ctx context.Context) (seen bool, err error) {
	if !b.anonymous {
		return true, nil
	}
	// performance_schema does not show one session's commit of another's XA transaction.
	if b.server.showsCommits && len(b.xa) == 0 {
		seen, err = b.commitsHaveEnded(ctx)
	} else {
		var records []map[string]string
		records, err = b.server.ask(ctx, "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
		if err == nil && len(records) == 0 {
			err = errors.New("the server does not show when its transactions have committed")
		}
		seen = err == nil && records[0]["Value"] == "0"
	}
	if seen {
		b.anonymous, b.commits = false, awaited{}
	}
	return seen, err
}

func (b *barrier) commitsHaveEnded(ctx context.Context) (bool, error) {
	records, err := b.server.ask(ctx, listCommits)
	if errors.Is(err, dialect.ErrDenied) {
		b.server.showsCommits = false
		return false, nil
	}
	var ids []string
	for _, r := range records {
		ids = append(ids, r["id"])
	}
	return err == nil && b.commits.ended(ids), err
}

func (b *barrier) snapshotHasPassed(ctx context.Context) (bool, error) {
	if b.after.IsZero() {
		return true, nil
	}
	visible, err := b.server.visibleHead(ctx)
	if err != nil || visible.Compare(b.after) <= 0 {
		return false, err
	}
	b.after = dialect.LogPosition{}
	return true, nil
}

var xidParts = regexp.MustCompile(`X'(\w*)'`)

// xaHaveEnded waits until MariaDB no longer lists the XA transactions, whose snapshot passes them a moment before
// they are visible. One that is listed for longer than that is a new one with the same id.
func (b *barrier) xaHaveEnded(ctx context.Context) (bool, error) {
	const moment = 2 * time.Second
	if b.xaSince.IsZero() {
		b.xaSince = time.Now()
	}
	if len(b.xa) > 0 && b.server.mariaDB && time.Since(b.xaSince) < moment {
		records, err := b.server.ask(ctx, "XA RECOVER")
		if err != nil || slices.ContainsFunc(records, func(r map[string]string) bool { return b.awaitsXA(r["data"]) }) {
			return false, err
		}
	}
	b.xa, b.xaSince = nil, time.Time{}
	return true, nil
}

func (b *barrier) awaitsXA(data string) bool {
	return slices.ContainsFunc(b.xa, func(xid string) bool {
		var digits string
		for _, part := range xidParts.FindAllStringSubmatch(xid, -1) {
			digits += part[1]
		}
		own, _ := hex.DecodeString(digits) // The server wrote them.
		return string(own) == data
	})
}
