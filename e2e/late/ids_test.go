package late

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

var byID = []string{"mode", "incrementing"}

func leftOut(p progress.Table) string { return strings.Join(p.LeftOut, "\n") }

// awaitLeftOut waits until the table says that it leaves rows out, in some words.
func (r *reader) awaitLeftOut(t *testing.T, words string) progress.Table {
	t.Helper()
	return r.awaitTable(t, "rows to be left out: "+words, func(p progress.Table) bool { return strings.Contains(leftOut(p), words) })
}

func (r *reader) awaitWhole(t *testing.T) {
	t.Helper()
	r.poll(t)
	r.awaitTable(t, "no rows to be left out", func(p progress.Table) bool { return len(p.LeftOut) == 0 })
}

// outlast waits until the table has been polled for a while.
func (r *reader) outlast(t *testing.T, d time.Duration) progress.Table {
	t.Helper()
	end := time.Now().Add(d)
	return r.awaitTable(t, "polls to go on for a while", func(p progress.Table) bool { return p.LastPoll.After(end) })
}

func (r *reader) restart(t *testing.T) {
	t.Helper()
	r.stop(t)
	r.Call(t, http.StatusAccepted, "PUT", r.path("resume"), nil)
}

func (x *table) put(t *testing.T, id int, note string) {
	t.Helper()
	x.Exec(t, fmt.Sprintf("INSERT INTO %s (id, ts, note) VALUES (%d, %s, '%s')", x.table, id, x.now, note))
}

func TestIDsFromCachedBlocksAreDelivered(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	db := postgres.database(t)
	x := db.create(t, "id BIGINT GENERATED ALWAYS AS IDENTITY (CACHE 100) PRIMARY KEY, ts TIMESTAMP, note TEXT", "")
	db.Exec(t, fmt.Sprintf("CREATE VIEW v AS SELECT id AS n, note FROM %s", x.table))
	session := func() func(note string) {
		conn, err := db.Admin.Conn(t.Context())
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return func(note string) {
			_, err := conn.ExecContext(t.Context(), x.insertion(note, x.now))
			check(t, err)
		}
	}
	low, high := session(), session()
	low("1")
	high("101")
	settings := x.settings(byID...).With(shortLookback...)
	readers := []*reader{
		w.read(t, settings),
		w.read(t, x.settings(byID...).With(shortLookback...).With("table.whitelist", "", "query", "SELECT id, note FROM "+x.table)),
		w.read(t, x.settings(byID...).With(shortLookback...).With("table.whitelist", "v", "table.types", "VIEW", "incrementing.column.name", "n", "validate.non.null", "false")),
	}
	readers[0].await(t, "101")
	readers[0].restart(t)
	readers[0].outlast(t, several)
	low("2")
	for _, r := range readers {
		r.want(t, "1", "101", "2")
		p := r.poll(t)
		wantText(t, "the guarantee", p.Guarantee, "gaps stay open", "CACHE 100")
		wantText(t, "what holds the tidemark", p.HeldBy, "CACHE 100")
		if p.Troubled() || p.Late.Max > 0 {
			t.Errorf("every row came on time, yet progress is %+v", p)
		}
	}
	wantText(t, "check", checkOutput(t, settings), "gaps stay open", "CACHE 100")
}

func TestIDsFromAnApplicationsPoolAreDelivered(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, servers, func(t *testing.T, db database) {
		db.grantSight(t)
		x := db.create(t, "id BIGINT PRIMARY KEY, ts "+db.fine+", note VARCHAR(40)", "")
		if db.name == mySQL.name {
			db.Exec(t, "CREATE TABLE ids (next_val BIGINT)")
		} else {
			db.Exec(t, "CREATE SEQUENCE ids INCREMENT BY 50")
		}
		notes := []string{"1"}
		x.put(t, 1, "1")
		for id := 51; id < 75; id++ { // Too many to pass for strays.
			notes = append(notes, fmt.Sprint(id))
			x.put(t, id, fmt.Sprint(id))
		}
		r := w.read(t, x.settings(byID...).With(shortLookback...))
		r.await(t, "74")
		wantText(t, "the guarantee", r.outlast(t, several).Guarantee, "gaps stay open", "ids")
		x.put(t, 2, "2")
		r.want(t, append(notes, "2")...)
	})
}

func TestIDsThatAFunctionDrawsFromCachedBlocksAreDelivered(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	for name, c := range map[string]struct{ id, change string }{
		"as a default":             {id: "BIGINT DEFAULT next_id()"},
		"as a domain's default":    {id: "numbered"},
		"in place of a serial":     {"BIGSERIAL", "ALTER TABLE %s ALTER id SET DEFAULT next_id()"},
		"in a trigger on a serial": {"BIGSERIAL", "CREATE TRIGGER n BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION number()"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := postgres.database(t)
			db.Exec(t, `CREATE SCHEMA other; CREATE SEQUENCE other.ids CACHE 20;
				CREATE FUNCTION next_id() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN nextval('other.ids'); END$$;
				CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := next_id(); RETURN NEW; END$$;
				CREATE DOMAIN numbered bigint DEFAULT next_id()`)
			x := db.create(t, "id "+c.id+" PRIMARY KEY, ts TIMESTAMP, note TEXT", "")
			if c.change != "" {
				db.Exec(t, fmt.Sprintf(c.change, x.table))
			}
			low, err := db.Admin.Conn(t.Context())
			check(t, err)
			defer low.Close()
			_, err = low.ExecContext(t.Context(), x.insertion("1", x.now))
			check(t, err)
			x.add(t, "21")
			r := w.read(t, x.settings(byID...).With(shortLookback...))
			r.await(t, "21")
			wantText(t, "the guarantee", r.outlast(t, several).Guarantee, "gaps stay open", "other.ids has CACHE 20")
			_, err = low.ExecContext(t.Context(), x.insertion("2", x.now))
			check(t, err)
			r.want(t, "1", "21", "2")
		})
	}
}

func TestAnotherTablesCachedSequenceHoldsNoGapsOfASerialWithATrigger(t *testing.T) {
	t.Parallel()
	db := postgres.database(t)
	x := db.create(t, "id BIGSERIAL PRIMARY KEY, ts TIMESTAMP, note TEXT", "")
	db.Exec(t, `CREATE TABLE other (id BIGINT GENERATED ALWAYS AS IDENTITY (CACHE 20));
		CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.ts := now(); RETURN NEW; END$$;
		CREATE TRIGGER s BEFORE INSERT ON `+x.table+` FOR EACH ROW EXECUTE FUNCTION stamp()`)
	x.add(t, "1")
	r := startStandalone(t).read(t, x.settings(byID...))
	r.want(t, "1")
	if guarantee := r.poll(t).Guarantee; strings.Contains(guarantee, "gaps stay open") {
		t.Errorf("the guarantee is %q", guarantee)
	}
}

func TestIDsBelowAStrayAreDelivered(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	for _, granted := range []bool{false, true} {
		t.Run(fmt.Sprint("the sequence can be read: ", granted), func(t *testing.T) {
			t.Parallel()
			x := postgres.database(t).events(t, postgres.fine)
			x.add(t, "1")
			x.put(t, 1000, "stray")
			if granted {
				advice := checkOutput(t, x.settings(byID...))
				_, grant, _ := strings.Cut(advice, "GRANT SELECT ON SEQUENCE")
				grant, _, _ = strings.Cut(grant, ";")
				x.Exec(t, "GRANT SELECT ON SEQUENCE"+grant)
			}
			r := w.read(t, x.settings(byID...).With(shortLookback...))
			r.await(t, "stray")
			p := r.outlast(t, several)
			if assumes := strings.Contains(p.Guarantee, "assumes that ids are taken in rising order"); assumes == granted {
				t.Errorf("the guarantee is: %s", p.Guarantee)
			}
			commit := x.delay(t, x.insertion("2", x.now))
			x.add(t, "3")
			r.await(t, "3")
			r.outlast(t, several)
			commit()
			r.want(t, "1", "stray", "2", "3")
			if granted {
				wantText(t, "what holds the tidemark", r.poll(t).HeldBy, "_id_seq is at 3")
				x.Exec(t, fmt.Sprintf("SELECT setval('%s_id_seq', 1000)", x.table))
				r.awaitClosed(t)
			}
		})
	}
}

// refill empties the table so that its ids start again, and writes some rows. Where the database can,
// it does so in one transaction.
func (x *table) refill(t *testing.T, prefix string, rows int) (notes []string) {
	t.Helper()
	script := map[string]string{postgres.name: "TRUNCATE %s RESTART IDENTITY", sqLite.name: "DELETE FROM %s"}[x.name]
	if script == "" {
		script = "TRUNCATE %s"
	}
	var values []string
	for n := range rows {
		notes = append(notes, fmt.Sprint(prefix, " ", n))
		values = append(values, fmt.Sprintf("(%s, '%s')", x.now, notes[n]))
	}
	tx := x.transaction(t)
	_, err := tx.Exec(fmt.Sprintf(script, x.table))
	check(t, err)
	_, err = tx.Exec(fmt.Sprintf("INSERT INTO %s (ts, note) VALUES %s", x.table, strings.Join(values, ", ")))
	check(t, err)
	check(t, tx.Commit())
	return notes
}

func TestIDsThatStartAgainAreReportedUntilTheRowsAreSent(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	const report = "ids have started again"
	begin := func(t *testing.T, db database, more ...string) (*table, *reader, []string) {
		x := db.events(t, db.fine)
		old := x.refill(t, "old", 5)
		r := w.read(t, x.settings(byID...).With(more...))
		r.want(t, old...)
		return x, r, old
	}
	onEach(t, engines, func(t *testing.T, db database) {
		t.Run("with fewer rows", func(t *testing.T) {
			x, r, old := begin(t, db)
			fresh := x.refill(t, "new", 2)
			wantText(t, "the remedy", leftOut(r.awaitLeftOut(t, report)), "up to 5", "/offsets")
			wantText(t, "status", status(t, r, 1, r.name), report)

			// Neither a restart nor ids that pass the cursor again bring those rows.
			x.put(t, 6, "beyond")
			r.await(t, "beyond")
			r.restart(t)
			wantText(t, "what is left out", leftOut(r.outlast(t, short)), report)

			r.stop(t)
			r.Call(t, http.StatusOK, "DELETE", r.path("offsets"), nil)
			r.Call(t, http.StatusAccepted, "PUT", r.path("resume"), nil)
			r.want(t, append(append(old, fresh...), "beyond", "beyond")...)
			r.awaitWhole(t)
		})
		t.Run("with more rows, between two polls", func(t *testing.T) {
			x, r, _ := begin(t, db)
			x.refill(t, "new", 8)
			r.awaitLeftOut(t, report)
		})
		t.Run("while the connector is stopped", func(t *testing.T) {
			x, r, _ := begin(t, db)
			r.stop(t)
			x.refill(t, "new", 2)
			r.Call(t, http.StatusAccepted, "PUT", r.path("resume"), nil)
			r.awaitLeftOut(t, report)
		})
		t.Run("with sweeps", func(t *testing.T) {
			x, r, old := begin(t, db, "message.key", "primary", "reconcile.interval.ms", "3000")
			fresh := x.refill(t, "new", 2)
			r.awaitLeftOut(t, "the next sweep")
			r.awaitWhole(t)
			r.want(t, append(old, fresh...)...)
		})
	})
}

func TestIDsThatStartAgainDuringTheFirstPollAreReported(t *testing.T) {
	t.Parallel()
	x := postgres.database(t).events(t, postgres.fine)
	x.refill(t, "old", 1000)
	// The first page stops at a row for as long as the test holds a lock, and the TRUNCATE queues behind it.
	x.Exec(t, fmt.Sprintf(`ANALYZE %[1]s; CREATE FUNCTION gate(id bigint) RETURNS bool LANGUAGE plpgsql AS
			'BEGIN IF id = 5 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN true; END';
		ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY gated ON %[1]s USING (gate(id))`, x.table))
	awaitWaiters := func(want int) {
		testrig.Eventually(t, "statements to wait for locks", func() bool {
			var waiters int
			check(t, x.Admin.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'").Scan(&waiters))
			return waiters == want
		})
	}
	open := x.delay(t, "SELECT pg_advisory_xact_lock(1)")
	r := startStandalone(t).read(t, x.settings(byID...))
	awaitWaiters(1)
	refilled := make(chan error, 1)
	go func() {
		_, err := x.Admin.ExecContext(t.Context(), "TRUNCATE "+x.table+" RESTART IDENTITY; "+x.insertion("new", x.now))
		refilled <- err
	}()
	awaitWaiters(2)
	open()
	check(t, <-refilled)
	r.awaitLeftOut(t, "ids have started again")
}

func TestDeletesUpdatesAndRewritesDoNotPassForNewIDs(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		serial := db.serial
		if db.name == sqLite.name {
			serial += " AUTOINCREMENT" // Otherwise a deleted id does come again.
		}
		x := db.create(t, "id "+serial+", ts "+db.fine+", note VARCHAR(40)", "")
		notes := x.refill(t, "row", 6)
		r := w.read(t, x.settings(byID...))
		r.want(t, notes...)
		rewrite := map[string]string{postgres.name: "VACUUM FULL %s", sqLite.name: "REINDEX %s"}[db.name]
		if rewrite == "" {
			rewrite = "ALTER TABLE %s FORCE"
		}
		if db.name == mySQL.name {
			rewrite = "ALTER TABLE %s MODIFY id BIGINT NOT NULL, MODIFY note VARCHAR(30)" // It loses its counter too.
		}
		for _, statement := range []string{"UPDATE %s SET note = 'changed' WHERE id = 1", "DELETE FROM %s WHERE id = 6",
			"ALTER TABLE %s ADD more INT DEFAULT 1", rewrite, "DELETE FROM %s"} {
			x.Exec(t, fmt.Sprintf(statement, x.table))
			if p := r.outlast(t, short); len(p.LeftOut) > 0 {
				t.Fatalf("after %s: %s", statement, leftOut(p))
			}
		}
	})
}
