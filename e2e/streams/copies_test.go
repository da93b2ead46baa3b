package streams

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// mirroring returns the keys of a mirror that finds new tables at once.
func mirroring(more ...string) []string {
	return append([]string{"mode", "auto", "table.whitelist", "", "topic.template", "{table}", "table.poll.interval.ms", "200"}, more...)
}

// awaitHeld waits until some table gives a reason for not being read.
func (s *site) awaitHeld(reason string) {
	s.t.Helper()
	testrig.Eventually(s.t, reason, func() bool { return strings.Contains(fmt.Sprint(s.Progress(s.t, "c").Tables), reason) })
}

func TestADetachedPartitionWaitsUntilTheListsCoverIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec(`CREATE TABLE t (id int PRIMARY KEY, ssn text) PARTITION BY RANGE (id); CREATE TABLE u PARTITION OF t DEFAULT;
		INSERT INTO t VALUES (1, 'SECRET')`)
	s.put(mirroring("column.mask.list", "public.t.ssn")...)
	s.topic("t").Await(t, 1)
	s.AwaitPoll(t, "c")
	s.exec("ALTER TABLE t DETACH PARTITION u")
	const reason = "looks like a copy of public.t, whose column ssn is masked"
	s.awaitHeld(reason)
	s.Stop(t)
	s.Start(t)
	s.awaitHeld(reason)
	s.put("column.mask.list", ".*[.]ssn")
	s.topic("u").Await(t, 1)
	s.wantNoSecret("u")
}

func TestACopyWaitsThoughTheCatalogHidesTheExcludedColumn(t *testing.T) {
	t.Parallel()
	for _, e := range engines()[:2] {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, e.open(t), plainJSON()...)
			s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, ssn VARCHAR(30), n INTEGER)")
			s.exec("INSERT INTO t VALUES (1, 'SECRET', 1)")
			s.exec("REVOKE ALL PRIVILEGES, GRANT OPTION FROM %s", s.db.User)
			s.db.Grant(t, "SELECT (id, n) ON t")
			s.put(mirroring("column.exclude.list", ".*[.]t[.]ssn")...)
			s.topic("t").Await(t, 1)
			s.exec("CREATE TABLE u AS SELECT * FROM t")
			s.db.Grant(t, "SELECT ON u")
			s.awaitHeld(".t, whose column ssn is excluded")
			s.put("column.exclude.list", ".*[.]ssn")
			s.topic("u").Await(t, 1)
			s.wantNoSecret("u")
		})
	}
}

func TestCheckWarnsOfTablesThatShowWhatAnotherConceals(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec(`CREATE TABLE t (id int PRIMARY KEY, ssn text, a int, b int, c int); CREATE TABLE heir (x int) INHERITS (t);
		CREATE VIEW narrow AS SELECT id, ssn FROM t; CREATE TABLE unrelated (ssn text, y int)`)
	mirror := s.connector.With("mode", "auto", "table.whitelist", "", "table.types", "TABLE,VIEW", "column.exclude.list", "public.t.ssn")
	result := harness.Run(t, "check", harness.WriteFile(t, "c.properties", mirror.Properties()), "--worker", harness.WriteFile(t, "w.properties", s.Settings.Properties()))
	equal(t, "the tables warned of", regexp.MustCompile(`\S+ looks like a copy of public.t`).FindAllString(result.Stdout, -1),
		[]string{"public.heir looks like a copy of public.t", "public.narrow looks like a copy of public.t"})
}

func TestATableThatLeavesItsPatternWaits(t *testing.T) {
	t.Parallel()
	for name, pairs := range map[string][]string{
		"a mirror":                 mirroring("tasks.max", "2"),
		"a task for each table":    {"mode", "incrementing", "table.whitelist", "", "table.poll.interval.ms", "200", "tasks.max", "4"},
		"offsets without a schema": {"mode", "incrementing", "table.whitelist", "", "table.poll.interval.ms", "200", "table.names.qualify", "false"},
		"bulk":                     {"mode", "bulk", "table.whitelist", "", "table.poll.interval.ms", "200"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.Postgres(t), plainJSON()...)
			s.exec(`CREATE TABLE t (id serial PRIMARY KEY, ssn text); CREATE TABLE v (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1, 'SECRET')`)
			s.put(append(pairs, "column.mask.list", "public.(t|v).ssn")...)
			s.topic("t").Await(t, 1)
			s.AwaitPoll(t, "c")
			s.Stop(t)
			// No table that is left looks like it.
			s.exec("ALTER TABLE v ADD a int, ADD b int, ADD c int, ADD d int; ALTER TABLE t ADD e int; ALTER TABLE t RENAME TO u")
			s.Start(t)
			s.awaitHeld("public.u may be the former public.t, and its column ssn may be one that was masked there")
			s.put("column.mask.list", ".*[.]ssn")
			s.topic("u").Await(t, 1)
			s.wantNoSecret("u")
		})
	}
}

func TestATableThatIsMovedWhileAMirrorRunsWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, ssn text, e int); CREATE TABLE v (ssn text, a int, b int); INSERT INTO t VALUES (1, 'SECRET')")
	s.put(mirroring("column.mask.list", "public[.].*[.]ssn", "topic.template", "{schema}.{table}")...)
	s.topic("public.t").Await(t, 1)
	s.exec("CREATE SCHEMA archive; GRANT USAGE ON SCHEMA archive TO %s; ALTER TABLE t SET SCHEMA archive", s.db.User)
	s.awaitHeld("archive.t may be the former public.t")
	s.put("column.mask.list", ".*[.]ssn")
	s.topic("archive.t").Await(t, 1)
	s.wantNoSecret("archive.t")
}

func TestACopyUnderANameThatHasBeenReadWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, ssn text); INSERT INTO t VALUES (1, 'SECRET'); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (2)")
	s.put(mirroring("column.mask.list", "public.t.ssn", "reconcile.interval.ms", "200")...)
	s.topic("u").Await(t, 1)
	s.AwaitPoll(t, "c")
	s.exec("DROP TABLE u; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u SELECT * FROM t")
	s.awaitHeld("public.u looks like a copy of public.t")
	s.put("column.mask.list", ".*[.]ssn")
	s.topic("u").Await(t, 2)
	s.wantNoSecret("u")
}

func TestATableThatTakesItsOffsetToAnotherSchemaStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id serial PRIMARY KEY, ssn text, note text); CREATE TABLE v (id serial PRIMARY KEY, ssn text); INSERT INTO t VALUES (1, 'SECRET')")
	s.put("mode", "incrementing", "table.whitelist", "", "table.names.qualify", "false", "column.mask.list", "public[.].*[.]ssn")
	s.topic("t").Await(t, 1)
	s.AwaitPoll(t, "c")
	s.Stop(t)
	s.exec("CREATE SCHEMA archive; GRANT USAGE ON SCHEMA archive TO %s; ALTER TABLE t SET SCHEMA archive; INSERT INTO archive.t VALUES (2, 'SECRET')", s.db.User)
	s.Start(t)
	s.awaitHeld("public.t and archive.t would share one topic")
	s.put("table.whitelist", "archive.t,public.v")
	s.awaitHeld("column ssn was masked, and no pattern covers it now that the table is named archive.t")
	s.put("column.mask.list", "public[.].*[.]ssn,archive.t.note")
	s.awaitHeld("make the lists cover ssn or")
	s.put("column.mask.list", ".*[.]ssn")
	s.topic("t").Await(t, 2)
	s.wantNoSecret("t")
}

func TestACopyWaitsThoughItsOriginalHasLostTheColumn(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, note text); CREATE TABLE v (ssn text); INSERT INTO t VALUES (1, 'SECRET')")
	s.put(mirroring("column.mask.list", "public.(t.note|v.ssn)", "reconcile.interval.ms", "200")...)
	s.topic("t").Await(t, 1)
	s.exec("CREATE TABLE u AS SELECT * FROM t; ALTER TABLE t DROP note; INSERT INTO t VALUES (2)")
	s.awaitHeld("public.u looks like a copy of public.t")
	s.topic("t").Await(t, 2)
	s.Stop(t)
	s.Start(t)
	s.awaitHeld("public.u looks like a copy of public.t")
	s.wantNoSecret("u")
}

func TestLookAlikesUnderOtherNamesWait(t *testing.T) {
	t.Parallel()
	const columns = "id int PRIMARY KEY, ssn text, a int, b int, x int"
	for name, c := range map[string]struct{ list, change, reason string }{
		"the name is used again": {".*[.]ssn", "ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME ssn TO tax; CREATE TABLE t (" + columns + ")", "public.u looks like a copy"},
		"another letter case":    {".*[.]ssn", `CREATE TABLE u AS SELECT id, ssn AS "SSN", a, b FROM t`, "public.u looks like a copy"},
		"a column was dropped":   {".*[.]ssn", "ALTER TABLE t DROP x; ALTER TABLE t RENAME ssn TO tax; ALTER TABLE t RENAME TO u", "public.u may be the former"},
		"no pattern matches":     {"public.t.ssn", "ALTER TABLE t RENAME TO u", "public.u may be the former"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.Postgres(t), plainJSON()...)
			s.exec("CREATE TABLE t (%s); CREATE TABLE v (ssn text); INSERT INTO t VALUES (1, 'SECRET')", columns)
			s.put(mirroring("column.mask.list", c.list)...)
			s.topic("t").Await(t, 1)
			s.exec("%s", c.change)
			s.awaitHeld(c.reason)
			s.wantNoSecret("u")
		})
	}
}

func TestATableThatIsRenamedWithItsListedColumnWaits(t *testing.T) {
	t.Parallel()
	for name, restarts := range map[string]bool{"in its first run": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testrig.Postgres(t), plainJSON()...)
			s.exec("CREATE TABLE t (id int PRIMARY KEY, ssn text, n int); CREATE TABLE v (ssn text, a int, b int); INSERT INTO t VALUES (1, 'SECRET', 1)")
			s.put(mirroring("column.exclude.list", ".*[.]ssn")...)
			s.topic("t").Await(t, 1)
			s.AwaitPoll(t, "c")
			if restarts {
				s.Stop(t)
				s.Start(t)
			}
			s.exec("ALTER TABLE t RENAME ssn TO tax_id; ALTER TABLE t RENAME TO u")
			s.awaitHeld("public.u may be the former public.t, and its column tax_id may be one that was excluded there")
			s.put("column.exclude.list", ".*[.](ssn|tax_id)")
			s.topic("u").Await(t, 1)
			s.wantNoSecret("u")
		})
	}
}

func TestADroppedTableDoesNotHoldBackOneThatIsUnlikeIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t), plainJSON()...)
	s.exec(`CREATE TABLE leads (id int PRIMARY KEY, email text, a int, b int); CREATE TABLE users (email text, c int, d int);
		CREATE TABLE t (id int PRIMARY KEY, total int); INSERT INTO t VALUES (1, 1)`)
	s.put(mirroring("column.mask.list", "public.(leads|users).email", "reconcile.interval.ms", "200")...)
	s.topic("t").Await(t, 1)
	s.AwaitPoll(t, "c")
	s.exec("DROP TABLE leads; ALTER TABLE t ADD email text DEFAULT 'shop@example.org'")
	s.topic("t").Await(t, 2)
}
