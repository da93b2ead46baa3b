package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/javaworker"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestAFollowerAnswersAsTheJavaWorkerDoes(t *testing.T) {
	t.Parallel()
	settings := newCluster(t)
	_, ours := startPair(t, harness.NewWorker(t, settings), harness.NewWorker(t, settings))
	java := javaworker.Start(t, newCluster(t))
	_, connector := newTable(t)
	for i, s := range script(connector) {
		want, got := s.run(t, java.API), s.run(t, ours.API)
		label := fmt.Sprintf("step %d, %s %.400s", i, s.request, fmt.Sprint(s.body))
		if want.Code != s.code || got.Code != cmp.Or(s.ours, s.code) {
			t.Errorf("%s:\nJava: %d %.300s, want %d\nours: %d %.300s, want %d", label, want.Code, want.Body, s.code, got.Code, got.Body, cmp.Or(s.ours, s.code))
		} else if diff := gocmp.Diff(s.observe(t, java.API, want), s.observe(t, ours.API, got)); diff != "" && s.ours == 0 {
			t.Errorf("%s (-Java +ours):\n%s", label, diff)
		}
	}
}

// run makes the request, and repeats it while the worker asks for that or the step waits.
func (s step) run(t *testing.T, api harness.API) (answer harness.Answer) {
	t.Helper()
	if s.contentType != "" {
		api = withHeader(api, "Content-Type", s.contentType)
	}
	method, path, _ := strings.Cut(s.request, " ")
	done := false
	defer func() {
		if !done {
			t.Logf("the last answer: %d %.1000s", answer.Code, answer.Body)
		}
	}()
	testrig.Eventually(t, fmt.Sprint(api.URL, " to answer ", s.request, s.awaited), func() bool {
		var err error
		answer, err = api.Try(method, path, s.body)
		check(t, err)
		rebalancing := answer.Code >= 409 && (strings.Contains(answer.Body, "rebalanc") || strings.Contains(answer.Body, "stale configuration"))
		early := answer.Code != s.code || slices.ContainsFunc(s.awaited, func(text string) bool { return !strings.Contains(answer.Body, text) })
		done = !rebalancing && (!s.repeat || !early)
		return done
	})
	return answer
}

// observation is what is compared of an answer.
type observation struct {
	Location, ContentType string
	Body                  any
}

func (s step) observe(t *testing.T, api harness.API, answer harness.Answer) observation {
	t.Helper()
	o := observation{Location: strings.Replace(answer.Header.Get("Location"), api.URL, "<worker>", 1)}
	if answer.Body == "" {
		return o
	}
	if answer.Code < 400 { // Java gives no type to an error that arises before a route is chosen.
		o.ContentType = answer.Header.Get("Content-Type")
	}
	answer.Decode(t, &o.Body)
	if s.view != nil {
		o.Body = s.view(o.Body)
	}
	if !s.exact {
		o.Body = shapeOf(o.Body)
	}
	return o
}

func TestTheJavaWorkerTakesOverOurTopicsWithEachConnectorsState(t *testing.T) {
	t.Parallel()
	settings := newCluster(t)
	ours := harness.StartWorker(t, settings)
	db, base := newTable(t)
	connectors := map[string]harness.Settings{}
	for _, name := range []string{"running", "paused", "stopped", "deleted"} {
		connectors[name] = base.With("name", name, "topic.prefix", harness.Unique(name)+"-")
		ours.Create(t, name, connectors[name])
	}
	for name := range connectors {
		awaitBody(t, ours.API, "/connectors/"+name+"/offsets", `"incrementing":3`)
	}
	ours.Call(t, 202, "PUT", "/connectors/paused/pause", nil)
	ours.Call(t, 204, "PUT", "/connectors/stopped/stop", nil)
	ours.Call(t, 204, "DELETE", "/connectors/deleted", nil)
	ours.Stop(t)

	db.Exec(t, "INSERT INTO t VALUES (4)")
	java := javaworker.Start(t, settings)
	get := func(path string, value any, texts ...string) {
		t.Helper()
		call(200, "GET /connectors"+path).until(texts...).run(t, java.API).Decode(t, value)
	}
	var names []string
	if get("", &names); !slices.Equal(slices.Sorted(slices.Values(names)), []string{"paused", "running", "stopped"}) {
		t.Errorf("Java has the connectors %v", names)
	}
	for _, name := range names {
		// The worker's id shows that the status is Java's own, and not one that we left.
		get("/"+name+"/status", new(any), fmt.Sprintf(`"connector":{"state":%q,"worker_id":%q`, strings.ToUpper(name), strings.TrimPrefix(java.URL, "http://")))
		var stored harness.Settings
		get("/"+name+"/config", &stored)
		if diff := gocmp.Diff(connectors[name], stored); diff != "" {
			t.Errorf("the settings of %s (-ours +Java):\n%s", name, diff)
		}
		get("/"+name+"/topics", new(any), connectors[name]["topic.prefix"]+"t")
	}
	for _, name := range []string{"paused", "stopped"} {
		get("/"+name+"/offsets", new(any), `"table":"t"`, `"incrementing":3`)
	}
	if ids := awaitIDs(t, rowsOf(t, connectors["running"]), 4); !slices.Equal(ids[:4], []int{1, 2, 3, 4}) {
		t.Errorf("the topic has the ids %v, want Java's task to go on after our 3", ids)
	}
}
