package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// API is a client of a worker's REST API.
type API struct {
	URL string
	// Client defaults to a plain one.
	Client *http.Client
}

// Answer is a response.
type Answer struct {
	Code   int
	Body   string
	Header http.Header
}

// Decode reads the body into value.
func (a Answer) Decode(t testing.TB, value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.Body), value); err != nil {
		t.Fatalf("%v in the answer %d %s", err, a.Code, a.Body)
	}
}

// Try makes a request. A string body is sent as it is, and any other but nil as JSON.
func (a API) Try(method, path string, body any) (Answer, error) {
	text, isText := body.(string)
	data := []byte(text)
	if body != nil && !isText {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return Answer{}, err
		}
	}
	request, err := http.NewRequest(method, a.URL+path, bytes.NewReader(data))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := cmp.Or(a.Client, &http.Client{Timeout: 100 * time.Second}).Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	return Answer{response.StatusCode, string(data), response.Header}, err
}

// Call makes a request, and fails the test unless the answer has the wanted status.
func (a API) Call(t testing.TB, want int, method, path string, body any) Answer {
	t.Helper()
	answer, err := a.Try(method, path, body)
	if err != nil || answer.Code != want {
		t.Fatalf("%s %s: got %d %s %v, want %d", method, path, answer.Code, answer.Body, err, want)
	}
	return answer
}

// Create creates a connector.
func (a API) Create(t testing.TB, name string, settings Settings) {
	t.Helper()
	a.Call(t, http.StatusCreated, "POST", "/connectors", map[string]any{"name": name, "config": settings})
}

// Status is a connector's status.
type Status struct {
	Connector UnitStatus
	Tasks     []UnitStatus
}

// UnitStatus is the status of a connector itself, or of a task.
type UnitStatus struct {
	ID           int
	State, Trace string
	Worker       string `json:"worker_id"`
}

// get leaves value alone while there is nothing to show.
func (a API) get(t testing.TB, name, route string, value any) {
	t.Helper()
	answer, err := a.Try("GET", "/connectors/"+url.PathEscape(name)+route, nil)
	if err != nil {
		t.Fatal(err)
	}
	if answer.Code != http.StatusNotFound {
		answer.Decode(t, value)
	}
}

// Status returns a connector's status, which is zero while it has none.
func (a API) Status(t testing.TB, name string) (s Status) {
	t.Helper()
	a.get(t, name, "/status", &s)
	return s
}

// Progress returns a connector's progress, which is zero while it has none.
func (a API) Progress(t testing.TB, name string) (p progress.Connector) {
	t.Helper()
	a.get(t, name, "/progress", &p)
	return p
}

// AwaitTasks waits until a connector has so many tasks, all in the given state, and returns its status.
func (a API) AwaitTasks(t testing.TB, name string, count int, state string) (s Status) {
	t.Helper()
	testrig.Eventually(t, "the tasks of "+name+" to be "+state, func() bool {
		s = a.Status(t, name)
		return s.Connector.State != "" && len(s.Tasks) == count && !slices.ContainsFunc(s.Tasks, func(u UnitStatus) bool { return u.State != state })
	})
	return s
}

// AwaitPoll waits until every table of a connector has failed, or has been read to its end by a poll
// that began after the call, with its records acknowledged.
func (a API) AwaitPoll(t testing.TB, name string) (p progress.Connector) {
	t.Helper()
	since := time.Now()
	testrig.Eventually(t, "a poll by "+name, func() bool {
		elapsed := time.Since(since).Milliseconds()
		p = a.Progress(t, name)
		return len(p.Tables) > 0 && !slices.ContainsFunc(p.Tables, func(table progress.Table) bool {
			return table.State != "FAILED" && (table.Lag == nil || *table.Lag >= elapsed)
		})
	})
	return p
}
