package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/runtime/internal/task"
	"github.com/tidemark/tidemark/runtime/internal/terms"
)

// terms lets one alert rule suit every connector.
func (s series) terms(t terms.Terms) {
	s.gauge("tidemark_connector_poll_interval_seconds", "The connector's poll.interval.ms.", t.Interval.Seconds())
	s.gauge("tidemark_connector_lookback_seconds", "The connector's late.lookback.ms.", t.Lookback.Seconds())
}

func (s series) table(t task.StreamStatus) {
	s.counter("tidemark_table_records_total", "Records that Kafka has acknowledged.", t.Records)
	s.counter("tidemark_table_skipped_rows_total", "Rows let go under errors.tolerance=all.", t.Skipped)
	s.gauge("tidemark_table_failed", "1 if the table has stopped for good.", flag(t.Failure != nil))
	s.gauge("tidemark_table_retrying", "1 while a passing fault is being retried.", flag(t.Failure == nil && t.Fault != ""))
	s.gauge("tidemark_table_missing", "1 while the table does not exist.", flag(t.Missing))
	s.gauge("tidemark_table_waiting_seconds", "How long the wait that progress names has lasted, or 0.", t.Waited().Seconds())
	s.gauge("tidemark_table_left_out", "1 while the table has rows that the topic lacks, and that reading on will not bring.", flag(len(t.LeftOut) > 0))
	s.age("tidemark_table_lag_seconds", "Time since the topic last held all that the table showed.", t.Position.CaughtUp)
	s.age("tidemark_table_tidemark_age_seconds", "Time since the moment through which the topic is complete.", t.Position.Complete)
	s.age("tidemark_table_last_good_poll_age_seconds", "Time since the table was last read without a fault.", t.LastPoll)
	if t.Load != nil {
		s.gauge("tidemark_table_first_load_ratio", "The part of the first load that is done, as an estimate.", t.Load.Fraction)
	}
	s.lateness(t.Late)
	if t.Sweep != nil {
		s.sweep(*t.Sweep)
	}
	if t.Log != nil {
		s.log(*t.Log)
	}
	if len(t.Resyncs) > 0 {
		s.resyncs(t.Resyncs)
	}
}

func (s series) lateness(late connector.Lateness) {
	s.counter("tidemark_table_late_rows_total", "Rows found behind the cursor.", late.Rows)
	buckets, rows := make(map[float64]uint64, len(late.Buckets)), uint64(0)
	for i, count := range late.Buckets {
		rows += uint64(count)
		buckets[connector.LatenessBound(i).Seconds()] = rows
	}
	desc := prometheus.NewDesc("tidemark_table_lateness_seconds", "How old those rows were when found.", s.names, nil)
	s.out <- prometheus.MustNewConstHistogram(desc, uint64(late.Rows), late.Sum.Seconds(), buckets, s.values...)
}

func (s series) sweep(sweep connector.Sweep) {
	held := sweep.State == progress.SweepHeld
	s.gauge("tidemark_sweep_stalled", "1 while a fault holds up the sweep.", flag(sweep.Error != "" && !held))
	s.gauge("tidemark_sweep_held", "1 while deletions wait for deletes.accept.", flag(held))
	s.gauge("tidemark_sweep_held_rows", "The deletions that wait for it.", float64(sweep.Held))
	s.counter("tidemark_sweep_mass_deletions_total", "Sweeps that found over half of a table of over 1,000 rows gone.", sweep.MassDeletions)
	s.gauge("tidemark_sweep_seeding", "1 while the ledger is being read.", flag(sweep.State == progress.SweepSeeding))
	if sweep.State == "SWEEPING" {
		s.gauge("tidemark_sweep_progress_ratio", "The part of the present sweep that is done, as an estimate.", sweep.Fraction)
	}
	s.counter("tidemark_sweep_completed_total", "Sweeps that have ended.", sweep.Completed)
	if sweep.Completed > 0 {
		s.age("tidemark_sweep_last_age_seconds", "Time since the last sweep ended.", sweep.Ended)
		s.gauge("tidemark_sweep_last_duration_seconds", "How long it took, rests included.", float64(sweep.Last.Millis)/1000)
	}
	s.counter("tidemark_sweep_rows_checked_total", "Rows compared, by checksum or by being fetched.", sweep.Total.Checked)
	s.counter("tidemark_sweep_rows_fetched_total", "Rows fetched.", sweep.Total.Fetched)
	s.counter("tidemark_sweep_rows_sent_total", "Rows that differed, and were sent.", sweep.Total.Sent)
	s.counter("tidemark_sweep_rows_deleted_total", "Rows found gone.", sweep.Total.Deleted)
	s.value(prometheus.CounterValue, "tidemark_sweep_database_seconds_total", "Time spent in statements.", float64(sweep.Total.DatabaseMillis)/1000)
}

func (s series) log(log connector.Log) {
	s.gauge("tidemark_log_following", "1 while the table follows the log.", flag(log.State == progress.LogFollowing))
	s.gauge("tidemark_log_stalled", "1 while a fault keeps it from doing so.", flag(log.Error != ""))
	s.age("tidemark_log_lag_seconds", "Time since the moment before which every logged change has been sent, or is owed.", log.CaughtUp)
	s.gauge("tidemark_log_pending_keys", "Keys that wait to be fetched.", float64(log.Pending))
	s.gauge("tidemark_log_debts", "Causes of changes that the log did not name, and no sweep has yet sent.", float64(len(log.Debts)))
	s.age("tidemark_log_debt_age_seconds", "Time since the first of those arose.", log.OwedSince)
	s.gauge("tidemark_log_retained_bytes", "The log that the server keeps for the connector. All of its tables show the same.", float64(log.Retained))
	s.counter("tidemark_log_rows_fetched_total", "Rows read by the keys that the log named.", log.Fetched)
	s.counter("tidemark_log_rows_sent_total", "Those that differed, and were sent.", log.Sent)
	s.counter("tidemark_log_rows_deleted_total", "Rows that were gone.", log.Deleted)
}

func (s series) resyncs(resyncs []connector.Resync) {
	var unfinished, stalled float64
	for _, r := range resyncs {
		unfinished += flag(r.State != "DONE")
		stalled += flag(r.Error != "")
	}
	s.gauge("tidemark_resync_unfinished", "Resyncs that are not done.", unfinished)
	s.gauge("tidemark_resync_stalled", "Resyncs that a fault holds up.", stalled)
}
