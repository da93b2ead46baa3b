package late

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestRowsThatTheCursorCannotReachKeepATableFromBeingComplete(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		stamps := [][2]string{{"NULL", "is null"}, {at(time.Now().Add(time.Hour)), "lies in the future"}}
		switch db.name {
		case postgres.name:
			stamps = append(stamps, [2]string{"'-infinity'", "no real time"}, [2]string{"'infinity'", "lies in the future"})
		case mySQL.name, mariaDB.name:
			stamps = append(stamps, [2]string{"'0000-00-00 00:00:00'", "no real time"})
		}
		x := db.create(t, "id "+db.serial+", ts "+db.fine+", note VARCHAR(40)", "ts, id")
		x.add(t, "first")
		readers := []*reader{
			w.read(t, x.settings("validate.non.null", "false")),
			w.read(t, x.settings("table.whitelist", "", "query", "SELECT * FROM "+x.table)),
		}
		for n, c := range stamps {
			for _, r := range readers {
				r.awaitWhole(t)
			}
			note, tx := fmt.Sprint("odd ", n), x.transaction(t)
			if db.name == mySQL.name {
				_, err := tx.Exec("SET sql_mode = ''")
				check(t, err)
			}
			_, err := tx.Exec(x.insertion(note, c[0]))
			check(t, err)
			check(t, tx.Commit())
			for _, r := range readers {
				if p := r.awaitLeftOut(t, c[1]); len(p.LeftOut) != 1 || !p.Troubled() {
					t.Errorf("with a row at %s, progress is %+v", c[0], p)
				}
			}
			x.Exec(t, fmt.Sprintf("UPDATE %s SET ts = %s WHERE note = '%s'", x.table, x.now, note))
			for _, r := range readers {
				r.await(t, note)
			}
		}
		readers[0].awaitWhole(t)
	})
}

func TestANullIDIsLeftOutUnlessASweepBringsIt(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.create(t, "k INT PRIMARY KEY, id INT, note VARCHAR(40)", "id")
		x.Exec(t, "INSERT INTO "+x.table+" VALUES (1, 1, 'numbered'), (2, NULL, 'not numbered')")
		w.read(t, x.settings(byID...).With("validate.non.null", "false")).awaitLeftOut(t, "whose id is null")
		swept := w.read(t, x.settings(byID...).With("validate.non.null", "false", "message.key", "primary", "reconcile.interval.ms", "100"))
		swept.want(t, "numbered", "not numbered")
		swept.awaitWhole(t)
	})
}

func TestAnOffsetAheadOfTheClockKeepsATableFromBeingComplete(t *testing.T) {
	t.Parallel()
	x := sqLite.database(t).events(t, sqLite.fine)
	x.add(t, "first")
	r := startStandalone(t).read(t, x.settings("mode", "timestamp"))
	r.want(t, "first")
	moveTo := func(moment time.Time) {
		r.stop(t)
		offset := map[string]any{"partition": map[string]any{"protocol": "1", "table": x.table}, "offset": map[string]any{"timestamp": moment.UnixMilli()}}
		r.Call(t, http.StatusOK, "PATCH", r.path("offsets"), map[string]any{"offsets": []any{offset}})
		r.Call(t, http.StatusAccepted, "PUT", r.path("resume"), nil)
	}
	before := time.Now()
	moveTo(before.Add(5 * time.Hour))
	x.add(t, "second")
	r.awaitLeftOut(t, "ahead of the database's clock")
	moveTo(before)
	r.want(t, "first", "second")
	r.awaitWhole(t)
}

func TestAQuerysOwnLimitDoesNotEndItsFeed(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		notes := []string{"a", "b", "c"}
		for _, note := range notes {
			x.add(t, note)
		}
		read := func(mode, query string) (*reader, string) {
			s := x.settings("mode", mode, "table.whitelist", "", "query", fmt.Sprintf(query, x.table))
			return w.read(t, s), checkOutput(t, s)
		}
		batches := [][2]string{
			{"incrementing", "SELECT id, note FROM %s ORDER BY id LIMIT 2"},
			{"timestamp+incrementing", "SELECT * FROM (SELECT * FROM %s e ORDER BY e.ts, e.id LIMIT 2) page"},
		}
		if db.name == postgres.name || db.name == mariaDB.name {
			batches = append(batches, [2]string{"timestamp", "SELECT * FROM %s ORDER BY ts FETCH FIRST 2 ROWS ONLY"})
		}
		for n, c := range batches {
			r, checked := read(c[0], c[1])
			wantText(t, "check", checked, "LIMIT is left out", "query.suffix")
			r.want(t, notes...)
			notes = append(notes, fmt.Sprint("more ", n))
			x.add(t, notes[len(notes)-1])
			r.want(t, notes...)
			r.awaitWhole(t)
		}

		r, checked := read("incrementing", "SELECT id, note FROM %s ORDER BY id LIMIT 2 OFFSET 1")
		wantText(t, "check", checked, "no row after its first ones", "query.suffix")
		wantText(t, "the guarantee", r.awaitLeftOut(t, "query.suffix").Guarantee, "only for rows that the query's own LIMIT")
		r.want(t, "b", "c")

		newest, checked := read("incrementing", "SELECT id, note FROM %s ORDER BY id DESC LIMIT 1")
		wantText(t, "check", checked, "may never be sent")
		newest.want(t, notes[len(notes)-1])
	})
}
