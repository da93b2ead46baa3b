package bridge

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// lateRow has a row commit after one with a later id and timestamp has been sent, in each incremental mode.
func lateRow(t *testing.T, w worker, db *testrig.JDBCDatabase) {
	x := newEvents(t, db, "race")
	// The stamps follow the database's clock, in whatever zone that is.
	x.exec(t, "INSERT INTO {t} VALUES (1, "+db.Types.Now+", 'first')")
	began, err := time.Parse(time.DateTime, x.lines(t, "TS")[0])
	check(t, err)
	var naive, careful []*reader
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		naive = append(naive, w.read(t, x.inMode(mode).With("late.lookback.ms", "0")))
		careful = append(careful, w.read(t, x.inMode(mode).With("late.lookback.ms", "600000")))
	}

	commit := x.delay(t, 2, began.Add(time.Millisecond), "slow")
	x.insert(t, 3, began.Add(2*time.Millisecond), "prompt")
	for _, r := range slices.Concat(naive, careful) {
		r.topic().Await(t, 2)
	}
	commit()
	x.exec(t, "INSERT INTO {t} VALUES (4, "+db.Types.Now+", 'last')")

	for _, r := range careful {
		r.topic().Await(t, 4)
		equal(t, r.settings["mode"], sorted(r.settled(t, "NOTE")), []string{"first", "last", "prompt", "slow"})
		equal(t, "the late rows in "+r.settings["mode"], r.Progress(t, r.name).Tables[0].Late.Rows, 1)
	}
	for _, r := range naive {
		r.topic().Await(t, 3)
		equal(t, r.settings["mode"]+" without a lookback", r.settled(t, "NOTE"), []string{"first", "prompt", "last"})
	}
}

// delay inserts a row that shows only when commit is called. On Derby, and perhaps on a given server, a reader
// waits for a writer's lock and could not pass the row. There the insert itself waits, which forces the same race.
func (x table) delay(t *testing.T, values ...any) (commit func()) {
	t.Helper()
	if x.db.Kind == "derby" || x.db.Kind == given {
		return func() { x.insert(t, values...) }
	}
	tx := x.begin(t)
	_, err := tx.Exec(x.insertion(len(values)), values...)
	check(t, err)
	return func() { check(t, tx.Commit()) }
}
