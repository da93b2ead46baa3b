package late

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
)

func unindexed(p progress.Table) bool {
	return strings.Contains(warnings(p), "no index gives the rows")
}
func indexed(p progress.Table) bool { return p.State == "POLLING" && !unindexed(p) }

func TestASQLiteTimestampInAnotherFormIsNotMissed(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	layout := func(layout string, zone *time.Location) func(time.Time) string {
		return func(moment time.Time) string { return "'" + moment.In(zone).Format(layout) + "'" }
	}
	forms := map[string]func(time.Time) string{
		"text":    second,
		"ISO":     layout("2006-01-02T15:04:05", time.UTC),
		"western": layout("2006-01-02 15:04:05-07:00", time.FixedZone("", -8*3600)),
		"number":  func(moment time.Time) string { return fmt.Sprint(moment.UnixMilli()) },
		"Julian":  func(moment time.Time) string { return "julianday(" + second(moment) + ")" },
	}
	for _, change := range [][2]string{{"text", "ISO"}, {"ISO", "text"}, {"text", "western"}, {"text", "number"}, {"number", "text"}, {"number", "Julian"}} {
		t.Run(change[0]+" to "+change[1], func(t *testing.T) {
			usual, other := forms[change[0]], forms[change[1]]
			x, base := sqLite.database(t).events(t, "DATETIME"), time.Now().Add(-time.Hour)
			x.insert(t, "history", usual(base.AddDate(0, 0, -7)))
			x.insert(t, "first", usual(base))
			r := w.read(t, x.settings())
			r.await(t, "first")
			// The row after the stray moves the cursor past it, perhaps before it has been searched for.
			now := time.Now()
			x.Exec(t, "BEGIN;"+x.insertion("stray", other(now.Add(-2*time.Second)))+";"+x.insertion("last", usual(now))+";COMMIT")
			r.want(t, "history", "first", "stray", "last")
		})
	}
}

func TestAnEmptySQLiteTableIsReadByItsIndexOnceItHasRows(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	x := sqLite.database(t).events(t, sqLite.fine)
	r := w.read(t, x.settings("timestamp.initial", "-1"))
	r.poll(t)
	x.add(t, "first")
	r.want(t, "first")
	if p := r.poll(t); !indexed(p) {
		t.Errorf("progress is %+v", p)
	}
	// Only an axis that was settled by the first row can be unsettled by the second.
	x.insert(t, "second", fmt.Sprint(time.Now().UnixMilli()))
	r.awaitTable(t, "the mixed forms to be noticed", unindexed)
	r.want(t, "first", "second")
}

func TestAChangeOfIndexesOrKeyIsNoticed(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.add(t, "first")
		r := w.read(t, x.settings("table.poll.interval.ms", "300"))
		r.await(t, "first")
		drop := "DROP INDEX " + x.table + "_cursor"
		if db.name == mySQL.name || db.name == mariaDB.name {
			drop += " ON " + x.table
		}
		x.Exec(t, drop)
		r.awaitTable(t, "the missing index to be noticed", unindexed)
		x.Exec(t, "CREATE INDEX again ON "+x.table+" (ts, id)")
		r.awaitTable(t, "the new index to be noticed", indexed)
		r.want(t, "first")

		// Under the old key, the late row would pass for an older state of the one that was sent.
		y := db.create(t, "id INT NOT NULL, ts "+db.fine+" NOT NULL, note VARCHAR(40)", "ts")
		y.Exec(t, "CREATE UNIQUE INDEX one_each ON "+y.table+" (id)")
		insert := func(note string, age time.Duration) {
			y.Exec(t, fmt.Sprintf("INSERT INTO %s VALUES (1, %s, '%s')", y.table, at(time.Now().Add(-age)), note))
		}
		insert("first", 0)
		r = w.read(t, y.settings("mode", "timestamp", "table.poll.interval.ms", "300"))
		r.await(t, "first")
		y.Exec(t, strings.NewReplacer(x.table+"_cursor", "one_each", x.table, y.table).Replace(drop))
		insert("late, with the same id", 20*time.Second)
		r.await(t, "late, with the same id")
	})
}
