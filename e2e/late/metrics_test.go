package late

import (
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// metrics holds, by name, the series of one connector and those of the worker as a whole.
type metrics map[string]*dto.Metric

func label(m *dto.Metric, name string) string {
	if i := slices.IndexFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == name }); i >= 0 {
		return m.GetLabel()[i].GetValue()
	}
	return ""
}

func scrape(t *testing.T, r *reader) metrics {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(r.Call(t, http.StatusOK, "GET", "/metrics", nil).Body))
	check(t, err)
	found := metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			if of := label(m, "connector"); of == "" || of == r.name {
				found[name] = m
			}
		}
	}
	return found
}

func (m metrics) want(t *testing.T, name string, least, most float64) {
	t.Helper()
	if value := m[name].GetGauge().GetValue() + m[name].GetCounter().GetValue(); m[name] == nil {
		t.Errorf("there is no metric %s", name)
	} else if value < least || value > most {
		t.Errorf("%s is %v, want %v to %v", name, value, least, most)
	}
}

// checkHealthyMetrics is for a worker's only connector, which has sent two rows, one of them two minutes late.
func checkHealthyMetrics(t *testing.T, r *reader) {
	t.Helper()
	m, unbounded := scrape(t, r), math.Inf(1)
	for prefix, series := range map[string]map[string][2]float64{
		"tidemark_table_": {"records_total": {2, 2}, "late_rows_total": {1, 1}, "failed": {}, "retrying": {},
			"lag_seconds": {0, 90}, "last_good_poll_age_seconds": {0, 90}, "tidemark_age_seconds": {60, 600}},
		"kafka_connect_connector_": {"status": {1, 1}, "connector_class": {1, 1}, "connector_type": {1, 1}, "connector_version": {1, 1}},
		"kafka_connect_connector_task_": {"status": {1, 1}, "running_ratio": {1, 1}, "pause_ratio": {}, "batch_size_avg": {1, 1}, "batch_size_max": {1, 1},
			"offset_commit_avg_time_ms": {0, unbounded}, "offset_commit_max_time_ms": {0, unbounded},
			"offset_commit_success_percentage": {1, 1}, "offset_commit_failure_percentage": {}},
		"kafka_connect_source_task_": {"source_record_poll_total": {2, 2}, "source_record_write_total": {2, 2}, "source_record_poll_rate": {1e-9, 2},
			"source_record_write_rate": {1e-9, 2}, "source_record_active_count": {}, "source_record_active_count_max": {1, 2}},
		"kafka_connect_task_error_": {"total_record_failures": {}, "total_record_errors": {}, "total_records_skipped": {},
			"total_retries": {0, unbounded}, "total_errors_logged": {}, "last_error_timestamp": {}},
		"kafka_connect_worker_": {"connector_count": {1, 1}, "task_count": {1, 1},
			"connector_startup_attempts_total": {1, unbounded}, "connector_startup_success_total": {1, unbounded}, "connector_startup_failure_total": {},
			"task_startup_attempts_total": {1, unbounded}, "task_startup_success_total": {1, unbounded}, "task_startup_failure_total": {}},
		"kafka_connect_worker_connector_": {"total_task_count": {1, 1}, "running_task_count": {1, 1}, "paused_task_count": {}, "failed_task_count": {},
			"unassigned_task_count": {}, "destroyed_task_count": {}, "restarting_task_count": {}},
		"kafka_connect_coordinator_": {"assigned_connectors": {1, 1}, "assigned_tasks": {1, 1}},
	} {
		for name, bounds := range series {
			m.want(t, prefix+name, bounds[0], bounds[1])
		}
	}
	task := m["kafka_connect_connector_task_status"]
	if label(task, "status") != "running" || label(task, "task") != "0" || label(m["kafka_connect_connector_status"], "status") != "running" {
		t.Errorf("the labels of the statuses are wrong: %v", task)
	}
	lateness := m["tidemark_table_lateness_seconds"]
	h := lateness.GetHistogram()
	if h.GetSampleCount() != 1 || h.GetSampleSum() < 121 || label(lateness, "table") == "" {
		t.Errorf("the lateness is %v", lateness)
	}
	for _, b := range h.GetBucket() {
		if (b.GetCumulativeCount() == 1) != (b.GetUpperBound() >= h.GetSampleSum()) {
			t.Errorf("for a row %v s late, a bucket is %v", h.GetSampleSum(), b)
		}
	}
}
