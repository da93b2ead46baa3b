package api

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestKafkaConnectPyManagesAConnectorThroughItsLife(t *testing.T) {
	t.Parallel()
	w := harness.StartWorker(t, newCluster(t))
	_, connector := newTable(t)
	settings, err := json.Marshal(connector)
	check(t, err)
	python := exec.CommandContext(t.Context(), testrig.Python(t), "-I", "testdata/lifecycle.py", w.URL, string(settings))
	python.Env = append(python.Environ(), "no_proxy=127.0.0.1")
	if out, err := python.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if ids := awaitIDs(t, rowsOf(t, connector), 3); !slices.Equal(ids, []int{1, 2, 3}) {
		t.Errorf("the topic has the ids %v, want each row once through all the restarts", ids)
	}
}
