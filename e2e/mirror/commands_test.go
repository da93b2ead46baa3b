package mirror

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// run runs a command on the files of the connector and the worker.
func (s *site) run(command string, flags ...string) harness.Result {
	s.t.Helper()
	connector := harness.WriteFile(s.t, "c.properties", s.connector.With("name", "c").Properties())
	worker := harness.WriteFile(s.t, "worker.properties", s.Settings.Properties())
	return harness.Run(s.t, append([]string{command, connector, "--worker", worker}, flags...)...)
}

func TestCheckAndStatusSayEachTablesMethod(t *testing.T) {
	t.Parallel()
	s := quickSite(t, mysql(), eachMethod)
	checked := s.run("check", "--verbose")
	s.begin()
	s.settle()
	for _, result := range []harness.Result{checked, harness.Run(t, "status", "c", "--verbose", "--url", s.URL)} {
		equal(t, "exit code of "+result.Stdout+result.Stderr, result.Code, 0)
		for table, method := range chosenMethods(s.engine) {
			contains(t, strings.Join(strings.Fields(result.Stdout), " "), s.qualified(table), method)
		}
	}
}

type audited struct {
	Verdict, Error        string
	Missing, Stale, Extra int
}

func (s *site) audit(code int) map[string]audited {
	s.t.Helper()
	result := s.run("audit", "--json")
	var report struct {
		Tables []struct {
			Table string
			audited
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code {
		s.t.Fatalf("audit: %v: exit code %d, want %d: %s%s", err, result.Code, code, result.Stderr, strings.Join(strings.Fields(result.Stdout), " "))
	}
	tables := map[string]audited{}
	for _, table := range report.Tables {
		tables[strings.TrimPrefix(table.Table, s.qualified(""))] = table.audited
	}
	return tables
}

func TestAuditJudgesEveryTableOfAMirror(t *testing.T) {
	t.Parallel()
	s := quickSite(t, postgres(), eachMethod)
	s.begin("reconcile.interval.ms", "4000")
	s.settle()
	// A fresh choice would now be the timestamp.
	s.exec("CREATE INDEX numbered_at ON numbered (updated_at)")
	same := audited{Verdict: "equal"}
	allEqual := map[string]audited{"maintained": same, "named": same, "numbered": same, "swept": same, "keyless": same}
	equal(t, "at rest", s.audit(0), allEqual)

	s.exec("UPDATE numbered SET v = v + 100, updated_at = '2021-01-01' WHERE v = 2; DELETE FROM maintained WHERE id = 1; INSERT INTO keyless VALUES (3)")
	equal(t, "with changes that the next sweep sends", s.audit(0), allEqual)

	s.settle()
	s.Call(t, http.StatusNoContent, "PUT", "/connectors/c/stop", nil)
	s.AwaitTasks(t, "c", 0, "")
	s.exec("UPDATE numbered SET v = 0 WHERE v = 1; DELETE FROM swept WHERE v = 1; UPDATE keyless SET v = 2 WHERE v = 1")
	s.connector = s.connector.With("reconcile.interval.ms", "200")
	equal(t, "with the connector stopped", s.audit(1), map[string]audited{"maintained": same, "named": same,
		"numbered": {Verdict: "different", Stale: 1}, "swept": {Verdict: "different", Extra: 1}, "keyless": {Verdict: "different", Missing: 2, Extra: 2}})
}
