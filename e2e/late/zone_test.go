package late

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
)

// The servers' sessions are in UTC. Neither zone has daylight saving.
var (
	east = zone{"Europe/Istanbul", 3 * time.Hour}
	west = zone{"America/Bogota", -5 * time.Hour}
)

type zone struct {
	name   string
	offset time.Duration
}

// ago returns, as SQL, the zone's wall time of a while ago.
func (z zone) ago(d time.Duration) string { return at(time.Now().Add(z.offset - d)) }

func TestRowsStampedInAnEasternZoneAreSentOnTime(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		db.grantSight(t)
		x := db.events(t, db.fine)
		x.insert(t, "first", east.ago(0))
		r := w.read(t, x.settings("db.timezone", east.name).With(shortLookback...))
		r.await(t, "first")
		x.insert(t, "second", east.ago(0))
		r.want(t, "first", "second")
		r.awaitWhole(t)
		if db.name == postgres.name {
			return
		}
		// Had those rows misled us, the writers that go by the session would still be heard.
		r.outlast(t, several)
		// Another test's transaction on the server may hold it first.
		r.awaitTable(t, "the clock to hold the tidemark", func(p progress.Table) bool { return strings.Contains(p.HeldBy, "3h0m0s behind db.timezone") })
		x.add(t, "by the session")
		r.want(t, "first", "second", "by the session")
	})
}

func TestRowsStampedByTheSessionDoNotWaitForAnotherZone(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, []engine{mySQL, mariaDB, sqLite}, func(t *testing.T, db database) {
		db.grantSight(t)
		for _, z := range []zone{east, west} {
			x := db.events(t, db.fine)
			x.insert(t, "old", at(time.Now().Add(-10*time.Minute)))
			x.insert(t, "dated ahead", at(time.Now().Add(2*time.Hour)))
			all := w.read(t, x.settings("db.timezone", z.name).With(shortLookback...))
			fromNow := w.read(t, x.settings("db.timezone", z.name, "timestamp.initial", "-1"))
			fromNow.poll(t)
			x.add(t, "new")
			all.want(t, "old", "new")
			all.awaitClosed(t)
			fromNow.want(t, "new")
		}
	})
}

func TestAStartAtThePresentGoesByTheWritersZone(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		for _, z := range []zone{west, east} {
			x := db.events(t, db.fine)
			x.insert(t, "old", z.ago(10*time.Minute))
			r := w.read(t, x.settings("db.timezone", z.name, "timestamp.initial", "-1"))
			r.poll(t)
			x.insert(t, "new", z.ago(0))
			r.want(t, "new")
		}
	})
}

func TestTheURLPropertyThatIsNamedForAZoneCuresIt(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	cure := regexp.MustCompile(`add (\S+) to the URL`)
	onEach(t, []engine{mySQL, mariaDB}, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.insert(t, "row", east.ago(0))
		// Without a lookback, nothing would make up for reading too early.
		s := x.settings("db.timezone", east.name, "late.lookback.ms", "0")
		named := cure.FindStringSubmatch(leftOut(w.read(t, s).awaitLeftOut(t, "to the URL")))
		wantText(t, "check", checkOutput(t, s), "the database session's time zone is UTC+00:00", named[0])

		cured := w.read(t, x.settings("db.timezone", east.name, "late.lookback.ms", "0", "connection.url", x.URL()+"?"+named[1]))
		cured.want(t, "row")
		if p := cured.poll(t); p.Troubled() || strings.Contains(warnings(p), "time zone") {
			t.Errorf("with %s, progress is %+v", named[1], p)
		}
	})
}

func TestARowMinutesAheadBlamesNoZoneAndItsWarningEndsWithIt(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.insert(t, "ahead", at(time.Now().Add(10*time.Minute)))
		r := w.read(t, x.settings("table.whitelist", "", "query", "SELECT * FROM "+x.table))
		warned := func(p progress.Table) bool { return strings.Contains(warnings(p), "lies in the future") }
		if text := warnings(r.awaitTable(t, "a warning", warned)); strings.Contains(text, "time zone is likely") {
			t.Errorf("the warnings are %q", text)
		}
		x.Exec(t, "UPDATE "+x.table+" SET ts = "+x.now)
		r.awaitTable(t, "the warning to end", func(p progress.Table) bool { return !warned(p) })
	})
}
