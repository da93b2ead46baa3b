// Package metrics serves Prometheus metrics: those of a Java worker, under the names that the usual
// JMX exporter rules give them, and Tidemark's own. A worker reports only what runs on it.
package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/runtime/internal/herd"
	"github.com/tidemark/tidemark/runtime/internal/store"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// Handler serves the metrics of the herd that current returns, which is nil while the worker starts.
func Handler(current func() *herd.Herd) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector(), collector(current))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

type collector func() *herd.Herd

// Describe sends nothing, which lets the set of series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	h := c()
	if h == nil {
		return
	}
	all, stored, view := series{out: out}, h.Stores.Configs.All(), h.Cluster()
	states := map[string]map[store.State]int{}
	var connectors, tasks int
	for _, p := range h.Placed() {
		s := all.with("connector", p.Connector)
		if states[p.Connector] == nil {
			states[p.Connector] = map[store.State]int{}
		}
		if p.Task == store.Itself {
			connectors++
			s.connector(p)
			continue
		}
		tasks++
		states[p.Connector][p.State]++
		s.with("task", strconv.Itoa(p.Task)).task(p)
		for _, stream := range p.Work.Streams {
			s.with("table", stream.Name).table(stream)
		}
	}
	for name, counts := range states {
		s := all.with("connector", name)
		s.taskCounts(counts)
		s.terms(terms.Of(h.Worker, stored[name].Settings))
	}
	all.gauge("kafka_connect_worker_connector_count", "Connectors on this worker.", float64(connectors))
	all.gauge("kafka_connect_worker_task_count", "Tasks on this worker.", float64(tasks))
	all.gauge("kafka_connect_coordinator_assigned_connectors", "Connectors on this worker.", float64(connectors))
	all.gauge("kafka_connect_coordinator_assigned_tasks", "Tasks on this worker.", float64(tasks))
	all.cluster(view)
	if view.Leader == view.Self {
		all.unassigned(h.Worker, view, stored)
	}
	all.with("version", version.Release).with("commit", version.Commit()).gauge("tidemark_build_info", "This worker's version.", 1)
	for kind, starts := range h.Starts() {
		prefix := "kafka_connect_worker_" + kind + "_startup_"
		failures, attempts := starts.Failures.Load(), starts.Attempts.Load() // In this order, no failure lacks its attempt.
		all.counter(prefix+"attempts_total", "Starts.", attempts)
		all.gauge(prefix+"success_total", "Starts that have not failed.", float64(attempts-failures))
		all.counter(prefix+"failure_total", "Starts that ended in failure.", failures)
	}
}

// series writes metrics that share some labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	n := len(s.names)
	return series{s.out, append(s.names[:n:n], name), append(s.values[:n:n], strings.ToValidUTF8(value, "?"))}
}

func (s series) value(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, s.names, nil), kind, value, s.values...)
}

func (s series) gauge(name, help string, value float64) {
	s.value(prometheus.GaugeValue, name, help, value)
}

func (s series) counter(name, help string, value int64) {
	s.value(prometheus.CounterValue, name, help, float64(value))
}

func (s series) age(name, help string, moment time.Time) {
	if !moment.IsZero() {
		s.gauge(name, help, max(time.Since(moment).Seconds(), 0))
	}
}

func ratio[N int64 | time.Duration](part N, whole int64) float64 {
	return float64(part) / float64(max(whole, 1))
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (s series) connector(p herd.Placed) {
	s.with("status", strings.ToLower(string(p.State))).gauge("kafka_connect_connector_status", "The connector's state.", 1)
	s.with("connector_class", p.Class).gauge("kafka_connect_connector_connector_class", "The connector's class.", 1)
	s.with("connector_type", "source").gauge("kafka_connect_connector_connector_type", "The connector's type.", 1)
	s.with("connector_version", version.Release).gauge("kafka_connect_connector_connector_version", "The connector's version.", 1)
}

func (s series) taskCounts(counts map[store.State]int) {
	total := 0
	for _, state := range []store.State{store.Running, store.IsPaused, store.Failed, store.Unassigned, store.Restarting, "DESTROYED"} {
		total += counts[state]
		s.gauge("kafka_connect_worker_connector_"+strings.ToLower(string(state))+"_task_count", "The connector's tasks here in that state.", float64(counts[state]))
	}
	s.gauge("kafka_connect_worker_connector_total_task_count", "The connector's tasks here.", float64(total))
}

func (s series) task(p herd.Placed) {
	const common, source, failing = "kafka_connect_connector_task_", "kafka_connect_source_task_", "kafka_connect_task_error_"
	n, millis := p.Work.Counts, float64(time.Millisecond)
	s.with("status", strings.ToLower(string(p.State))).gauge(common+"status", "The task's state.", 1)
	s.gauge(common+"running_ratio", "1 unless the task is paused.", flag(p.State != store.IsPaused))
	s.gauge(common+"pause_ratio", "1 if the task is paused.", flag(p.State == store.IsPaused))
	s.gauge(common+"batch_size_avg", "Mean rows per batch.", ratio(n.Polled, n.Batches))
	s.gauge(common+"batch_size_max", "Most rows in a batch.", float64(n.LargestBatch))
	s.gauge(common+"offset_commit_avg_time_ms", "Mean time to store offsets.", ratio(n.CommitTime, n.Commits)/millis)
	s.gauge(common+"offset_commit_max_time_ms", "Longest time to store offsets.", float64(n.LongestCommit)/millis)
	failed := ratio(n.FailedCommits, n.Commits+n.FailedCommits)
	s.gauge(common+"offset_commit_success_percentage", "Share of offset commits that succeeded, from 0 to 1.", 1-failed)
	s.gauge(common+"offset_commit_failure_percentage", "Share of offset commits that failed, from 0 to 1.", failed)
	s.counter(source+"source_record_poll_total", "Rows read, before transforms.", n.Polled)
	s.counter(source+"source_record_write_total", "Records that Kafka has acknowledged.", n.Written)
	s.gauge(source+"source_record_poll_rate", "Rows read per second, of late.", n.PollRate.PerSecond())
	s.gauge(source+"source_record_write_rate", "Records acknowledged per second, of late.", n.WriteRate.PerSecond())
	s.gauge(source+"source_record_active_count", "Records not yet acknowledged.", float64(n.Active))
	s.gauge(source+"source_record_active_count_avg", "Mean records unacknowledged as a batch is sent.", ratio(n.SumOfActive, n.Batches))
	s.gauge(source+"source_record_active_count_max", "Most records unacknowledged at once.", float64(n.MostActive))
	if n.Transactions > 0 {
		s.gauge(source+"transaction_size_avg", "Mean records per transaction.", ratio(n.TransactionRecords, n.Transactions))
		s.gauge(source+"transaction_size_min", "Fewest records in a transaction.", float64(n.SmallestTransaction))
		s.gauge(source+"transaction_size_max", "Most records in a transaction.", float64(n.LargestTransaction))
	}
	s.gauge(failing+"total_record_failures", "Rows skipped, and tables stopped.", float64(n.Skipped+n.Failures))
	s.gauge(failing+"total_record_errors", "Rows skipped, and tables stopped.", float64(n.Skipped+n.Failures))
	s.gauge(failing+"total_records_skipped", "Rows skipped under errors.tolerance=all.", float64(n.Skipped))
	s.gauge(failing+"total_retries", "Sends retried during an outage.", float64(n.Retries))
	s.gauge(failing+"total_errors_logged", "Skipped rows that were logged.", float64(n.Logged))
	s.gauge(failing+"last_error_timestamp", "When a row was last skipped or a table stopped, in epoch milliseconds.", float64(max(n.LastError.UnixMilli(), 0)))
}
