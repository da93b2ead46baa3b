package late

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
)

// touched returns how many rows and index entries of the table the server has read, by its own count.
func (x *table) touched(t *testing.T) (rows int) {
	t.Helper()
	check(t, x.Admin.QueryRow(fmt.Sprintf(map[string]string{
		mySQL.name:   "SELECT COALESCE(SUM(COUNT_FETCH), 0) FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_NAME = '%s'",
		mariaDB.name: "SELECT COALESCE(SUM(ROWS_READ), 0) FROM information_schema.TABLE_STATISTICS WHERE TABLE_NAME = '%s'",
		postgres.name: `SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
			FROM pg_stat_user_tables t WHERE relname = '%s'`,
	}[x.name], x.table)).Scan(&rows))
	return rows
}

// fill inserts rows, numbered n from 0, whose stamps lie some seconds, given as SQL, after this time yesterday.
func (x *table) fill(t *testing.T, seconds string) {
	t.Helper()
	base := time.Now().Add(-24 * time.Hour)
	stamp := "TIMESTAMP " + second(base) + " + INTERVAL (" + seconds + ") SECOND"
	analyze := "ANALYZE TABLE "
	if x.name == postgres.name {
		stamp, analyze = "TIMESTAMP "+second(base)+" + INTERVAL '1 second' * ("+seconds+")", "ANALYZE "
	}
	x.Exec(t, fmt.Sprintf(`INSERT INTO %s (ts, note) WITH RECURSIVE d(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 99)
		SELECT %s, REPEAT('x', 2000) FROM (SELECT a.i * 100 + b.i AS n FROM d a, d b WHERE a.i < %d) numbers ORDER BY n`, x.table, stamp, history/100))
	x.Exec(t, analyze+x.table)
}

// rest waits for some polls. It lasts over a second, which is how often PostgreSQL publishes its counts.
func (r *reader) rest(t *testing.T) (polls int) {
	t.Helper()
	began := time.Now()
	time.Sleep(1100 * time.Millisecond)
	r.poll(t)
	r.poll(t)
	return int(time.Since(began) / (95 * time.Millisecond))
}

// history is how many rows fill inserts. They are wide, so that they make many pages.
const history = 10_000

// measured reads a table of which the server counts every row read. Records are kept narrow.
func (w worker) measured(t *testing.T, x *table, more ...string) *reader {
	t.Helper()
	url := x.URL()
	if x.name != postgres.name {
		// Entries that are filtered within the index would not be counted.
		url += "?sessionVariables=optimizer_switch='index_condition_pushdown=off'"
	}
	if x.name == mariaDB.name {
		x.Exec(t, "SET GLOBAL userstat = 1")
	}
	return w.read(t, x.settings(more...).With("connection.url", url, "transforms", "narrow", "transforms.narrow.include", "id",
		"transforms.narrow.type", "org.apache.kafka.connect.transforms.ReplaceField$Value"))
}

// wantCost waits for a count of records, and checks what they, and then some idle polls, have cost.
func (r *reader) wantCost(t *testing.T, x *table, records int64) {
	t.Helper()
	r.awaitTable(t, "all records", func(p progress.Table) bool { return p.Records == records })
	r.rest(t)
	if x.name == postgres.name {
		// A session that has fallen idle, as a load's further ones have, publishes its counts only ten seconds later, or as it ends.
		x.Exec(t, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
			WHERE usename = $1 AND state = 'idle' AND state_change < now() - INTERVAL '1 second'`, x.User)
	}
	spent := x.touched(t)
	if spent < history || spent > 2*history {
		t.Errorf("sending %d rows read %d", records, spent)
	}
	polls := r.rest(t)
	if idle := x.touched(t) - spent; idle > 10*polls {
		t.Errorf("up to %d idle polls read %d rows", polls, idle)
	}
}

func (db database) wide(t *testing.T, indexed string) *table {
	t.Helper()
	return db.create(t, "id "+db.serial+", ts "+db.fine+" NOT NULL, note VARCHAR(2000)", indexed)
}

func TestPagingThroughEqualTimestampsIsLinear(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, servers, func(t *testing.T, db database) {
		cases := []struct{ name, mode, indexed string }{{"by id", "timestamp+incrementing", "ts, id"}, {"by key", "timestamp", "ts, id"}}
		if db.name == postgres.name { // Elsewhere every index ends in the key.
			cases = append(cases, struct{ name, mode, indexed string }{"by an index without the key", "timestamp", "ts"})
		}
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				x := db.wide(t, c.indexed)
				// The ties are interleaved, and the last of them, where the cursor rests, ends before the table does.
				x.fill(t, "CASE WHEN n < 8000 THEN MOD(n, 4) ELSE 0 END")
				w.measured(t, x, "mode", c.mode, "late.lookback.ms", "0").wantCost(t, x, history)
			})
		}
	})
}

func TestTheWindowIsCheckedWithoutReadingSettledHistory(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, servers, func(t *testing.T, db database) {
		if db.name == postgres.name {
			db.Grant(t, "pg_read_all_stats") // Or the open transaction could be as old as the history.
		}
		for _, mode := range []string{"timestamp+incrementing", "incrementing"} {
			t.Run(mode, func(t *testing.T) {
				x := db.wide(t, "ts")
				x.fill(t, "MOD(n * 7919, 10000)")
				commit := x.delay(t, x.insertion("slow", x.now))
				x.add(t, "prompt")
				r := w.measured(t, x, "mode", mode)
				r.awaitTable(t, "the load", func(p progress.Table) bool { return p.Records == history+1 })
				commit()
				r.wantCost(t, x, history+2)
			})
		}
	})
}
