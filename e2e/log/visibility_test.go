package log

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// holdCommits has the server log each transaction, and then wait for a replica that does not exist before it shows it.
func (s *site) holdCommits() (release func()) {
	switch s.name {
	case postgres.name:
		set := func(names string) {
			s.exec("ALTER SYSTEM SET synchronous_standby_names = '%s'", names)
			s.exec("SELECT pg_reload_conf()")
		}
		set("nobody")
		// The checkpointer tells the sessions a moment after they have read the setting.
		testrig.Eventually(s.t, "a commit that waits", func() bool {
			go func() { _, _ = s.db.Admin.Exec("SELECT pg_logical_emit_message(true, '', '')") }()
			return s.ask("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'") != ""
		})
		return func() { set("") }
	case mariaDB.name:
		s.exec("SET GLOBAL rpl_semi_sync_master_timeout = 600000, GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_enabled = ON")
		return func() { s.exec("SET GLOBAL rpl_semi_sync_master_enabled = OFF") }
	}
	s.exec("SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = ON")
	return func() { s.exec("SET GLOBAL rpl_semi_sync_source_enabled = OFF") }
}

func TestAChangeIsFetchedOnlyOnceItIsVisible(t *testing.T) {
	cases := map[string]struct {
		engine
		grant string
	}{
		"GTIDs": {engine: mysql}, "performance_schema": {noGTIDs, "SELECT ON performance_schema.*"}, "a count of commits": {engine: noGTIDs},
		"MariaDB": {engine: mariaDB}, "PostgreSQL": {engine: postgres},
	}
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var options []testrig.Option
			if strings.HasPrefix(c.name, "MySQL") {
				options = append(options, testrig.Setting("plugin-load-add", "semisync_source.so"))
			}
			s := c.openOn(t, c.private(t, options...))
			if c.grant != "" {
				s.db.Grant(t, c.grant)
			}
			s.follow()
			s.byLog(func() {
				release := s.holdCommits()
				committed := make(chan error)
				go func() {
					_, err := s.db.Admin.Exec("UPDATE t SET id = id + 10 * (id - 1), n = 1 WHERE id < 3")
					committed <- err
				}()
				waiting := s.await("the wait to be named", func(p progress.Table) bool { return strings.Contains(p.Waiting, "the log, which waits") })[0].Waiting
				equal(t, "whether it goes by a count: "+waiting, strings.Contains(waiting, "no transaction is committing"), name == "a count of commits")
				equal(t, "the rows that a SELECT sees changed", s.ask("SELECT COUNT(*) FROM t WHERE n = 1"), "0")
				release()
				check(t, <-committed)
			})
			s.wantSent("1=1", "-2", "12=1")
		})
	}
}
