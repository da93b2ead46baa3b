package conformance

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestATableThatIsRewrittenUnderASnapshotNeverLooksEmpty(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		s = s.direct()
		s.run("CREATE TABLE t (id INT); INSERT INTO t VALUES (1); CREATE TABLE spare (id INT); CREATE VIEW v AS SELECT * FROM t")
		for _, c := range []struct{ from, change string }{
			{"v", "TRUNCATE t; INSERT INTO t VALUES (1)"},
			{"t", "DROP VIEW v; ALTER TABLE t ALTER id TYPE bigint"},
			{"t", "LOCK t; INSERT INTO spare VALUES (1); ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t"},
			{"t", "DROP TABLE t; CREATE TABLE t AS SELECT 1 AS id"},
		} {
			tx, err := s.Admin.BeginTx(t.Context(), nil)
			check(t, err)
			_, err = tx.Exec(c.change)
			check(t, err)
			settings := []dialect.Settings{
				{Isolation: "REPEATABLE READ"},
				{URL: "options=-c+default_transaction_isolation=serializable+-c+statement_timeout=1h"},
			}
			failures := make(chan error, len(settings))
			for _, each := range settings {
				db := s.open(each)
				go func() { failures <- try(t.Context(), db, "SELECT * FROM "+c.from) }()
			}
			testrig.Eventually(t, "the statements to wait", func() bool {
				return s.count("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()") == len(settings)
			})
			check(t, tx.Commit())
			for range settings {
				wantError(t, <-failures, retriable, "rewritten or replaced")
			}
			for _, each := range settings {
				equal(t, "the next try after "+c.change, s.connect(each).values("SELECT * FROM "+c.from), []string{"1"})
			}
		}
	})
}

func TestPortionsGiveTheSameRowsAndDoNotCountTheReadersTime(t *testing.T) {
	on(t, []string{postgreSQL}, func(t *testing.T, s subject) {
		// Some rows are far larger than those before them, so that a portion outgrows its buffer.
		const sql = `SELECT n, nullif(n % 3, 0) AS some, repeat('x', CASE WHEN n BETWEEN 400 AND 500 THEN 100000 ELSE n % 2 END) AS text,
			date '2020-01-01' + n AS day FROM generate_series(1, 1500) n`
		limited := s.direct().connect(dialect.Settings{URL: "options=-c+statement_timeout=2s"})
		for _, query := range []string{sql, sql + " LIMIT 100", sql + " LIMIT 0", "(VALUES (1))", "WITH a AS (SELECT 1) TABLE a"} {
			// A diff of ten megabytes takes minutes under the race detector.
			equal(t, "the same rows from "+query, reflect.DeepEqual(limited.query(query).rows, s.connect(dialect.Settings{}).query(query).rows), true)
		}

		rows, err := limited.Query(t.Context(), "SELECT repeat('x', 1000) FROM generate_series(1, 30000)")
		check(t, err)
		for n := range 30000 {
			if _, err = rows.Next(); n == 0 {
				time.Sleep(2200 * time.Millisecond) // Kafka is slow.
			}
			check(t, err)
		}
		check(t, rows.Close())
		equal(t, "cursors left", limited.values("SELECT count(*) FROM pg_cursors WHERE name <> '' AND statement NOT LIKE '%pg_cursors%'"), []string{"0"})

		rows, err = limited.Query(t.Context(), sql)
		check(t, err)
		check(t, rows.Close())
		_, err = limited.Clock(t.Context())
		wantError(t, err, retriable)
	})
}

func TestRowsLargerThanTheSortBufferCanBeSorted(t *testing.T) {
	on(t, mySQLish(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id INT PRIMARY KEY, j JSON); INSERT INTO t VALUES (1, JSON_ARRAY(REPEAT('x', 400000))), (2, JSON_ARRAY(REPEAT('x', 3000000)))")
		const sql = "SELECT * FROM t ORDER BY -id"
		equal(t, "Query", s.connect(dialect.Settings{}).values(sql), []string{"2", "1"})
		page, err := read(t.Context(), s.connect(dialect.Settings{}).Page, sql+" LIMIT 5")
		check(t, err)
		equal(t, "Page", len(page.rows), 2)
	})
}

func TestOnlyAConnectionThroughAPoolerLacksASession(t *testing.T) {
	on(t, servers(), func(t *testing.T, s subject) {
		s = s.direct()
		s.run("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
		pooled := s
		pooled.Database = s.StartPooler(t, s.Address())
		settings := dialect.Settings{URL: s.pick("sslMode=DISABLED", "", "")}
		for direct, c := range map[bool]client{true: s.connect(settings), false: pooled.connect(settings)} {
			session, err := c.Conn.(dialect.Remote).Session(t.Context())
			check(t, err)
			equal(t, "has a session", session.Server != "", direct)
			c.activity()
			equal(t, "rows", c.values("SELECT * FROM t"), []string{"1"})
			// No transaction is left open, whose lock would keep this waiting.
			s.run(fmt.Sprintf("ALTER TABLE t ADD c%t INT", direct))
		}
	})
}

func TestNumberingShowsCountersAndBlocks(t *testing.T) {
	on(t, all(), func(t *testing.T, s subject) {
		s.run("CREATE TABLE t (id " + s.pick("INT AUTO_INCREMENT", "SERIAL", "INTEGER") + " PRIMARY KEY, n INT); INSERT INTO t (n) VALUES (1), (2), (3)")
		c := s.connect(dialect.Settings{})
		numbering := func(table, column string) dialect.Numbering {
			n, err := c.Numbering(t.Context(), dialect.IDColumn{From: table, Table: s.table(table), Name: column, Automatic: column == "id"})
			check(t, err)
			return n
		}
		s.needs("", "11", "pg_sequence, or hash partitions")
		if s.kind == postgreSQL {
			_, grant, _ := strings.Cut(numbering("t", "id").Advice, ": ")
			s.run(grant)
		}
		n := numbering("t", "id")
		if n.Counter == "" || n.Last != 3 || n.Blocks != "" || n.Rising == (s.kind == postgreSQL) {
			t.Errorf("the key's numbering is %+v", n)
		}
		if other := numbering("t", "n"); other.Counter != "" || other.Rising || other.Blocks != "" {
			t.Errorf("a plain column's numbering is %+v", other)
		}
		s.run(s.pick("TRUNCATE t", "TRUNCATE t RESTART IDENTITY", "DELETE FROM t"))
		if after := numbering("t", "id"); after.Counter == "" || after.Last != 0 || n.Generation != "" && after.Generation == n.Generation {
			t.Errorf("after truncation the numbering is %+v", after)
		}
		if s.kind == postgreSQL {
			s.run(`CREATE TABLE p (id INT GENERATED ALWAYS AS IDENTITY (CACHE 5)) PARTITION BY HASH (id);
				CREATE TABLE part PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0)`)
			equal(t, "a partition", numbering("part", "id").Blocks, "sequence public.p_id_seq has CACHE 5")
			equal(t, "another table", numbering("t", "id").Blocks+numbering("t", "n").Blocks, "")
			s.run("REVOKE SELECT ON pg_rewrite FROM PUBLIC")
			equal(t, "with the catalog hidden", numbering("part", "id"), dialect.Numbering{})
			equal(t, "the next statement", c.values("SELECT count(*) FROM t"), []string{"0"})
		}
	})
}
