package api

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestRoutesTakeEffectAcrossACluster(t *testing.T) {
	t.Parallel()
	settings := newCluster(t)
	leader, follower := startPair(t, harness.NewWorker(t, settings), harness.NewWorker(t, settings))

	t.Run("offsets decide where a connector resumes", func(t *testing.T) {
		moveOffsets(t, follower.API, "shared", "", settings["offset.storage.topic"])
	})
	t.Run("also in a topic of the connector's own", func(t *testing.T) {
		own := harness.Unique("offsets")
		moveOffsets(t, follower.API, "own", own, own)
	})
	t.Run("a name may hold spaces, slashes and accents", func(t *testing.T) {
		for _, name := range []string{"équipe/東京 50% ?#+", "/a//status/"} {
			_, connector := newTable(t)
			location := follower.Call(t, 201, "POST", "/connectors", object{"name": name, "config": connector}).Header.Get("Location")
			path := "/connectors/" + url.PathEscape(name)
			var info struct{ Name string }
			if (harness.API{URL: location}).Call(t, 200, "GET", "", nil).Decode(t, &info); info.Name != name {
				t.Errorf("%s leads to the connector %q, want %q", location, info.Name, name)
			}
			for _, w := range []*harness.Worker{leader, follower} {
				w.AwaitTasks(t, name, 1, "RUNNING")
				w.AwaitPoll(t, name)
				awaitBody(t, w.API, path+"/offsets/", `"incrementing":3`)
				awaitBody(t, w.API, path+"/topics", connector["topic.prefix"])
				w.Call(t, 204, "POST", path+"/tasks/0/restart", nil)
			}
			follower.Call(t, 204, "DELETE", path, nil)
			leader.Call(t, 404, "GET", path, nil)
		}
	})
	t.Run("a log level holds for one worker or for all", func(t *testing.T) {
		_, connector := newTable(t)
		// The leader warns of a key that it does not use, each time it stores one.
		warns := func(key string) bool {
			follower.Call(t, 201, "POST", "/connectors", object{"name": key, "config": connector.With(key, "1"), "initial_state": "STOPPED"})
			return strings.Contains(leader.Log(), key+":")
		}
		follower.Call(t, 200, "PUT", "/admin/loggers/org.apache.kafka.connect", `{"level":"ERROR"}`)
		leader.Call(t, 404, "GET", "/admin/loggers/org.apache.kafka.connect", nil)
		if !warns("first.stray") {
			t.Error("the follower's level silenced the leader")
		}
		leader.Call(t, 200, "PUT", "/admin/loggers/org.apache.kafka.connect", `{"level":"ERROR"}`)
		if warns("second.stray") {
			t.Error("the leader warns at level ERROR")
		}
		follower.Call(t, 204, "PUT", "/admin/loggers/root?scope=cluster", `{"level":"WARN"}`)
		for _, w := range []*harness.Worker{leader, follower} {
			awaitBody(t, w.API, "/admin/loggers/org.apache.kafka.connect", `"WARN"`)
		}
		if !warns("third.stray") {
			t.Error("the leader is silent at level WARN")
		}
	})
}

// moveOffsets rewinds, advances and resets a connector, whose offsets are to be in the topic storedIn.
func moveOffsets(t *testing.T, api harness.API, name, ownTopic, storedIn string) {
	db, connector := newTable(t)
	path, rows := "/connectors/"+name, rowsOf(t, connector)
	api.Create(t, name, connector.With("offsets.storage.topic", ownTopic))
	awaitBody(t, api, path+"/offsets", `"incrementing":3`)
	stored := harness.OpenTopic(t, testrig.Kafka(t), storedIn).Latest(t)[`["`+name+`",{"protocol":"1","table":"t"}]`]
	if !strings.Contains(stored, `"incrementing":3`) {
		t.Errorf("topic %s has the offset %q", storedIn, stored)
	}

	want := []int{1, 2, 3}
	for _, c := range []struct {
		method string
		body   any
		shown  string
		insert string
		sent   []int
	}{
		{"PATCH", offsetAt(object{"incrementing": 1}), `"offset":{"incrementing":1}`, "(4)", []int{2, 3, 4}},
		{"PATCH", offsetAt(object{"incrementing": 5}), `"offset":{"incrementing":5}`, "(5), (6)", []int{6}},
		{"DELETE", nil, `{"offsets":[]}`, "(7)", []int{1, 2, 3, 4, 5, 6, 7}},
		{"PATCH", offsetAt(nil), `{"offsets":[]}`, "(8)", []int{1, 2, 3, 4, 5, 6, 7, 8}},
	} {
		api.Call(t, 204, "PUT", path+"/stop", nil)
		api.Call(t, 200, c.method, path+"/offsets", c.body)
		if shown := api.Call(t, 200, "GET", path+"/offsets", nil).Body; !strings.Contains(shown, c.shown) {
			t.Fatalf("after %s %v the offsets are %s", c.method, c.body, shown)
		}
		db.Exec(t, "INSERT INTO t VALUES "+c.insert)
		api.Call(t, 202, "PUT", path+"/resume", nil)
		api.AwaitPoll(t, name)
		if want = append(want, c.sent...); !slices.Equal(awaitIDs(t, rows, len(want)), want) {
			t.Fatalf("after %s %v the topic has %v, want %v", c.method, c.body, awaitIDs(t, rows, 0), want)
		}
	}
	api.Call(t, 204, "DELETE", path, nil)
}

func TestTopicTrackingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for key, listing := range map[string]int{"topic.tracking.enable": 403, "topic.tracking.allow.reset": 200} {
		w := harness.StartWorker(t, standalone(t).With(key, "false"))
		w.Call(t, listing, "GET", "/connectors/c/topics", nil)
		if answer := w.Call(t, 403, "PUT", "/connectors/c/topics/reset", nil); !strings.Contains(answer.Body, key) {
			t.Errorf("the refusal does not name %s: %s", key, answer.Body)
		}
	}
}
