package streams

import (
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

// leftOut waits until so many skipped rows are unsent.
func (s *site) leftOut(rows int64) {
	s.t.Helper()
	s.table(fmt.Sprint(rows, " skipped rows"), func(p progress.Table) bool {
		return p.Lag != nil && p.Skipped == rows && (len(p.LeftOut) > 0) == (rows > 0)
	})
}

func (s *site) createWideRows(e engine) {
	s.exec("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, a TEXT, at %s NOT NULL)", e.timestamp)
	s.fill(5, func(id int) string { return fmt.Sprintf("%d, 'a', %s", id, old(id)) })
	s.connector = s.connector.With("errors.tolerance", "all", "producer.override.max.request.size", "5000", "errors.deadletterqueue.topic.name",
		s.connector["topic.prefix"]+"dead", "errors.deadletterqueue.topic.replication.factor", "1")
}

var oversized = strings.Repeat("x", 6000)

func TestASkippedRowIsNotTakenForADeletedOne(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.createWideRows(e)
		s.put(sweeping()...)
		s.sweep()
		s.exec("UPDATE t SET a = '%s' WHERE id <= 2; UPDATE t SET a = '%[1]s', at = %s WHERE id = 3", oversized, old(9))
		s.leftOut(3)
		s.sweep()

		// Nor by a ledger that knows the rows only from the topic.
		s.put("ledger.topic", harness.Unique("ledger"))
		s.sweep()
		s.leftOut(3)
		equal(t, "records", len(s.records()), 5)
		var keys []string
		for _, letter := range decode[struct{ Table, Key, Cause string }](t, s.topic("dead").Records(t)) {
			contains(t, letter.Table+letter.Cause, "t", "max.request.size")
			keys = append(keys, letter.Key)
		}
		equal(t, "dead letters", slices.Sorted(slices.Values(keys)), []string{"id=1", "id=2", "id=3"})

		s.exec("UPDATE t SET a = 'mended' WHERE id = 1; DELETE FROM t WHERE id = 2")
		s.leftOut(1)
		s.put("producer.override.max.request.size", "")
		s.leftOut(0)
		s.sweep()
		equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{8, 1})
	})
}

func TestRowsLeftOutStayCountedAcrossRestartsUntilTheyAreSent(t *testing.T) {
	t.Parallel()
	e := engines()[2]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createWideRows(e)
	s.exec("UPDATE t SET a = '%s' WHERE id <= 3", oversized)
	s.put()
	s.leftOut(3)
	s.Stop(t)
	s.Start(t)
	s.leftOut(3)
	s.exec("UPDATE t SET a = 'mended', at = %s WHERE id = 1; DELETE FROM t WHERE id = 2", old(9))
	s.leftOut(2)
	s.put("producer.override.max.request.size", "", "errors.tolerance", "")
	s.leftOut(2)
	s.Call(t, http.StatusAccepted, "POST", "/connectors/c/resync", "{}")
	s.leftOut(0)
	equal(t, "records", len(s.topic("t").Await(t, 7)), 7)
}

func TestABulkPassForgetsASkippedRowThatHasGone(t *testing.T) {
	t.Parallel()
	e := engines()[3]
	s := newSite(t, e.open(t), plainJSON()...)
	s.createWideRows(e)
	s.exec("UPDATE t SET a = '%s' WHERE id = 1", oversized)
	s.put("mode", "bulk")
	s.topic("t").Await(t, 12)
	s.leftOut(1)
	s.exec("DELETE FROM t WHERE id = 1")
	s.leftOut(0)
	equal(t, "dead letters", len(s.topic("dead").Records(t)), 1)
}

func TestDroppedLateRowsStayCountedUntilAResync(t *testing.T) {
	t.Parallel()
	for name, more := range map[string][]string{"polls": nil, "sweeps": {"reconcile.interval.ms", "100"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := engines()[2]
			s := newSite(t, e.open(t), plainJSON()...)
			s.createRows(e, 1)
			s.exec("UPDATE t SET at = %s", stamp(time.Now().Add(-time.Second)))
			s.put(append(more, "late.policy", "drop", "late.lookback.ms", "600000")...)
			s.topic("t").Await(t, 1)
			s.exec("INSERT INTO t (id, at) VALUES (2, %s)", stamp(time.Now().Add(-time.Minute)))
			counted := func(p progress.Table) bool {
				return regexp.MustCompile(`late.policy=drop, [12] time`).MatchString(fmt.Sprint(p.LeftOut))
			}
			s.table("the count", counted)
			s.Stop(t)
			s.Start(t)
			s.table("the count after a restart", counted)
			s.Call(t, http.StatusAccepted, "POST", "/connectors/c/resync", "{}")
			s.table("no count", func(p progress.Table) bool { return len(p.LeftOut) == 0 })
			equal(t, "records", len(s.topic("t").Await(t, 3)), 3)
		})
	}
}

func TestARowThatAChosenSchemaRefusesIsNotTakenForADeletedOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t))
	s.exec("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, a TEXT NOT NULL); INSERT INTO t VALUES (1, 'red'), (2, 'red')")
	schema := `{"type":"record","name":"t","fields":[{"name":"id","type":"long"},{"name":"a","type":{"type":"enum","name":"colour","symbols":["red"]}}]}`
	harness.API{URL: s.registry}.Call(t, http.StatusOK, "POST", "/subjects/"+s.connector["topic.prefix"]+"t-value/versions", map[string]string{"schema": schema})
	s.put(sweeping("mode", "incrementing", "errors.tolerance", "all", "value.converter", "io.confluent.connect.avro.AvroConverter",
		"value.converter.schema.registry.url", s.registry, "value.converter.auto.register.schemas", "false",
		"value.converter.use.latest.version", "true", "value.converter.latest.compatibility.strict", "false")...)
	s.sweep()
	s.exec("UPDATE t SET a = 'blue' WHERE id = 1")
	s.leftOut(1)
	s.sweep()
	equal(t, "records and tombstones", [2]int{len(s.records()), tombstones(s.records())}, [2]int{2, 0})
}

func TestAMaskedColumnNamesNoRow(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.SQLite(t), plainJSON()...)
	s.exec("CREATE TABLE t (b TEXT, a TEXT); INSERT INTO t VALUES ('secret', '%s')", oversized)
	s.put(append(masking(".*"), "mode", "bulk", "producer.override.max.request.size", "5000")...)
	if failure := s.failure(); !strings.Contains(failure, "row b=") || strings.Contains(failure+s.Log(), "secret") {
		t.Errorf("the failure: %s", failure)
	}
}
