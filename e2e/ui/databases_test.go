package ui

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// hold runs a statement in a transaction, which lasts until it is ended or the test is.
func hold(t *testing.T, db *testrig.Database, statement string) *sql.Tx {
	t.Helper()
	tx, err := db.Admin.BeginTx(t.Context(), nil)
	check(t, err)
	_, err = tx.Exec(statement)
	check(t, err)
	return tx
}

// stampedOrders makes a PostgreSQL table with one row of some age, and returns a connector for it.
func stampedOrders(t *testing.T, db *testrig.Database, age string) harness.Settings {
	t.Helper()
	db.Grant(t, "pg_read_all_stats")
	db.Exec(t, `CREATE TABLE orders (id BIGSERIAL PRIMARY KEY, updated_at TIMESTAMPTZ NOT NULL DEFAULT now());
		CREATE INDEX ON orders (updated_at, id); INSERT INTO orders (updated_at) VALUES (now() - interval '`+age+"')")
	return byID(db).With("mode", "timestamp+incrementing", "timestamp.column.name", "updated_at", "late.lookback.ms", "500")
}

const addOrder = "INSERT INTO orders DEFAULT VALUES"

func TestAQuietTableIsCompleteThroughAMomentOfTodayOnceThatIsKnown(t *testing.T) {
	t.Parallel()
	began := time.Now().Truncate(time.Second)
	worker, p := watch(t, stampedOrders(t, testrig.Postgres(t), "90 days").With("late.lookback.ms", "3600000"))
	p.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"})
		return err
	}), chromedp.Reload())
	shownAfter := func(words string) time.Time {
		p.await("#subline", words)
		text, _, _ := strings.Cut(strings.TrimPrefix(p.text("#subline"), words), " GMT+5:30: ")
		moment, err := time.Parse(time.DateTime+"Z07:00", text+"+05:30")
		check(t, err)
		return moment
	}

	if moment := shownAfter("Caught up at "); moment.Before(began) || moment.After(time.Now()) {
		t.Errorf("it is said to have caught up at %s", moment)
	}
	p.await("tr.table .through", "not yet confirmed", "caught up")
	p.want("#headline", "The table has caught up")
	p.want("tr.table .state", "caught up")
	if text := p.text("main"); strings.Contains(text, "90 d") {
		t.Errorf("the age of the rows passes for that of the topic: %s", text)
	}
	p.shoot("quiet")
	wantStatus(t, worker, "1 healthy", "complete through not yet confirmed")

	worker.Call(t, http.StatusOK, "PATCH", "/connectors/shop/config", harness.Settings{"late.lookback.ms": "500"})
	if moment := shownAfter("Complete through "); moment.Before(began.Add(-time.Second)) || time.Since(moment) < 500*time.Millisecond {
		t.Errorf("it is said to be complete through %s", moment)
	}
}

func TestAnOpenTransactionHoldsATableOpenAndIsNamed(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	connector := stampedOrders(t, db, "0 s")
	tx, opened := hold(t, db, addOrder), time.Now()
	var process int
	check(t, tx.QueryRow("SELECT pg_backend_pid()").Scan(&process))
	db.Exec(t, addOrder)
	_, p := watch(t, connector)

	p.await("#rows", "public.orders", "held open", fmt.Sprint(process, ", a transaction that has been open"))
	p.want("#headline", "The table has caught up, but older rows may still appear")
	p.want("tr.table .records", "2")
	if through := p.completeThrough(); through.After(opened) {
		t.Errorf("it is said to be complete through %s, though a row of %s may yet commit", through, opened)
	}
	p.shoot("transaction")

	check(t, tx.Commit())
	p.await("#answer", "The table is complete", "Complete through")
	p.want("tr.table :is(.records, .late)", "3\n1")
	if through := p.completeThrough(); through.Before(opened) {
		t.Errorf("it is still only complete through %s", through)
	}
}

func TestAStalledReplicaIsNotCalledCompleteBeyondItsStall(t *testing.T) {
	t.Parallel()
	primary := testrig.StartPostgres(t)
	db := primary.NewDatabase(t)
	connector := stampedOrders(t, db, "0 s")
	replica := primary.StartReplica(t)
	replica.Stall(t)
	stalled := time.Now()
	db.Exec(t, addOrder)
	_, p := watch(t, connector.With("connection.url", replica.Database(t, db).URL()))

	p.await("#rows", "public.orders", "held open", "the server is a replica")
	p.want("#headline", "The table has caught up, but older rows may still appear")
	p.want("tr.table .records", "1")
	if through := p.completeThrough(); through.After(stalled) {
		t.Errorf("it is said to be complete through %s, though the replica stalled at %s", through, stalled)
	}
	p.shoot("replica")

	db.Exec(t, addOrder)
	replica.Resume(t)
	p.await("tr.table .records", "3")
	p.until("the table to be complete beyond the stall", func() bool { return p.completeThrough().After(stalled) })
}

func TestADroppedTableIsMissingUntilItIsBack(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE orders (id BIGINT PRIMARY KEY)"
	db := testrig.MySQL(t)
	db.Exec(t, create+"; INSERT INTO orders VALUES (1), (2)")
	_, p := watch(t, byID(db).With("table.whitelist", "orders"))
	p.await("#headline", "The table is complete")

	db.Exec(t, "DROP TABLE orders")
	p.await("#rows", "orders", "missing", "Create the table")
	p.await("#answer.bad", "The table is not complete", "orders")
	p.want("tr.table .records", "2")
	p.await("#lag-now", " s")
	p.shoot("dropped")

	db.Exec(t, create+"; INSERT INTO orders VALUES (1), (2), (3)")
	p.await("tr.table .records", "3")
	p.await("#headline", "The table is complete")
}

func TestALongFirstLoadShowsHowFarItIsAndIsNotCalledComplete(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	// Reading stops near the end of the table, for as long as the test holds a lock.
	db.Exec(t, `CREATE TABLE orders (id BIGSERIAL PRIMARY KEY, note TEXT);
		INSERT INTO orders (note) SELECT repeat('x', 40) FROM generate_series(1, 12000); ANALYZE orders;
		CREATE FUNCTION gate(id bigint) RETURNS bool LANGUAGE plpgsql AS
			'BEGIN IF id = 11000 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN true; END';
		ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY gated ON orders USING (gate(id))`)
	gate := hold(t, db, "SELECT pg_advisory_xact_lock(1)")
	worker, p := watch(t, byID(db))

	p.await("tr.table .work", "first load", "%")
	p.shoot("loading")
	p.await("#rows", "public.orders", "waiting", "first load", "for a lock")
	p.want("#headline", "The table is not complete")
	p.want("tr.table .through", "not known")
	p.await("#lag-now", "≥", " s")
	const mostBehind = 0.07 // A twentieth, and the first page, from whose end the bar counts.
	sent := float64(worker.Progress(t, "shop").Tables[0].Records) / 12000
	if shown := evaluate[float64](p, "document.querySelector('progress').position"); shown < sent-mostBehind || shown <= 0 || shown > 11000.0/12000 {
		t.Errorf("the bar is at %.2f, with %.2f of the rows sent", shown, sent)
	}

	check(t, gate.Rollback())
	p.await("#headline", "The table is complete")
	p.want("tr.table :is(.records, .work)", "12,000\n")
}
