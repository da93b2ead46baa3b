package late

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func (r *reader) resync(t *testing.T) {
	t.Helper()
	r.Call(t, http.StatusAccepted, "POST", r.path("resync"), nil)
}

func TestALeftOutRowThatMovesBehindTheCursorIsReportedUntilItIsSent(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.create(t, "id "+db.serial+", ts "+db.fine+", note VARCHAR(40)", "ts, id")
		x.add(t, "first")
		x.insert(t, "future", at(time.Now().Add(time.Hour)))
		x.insert(t, "null", "NULL")
		x.insert(t, "deleted", "NULL")
		keyed := w.read(t, x.settings("validate.non.null", "false"))
		keyless := w.read(t, x.settings("mode", "timestamp", "table.whitelist", "", "query", "SELECT ts, note FROM "+x.table))
		for _, r := range []*reader{keyed, keyless} {
			r.awaitLeftOut(t, "lies in the future")
		}
		keyed.stop(t)
		x.Exec(t, "DELETE FROM "+x.table+" WHERE note = 'deleted'")
		x.Exec(t, fmt.Sprintf("UPDATE %s SET ts = %s WHERE note <> 'first'", x.table, at(time.Now().Add(-time.Hour))))
		keyed.Call(t, http.StatusAccepted, "PUT", keyed.path("resume"), nil)

		keyless.awaitLeftOut(t, "name a key in late.key")
		for r, report := range map[*reader]string{keyed: "2 rows that were left out now lie behind", keyless: "may now lie behind"} {
			r.awaitLeftOut(t, report)
			r.restart(t)
			wantText(t, "what is left out", leftOut(r.outlast(t, short)), report, "resync")
			r.resync(t)
			r.awaitWhole(t)
			r.want(t, "first", "first", "future", "null")
		}

		x.insert(t, "deleted", "NULL")
		keyed.awaitLeftOut(t, "is null")
		x.Exec(t, "DELETE FROM "+x.table+" WHERE note = 'deleted'")
		keyed.awaitWhole(t)
	})
}

func TestALimitThatHoldsRowsBackIsReportedUntilTheyAreSent(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.add(t, "b")
		x.add(t, "c")
		s := x.settings(byID...).With("table.whitelist", "", "query", "SELECT id, note FROM "+x.table+" ORDER BY note LIMIT 2")
		r := w.read(t, s)
		r.want(t, "b", "c")
		r.awaitWhole(t)

		x.add(t, "z")
		x.add(t, "a")
		r.await(t, "a")
		if p := r.awaitLeftOut(t, "holds rows back"); !p.Troubled() {
			t.Errorf("progress is %+v", p)
		}
		r.Call(t, http.StatusOK, "PUT", r.path("config"), s.With("query", "SELECT id, note FROM "+x.table))
		r.awaitLeftOut(t, "held back may lie behind the cursor")
		r.resync(t)
		r.await(t, "z")
		r.awaitWhole(t)
	})
}

func TestRowsThatAPolicyHidAreReportedUntilTheyAreSent(t *testing.T) {
	t.Parallel()
	x := postgres.database(t).events(t, postgres.fine)
	x.Exec(t, fmt.Sprintf("ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON %[1]s USING (note <> 'hidden')", x.table))
	x.insert(t, "hidden", at(time.Now().Add(-time.Hour)))
	x.add(t, "shown")
	r := startDistributed(t).read(t, x.settings("table.poll.interval.ms", "200"))
	r.want(t, "shown")
	r.restart(t)
	if p := r.outlast(t, short); p.Troubled() || !strings.Contains(warnings(p), "row-level security") {
		t.Errorf("under a standing policy, progress is %+v", p)
	}

	const report = "row-level security has changed"
	x.Exec(t, "ALTER TABLE "+x.table+" DISABLE ROW LEVEL SECURITY")
	r.awaitLeftOut(t, report)
	r.restart(t)
	wantText(t, "what is left out", leftOut(r.outlast(t, short)), report, "resync")
	r.resync(t)
	r.await(t, "hidden")
	r.awaitWhole(t)
}
