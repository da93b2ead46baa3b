package late

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func status(t *testing.T, r *reader, code int, flags ...string) string {
	t.Helper()
	result := harness.Run(t, append([]string{"status", "--url", r.URL}, flags...)...)
	if result.Code != code {
		t.Errorf("status exited with %d, want %d:\n%s%s", result.Code, code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func checkOutput(t *testing.T, s harness.Settings) string {
	t.Helper()
	result := harness.Run(t, "check", harness.WriteFile(t, "connector.properties", s.With("name", "checked").Properties()))
	if result.Code != 0 {
		t.Fatalf("check exited with %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	return strings.Join(strings.Fields(result.Stdout), " ")
}

func TestProgressStatusAndMetricsTellHowFarATableHasCome(t *testing.T) {
	t.Parallel()
	w := startDistributed(t)
	x, began := postgres.database(t).events(t, postgres.fine), time.Now()
	proxy := testrig.StartProxy(t, x.Address())
	// The cursor is two minutes old, so that the late row is found far later than the lookback.
	stamp := began.Add(-2 * time.Minute).Truncate(time.Second)
	x.insert(t, "prompt", at(stamp))
	r := w.read(t, x.settings("connection.url", x.Via(proxy).URL()))
	r.await(t, "prompt")
	if text := warnings(r.poll(t)); strings.Contains(text, "raise late.lookback.ms") {
		t.Errorf("there is a warning before any row was late: %s", text)
	}
	x.insert(t, "slow", at(stamp.Add(-time.Second)))
	tx := x.transaction(t)
	var holder string
	check(t, tx.QueryRow(x.session).Scan(&holder))
	_, err := tx.Exec(x.insertion("open", x.now))
	check(t, err)
	r.want(t, "prompt", "slow")
	p := r.awaitTable(t, "the open transaction to be named", func(p progress.Table) bool { return strings.HasPrefix(p.HeldBy, holder+",") })

	tidemark, err := time.Parse(time.RFC3339, p.Tidemark)
	for what, ok := range map[string]bool{
		"table":          p.Table == "public."+x.table && p.State == "POLLING" && p.Error == "" && p.FirstLoad == nil && p.Records == 2,
		"guarantee":      strings.Contains(p.Guarantee, "up to 1m0s late"),
		"cursor":         p.Cursor == stamp.UTC().Format(time.RFC3339)+" id=1",
		"tidemark":       err == nil && !tidemark.After(stamp.Add(-time.Minute)) && tidemark.After(stamp.Add(-time.Hour)),
		"tidemark's age": p.TidemarkAge != nil && *p.TidemarkAge >= 60_000,
		"lag":            p.Lag != nil && *p.Lag <= time.Since(began).Milliseconds(),
		"last good poll": p.LastPoll.After(began) && p.LastPoll.Before(time.Now()),
		"late rows":      p.Late.Rows == 1 && p.Late.Mean == p.Late.Max && p.Late.Max >= 121_000 && p.Late.Max <= time.Since(stamp).Milliseconds()+1001,
		"lateness":       len(p.Late.Buckets) == 1 && p.Late.Buckets[0].Rows == 1 && p.Late.Buckets[0].UpTo >= p.Late.Max,
		"warning":        strings.Contains(warnings(p), "raise late.lookback.ms"),
	} {
		if !ok {
			t.Errorf("the %s is wrong in %+v", what, p)
		}
	}
	wantText(t, "status", status(t, r, 0), r.name+": RUNNING", x.table+": POLLING", "guarantee", p.Cursor, "complete through",
		"held back by", holder, "lag", "last good poll", "late rows", "found after 2m", "raise late.lookback.ms")
	var printed struct{ Connectors []progress.Connector }
	check(t, json.Unmarshal([]byte(status(t, r, 0, r.name, "--json")), &printed))
	if len(printed.Connectors) != 1 || printed.Connectors[0].Tables[0].Cursor != p.Cursor {
		t.Errorf("status --json gives %+v", printed)
	}
	checkHealthyMetrics(t, r)

	proxy.Cut()
	p = r.awaitTable(t, "the fault to show", func(p progress.Table) bool {
		return p.State == "RETRYING" && strings.Contains(p.Error, "refused") && *p.Lag > 1000
	})
	wantText(t, "status", status(t, r, 1), "RETRYING", "refused")
	m := scrape(t, r)
	m.want(t, "tidemark_table_retrying", 1, 1)
	m.want(t, "tidemark_table_last_good_poll_age_seconds", 1, time.Since(began).Seconds())
	m.want(t, "tidemark_table_lag_seconds", 1, time.Since(began).Seconds())
	if again := r.Progress(t, r.name).Tables[0]; !again.LastPoll.Equal(p.LastPoll) {
		t.Errorf("the last good poll moved from %s to %s in an outage", p.LastPoll, again.LastPoll)
	}

	check(t, tx.Rollback())
	x.Exec(t, "ALTER TABLE "+x.table+" ALTER ts TYPE TEXT") // A table or a column that is gone would be waited for.
	proxy.Restore(t)
	w.AwaitTasks(t, r.name, 1, "FAILED")
	m = scrape(t, r)
	m.want(t, "tidemark_table_failed", 1, 1)
	m.want(t, "kafka_connect_worker_connector_failed_task_count", 1, 1)
}

func TestAFirstLoadShowsItsProgress(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	db := postgres.database(t)
	x := db.events(t, db.fine)
	// Reading stops at a late row of the table, for as long as the test holds a lock.
	db.Exec(t, fmt.Sprintf(`INSERT INTO %[1]s (ts, note) SELECT localtimestamp, repeat('x', 40) FROM generate_series(1, 12000); ANALYZE %[1]s;
		CREATE FUNCTION gate(id bigint) RETURNS bool LANGUAGE plpgsql AS
			'BEGIN IF id = 11000 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN true; END';
		ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY gated ON %[1]s USING (gate(id))`, x.table))
	open := x.delay(t, "SELECT pg_advisory_xact_lock(1)")
	table := w.read(t, x.settings("mode", "incrementing"))
	query := w.read(t, x.settings("mode", "incrementing", "table.whitelist", "", "query", "SELECT * FROM "+x.table))

	loading := func(p progress.Table) bool { return p.State == "LOADING" && p.FirstLoad.Rows > 0 }
	query.awaitTable(t, "the query's one statement to show progress", loading)
	p := table.awaitTable(t, "a part of the table to be loaded", func(p progress.Table) bool { return loading(p) && p.FirstLoad.Fraction > 0 })
	if p.FirstLoad.Fraction > float64(p.FirstLoad.Rows)/12000 {
		t.Errorf("the first load is at %+v", p.FirstLoad)
	}
	wantText(t, "status", status(t, table, 0, table.name), "LOADING", "first load")
	scrape(t, table).want(t, "tidemark_table_first_load_ratio", p.FirstLoad.Fraction, 0.99)
	open()
	for _, r := range []*reader{table, query} {
		if p := r.poll(t); p.State != "POLLING" || p.FirstLoad != nil || p.Records != 12000 {
			t.Errorf("after the load, progress is %+v", p)
		}
	}
}

func TestAnAccountWithSelectAloneIsToldWhatToGrant(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	grant := regexp.MustCompile(`GRANT [^;]+;`)
	onEach(t, servers, func(t *testing.T, db database) {
		x := db.events(t, db.fine)
		x.add(t, "first")
		r := w.read(t, x.settings())
		p := r.poll(t)
		grants := grant.FindAllString(warnings(p), -1)
		wantText(t, "the advice", strings.Join(grants, " "), map[string][]string{
			mySQL.name:    {"REPLICATION CLIENT", "SELECT ON performance_schema.*", "PROCESS"},
			mariaDB.name:  {"SLAVE MONITOR", "PROCESS"},
			postgres.name: {"pg_read_all_stats"},
		}[db.name]...)
		if blind := strings.Contains(p.Guarantee, "open transactions cannot be seen"); blind == (db.name == postgres.name) {
			t.Errorf("the guarantee is: %s", p.Guarantee)
		}
		wantText(t, "check", checkOutput(t, x.settings()), slices.Concat(grants, []string{p.Guarantee})...)

		for _, statement := range grants {
			db.Exec(t, statement)
		}
		after := checkOutput(t, x.settings())
		if wantText(t, "check", after, "while their transaction is open"); grant.MatchString(after) {
			t.Errorf("with the advice followed, check still gives some:\n%s", after)
		}
		r.stop(t)
		r.Call(t, http.StatusAccepted, "PUT", r.path("resume"), nil)
		r.awaitTable(t, "the stronger guarantee", func(p progress.Table) bool {
			return strings.Contains(p.Guarantee, "while their transaction is open") && !grant.MatchString(warnings(p))
		})
	})
}

func TestWholeSecondsComeWithAnExplanationOfLateChanges(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	onEach(t, engines, func(t *testing.T, db database) {
		coarse, fine := db.events(t, db.coarse), db.events(t, db.fine)
		coarse.insert(t, "row", second(time.Now()))
		fine.add(t, "row")
		explanation := []string{"ts counts whole seconds", "late.changes=true if it records updates", "leave it off if it records creation"}
		wantText(t, "check", checkOutput(t, coarse.settings()), explanation...)
		wantText(t, "progress", warnings(w.read(t, coarse.settings()).poll(t)), explanation...)
		for _, s := range []harness.Settings{coarse.settings("late.changes", "true"), fine.settings()} {
			if text := warnings(w.read(t, s).poll(t)); strings.Contains(text, "whole seconds") {
				t.Errorf("there is no choice to make, yet progress says: %s", text)
			}
		}
	})
}

func TestProgressClaimsNoPositionThatWasNotDelivered(t *testing.T) {
	t.Parallel()
	w := startStandalone(t)
	x := sqLite.database(t).events(t, sqLite.fine)
	x.add(t, "refused")
	r := w.read(t, x.settings("value.converter", "io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url", harness.Registry(t),
		"value.converter.auto.register.schemas", "false"))
	if p := r.awaitTable(t, "the table to fail", func(p progress.Table) bool { return p.State == "FAILED" }); p.Cursor != "" || p.Tidemark != "" {
		t.Errorf("with nothing sent, progress is %+v", p)
	}
}
