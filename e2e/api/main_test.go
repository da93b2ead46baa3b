// Package api tests the REST API: against the Java worker, with a client that others wrote, and as secured.
package api

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// newCluster returns settings that both kinds of worker take.
func newCluster(t *testing.T) harness.Settings {
	return harness.Distributed(testrig.Kafka(t), "").With("key.converter", jsonConverter, "value.converter", jsonConverter,
		"key.converter.schema.registry.url", "", "value.converter.schema.registry.url", "", "value.converter.schemas.enable", "false",
		"session.timeout.ms", "30000") // No worker dies here, and a busy machine must not make it look so.
}

// standalone returns the settings of a worker that starts sooner, having no group to join.
func standalone(t *testing.T) harness.Settings {
	return harness.Settings{"bootstrap.servers": testrig.Kafka(t), "value.converter": jsonConverter, "offset.storage.file.filename": t.TempDir() + "/offsets"}
}

// newTable returns a database whose table t has the ids 1 to 3, and a connector that reads it.
func newTable(t *testing.T) (*testrig.Database, harness.Settings) {
	db := testrig.SQLite(t)
	db.Exec(t, "CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
	return db, harness.Connector(db).With("mode", "incrementing", "incrementing.column.name", "id", "table.whitelist", "t")
}

func rowsOf(t *testing.T, connector harness.Settings) *harness.Topic {
	return harness.OpenTopic(t, testrig.Kafka(t), connector["topic.prefix"]+"t")
}

// awaitIDs waits for so many records, and returns the ids of all that there are.
func awaitIDs(t *testing.T, topic *harness.Topic, count int) (ids []int) {
	t.Helper()
	for _, r := range topic.Await(t, count) {
		var row struct{ ID int }
		check(t, json.Unmarshal(r.Value, &row))
		ids = append(ids, row.ID)
	}
	return ids
}

// startPair starts two workers of one cluster, and tells them apart.
func startPair(t *testing.T, a, b *harness.Worker) (leader, follower *harness.Worker) {
	t.Helper()
	a.Launch(t)
	b.Launch(t)
	a.AwaitReady(t)
	b.AwaitReady(t)
	// A request that claims to have been passed on is not passed on again, so only the leader looks it up.
	probe := func(w *harness.Worker) int {
		answer, err := withHeader(w.API, "Tidemark-Forwarded", "true").Try("DELETE", "/connectors/absent", nil)
		check(t, err)
		return answer.Code
	}
	testrig.Eventually(t, "one worker to lead", func() bool {
		a, b = b, a
		return probe(a) == http.StatusNotFound && probe(b) == http.StatusConflict
	})
	return a, b
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// withHeader returns a client that sets a header on each request.
func withHeader(api harness.API, name, value string) harness.API {
	next := cmp.Or(cmp.Or(api.Client, http.DefaultClient).Transport, http.DefaultTransport)
	api.Client = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set(name, value)
		return next.RoundTrip(r)
	})}
	return api
}

func withTLS(url string, secure *tls.Config) harness.API {
	return harness.API{URL: url, Client: &http.Client{Transport: &http.Transport{TLSClientConfig: secure}}}
}

// awaitBody waits until the answer to a GET holds a text.
func awaitBody(t *testing.T, api harness.API, path, text string) {
	t.Helper()
	testrig.Eventually(t, path+" to show "+text, func() bool {
		answer, err := api.Try("GET", path, nil)
		return err == nil && strings.Contains(answer.Body, text)
	})
}

// expectRefusal starts a worker that must give up, and say why.
func expectRefusal(t *testing.T, settings harness.Settings, reason string) {
	t.Helper()
	w := harness.NewWorker(t, settings)
	w.Launch(t)
	if code := w.Wait(t); code == 0 || !strings.Contains(w.Log(), reason) || strings.Contains(w.Log(), "worker ready") {
		t.Errorf("the worker exited with code %d, want it never to be ready, and to say %q", code, reason)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
