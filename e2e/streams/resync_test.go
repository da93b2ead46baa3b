package streams

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestResyncSendsRangesAgain(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, e engine) {
		s := newSite(t, e.open(t), plainJSON()...)
		s.createRows(e, 300)
		s.put()
		sent := len(s.topic("t").Await(t, 300))
		resync := func(first, last int, flags ...string) {
			t.Helper()
			result := harness.Run(t, append([]string{"resync", "c", "--url", s.URL}, flags...)...)
			contains(t, result.Stdout+result.Stderr, fmt.Sprintf("DONE, %d rows sent", last-first+1))
			var ids, want []int
			for _, row := range decode[struct{ ID int }](t, s.records()[sent:]) {
				ids = append(ids, row.ID)
			}
			for id := first; id <= last; id++ {
				want = append(want, id)
			}
			equal(t, fmt.Sprint(flags), slices.Sorted(slices.Values(ids)), want)
			sent += len(ids)
		}
		resync(1, 300)
		resync(20, 250, "--table", "t", "--from", "20", "--to", "250")
		resync(60, 179, "--since", "2020-01-01T00:01:00Z", "--until", "2020-01-01T01:03:00+01:00")
		resync(100, 119, "--from", "100", "--until", "2020-01-01T00:02:00Z")
		for body, reason := range map[string]string{
			`{"from":"1 OR 1=1"}`: "takes a whole number", `{"from":[1,2]}`: "has 2 value(s)", `{"form":1}`: "form", `{"table":"u"}`: "reads no table u",
			`{"to":{"id":1}}`: "a string or a number", `{"since":"2021-01-01T00:00:00Z","until":"2020-01-01T00:00:00Z"}`: "before until",
		} {
			contains(t, s.Call(t, http.StatusBadRequest, "POST", "/connectors/c/resync", body).Body, reason)
		}
		s.Call(t, http.StatusNotFound, "POST", "/connectors/absent/resync", `{}`)
		equal(t, "records", len(s.records()), sent)
	})
}

func TestAResyncSurvivesACrashWhilePollingGoesOn(t *testing.T) {
	t.Parallel()
	e := engines()[0]
	s := newSite(t, e.open(t), exactlyOnce(plainJSON()...)...)
	s.createRows(e, 400)
	s.exec("ALTER TABLE t ADD COLUMN big BIGINT UNSIGNED")
	s.put()
	s.topic("t").Await(t, 400)
	// A value that cannot be sent holds the resync after its first page.
	s.exec("UPDATE t SET big = 18446744073709551615 WHERE id = 200")
	follower := harness.StartWorker(t, s.Settings)
	var accepted progress.Resyncs
	follower.Call(t, http.StatusAccepted, "POST", "/connectors/c/resync", nil).Decode(t, &accepted)
	stalled := s.table("the resync to stall", func(p progress.Table) bool { return len(p.Resyncs) == 1 && p.Resyncs[0].State == "STALLED" }).Resyncs[0]
	contains(t, stalled.Error, "id=200", "types=complete")
	testrig.Eventually(t, "the status to show the stall", func() bool {
		return strings.Contains(s.Call(t, http.StatusOK, "GET", "/connectors/c/status", nil).Body, "id=200")
	})
	contains(t, s.Call(t, http.StatusAccepted, "POST", "/connectors/c/resync", nil).Body, accepted.Tables[0].ID)
	s.exec("INSERT INTO t (id, at) VALUES (0, %s)", old(1000))
	s.topic("t").Await(t, 401+int(stalled.Rows))
	follower.Kill(t)
	s.Kill(t)
	s.exec("UPDATE t SET big = 1 WHERE id = 200")
	s.Start(t)
	done := s.table("the resync to end", func(p progress.Table) bool { return len(p.Resyncs) == 1 && p.Resyncs[0].State == "DONE" }).Resyncs[0]
	if done.ID != accepted.Tables[0].ID || done.Rows != 400 || stalled.Rows == 0 || len(s.records()) != 801 {
		t.Errorf("%+v and then %+v, with %d records", stalled, done, len(s.records()))
	}
}

func TestAResyncsTextKeyIsData(t *testing.T) {
	t.Parallel()
	s := newSite(t, testrig.Postgres(t))
	s.exec(`CREATE TABLE t (k TEXT COLLATE "C" PRIMARY KEY, at timestamp NOT NULL); INSERT INTO t VALUES ('a', %s), ('x'' OR ''1''=''1', %[1]s), ('z', %[1]s)`, old(1))
	s.put()
	s.topic("t").Await(t, 3)
	contains(t, harness.Run(t, "resync", "c", "--url", s.URL, "--from", "x' OR '1'='1", "--to", "x' OR '1'='1").Stdout, "DONE, 1 rows sent")
}
