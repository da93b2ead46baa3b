package mirror

import (
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestFiveKeysMirrorADatabaseThroughADay(t *testing.T) {
	// Apicurio's embedded database cannot take the first schemas of two workers at once.
	var firstLoad sync.Mutex
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e, testrig.Apicurio(t))
		equal(t, "keys, with the class", len(s.connector), 6)
		s.unmirrored = []string{"_orders_gho", "_orders_ghc", "_orders_del", "_customers_new", "__customers_old"}
		s.exec(script(t, "shapes"))
		s.exec(script(t, "unmigrated"))
		if e.dialect == "mysql" {
			other := s.db.Name + "_other"
			s.db.AlsoRead(t, other)
			s.exec(strings.ReplaceAll("CREATE DATABASE @; CREATE TABLE @.orders (id INT PRIMARY KEY); INSERT INTO @.orders VALUES (1)", "@", other))
		}
		s.Start(t)
		func() {
			firstLoad.Lock()
			defer firstLoad.Unlock()
			s.put()
			await(t, "the first loads", func() string { return s.troubles() })
		}()
		s.settle()
		s.enforceBackward()
		if count := len(s.Progress(t, "c").Tables); count < 30 {
			t.Errorf("only %d tables are mirrored", count)
		}

		s.exec(script(t, "morning"))
		s.exec(script(t, "migrations"))
		s.settle("clicks")
		held := s.awaitShown("clicks", "the held deletes", progress.Table.HoldsDeletes)
		equal(t, "records of the large table while its deletes are held", len(s.records("clicks")), 1728)
		equal(t, "starts of the task", s.taskStarts(), 1)
		s.enforceBackward()
		checkNothingWasResent(s)

		s.Stop(t)
		s.exec(script(t, "night"))
		s.exec(script(t, "migrated"))
		s.Start(t)
		s.put("deletes.accept", regexp.MustCompile(`add (\w+) to deletes.accept`).FindStringSubmatch(held.Sweep.Error)[1])
		s.settle()

		for _, table := range unchangedByMigration {
			equal(t, "records of "+table+", with its one new row", len(s.records(table)), 3)
		}
		equal(t, "records of a table that never changed", len(s.records("untouched")), 2)
		equal(t, "markers of a keyless table that never changed", s.markerTypes("keyless_untouched"), []string{"pass"})
		equal(t, "markers of the swapped table", s.markerTypes("prices"), nil)
		for _, table := range []string{"dropped_by_day", "dropped_by_night"} {
			equal(t, "markers of "+table, s.markerTypes(table), []string{"dropped"})
			equal(t, "status of "+table, s.shown(table).Table, "")
			equal(t, "records of "+table, len(s.records(table)), 1)
		}
		for _, topic := range s.copy.standing() {
			want := "compact"
			if strings.Contains(topic, "keyless") {
				want = "delete"
			}
			equal(t, "cleanup.policy of "+topic, s.cleanupPolicy(topic), want)
		}
	}, mysql(), postgres())
}

// checkNothingWasResent looks at the tables whose migration changes no value.
func checkNothingWasResent(s *site) {
	s.t.Helper()
	for _, table := range unchangedByMigration {
		equal(s.t, "records of "+table, len(s.records(table)), 2)
	}
}

var unchangedByMigration = []string{"add_nullable", "drop_column", "widen_varchar", "widen_precision"}

func TestMigrationsFlowUnderTheEmbeddedRegistry(t *testing.T) {
	on(t, func(t *testing.T, e engine) {
		s := newSite(t, e, harness.Registry(t))
		s.connector = s.connector.With("poll.interval.ms", "500", "reconcile.interval.ms", "1000", "reconcile.max.load.percent", "100")
		s.exec(script(t, "unmigrated"))
		s.begin()
		s.settle()
		s.enforceBackward()
		s.exec(script(t, "migrations"))
		s.settle()
		s.awaitSweeps(unchangedByMigration...)
		checkNothingWasResent(s)
		s.exec(script(t, "migrated"))
		s.settle()
		equal(t, "starts of the task", s.taskStarts(), 1)
	}, mariaDB(), postgres())
}
