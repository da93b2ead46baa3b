package release

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const alerts = examples + "alerts"

func TestEachAlertPassesPromtoolAndHasItsRunbookSection(t *testing.T) {
	begin(t)
	run(t, testrig.Tool("prometheus/usr/bin/promtool", "check", "config", alerts+"/prometheus.yml"))
	run(t, testrig.Tool("prometheus/usr/bin/promtool", "test", "rules", alerts+"/rules_test.yml"))
	runbook := read(t, harness.Checkout, "docs/runbook.md")
	names := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alerts, "rules.yml"), -1)
	for _, name := range names {
		contains(t, runbook, "\n### "+name[1]+"\n")
		contains(t, read(t, alerts, "rules_test.yml"), "alertname: "+name[1]+"\n")
	}
	if sections := strings.Count(runbook, "\n### Tidemark"); sections != len(names) || sections == 0 {
		t.Errorf("the runbook has %d sections for %d alerts", sections, len(names))
	}
}

// owingConnector follows the log, and cannot pay its first debt: only the sweep comes to a row that cannot be read.
func owingConnector(t *testing.T) harness.Settings {
	db := testrig.StartPostgres(t, testrig.LogOptions("PostgreSQL")...).NewDatabase(t)
	db.LetReadLog(t)
	db.Exec(t, "CREATE TABLE logged (id BIGINT PRIMARY KEY, at TIMESTAMPTZ, total NUMERIC(10,2)); INSERT INTO logged VALUES (1, NULL, 'NaN'); CREATE PUBLICATION tidemark FOR TABLE logged")
	return harness.Connector(db).With("table.whitelist", "logged", "mode", "timestamp", "timestamp.column.name", "at", "validate.non.null", "false", "capture", "log")
}

func TestPrometheusRaisesTheAlertsOfARealWorker(t *testing.T) {
	begin(t)
	o := newOrders(t)
	o.db.Exec(t, "INSERT INTO orders (id) VALUES (1), (2); CREATE TABLE bad (id BIGINT PRIMARY KEY, total NUMERIC(10,2)); INSERT INTO bad VALUES (1, 1), (2, 'NaN')")
	o.db.Exec(t, "CREATE TABLE timed (id BIGINT PRIMARY KEY, at TIMESTAMPTZ NOT NULL); INSERT INTO timed VALUES (1, now())")
	o.Create(t, "orders", o.settings.With("message.key", "primary", "reconcile.interval.ms", "200"))
	o.Create(t, "bad", o.settings.With("table.whitelist", "bad"))
	o.Create(t, "timed", o.settings.With("table.whitelist", "timed", "mode", "timestamp", "timestamp.column.name", "at", "incrementing.column.name", ""))
	o.Create(t, "logged", owingConnector(t))
	dir, listener := copyExample(t, alerts, "localhost:8083", strings.TrimPrefix(o.URL, "http://"), "15s", "1s"), freeAddress(t)
	prometheus, api := testrig.Tool("prometheus/usr/bin/prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+listener), harness.API{URL: "http://" + listener}
	prometheus.Dir = dir
	start(t, prometheus, api, "/-/ready")

	o.wantIDs(t, 1, 2)
	o.AwaitPoll(t, "timed")
	o.Call(t, 202, "POST", "/connectors/timed/resync", nil)
	// Polling cannot see this, so a sweep sends it.
	o.db.Exec(t, "UPDATE orders SET total = 2 WHERE id = 1")
	o.wantIDs(t, 1, 2, 1)
	testrig.Eventually(t, "a table to follow the log", func() bool {
		return strings.Contains(o.Call(t, 200, "GET", "/metrics", nil).Body, `tidemark_log_following{connector="logged",table="public.logged"} 1`)
	})
	var metrics string
	testrig.Eventually(t, "the metrics to count the repair", func() bool {
		metrics = o.Call(t, 200, "GET", "/metrics", nil).Body
		return strings.Contains(metrics, `tidemark_sweep_rows_sent_total{connector="orders",table="public.orders"} 1`+"\n") && strings.Contains(metrics, "tidemark_sweep_last_age_seconds{") && strings.Contains(metrics, "tidemark_resync_stalled{")
	})
	contains(t, metrics, `tidemark_connector_poll_interval_seconds{connector="orders"} 0.1`+"\n", `tidemark_connector_lookback_seconds{connector="orders"} 60`+"\n",
		`tidemark_cluster_unassigned{connector="orders"} 0`, "tidemark_cluster_leader 1")
	// A rule with a misspelt name would never fire.
	for _, name := range regexp.MustCompile(`\b(tidemark|kafka_connect)_\w+[a-z]\b`).FindAllString(read(t, alerts, "rules.yml"), -1) {
		if !regexp.MustCompile(`(?m)^`+name+`[{ ]`).MatchString(metrics) && name != "tidemark_table_first_load_ratio" { // e2e/late sees a first load.
			t.Errorf("the worker has no metric %s", name)
		}
	}

	var firing []string
	testrig.Eventually(t, "an alert", func() bool {
		var answer struct {
			Data struct {
				Alerts []struct {
					State       string
					Annotations struct{ Summary string }
				}
			}
		}
		api.Call(t, 200, "GET", "/api/v1/alerts", nil).Decode(t, &answer)
		for _, alert := range answer.Data.Alerts {
			if alert.State == "firing" {
				firing = append(firing, alert.Annotations.Summary)
			}
		}
		return len(firing) > 0
	})
	if len(firing) != 1 || firing[0] != "bad: public.bad has stopped" {
		t.Errorf("the alerts are %q", firing)
	}
	if rules := api.Call(t, 200, "GET", "/api/v1/rules", nil).Body; strings.Contains(rules, `"health":"err"`) {
		t.Errorf("a rule cannot be evaluated: %s", rules)
	}
}
