package ui

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// signedIn is for a worker with basic authentication.
type signedIn struct{}

func (signedIn) RoundTrip(r *http.Request) (*http.Response, error) {
	r.SetBasicAuth("ada", "open-sesame")
	return http.DefaultTransport.RoundTrip(r)
}

func startSecured(t *testing.T, settings harness.Settings) *harness.Worker {
	jaas := fmt.Sprintf("KafkaConnect { org.apache.kafka.connect.rest.basic.auth.extension.PropertyFileLoginModule required file=%q; };",
		harness.WriteFile(t, "users.properties", "ada: open-sesame\n"))
	w := harness.NewWorker(t, settings.With("java.security.auth.login.config", harness.WriteFile(t, "jaas.conf", jaas),
		"rest.extension.classes", "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"))
	w.Client = &http.Client{Transport: signedIn{}}
	w.Launch(t)
	return w
}

func TestHealthyWaitingAndFailedConnectorsOfACluster(t *testing.T) {
	t.Parallel()
	db := testrig.Postgres(t)
	db.Grant(t, "pg_read_all_stats")
	for _, table := range []string{"orders", "customers", "invoices", "stock"} {
		db.Exec(t, fmt.Sprintf(`CREATE TABLE %[1]s (id BIGSERIAL PRIMARY KEY, amount NUMERIC(10,2) NOT NULL DEFAULT 1, updated_at TIMESTAMPTZ NOT NULL DEFAULT now());
			CREATE INDEX ON %[1]s (updated_at, id); INSERT INTO %[1]s (amount) SELECT generate_series(1, 250)`, table))
	}
	cluster := harness.Distributed(testrig.Kafka(t), harness.Registry(t)).With("scheduled.rebalance.max.delay.ms", "300000", "ledger.cache.dir", t.TempDir())
	worker, other := startSecured(t, cluster), startSecured(t, cluster)
	worker.AwaitReady(t)
	other.AwaitReady(t)
	for _, path := range []string{"/ui/", "/ui/overview"} {
		harness.API{URL: worker.URL}.Call(t, http.StatusUnauthorized, "GET", path, nil)
	}
	p := open(t, strings.Replace(worker.URL, "//", "//ada:open-sesame@", 1)+"/ui/")
	p.await("#headline", "No connectors")

	settings := harness.Connector(db).With("mode", "timestamp+incrementing", "timestamp.column.name", "updated_at", "incrementing.column.name", "id", "poll.interval.ms", "500")
	worker.Create(t, "shop", settings.With("table.whitelist", "orders,customers", "tasks.max", "2", "message.key", "primary", "reconcile.interval.ms", "3600000"))
	worker.Create(t, "billing", settings.With("table.whitelist", "invoices"))
	worker.Create(t, "warehouse", settings.With("table.whitelist", "stock"))
	p.await("#headline", "All 4 tables are complete")
	if workers := p.texts("#workers li"); len(workers) != 2 || strings.Contains(strings.Join(workers, ""), " 0 tables") {
		t.Errorf("want two workers with tables, got %q", workers)
	}
	// Once these have ended, no sweep can find the late rows before polling does.
	p.await("#rows", "customers", "last sweep: 0 repaired", "orders", "last sweep: 0 repaired")
	p.shoot("healthy")
	// A picture's charts need a minute of traffic, which the test does not.
	for second := 0; *screenshots != "" && second < 60; second++ {
		db.Exec(t, "INSERT INTO invoices (amount) SELECT generate_series(1, $1::int)", 150+second*second%97*3)
		time.Sleep(time.Second)
	}

	lock, err := db.Admin.BeginTx(t.Context(), nil)
	check(t, err)
	defer lock.Rollback() //nolint:errcheck // It has usually ended.
	_, err = lock.Exec("LOCK TABLE invoices")
	check(t, err)
	db.Exec(t, "INSERT INTO stock (amount) VALUES ('NaN')")
	db.Exec(t, "INSERT INTO orders (amount) SELECT generate_series(1, 2000)")
	worker.AwaitPoll(t, "shop")
	// The fewer, the later. Each is stamped before the rows above, and so behind the cursor.
	db.Exec(t, `INSERT INTO orders (updated_at) SELECT (SELECT max(updated_at) FROM orders) - n * interval '1 ms'
		FROM (SELECT 20000 / generate_series(1, 120) AS n) AS lateness`)

	p.await("#rows", "warehouse 1 table failed", "row id=251", "amount", "tidemark restart warehouse --failed", "billing 1 table waiting", "for a lock, behind process", "shop 2 tables complete", "2,620 120")
	p.await("#answer", "2 of 4 tables are not complete", "warehouse, public.stock: row id=251", "1 failed 1 waiting 2 complete")
	p.await("#charts", "Records per second", "Greatest lag", " s", "Late rows", "120", "lookback 1 min")
	// A chart needs two samples, and the first may be from before any table had a lag.
	p.until("both charts to show a peak", func() bool {
		peaks := evaluate[[]string](p, `[...document.querySelectorAll('#rate svg, #lag svg')].map(e => e.ariaLabel)`)
		return len(peaks) == 2 && !strings.Contains(strings.Join(peaks, ""), "At most 0 ")
	})
	charted := 0
	for _, bar := range p.texts("#late rect") {
		var rows int
		_, err := fmt.Sscan(bar, &rows)
		check(t, err)
		charted += rows
	}
	if charted != 120 {
		t.Errorf("the histogram has %d rows, want 120", charted)
	}
	p.shoot("status-page")
	p.click("public.orders")
	p.await("tr.detail", "Guarantee", "rows up to 1m0s late are delivered", "Cursor", "Read by task")
	p.shoot("detail")
	// The address has credentials here, which must not keep it from taking the filter.
	p.filter("worker:" + strings.TrimPrefix(other.URL, "http://"))
	if rows := len(p.texts("tr.table")); rows == 0 || rows == 4 || !strings.HasPrefix(evaluate[string](p, "location.hash"), "#filter=worker") {
		t.Errorf("the filter for one of two workers leaves %d of 4 tables, at %s", rows, evaluate[string](p, "location.hash"))
	}
	p.filter("")

	// The page's remedies work.
	check(t, lock.Rollback())
	db.Exec(t, "UPDATE stock SET amount = 0 WHERE id = 251")
	_, remedy, _ := strings.Cut(p.texts("tr.finding.bad")[0], "POST ")
	worker.Call(t, http.StatusAccepted, "POST", remedy, nil)
	p.await("#headline", "All 4 tables are complete")

	// Each worker tells of the paused tables that it has read.
	other.Call(t, http.StatusAccepted, "PUT", "/connectors/shop/pause", nil)
	worker.AwaitTasks(t, "shop", 2, "PAUSED")
	p.refresh()
	p.await("#rows", "shop 2 tables paused", "2,620 120")
	if tables := other.Progress(t, "shop").Tables; len(tables) != 2 {
		t.Errorf("the paused connector has the tables %+v", tables)
	}
	other.Call(t, http.StatusAccepted, "PUT", "/connectors/shop/resume", nil)
	p.await("#rows", "shop 2 tables complete", "2,620 120")
	p.wantClean(worker.URL)

	// Tables that nobody reports must not count as complete.
	other.Stop(t)
	p.await("#rows", "unassigned", "waiting for a worker", "Start a worker")
	p.await("#headline", "not complete")
	if metrics := worker.Call(t, http.StatusOK, "GET", "/metrics", nil).Body; strings.Count(metrics, "tidemark_cluster_unassigned{") != 3 ||
		!slices.ContainsFunc(strings.Split(metrics, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "tidemark_cluster_unassigned{") && !strings.HasSuffix(line, " 0")
		}) {
		t.Errorf("the leader's metrics show no unassigned work:\n%s", metrics)
	}
	worker.Kill(t)
	p.await("#headline", "Cannot tell: no answer from the worker")
	p.shoot("no-answer")
}

func TestAThousandTablesOfTwoHundredConnectors(t *testing.T) {
	t.Parallel()
	const connectors, tables = 200, 1000
	large, small := testrig.SQLite(t), testrig.SQLite(t)
	var ddl strings.Builder
	for i := range tables - (connectors - 1) {
		fmt.Fprintf(&ddl, "CREATE TABLE t%03d (id INTEGER NOT NULL PRIMARY KEY, n INTEGER);", i)
	}
	large.Exec(t, "BEGIN;"+ddl.String()+"INSERT INTO t777 VALUES (1, 'not a number'); COMMIT")
	small.Exec(t, "CREATE TABLE only (id INTEGER NOT NULL PRIMARY KEY)")
	worker := harness.StartWorker(t, standalone(t))
	create := func(name string, db *testrig.Database) {
		worker.Create(t, name, harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id", "poll.interval.ms", "600000"))
	}
	create("wide", large)
	for i := range connectors - 1 {
		create(fmt.Sprintf("small-%03d", i), small)
	}

	p := open(t, worker.URL+"/ui")
	p.await("#answer", "1 of 1,000 tables is not complete", "1 failed 999 complete")
	p.await("#rows", "wide 801 tables failed", "t777 failed", "791 tables left", "small-000", "175 connectors left")
	if elements := evaluate[int](p, "document.querySelectorAll(':not(option)').length"); elements > 1000 {
		t.Errorf("the page has %d elements, so it grows with the tables", elements)
	}
	p.shoot("thousand")
	p.click("Show more: 791")
	p.await("#rows", "691 tables left")
	p.filter("wide t79")
	if rows := p.texts("tr.table"); len(rows) != 10 || !strings.Contains(rows[9], "t799") {
		t.Errorf("the filter leaves %q", rows)
	}
	p.filter("no such table")
	p.await("#rows", "Nothing matches")
	p.filter("")
	p.click("1 failed")
	if rows := p.texts("tr.table, tr.connector"); len(rows) != 2 {
		t.Errorf("want the failed table and its connector, got %q", rows)
	}
	p.wantClean(worker.URL)
	sizes := evaluate[[]int](p, "(e => [e.encodedBodySize, e.decodedBodySize])(performance.getEntriesByType('resource').at(-1))")
	if t.Logf("a refresh takes %d bytes, and unpacks to %d", sizes[0], sizes[1]); sizes[0] == 0 || sizes[0] > 100_000 {
		t.Error("a refresh must take under 100 kB")
	}
}

func TestHTMLInNamesAndErrorsIsShownAsText(t *testing.T) {
	t.Parallel()
	const name, table, column = `<img src=x onerror="document.title='x'">&amp;`, `<b>bold</b>`, `<marquee>n</marquee>`
	db := testrig.SQLite(t)
	db.Exec(t, fmt.Sprintf(`CREATE TABLE "%s" (id INTEGER NOT NULL PRIMARY KEY); INSERT INTO "%[1]s" VALUES (1);
		CREATE TABLE plain (id INTEGER NOT NULL PRIMARY KEY, "%s" INTEGER); INSERT INTO plain VALUES (1, 'text')`, table, column))
	worker := harness.StartWorker(t, standalone(t))
	worker.Create(t, name, harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id",
		"transforms", "route", "transforms.route.type", "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex", "(.*)<b>.*", "transforms.route.replacement", "$1bold"))

	p := open(t, worker.URL+"/ui/")
	p.await("tr.connector", name)
	p.await("tr.table", table)
	p.await("tr.finding", column, "/connectors/"+url.PathEscape(name)+"/restart")
	p.click(table)
	p.await("tr.detail", "Read by")
	evaluate[bool](p, `(s => (s.selectedIndex = 1, s.dispatchEvent(new Event('change'))))(document.getElementById('scope'))`)
	testrig.Eventually(t, "a request for the connector's charts", func() bool {
		return slices.ContainsFunc(p.seen(&p.requests), func(request string) bool { return strings.HasSuffix(request, "?connector="+url.QueryEscape(name)) })
	})
	if made := p.texts("img, marquee, #rows b, #scope :not(option)"); len(made) > 0 {
		t.Errorf("names became %d elements", len(made))
	}
	p.shoot("html")
	// Left alone, the page refreshes itself.
	worker.Call(t, http.StatusAccepted, "PUT", "/connectors/"+url.PathEscape(name)+"/pause", nil)
	testrig.Eventually(t, "the page to show the pause", func() bool { return slices.Contains(p.texts("#rows .badge"), "paused") })
	p.wantClean(worker.URL)
	// Should the script ever try, the policy stops it.
	if _, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](`document.body.innerHTML = '<b>x</b>'`)); err == nil || !strings.Contains(err.Error(), "TrustedHTML") {
		t.Errorf("setting innerHTML gave %v", err)
	}
}
