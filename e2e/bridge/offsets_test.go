package bridge

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// position has the fields of Java's offsets.
type position struct {
	Incrementing int   `json:"incrementing"`
	Timestamp    int64 `json:"timestamp"`
	Nanos        int   `json:"timestamp_nanos"`
}

type offset struct {
	Partition map[string]string `json:"partition"`
	Offset    position          `json:"offset"`
}

// awaitOffset waits until the connector's only offset meets a condition.
func (r *reader) awaitOffset(t *testing.T, holds func(position) bool) offset {
	t.Helper()
	var stored struct{ Offsets []offset }
	await(t, "an offset", func() string {
		answer := r.Call(t, http.StatusOK, "GET", r.path("/offsets"), nil)
		answer.Decode(t, &stored)
		if len(stored.Offsets) != 1 || !holds(stored.Offsets[0].Offset) {
			return answer.Body
		}
		return ""
	})
	return stored.Offsets[0]
}

// wantJavasName expects the catalog, schema and name that the driver lists, without those that it leaves empty.
func wantJavasName(t *testing.T, x table, got string) {
	t.Helper()
	scheme := strings.Split(x.db.URL, ":")[1]
	database, _, _ := strings.Cut(path.Base(x.db.URL), ";")
	pattern := "*"
	switch {
	case x.db.Kind == given && scheme == "sqlserver":
		pattern = "?*.?*."
	case x.db.Kind == given && (scheme == "oracle" || scheme == "db2"):
		pattern = "?*."
	case x.db.Kind == given:
	case scheme == "firebirdsql":
		pattern = ""
	case scheme == "derby":
		pattern = x.db.Owner + "."
	case scheme == "hsqldb":
		pattern = "PUBLIC.PUBLIC."
	case scheme == "h2":
		pattern = strings.ToUpper(database) + ".PUBLIC."
	}
	pattern += x.name
	if matches, err := path.Match(pattern, got); err != nil || !matches {
		t.Errorf("the offset is stored under %s, want %s", got, pattern)
	}
}

// restart has the connector go on from its stored offsets.
func (r *reader) restart(t *testing.T) {
	t.Helper()
	r.Call(t, http.StatusNoContent, "PUT", r.path("/stop"), nil)
	r.AwaitTasks(t, r.name, 0, "")
	r.Call(t, http.StatusAccepted, "PUT", r.path("/resume"), nil)
}

// resume creates a connector that starts from an offset.
func (w worker) resume(t *testing.T, settings harness.Settings, from offset) *reader {
	t.Helper()
	r := w.newReader(t, settings)
	w.Call(t, http.StatusCreated, "POST", "/connectors", map[string]any{"name": r.name, "config": settings, "initial_state": "STOPPED"})
	w.Call(t, http.StatusOK, "PATCH", r.path("/offsets"), map[string]any{"offsets": []offset{from}})
	w.Call(t, http.StatusAccepted, "PUT", r.path("/resume"), nil)
	return r
}
